// Loss functions.
#pragma once

#include <sinter/detail/optional_tensor.hpp>
#include <sinter/gather.hpp>

#include <concepts>
#include <cstdint>
#include <utility>

namespace sinter {

/// What a loss makes of its terms. `batchmean` divides their sum by the size of the first axis.
enum class Reduction { mean, sum, none, batchmean };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

template <class T = float>
struct CrossEntropyOptions {
  detail::OptionalTensor<T> weight{};  ///< One for each class.
  std::int64_t ignore_index = -100;    ///< Examples with this label add nothing, and do not count in a mean.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< How much of each target is spread evenly over all the classes.
};

template <class T = float>
struct BinaryCrossEntropyOptions {
  detail::OptionalTensor<T> weight{};  ///< Scales each term. It broadcasts to the logits.
  Reduction reduction = Reduction::mean;
  detail::OptionalTensor<T> pos_weight{};  ///< Scales the positive part of each term, likewise.
};

struct HuberOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};

struct KlDivOptions {
  Reduction reduction = Reduction::mean;
  bool log_target = false;  ///< Whether the target, too, holds logarithms.
};

namespace detail {

// In these definitions, `Chain` is a product in which a first factor of 0 beats an infinite second one.

/// One class's term of the cross-entropy.
struct ClassTerm {
  static constexpr auto define(auto log_probability, auto position, auto given, auto ignored, auto classes,
                               auto weight, auto on, auto off) {
    const auto label = ir::op<ir::CheckIndex>(where(given == ignored, 0, given), 0, classes);
    const auto share = where(position == ir::op<ir::Cast>(label, ir::DType::i32), on, off);
    return ir::op<ir::Chain>(where(given == ignored, 0, share * weight), -log_probability);
  }
};

/// softplus(x) and softplus(-x) share one tail. `abs` and `relu` would give wrong derivatives at 0.
struct BinaryTerm {
  static constexpr auto define(auto x, auto target, auto weight, auto pos_weight) {
    const auto above = where(x < 0, 0, x), below = where(x < 0, -x, 0);
    const auto tail = softplus(-(above + below));
    return ir::op<ir::Chain>(weight * (1 - target), above + tail) +
           ir::op<ir::Chain>(weight * pos_weight * target, below + tail);
  }
};

struct HuberTerm {
  static constexpr auto define(auto error, auto delta) {
    return where(abs(error) < delta, 0.5 * square(error), delta * (abs(error) - 0.5 * delta));
  }
};

struct DivergenceTerm {
  static constexpr auto define(auto input, auto target) {
    return ir::op<ir::Chain>(target, log(target) - input);
  }
};

struct LogDivergenceTerm {
  static constexpr auto define(auto input, auto target) {
    return ir::op<ir::Chain>(exp(target), target - input);
  }
};

template <class Logits, class Labels>
constexpr void require_logits_and_labels() {
  static_assert(ir::Floating<ElementOf<Logits>>,
                "sinter::cross_entropy: the logits must be of a floating type.");
  static_assert(Integer<ElementOf<Labels>>, "sinter::cross_entropy: the labels must be an integer tensor.");
}

/// (N, 1) against (N) would broadcast to (N, N), and train without complaint.
template <class Input, class Target>
ir::Call comparison(std::string_view loss, const Input& input, const Target& target, ir::Location at) {
  require_domain<ir::Mean, decltype(common_element<Input, Target>())>();
  const ir::Call call = call_of(loss, at);
  if (input.shape() != target.shape()) {
    call.fail("the input has shape ", input.shape(), " and the target ", target.shape(),
              ". They must be equal: use reshape or broadcast_to.");
  }
  return call;
}

/// What the sum of terms of this shape is divided by.
inline std::int64_t divisor_of(Reduction reduction, const Shape& terms) {
  if (reduction == Reduction::mean) return terms.elements();
  return reduction == Reduction::batchmean && !terms.empty() ? terms[0] : 1;
}

/// Axes are attributes, so one statement serves every reduction.
template <class Terms, class Divisor>
Tensor<ElementOf<Terms>> total(Terms&& terms, Reduction reduction, Divisor divisor, ir::Location at) {
  if constexpr (ir::Half<ElementOf<Terms>>) {  // The sum and the divisor may be too large for a float16.
    return cast<ElementOf<Terms>>(
        total(cast<float>(std::forward<Terms>(terms)), reduction, std::move(divisor), at));
  } else {
    const ir::Attribute axes =
        reduction == Reduction::none ? ir::AlongAxes::some({}, false) : ir::AlongAxes::all(false);
    return reduce<ir::Sum>(std::forward<Terms>(terms), axes, at) / std::move(divisor);
  }
}

template <class Terms>
auto total(Terms&& terms, Reduction reduction, ir::Location at) {
  const std::int64_t divisor = divisor_of(reduction, terms.shape());
  return total(std::forward<Terms>(terms), reduction, divisor, at);
}

/// What a cross-entropy is divided by. For a mean, that is the weight of the labels that count.
template <class T, class Labels, class Wide = ir::Widened<T>>
Tensor<Wide> cross_entropy_divisor(const ir::Call& call, const Labels& labels,
                                   const CrossEntropyOptions<T>& options) {
  if (options.reduction != Reduction::mean)
    return number<Wide>(divisor_of(options.reduction, labels.shape()));
  const auto counts = cast<std::int64_t>(labels) != options.ignore_index;
  if (!options.weight.has_value()) return cast<Wide>(sum(counts));
  const Tensor<Wide> weight(runtime::convert(handle_of(options.weight.value()), ir::dtype_of<Wide>));
  auto valid = checked(call, where(counts, labels, 0), weight.size(), Negatives::refused);
  return sum(
      where(counts, make_with<ir::Gather>(ir::AlongAxes::one(0), call.at, weight, std::move(valid)), 0));
}

}  // namespace detail

/// The mean of -log softmax(logits) at the labels. As in PyTorch, logits are (N, classes, ...) with labels
/// (N, ...), or (classes) with a scalar label. A label out of range makes the next read throw an
/// `IndexError`.
template <detail::TensorLike Logits, detail::TensorLike Labels>
auto cross_entropy(Logits&& logits, Labels&& labels, ir::Location at = ir::Location::here()) {
  detail::require_logits_and_labels<Logits, Labels>();
  const ir::Attribute classes = ir::AlongAxes::one(logits.rank() > 1 ? 1 : 0);
  return mean(detail::make_with<ir::CrossEntropy>(classes, at, std::forward<Logits>(logits),
                                                  std::forward<Labels>(labels)),
              detail::drop_axes, at);
}

/// With options, as in `cross_entropy(logits, labels, {.ignore_index = 0, .label_smoothing = 0.1})`. Only
/// this form ignores a label: -100, unless told otherwise.
template <detail::TensorLike Logits, detail::TensorLike Labels, class T = detail::ElementOf<Logits>>
Tensor<T> cross_entropy(Logits&& logits, const Labels& labels,
                        const CrossEntropyOptions<detail::ElementOf<Logits>>& options,
                        ir::Location at = ir::Location::here()) {
  detail::require_logits_and_labels<Logits, Labels>();
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the tensor is moved from below.
  const Shape shape = logits.shape();
  const int axis = shape.rank() > 1 ? 1 : 0;
  const ir::Attribute along = ir::AlongAxes::one(axis);
  const ir::Call call{"cross_entropy", {&shape, &labels.shape()}, &along, at};
  ir::CrossEntropy::check(call);
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1))
    throw Error(ir::text("cross_entropy: label_smoothing is ", smoothing, ". Use 0 to 1.", at));

  const Shape column = ir::AxisSet::of(axis).isolate(shape);
  const double off = smoothing / static_cast<double>(shape[axis]);
  auto terms = detail::compose<detail::ClassTerm, T>(
      call, log_softmax(std::forward<Logits>(logits), axis, at), detail::positions<std::int32_t>(column, at),
      reshape(cast<std::int64_t>(labels), detail::resized(shape, axis, 1), at),
      detail::scalar<std::int64_t>(options.ignore_index), detail::scalar<std::int64_t>(shape[axis]),
      options.weight.laid_out(call, "weight", {shape[axis]}, column, 1),
      detail::scalar<T>(1 - smoothing + off), detail::scalar<T>(off));
  return detail::total(sum(std::move(terms), axis, detail::drop_axes, at), options.reduction,
                       detail::cross_entropy_divisor(call, labels, options), at);
}

/// -(t log σ(x) + (1 - t) log(1 - σ(x))) for logits x and targets t in [0, 1], accurate for any x. Here and
/// in the losses below, the two shapes must be equal, and the default is the mean over all elements.
template <detail::TensorLike X, detail::TensorLike Target, class T = detail::ElementOf<X>>
Tensor<T> binary_cross_entropy_with_logits(
    X&& logits, Target&& target, const BinaryCrossEntropyOptions<detail::ElementOf<X>>& options = {},
    ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::comparison("binary_cross_entropy_with_logits", logits, target, at);
  const Tensor<T> weight = options.weight.value_or(1), pos_weight = options.pos_weight.value_or(1);
  for (const Shape& shape : {weight.shape(), pos_weight.shape()}) {
    if (call.broadcast(shape, logits.shape()) == logits.shape()) continue;
    call.fail("a weight of shape ", shape, " would enlarge the logits, of shape ", logits.shape(),
              ". Reshape it to broadcast to them.");
  }
  return detail::total(detail::compose<detail::BinaryTerm, T>(
                           call, std::forward<X>(logits), std::forward<Target>(target), weight, pos_weight),
                       options.reduction, at);
}

/// The squared error.
template <detail::TensorLike X, detail::TensorLike Target>
auto mse_loss(X&& input, Target&& target, LossOptions options = {}, ir::Location at = ir::Location::here()) {
  detail::comparison("mse_loss", input, target, at);
  return detail::total(square(std::forward<X>(input) - std::forward<Target>(target)), options.reduction, at);
}

/// The absolute error.
template <detail::TensorLike X, detail::TensorLike Target>
auto l1_loss(X&& input, Target&& target, LossOptions options = {}, ir::Location at = ir::Location::here()) {
  detail::comparison("l1_loss", input, target, at);
  return detail::total(abs(std::forward<X>(input) - std::forward<Target>(target)), options.reduction, at);
}

/// Half the squared error up to `delta`, and a straight line from there.
template <detail::TensorLike X, detail::TensorLike Target, class T = detail::ElementOf<X>>
Tensor<T> huber_loss(X&& input, Target&& target, HuberOptions options = {},
                     ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::comparison("huber_loss", input, target, at);
  if (!(options.delta > 0))
    throw Error(ir::text("huber_loss: delta is ", options.delta, ". It must be more than 0.", at));
  return detail::total(
      detail::compose<detail::HuberTerm, T>(call, std::forward<X>(input) - std::forward<Target>(target),
                                            detail::scalar<T>(options.delta)),
      options.reduction, at);
}

/// target * (log(target) - input), for an input of log-probabilities; 0 wherever the target is. As in
/// PyTorch, the mean divergence of a batch of distributions is `Reduction::batchmean`, not the default.
template <detail::TensorLike X, detail::TensorLike Target, class T = detail::ElementOf<X>>
Tensor<T> kl_div(const X& input, const Target& target, KlDivOptions options = {},
                 ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::comparison("kl_div", input, target, at);
  if (options.log_target)
    return detail::total(detail::compose<detail::LogDivergenceTerm, T>(call, input, target),
                         options.reduction, at);
  return detail::total(detail::compose<detail::DivergenceTerm, T>(call, input, target), options.reduction,
                       at);
}

}  // namespace sinter
