// Reductions and softmax.
//
// A reduction takes no axes (all of them), one integer or a braced list (`{}` is none), then optionally
// `keepdims`. Negative axes count from the end.
#pragma once

#include <sinter/elementwise.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// An axis or a slice's bound. It is a class so that no number changes its meaning on the way in.
struct Axis {
  Axis(Integer auto axis)
      : index(std::in_range<std::int64_t>(+axis) ? static_cast<std::int64_t>(axis) : INT64_MAX) {}

  template <ir::Number Other>
    requires(!Integer<Other>)
  Axis(Other /*axis*/) {
    static_assert(sizeof(Other) == 0, "sinter: an axis or a slice's bound must be an integer.");
  }

  std::int64_t index = 0;
};

struct AxisList {
  AxisList(std::initializer_list<Axis> axes) {
    for (const Axis axis : axes) indices.push_back(axis.index);
  }

  template <Integer I>
  AxisList(const std::vector<I>& axes) {
    indices.append(axes);
  }

  ir::Ints indices;
};

struct Axes : AxisList {
  using AxisList::AxisList;
  Axes(ir::Number auto axis) : AxisList{axis} {}
};

struct KeepAxes {
  /// From nothing but a bool, or `{1}` and `{}` could mean this as well as a list of axes.
  constexpr explicit KeepAxes(std::same_as<bool> auto value) : keep(value) {}

  bool keep;
};

inline constexpr KeepAxes drop_axes{false};

/// Only a vector's axis goes without saying.
inline void require_vector(const char* caller, const Shape& shape, ir::Location at) {
  if (shape.rank() != 1)
    throw ShapeError(ir::text(caller, ": shape ", shape, " is not a vector's. Give an axis.", at));
}

template <class Op, class X>
auto reduce(X&& x, const ir::Attribute& axes, ir::Location at) {
  constexpr bool accumulates = std::same_as<Op, ir::Sum> || std::same_as<Op, ir::Prod>;
  if constexpr (accumulates && std::integral<ElementOf<X>>) {
    return make_with<Op>(axes, at, cast<std::int64_t>(std::forward<X>(x)));
  } else if constexpr (std::same_as<Op, ir::ArgMax> || std::same_as<Op, ir::ArgMin>) {
    return make<With<Op>, std::int64_t>(at, &axes, std::forward<X>(x));
  } else {
    return make_with<Op>(axes, at, std::forward<X>(x));
  }
}

}  // namespace detail

/// Leaves the reduced axes in the result, with size 1.
inline constexpr detail::KeepAxes keepdims{true};

#define SINTER_REDUCTION(function, Op, AxesType)                                                            \
  template <detail::TensorLike X>                                                                           \
  auto function(X&& x, detail::KeepAxes keep = detail::drop_axes, ir::Location at = ir::Location::here()) { \
    return detail::reduce<ir::Op>(std::forward<X>(x), ir::AlongAxes::all(keep.keep), at);                   \
  }                                                                                                         \
  template <detail::TensorLike X>                                                                           \
  auto function(X&& x, const detail::AxesType& axes, detail::KeepAxes keep = detail::drop_axes,             \
                ir::Location at = ir::Location::here()) {                                                   \
    return detail::reduce<ir::Op>(std::forward<X>(x), ir::AlongAxes::some(axes.indices, keep.keep), at);    \
  }

/// The total. Integers and bools are summed as int64.
SINTER_REDUCTION(sum, Sum, Axes)
/// The elementwise sum of a list of tensors of one shape, such as the losses of a batch's examples.
template <ir::Floating T>
Tensor<T> sum(const std::vector<Tensor<T>>& terms, ir::Location at = ir::Location::here()) {
  runtime::Values values;
  values.reserve(terms.size());
  for (const Tensor<T>& term : terms) values.push_back(detail::handle_of(term));
  return Tensor<T>(runtime::add_all(std::move(values), at));
}
/// The product. Integers and bools are multiplied as int64.
SINTER_REDUCTION(prod, Prod, Axes)
/// The average of a floating tensor; NaN over no elements.
SINTER_REDUCTION(mean, Mean, Axes)
/// `log(sum(exp(x)))` without overflow.
SINTER_REDUCTION(logsumexp, LogSumExp, Axes)
/// The largest element. NaN wins. Tied elements share the gradient equally.
SINTER_REDUCTION(max, Max, AxisList)
/// The smallest element, likewise.
SINTER_REDUCTION(min, Min, AxisList)
/// The first position of the largest element, as int64. Over several axes it is a row-major position.
SINTER_REDUCTION(argmax, ArgMax, Axes)
/// The first position of the smallest element, likewise.
SINTER_REDUCTION(argmin, ArgMin, Axes)

#undef SINTER_REDUCTION

// The standard library has these names too. The first overload wins where `std::max(x, {})` would tie, and
// the last refuses what a C++ reader would take for `std::max`.
#define SINTER_BESIDE_STD(function)                                                                         \
  template <detail::TensorLike X>                                                                           \
  auto function(X&& x, std::initializer_list<detail::Axis> axes, detail::KeepAxes keep = detail::drop_axes, \
                ir::Location at = ir::Location::here()) {                                                   \
    return function(std::forward<X>(x), detail::AxisList(axes), keep, at);                                  \
  }                                                                                                         \
  template <detail::TensorLike X>                                                                           \
  auto function(X&& x, detail::Integer auto axis, detail::KeepAxes keep,                                    \
                ir::Location at = ir::Location::here()) {                                                   \
    return function(std::forward<X>(x), detail::AxisList{axis}, keep, at);                                  \
  }                                                                                                         \
  template <class A, class B>                                                                               \
    requires ir::Operands<A, B>                                                                             \
  void function(A&& /*a*/, B&& /*b*/) {                                                                     \
    static_assert(sizeof(A) == 0, "sinter: write " #function "imum(x, n) for a bound, or " #function        \
                                  "(x, {n}) for an axis.");                                                 \
  }

SINTER_BESIDE_STD(max)
SINTER_BESIDE_STD(min)

#undef SINTER_BESIDE_STD

/// `exp(x)` over its sum along an axis, without overflow.
template <detail::TensorLike X>
auto softmax(X&& x, detail::Axis axis, ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::Softmax>(ir::AlongAxes::one(axis.index), at, std::forward<X>(x));
}

/// `log(softmax(x, axis))`, accurate where the probability is too small to hold.
template <detail::TensorLike X>
auto log_softmax(X&& x, detail::Axis axis, ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::LogSoftmax>(ir::AlongAxes::one(axis.index), at, std::forward<X>(x));
}

}  // namespace sinter
