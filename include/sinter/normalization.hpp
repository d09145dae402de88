// Layer, RMS, group and batch normalization, as functions. A weight or a bias may be left out, or given as
// `{}`.
#pragma once

#include <sinter/detail/optional_tensor.hpp>
#include <sinter/parameter.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

namespace sinter {

struct BatchNormOptions {
  bool training = false;
  double momentum = 0.1;  ///< The weight of the new batch in the running statistics.
  double eps = 1e-5;
};

namespace detail {

// These definitions average `count` elements at a time, down to the shape of `like`.

struct Average {
  static constexpr auto define(auto x, auto like, auto count) { return ir::op<ir::SumTo>(x, like) / count; }
};

/// The mean is subtracted first, so a large one costs no accuracy. It is subtracted as a constant, and the
/// last term, which is 0, keeps derivatives of every order right. That spares the backward pass a sweep over
/// `x`.
struct Variance {
  static constexpr auto define(auto x, auto like, auto count) {
    const auto centre = Average::define(x, like, count), pivot = stop_gradient(centre);
    return Average::define(square(x - pivot), like, count) - square(centre - pivot);
  }
};

struct Standardized {
  static constexpr auto define(auto x, auto like, auto count, auto eps, auto weight, auto bias) {
    return (x - Average::define(x, like, count)) * rsqrt(Variance::define(x, like, count) + eps) * weight +
           bias;
  }
};

struct RmsScaled {
  static constexpr auto define(auto x, auto like, auto count, auto eps, auto weight) {
    return x * rsqrt(Average::define(square(x), like, count) + eps) * weight;
  }
};

/// One normalization that a user asked for: which elements of the input share their statistics.
struct Normalizing {
  Normalizing(const ir::Call& caller, const Shape& input, ir::AxisSet axes)
      : call(caller), statistics(axes.collapse(input)), count(axes.isolate(input).elements()) {}

  /// `Definition` of `x` and `rest`, which has shape `shape`.
  template <class Definition, class X, class... Rest>
  auto apply(Shape shape, X&& x, Rest&&... rest) const {
    using T = ElementOf<X>;
    require_domain<ir::Mean, T>();
    return assemble<Composed<Definition>, T>(std::move(shape), call.at, nullptr, std::forward<X>(x),
                                             outline<T>(statistics, call.at), scalar<T>(count),
                                             std::forward<Rest>(rest)...);
  }

  ir::Call call;
  Shape statistics;
  std::int64_t count;
};

inline ir::AxisSet axes_from(int first, const Shape& shape) {
  ir::AxisSet axes;
  for (int axis = first; axis < shape.rank(); ++axis) axes.insert(axis);
  return axes;
}

inline double checked_eps(const ir::Call& call, double eps) {
  if (!(eps >= 0)) throw Error(ir::text(call.name, ": eps is ", eps, ". It must be 0 or more.", call.at));
  return eps;
}

inline double checked_momentum(const ir::Call& call, double momentum) {
  if (!(momentum >= 0 && momentum <= 1))
    throw Error(ir::text(call.name, ": the momentum is ", momentum, ". Use 0 to 1.", call.at));
  return momentum;
}

inline Normalizing over_last_axes(const ir::Call& call, const Shape& input, const Shape& last) {
  if (last.empty()) call.fail("the normalized shape is empty. Give the sizes of the input's last axes.");
  const int first = input.rank() - last.rank();
  if (first < 0 || Shape(input.part(first, input.rank())) != last) {
    call.fail("shape ", input, " does not end in the normalized shape ", last,
              ". Permute the input, or change that shape.");
  }
  return {call, input, axes_from(first, input)};
}

inline std::int64_t channels_of(const ir::Call& call, const Shape& input) {
  if (input.rank() < 2)
    call.fail("shape ", input, " is not (batch, channels, ...). Add a batch axis with expand_dims.");
  return input[1];
}

inline void require_groups(const ir::Call& call, std::int64_t groups, std::int64_t channels) {
  if (groups > 0 && channels % groups == 0) return;
  call.fail(channels, " channels do not make ", groups, " equal groups. Use a divisor of ", channels, '.');
}

/// Batch normalization of one input. It reduces over axes and reshapes only the per-channel tensors, so the
/// input is read in whatever layout it has.
template <class T>
class BatchNormalizing {
 public:
  BatchNormalizing(const ir::Call& call, Tensor<T> x, const OptionalTensor<T>& weight,
                   const OptionalTensor<T>& bias, double eps)
      : channels_{channels_of(call, x.shape())},
        over_(call, x.shape(), all_but_channels(x.shape())),
        x_(std::move(x)),
        weight_(per_channel(weight, "weight", 1)),
        bias_(per_channel(bias, "bias", 0)),
        eps_(checked_eps(call, eps)) {}

  [[nodiscard]] Tensor<T> with_statistics(const State<T>& mean, const State<T>& variance) const {
    return (x_ - per_channel(Tensor<T>(mean), "running mean", 0)) *
               (rsqrt(per_channel(Tensor<T>(variance), "running variance", 1) + eps_) * weight_) +
           bias_;
  }

  /// Uses the batch's own statistics, and moves the running ones, if they have values, towards them.
  [[nodiscard]] Tensor<T> with_batch(State<T>& mean, State<T>& variance, const Tensor<T>& momentum) const {
    if (over_.count == 1) {
      over_.call.fail("shape ", x_.shape(),
                      " has one value per channel, which has no variance. Use a larger ",
                      "batch, drop a last batch of one, or evaluate with set_training(model, false).");
    }
    Tensor<T> y = over_.apply<Standardized>(x_.shape(), x_, scalar<T>(eps_), weight_, bias_);
    if (!(mean.has_value() || variance.has_value()) || over_.count == 0) return y;
    require_fit(mean, "running mean");
    require_fit(variance, "running variance");

    // Under `compile`, these share the sums that `y` takes.
    const auto follow = [&](State<T>& running, auto fresh, double correction) {
      running.assign((1 - momentum) * running + momentum * correction * reshape(std::move(fresh), channels_),
                     over_.call.at);
    };
    const auto count = static_cast<double>(over_.count);
    follow(mean, over_.apply<Average>(over_.statistics, x_), 1);
    follow(variance, over_.apply<Variance>(over_.statistics, x_), count / (count - 1));
    return y;
  }

 private:
  static ir::AxisSet all_but_channels(const Shape& shape) {
    ir::AxisSet axes = axes_from(2, shape);
    axes.insert(0);
    return axes;
  }

  Tensor<T> per_channel(const OptionalTensor<T>& given, const char* noun, double otherwise) const {
    return given.laid_out(over_.call, noun, channels_, over_.statistics, otherwise);
  }

  /// Whatever can be refused is refused before the first write.
  void require_fit(const State<T>& running, const char* noun) const {
    static_cast<void>(
        OptionalTensor<T>(Tensor<T>(running)).laid_out(over_.call, noun, channels_, channels_, 0));
  }

  Shape channels_;
  Normalizing over_;
  Tensor<T> x_, weight_, bias_;
  double eps_;
};

}  // namespace detail

/// Gives each slice over the last axes, whose sizes are `normalized_shape`, mean 0 and variance 1; then
/// scales and shifts it elementwise.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
auto layer_norm(X&& x, const Shape& normalized_shape, const detail::OptionalFor<X>& weight = {},
                const detail::OptionalFor<X>& bias = {}, double eps = 1e-5,
                ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("layer_norm", at);
  return detail::over_last_axes(call, x.shape(), normalized_shape)
      .template apply<detail::Standardized>(
          x.shape(), std::forward<X>(x), detail::scalar<T>(detail::checked_eps(call, eps)),
          weight.laid_out(call, "weight", normalized_shape, normalized_shape, 1),
          bias.laid_out(call, "bias", normalized_shape, normalized_shape, 0));
}

/// Divides each slice over the last axes by its root mean square, then scales it elementwise. `eps` defaults
/// to the element type's epsilon.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
auto rms_norm(X&& x, const Shape& normalized_shape, const detail::OptionalFor<X>& weight = {},
              double eps = std::numeric_limits<ir::Widened<T>>::epsilon(),
              ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("rms_norm", at);
  return detail::over_last_axes(call, x.shape(), normalized_shape)
      .template apply<detail::RmsScaled>(
          x.shape(), std::forward<X>(x), detail::scalar<T>(detail::checked_eps(call, eps)),
          weight.laid_out(call, "weight", normalized_shape, normalized_shape, 1));
}

/// For (batch, channels, ...): standardizes each group of channels in each example, then scales and shifts
/// each channel.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
auto group_norm(X&& x, std::int64_t groups, const detail::OptionalFor<X>& weight = {},
                const detail::OptionalFor<X>& bias = {}, double eps = 1e-5,
                ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("group_norm", at);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the tensor is moved from below.
  const Shape shape = x.shape();
  const std::int64_t channels = detail::channels_of(call, shape);
  detail::require_groups(call, groups, channels);
  // Splitting an axis is a view in any layout.
  const Shape grouped = detail::spliced(shape, 1, 2, {groups, channels / groups});
  const Shape column = detail::resized(detail::axes_from(3, grouped).collapse(grouped), 0, 1);
  const detail::Normalizing over(call, grouped, detail::axes_from(2, grouped));
  return reshape(over.apply<detail::Standardized>(grouped, reshape(std::forward<X>(x), grouped, at),
                                                  detail::scalar<T>(detail::checked_eps(call, eps)),
                                                  weight.laid_out(call, "weight", {channels}, column, 1),
                                                  bias.laid_out(call, "bias", {channels}, column, 0)),
                 shape, at);
}

/// For (batch, channels, ...): standardizes each channel by the running statistics, then scales and shifts
/// it. With `{.training = true}` it uses the batch's statistics instead, and updates the running ones.
template <detail::TensorLike X, class T>
Tensor<T> batch_norm(X&& x, State<T>& running_mean, State<T>& running_var,
                     const detail::OptionalFor<X>& weight = {}, const detail::OptionalFor<X>& bias = {},
                     BatchNormOptions options = {}, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("batch_norm", at);
  const detail::BatchNormalizing<T> normalizing(call, std::forward<X>(x), weight, bias, options.eps);
  if (!options.training) return normalizing.with_statistics(running_mean, running_var);
  return normalizing.with_batch(running_mean, running_var,
                                detail::number<T>(detail::checked_momentum(call, options.momentum)));
}

}  // namespace sinter
