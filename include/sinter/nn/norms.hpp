// The normalization layers. Weights start at 1 and biases at 0. A default-constructed layer is only for
// assigning to.
#pragma once

#include <sinter/nn/mode.hpp>
#include <sinter/normalization.hpp>

#include <cstdint>
#include <limits>
#include <optional>

namespace sinter {
namespace detail {

/// A variable full of `value` or, if it is not `wanted`, an absent one.
template <class Variable>
Variable filled_if(bool wanted, const Shape& shape, typename Variable::Element value, const ir::Call& call) {
  ir::require_possible(shape, call.name, call.at);
  return wanted ? Variable(filled_on(default_device(), shape, value)) : Variable();
}

inline void require_channels(const ir::Call& call, const Shape& input, std::int64_t channels) {
  if (channels_of(call, input) == channels) return;
  call.fail("axis 1 of shape ", input, " must have size ", channels,
            ". Move the channels there with permute, or change the layer's size.");
}

}  // namespace detail

namespace nn {

struct BatchNormLayerOptions {
  double eps = 1e-5;
  /// The weight of each new batch in the running statistics. With `std::nullopt`, all batches weigh the same.
  std::optional<double> momentum = 0.1;
  bool affine = true;               ///< Whether there are a weight and a bias.
  bool track_running_stats = true;  ///< If not, evaluation too uses the batch's statistics.
};

/// `batch_norm` for (batch, channels, ...) of any rank from 2. In training it uses the batch's statistics and
/// updates the running ones; in evaluation it uses those.
template <class T = float>
class BatchNorm {
 public:
  BatchNorm() = default;

  BatchNorm(std::int64_t channels, BatchNormLayerOptions options = {}, ir::Location at = ir::Location::here())
      : channels_(channels), momentum_(options.momentum) {
    const ir::Call call = detail::call_of("BatchNorm", at);
    eps_ = detail::checked_eps(call, options.eps);
    if (momentum_) detail::checked_momentum(call, *momentum_);
    weight = detail::filled_if<Parameter<T>>(options.affine, {channels}, 1, call);
    bias = detail::filled_if<Parameter<T>>(options.affine, {channels}, 0, call);
    running_mean = detail::filled_if<State<T>>(options.track_running_stats, {channels}, 0, call);
    running_var = detail::filled_if<State<T>>(options.track_running_stats, {channels}, 1, call);
    num_batches_tracked = detail::filled_if<Counter>(options.track_running_stats, {}, 0, call);
  }

  Tensor<T> operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    const runtime::CalledFrom called_from(at);
    const ir::Call call = detail::call_of("BatchNorm", at);
    detail::require_channels(call, x.shape(), channels_);
    const detail::BatchNormalizing<T> normalizing(call, x, weight, bias, eps_);
    const bool tracks = running_mean.has_value();
    if (tracks && !mode.is_training()) return normalizing.with_statistics(running_mean, running_var);

    const Tensor<T> momentum = momentum_ || !tracks ? detail::number<T>(momentum_.value_or(0))
                                                    : Tensor<T>(1 / cast<T>(num_batches_tracked + 1));
    Tensor<T> y = normalizing.with_batch(running_mean, running_var, momentum);
    if (tracks && x.size() > 0) num_batches_tracked.assign(num_batches_tracked + 1, at);
    return y;
  }

  Parameter<T> weight, bias;                   ///< (channels), or absent.
  mutable State<T> running_mean, running_var;  ///< (channels), or absent. The variance is the unbiased one.
  mutable State<detail::Int64For<T>> num_batches_tracked;
  Mode mode;
  SINTER_MODULE(BatchNorm, weight, bias, running_mean, running_var, num_batches_tracked, mode, channels_,
                eps_, momentum_);

 private:
  using Counter = decltype(num_batches_tracked);

  std::int64_t channels_ = 0;
  double eps_ = 0;
  std::optional<double> momentum_;
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;  ///< Whether there are a weight and a bias.
  bool bias = true;
};

/// `layer_norm` over the last axes, as in `LayerNorm<>(768)` or `LayerNorm<>({8, 8})`.
template <class T = float>
class LayerNorm {
 public:
  LayerNorm() = default;

  LayerNorm(const Shape& normalized_shape, LayerNormOptions options = {},
            ir::Location at = ir::Location::here())
      : shape_(normalized_shape) {
    const ir::Call call = detail::call_of("LayerNorm", at);
    eps_ = detail::checked_eps(call, options.eps);
    weight = detail::filled_if<Parameter<T>>(options.elementwise_affine, shape_, 1, call);
    bias = detail::filled_if<Parameter<T>>(options.elementwise_affine && options.bias, shape_, 0, call);
  }

  Tensor<T> operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    return layer_norm(x, shape_, weight, bias, eps_, at);
  }

  Parameter<T> weight, bias;  ///< Of the normalized shape, or absent.
  SINTER_MODULE(LayerNorm, weight, bias, shape_, eps_);

 private:
  Shape shape_;
  double eps_ = 0;
};

struct RMSNormOptions {
  std::optional<double> eps{};  ///< By default, the element type's epsilon.
  bool elementwise_affine = true;
};

/// `rms_norm` over the last axes.
template <class T = float>
class RMSNorm {
 public:
  RMSNorm() = default;

  RMSNorm(const Shape& normalized_shape, RMSNormOptions options = {}, ir::Location at = ir::Location::here())
      : shape_(normalized_shape) {
    const ir::Call call = detail::call_of("RMSNorm", at);
    eps_ = detail::checked_eps(call, options.eps.value_or(std::numeric_limits<ir::Widened<T>>::epsilon()));
    weight = detail::filled_if<Parameter<T>>(options.elementwise_affine, shape_, 1, call);
  }

  Tensor<T> operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    return rms_norm(x, shape_, weight, eps_, at);
  }

  Parameter<T> weight;  ///< Of the normalized shape, or absent.
  SINTER_MODULE(RMSNorm, weight, shape_, eps_);

 private:
  Shape shape_;
  double eps_ = 0;
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

/// `group_norm` for (batch, channels, ...). With as many groups as channels, it is instance normalization.
template <class T = float>
class GroupNorm {
 public:
  GroupNorm() = default;

  GroupNorm(std::int64_t groups, std::int64_t channels, GroupNormOptions options = {},
            ir::Location at = ir::Location::here())
      : groups_(groups), channels_(channels) {
    const ir::Call call = detail::call_of("GroupNorm", at);
    detail::require_groups(call, groups, channels);
    eps_ = detail::checked_eps(call, options.eps);
    weight = detail::filled_if<Parameter<T>>(options.affine, {channels}, 1, call);
    bias = detail::filled_if<Parameter<T>>(options.affine, {channels}, 0, call);
  }

  Tensor<T> operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    detail::require_channels(detail::call_of("GroupNorm", at), x.shape(), channels_);
    return group_norm(x, groups_, weight, bias, eps_, at);
  }

  Parameter<T> weight, bias;  ///< (channels), or absent.
  SINTER_MODULE(GroupNorm, weight, bias, groups_, channels_, eps_);

 private:
  std::int64_t groups_ = 1, channels_ = 0;
  double eps_ = 0;
};

}  // namespace nn
}  // namespace sinter
