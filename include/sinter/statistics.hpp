// Spreads, norms, counts and differences. Axes and `keepdims` are given as for `sum`.
#pragma once

#include <sinter/detail/compose.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace sinter {

/// What `variance` and `stddev` subtract from the number of elements before dividing by it. The default is 1,
/// as in PyTorch; NumPy's is `Correction{0}`.
struct Correction {
  constexpr explicit Correction(ir::Number auto number) : value(static_cast<double>(number)) {}

  double value;
};

/// The p of a p-norm. It may be infinite or negative, and `Ord{0}` counts the elements that are not zero.
struct Ord {
  constexpr explicit Ord(ir::Number auto number) : value(static_cast<double>(number)) {}

  double value;
};

namespace detail {

// Roots whose gradient at 0 is 0.
struct SquareRoot {
  static constexpr auto define(auto x) { return where(x == 0, 0, sqrt(where(x == 0, 1, x))); }
};

struct Root {
  static constexpr auto define(auto x, auto power) {
    return where(x == 0, 0, pow(where(x == 0, 1, x), power));
  }
};

/// The maximum or minimum of bools, which have one even when there are none.
template <class Extreme>
struct Quantifier : With<Extreme> {
  static void check(const ir::Call& /*call*/) {}
};

/// One reduction that a user asked for, with its axes checked.
struct Reducing {
  Reducing(std::string_view function, const Shape& shape, ir::Attribute which, ir::Location at)
      : call(call_of(function, at)), axes(std::move(which)), set(axes_of(call, axes, shape)) {}

  template <class Op, class X>
  auto with(X&& x) const {
    return reduce<Op>(std::forward<X>(x), axes, call.at);
  }

  ir::Call call;
  ir::Attribute axes;
  ir::AxisSet set;
};

template <class X>
auto variance_of(const Reducing& reducing, const X& x, Correction correction = Correction{1}) {
  const auto count = static_cast<double>(reducing.set.isolate(x.shape()).elements());
  const auto centre = reshape(reducing.with<ir::Mean>(x), reducing.set.collapse(x.shape()), reducing.call.at);
  return reducing.with<ir::Sum>(square(x - centre)) / std::max(count - correction.value, 0.0);
}

template <class X>
auto stddev_of(const Reducing& reducing, const X& x, Correction correction = Correction{1}) {
  return compose<SquareRoot, ElementOf<X>>(reducing.call, variance_of(reducing, x, correction));
}

template <class X>
auto count_nonzero_of(const Reducing& reducing, const X& x) {
  return reducing.with<ir::Sum>(cast<bool>(x));
}

template <class X>
auto all_of(const Reducing& reducing, const X& x) {
  return make<Quantifier<ir::Min>, bool>(reducing.call.at, &reducing.axes, cast<bool>(x));
}

template <class X>
auto any_of(const Reducing& reducing, const X& x) {
  return make<Quantifier<ir::Max>, bool>(reducing.call.at, &reducing.axes, cast<bool>(x));
}

template <class X>
auto vector_norm_of(const Reducing& reducing, const X& x) {
  require_domain<ir::Sqrt, ElementOf<X>>();
  return compose<SquareRoot, ElementOf<X>>(reducing.call, reducing.with<ir::Sum>(square(x)));
}

template <class X, class T = ElementOf<X>>
Tensor<T> vector_norm_of(const Reducing& reducing, const X& x, Ord ord) {
  const double p = ord.value;
  const bool is_empty = reducing.set.isolate(x.shape()).elements() == 0;
  if (is_empty && p < 0) {
    reducing.call.fail("an axis of size 0 in shape ", x.shape(), " has no norm of order ", p,
                       ". Test for empty input first.");
  }
  if (p == 2) return vector_norm_of(reducing, x);
  if (p == 1 || is_empty) return reducing.with<ir::Sum>(abs(x));
  if (p == 0) return cast<T>(count_nonzero_of(reducing, x));
  if (p == ir::infinity) return reducing.with<ir::Max>(abs(x));
  if (p == -ir::infinity) return reducing.with<ir::Min>(abs(x));
  return compose<Root, T>(reducing.call, reducing.with<ir::Sum>(pow(abs(x), p)), scalar<T>(1 / p));
}

}  // namespace detail

#define SINTER_STATISTIC(function)                                                                         \
  template <detail::TensorLike X>                                                                          \
  auto function(const X& x, detail::KeepAxes keep = detail::drop_axes,                                     \
                ir::Location at = ir::Location::here()) {                                                  \
    return detail::function##_of({#function, x.shape(), ir::AlongAxes::all(keep.keep), at}, x);            \
  }                                                                                                        \
  template <detail::TensorLike X>                                                                          \
  auto function(const X& x, const detail::Axes& axes, detail::KeepAxes keep = detail::drop_axes,           \
                ir::Location at = ir::Location::here()) {                                                  \
    return detail::function##_of({#function, x.shape(), ir::AlongAxes::some(axes.indices, keep.keep), at}, \
                                 x);                                                                       \
  }

// The option comes after the axes and before `keepdims`.
#define SINTER_STATISTIC_WITH(function, Option)                                                            \
  SINTER_STATISTIC(function)                                                                               \
  template <detail::TensorLike X>                                                                          \
  auto function(const X& x, std::same_as<Option> auto option, detail::KeepAxes keep = detail::drop_axes,   \
                ir::Location at = ir::Location::here()) {                                                  \
    return detail::function##_of({#function, x.shape(), ir::AlongAxes::all(keep.keep), at}, x, option);    \
  }                                                                                                        \
  template <detail::TensorLike X>                                                                          \
  auto function(const X& x, const detail::Axes& axes, std::same_as<Option> auto option,                    \
                detail::KeepAxes keep = detail::drop_axes, ir::Location at = ir::Location::here()) {       \
    return detail::function##_of({#function, x.shape(), ir::AlongAxes::some(axes.indices, keep.keep), at}, \
                                 x, option);                                                               \
  }

/// As in `variance(x, -1, Correction{0}, keepdims)`. The mean is subtracted first, so a large one costs no
/// accuracy.
SINTER_STATISTIC_WITH(variance, Correction)
/// The square root of `variance`. Where that is 0, so is the gradient.
SINTER_STATISTIC_WITH(stddev, Correction)
/// The Euclidean norm, or another as in `vector_norm(x, -1, Ord{1})`. Where it is 0, so is the gradient.
SINTER_STATISTIC_WITH(vector_norm, Ord)
/// Whether no element is zero; true if there are none.
SINTER_STATISTIC(all)
/// Whether some element is not zero; false if there are none. Beside `std::any`, write `sinter::any`.
SINTER_STATISTIC(any)
/// How many elements are not zero, as int64.
SINTER_STATISTIC(count_nonzero)

#undef SINTER_STATISTIC_WITH
#undef SINTER_STATISTIC

struct DiffOptions {
  detail::Axis n = 1;  ///< How many times to take differences.
  detail::Axis axis = -1;
};

/// Each element minus the one before it, along the last axis or as in `diff(x, {.n = 2, .axis = 0})`. For
/// bools, whether they differ.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> diff(X&& x, DiffOptions options = {}, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("diff", at);
  const int axis = call.axis(options.axis.index, x.shape());
  if (options.n.index < 0) call.fail("n is ", options.n.index, ". It must be 0 or more.");
  Tensor<T> result = std::forward<X>(x);
  for (auto left = std::min(options.n.index, result.shape()[axis]); left > 0; --left) {
    const auto later = slice(result, axis, 1, INT64_MAX, 1, at), earlier = slice(result, axis, 0, -1, 1, at);
    if constexpr (std::same_as<T, bool>) {
      result = later != earlier;
    } else {
      result = later - earlier;
    }
  }
  return result;
}

}  // namespace sinter
