// Rearranging elements. All but `take` and `concat` are views, which copy nothing.
#pragma once

#include <sinter/reductions.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace sinter {

/// The same elements in row-major order, under a shape in which one size may be -1.
template <detail::TensorLike X>
auto reshape(X&& x, const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::Reshape>(shape, at, std::forward<X>(x));
}

/// Axis i of the result is axis `order[i]` of `x`.
template <detail::TensorLike X>
auto permute(X&& x, const detail::AxisList& order, ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::Permute>(order.indices, at, std::forward<X>(x));
}

/// Swaps the last two axes.
template <detail::TensorLike X>
auto transpose(X&& x, ir::Location at = ir::Location::here()) {
  return detail::make<ir::Transpose, detail::ElementOf<X>>(at, nullptr, std::forward<X>(x));
}

/// Swaps these two axes.
template <detail::TensorLike X>
auto transpose(X&& x, detail::Axis first, detail::Axis second, ir::Location at = ir::Location::here()) {
  const ir::Call call{"transpose", {}, nullptr, at};
  ir::Ints order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  const int one = call.axis(first.index, x.shape()), other = call.axis(second.index, x.shape());
  std::swap(order[one], order[other]);
  return detail::make_with<ir::Permute>(order, at, std::forward<X>(x));
}

/// Repeats `x` along new leading axes, and along those of size 1, to fill `shape`.
template <detail::TensorLike X>
auto broadcast_to(X&& x, const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::BroadcastTo>(shape, at, std::forward<X>(x));
}

/// Reverses one axis.
template <detail::TensorLike X>
auto flip(X&& x, detail::Axis axis, ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::Flip>(ir::AlongAxes::one(axis.index), at, std::forward<X>(x));
}

/// Reverses each of these axes.
template <detail::TensorLike X>
auto flip(const X& x, std::initializer_list<detail::Axis> axes, ir::Location at = ir::Location::here()) {
  Tensor flipped = x;
  for (const detail::Axis axis : axes) flipped = flip(flipped, axis, at);
  return flipped;
}

/// Reverses every axis.
template <detail::TensorLike X>
auto flip(const X& x) {
  Tensor flipped = x;
  for (int axis = 0; axis < x.rank(); ++axis) flipped = flip(flipped, axis);
  return flipped;
}

/// Python's `start:stop:step` on one axis: negative bounds count from the end, and bounds are clamped.
template <detail::TensorLike X>
auto slice(X&& x, detail::Axis axis, detail::Axis start, detail::Axis stop, detail::Axis step = 1,
           ir::Location at = ir::Location::here()) {
  return detail::make_with<ir::Slice>({axis.index, start.index, stop.index, step.index}, at,
                                      std::forward<X>(x));
}

/// The entries of `x` at `indices` along one axis, whose place the indices' shape takes. Negative indices
/// count from the end. One out of range makes the next read throw an `IndexError`.
template <detail::TensorLike X, detail::TensorLike Indices>
auto take(X&& x, Indices&& indices, detail::Axis axis, ir::Location at = ir::Location::here()) {
  static_assert(detail::Integer<detail::ElementOf<Indices>>,
                "sinter::take: the indices must be an integer tensor.");
  return detail::make_with<ir::Take>(ir::AlongAxes::one(axis.index), at, std::forward<X>(x),
                                     std::forward<Indices>(indices));
}

/// The entries of a vector.
template <detail::TensorLike X, detail::TensorLike Indices>
auto take(X&& x, Indices&& indices, ir::Location at = ir::Location::here()) {
  detail::require_vector("take", x.shape(), at);
  return take(std::forward<X>(x), std::forward<Indices>(indices), 0, at);
}

/// Joins tensors along an axis that they already have.
template <class T>
Tensor<T> concat(const std::vector<Tensor<T>>& parts, detail::Axis axis = 0,
                 ir::Location at = ir::Location::here()) {
  runtime::Values values;
  for (const Tensor<T>& part : parts) values.push_back(detail::handle_of(part));
  return Tensor<T>(runtime::concatenate(std::move(values), axis.index, at));
}

/// Joins tensors of one shape along a new axis.
template <class T>
Tensor<T> stack(const std::vector<Tensor<T>>& parts, detail::Axis axis = 0,
                ir::Location at = ir::Location::here()) {
  if (parts.empty()) throw ShapeError(ir::text("stack: the list is empty. Give at least one tensor.", at));
  const ir::Call call{"stack", {}, nullptr, at};
  const Shape& shape = parts[0].shape();
  Shape grown = shape;
  grown.push_back(std::ssize(parts));
  const int place = call.axis(axis.index, grown);
  grown.back() = 1;
  std::rotate(grown.begin() + place, grown.end() - 1, grown.end());

  std::vector<Tensor<T>> slabs;
  for (const Tensor<T>& part : parts) {
    if (part.shape() != shape)
      call.fail("shapes ", shape, " and ", part.shape(), " differ. All must be the same.");
    slabs.push_back(reshape(part, grown, at));
  }
  return concat(slabs, place, at);
}

// A braced list may mix tensors and expressions, from which no type can be deduced; hence one overload a
// type. The unused parameter makes each a template, so that it costs nothing until it is called.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define SINTER_JOIN_LIST(function, T)                                               \
  template <class Unused = T>                                                       \
  Tensor<T> function(std::initializer_list<Tensor<T>> parts, detail::Axis axis = 0, \
                     ir::Location at = ir::Location::here()) {                      \
    return function(std::vector<Tensor<Unused>>(parts), axis, at);                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define SINTER_JOIN_LISTS(T) SINTER_JOIN_LIST(concat, T) SINTER_JOIN_LIST(stack, T)

SINTER_JOIN_LISTS(float)
SINTER_JOIN_LISTS(double)
SINTER_JOIN_LISTS(bfloat16)
SINTER_JOIN_LISTS(float16)
SINTER_JOIN_LISTS(bool)
SINTER_JOIN_LISTS(std::uint8_t)
SINTER_JOIN_LISTS(std::int32_t)
SINTER_JOIN_LISTS(std::int64_t)

#undef SINTER_JOIN_LISTS
#undef SINTER_JOIN_LIST

}  // namespace sinter
