// Adding, moving, repeating and cutting axes.
#pragma once

#include <sinter/detail/compose.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// The user's line, where another overload takes an axis: `{0}` would convert to a bare `Location`.
struct Here {
  Here(std::same_as<ir::Location> auto location) : at(location) {}

  ir::Location at;
};

/// `x` as `from`, broadcast to `grown`, and then as `to`.
template <class X>
auto replicate(const ir::Call& call, X&& x, const Shape& from, const Shape& grown, const Shape& to) {
  return reshape(broadcast_to(reshape(std::forward<X>(x), from, call.at), grown, call.at), to, call.at);
}

/// `extent * count`, for a count that the user gave.
inline std::int64_t repeated(const ir::Call& call, std::int64_t extent, std::int64_t count) {
  if (count < 0) call.fail("the count is ", count, ". It must be 0 or more.");
  ir::require_possible({extent, count}, call.name, call.at);
  return extent * count;
}

/// Each element's column minus its row, in the last two axes.
template <class X>
auto diagonal_numbers(const ir::Call& call, const X& x) {
  using I = Int64For<X>;
  const Shape& shape = x.shape();
  if (shape.rank() < 2)
    call.fail("shape ", shape, " has no rows and columns. Use expand_dims to add an axis.");
  return positions<I>({shape.back()}, call.at) - positions<I>({shape[shape.rank() - 2], 1}, call.at);
}

}  // namespace detail

/// Adds axes of size 1, at these places in the result.
template <detail::TensorLike X>
auto expand_dims(X&& x, const detail::Axes& axes = 0, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("expand_dims", at);
  Shape shape = x.shape();
  shape.append(ir::Ints::filled(axes.indices.size(), 1));
  ir::require_possible(shape, call.name, at);
  const ir::AxisSet added = detail::axes_of(call, ir::AlongAxes::some(axes.indices, true), shape);
  for (int axis = 0, old = 0; axis < shape.rank(); ++axis)
    shape[axis] = added.contains(axis) ? 1 : x.shape()[old++];
  return reshape(std::forward<X>(x), shape, at);
}

/// Removes these axes, which must have size 1.
template <detail::TensorLike X>
auto squeeze(const X& x, const detail::Axes& axes, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("squeeze", at);
  const Shape& shape = x.shape();
  const ir::AxisSet removed = detail::axes_of(call, ir::AlongAxes::some(axes.indices, true), shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!removed.contains(axis) || shape[axis] == 1) continue;
    call.fail("axis ", axis, " of shape ", shape, " has size ", shape[axis],
              ", not 1. Index it or reduce it.");
  }
  return reshape(x, removed.remove(shape), at);
}

/// Moves axes to new places. The others keep their order.
template <detail::TensorLike X>
auto moveaxis(X&& x, const detail::Axes& source, const detail::Axes& destination,
              ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("moveaxis", at);
  const Shape& shape = x.shape();
  const ir::Ints &from = source.indices, &to = destination.indices;
  if (from.size() != to.size())
    call.fail("axes ", Shape(from), " cannot go to ", Shape(to), ". Give each one place.");
  const ir::AxisSet moved = detail::axes_of(call, ir::AlongAxes::some(from, true), shape);
  const ir::AxisSet taken = detail::axes_of(call, ir::AlongAxes::some(to, true), shape);

  ir::Ints order = ir::Ints::filled(shape.rank(), 0);
  for (int i = 0; i < from.size(); ++i) order[call.axis(to[i], shape)] = from[i];
  for (int axis = 0, place = 0; axis < shape.rank(); ++axis) {
    if (moved.contains(axis)) continue;
    while (taken.contains(place)) ++place;
    order[place++] = axis;
  }
  return detail::make_with<ir::Permute>(order, at, std::forward<X>(x));
}

/// A tuple of the tensors, each broadcast to the shape that they have together.
template <detail::TensorLike... Xs>
std::tuple<Tensor<detail::ElementOf<Xs>>...> broadcast_arrays(Xs&&... xs) {
  Shape shape;
  ((shape = detail::call_of("broadcast_arrays", {}).broadcast(shape, xs.shape())), ...);
  return {broadcast_to(std::forward<Xs>(xs), shape, {})...};
}

/// Copies of all of `x`, side by side: `counts` of them along its last axes. Extra counts add leading axes.
template <detail::TensorLike X>
auto tile(X&& x, const detail::Axes& counts, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("tile", at);
  const auto from_end = [](const ir::Ints& sizes, int i) {
    return i <= sizes.size() ? sizes[sizes.size() - i] : 1;
  };
  Shape single, grown, tiled;
  for (int i = std::max(x.rank(), counts.indices.size()); i > 0; --i) {
    const std::int64_t extent = from_end(x.shape(), i), count = from_end(counts.indices, i);
    single.append(ir::Ints{1, extent});
    grown.append(ir::Ints{count, extent});
    tiled.push_back(detail::repeated(call, extent, count));
  }
  ir::require_possible(grown, call.name, at);
  return detail::replicate(call, std::forward<X>(x), single, grown, tiled);
}

/// Each entry along an axis, `count` times in a row.
template <detail::TensorLike X>
auto repeat(const X& x, detail::Axis count, detail::Axis axis, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("repeat", at);
  const Shape& shape = x.shape();
  const int along = call.axis(axis.index, shape);
  const Shape result = detail::resized(shape, along, detail::repeated(call, shape[along], count.index));
  ir::require_possible(result, call.name, at);
  return detail::replicate(call, x, detail::spliced(shape, along + 1, along + 1, {1}),
                           detail::spliced(shape, along + 1, along + 1, {count.index}), result);
}

/// A vector with each element of `x`, `count` times in a row.
template <detail::TensorLike X>
auto repeat(X&& x, detail::Axis count, detail::Here here = ir::Location::here()) {
  const Shape row{x.size()};
  return repeat(reshape(std::forward<X>(x), row, here.at), count, 0, here.at);
}

/// Shifts elements towards the end of each axis. Those that fall off come back at its start.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> roll(X&& x, const detail::Axes& shifts, const detail::Axes& axes,
               ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("roll", at);
  const ir::Ints& by = shifts.indices;
  if (by.size() != 1 && by.size() != axes.indices.size()) {
    call.fail("shifts ", Shape(by), " do not match axes ", Shape(axes.indices),
              ". Give one, or one for each axis.");
  }
  Tensor<T> result = std::forward<X>(x);
  for (int i = 0; i < axes.indices.size(); ++i) {
    const int axis = call.axis(axes.indices[i], result.shape());
    const std::int64_t extent = result.shape()[axis];
    const std::int64_t cut = extent == 0 ? 0 : -(by[by.size() == 1 ? 0 : i] % extent);
    if (cut == 0) continue;
    result = concat<T>(
        std::vector<Tensor<T>>{slice(result, axis, cut, extent, 1, at), slice(result, axis, 0, cut, 1, at)},
        axis, at);
  }
  return result;
}

/// Shifts the elements in row-major order, and keeps the shape.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> roll(const X& x, detail::Axis shift, detail::Here here = ir::Location::here()) {
  const Shape& shape = x.shape();
  return reshape(roll(reshape(x, {shape.elements()}, here.at), shift.index, 0, here.at), shape, here.at);
}

/// Consecutive parts of these sizes, which must add up to the axis. They are views.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
std::vector<Tensor<T>> split(X&& x, const detail::AxisList& sizes, detail::Axis axis = 0,
                             ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("split", at);
  const Tensor<T> whole = std::forward<X>(x);
  const std::int64_t extent = whole.shape()[call.axis(axis.index, whole.shape())];
  const auto refuse = [&] {
    call.fail("sizes ", Shape(sizes.indices), " do not cover axis ", axis.index, " of shape ", whole.shape(),
              ". They must be 0 or more, and add up to ", extent, '.');
  };
  std::vector<Tensor<T>> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes.indices) {
    if (size < 0 || size > extent - start) refuse();
    parts.push_back(slice(whole, axis, start, start + size, 1, at));
    start += size;
  }
  if (start != extent) refuse();
  return parts;
}

/// `count` equal parts, as in NumPy; PyTorch calls this `chunk`.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
std::vector<Tensor<T>> split(X&& x, detail::Integer auto count, detail::Axis axis = 0,
                             ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("split", at);
  const std::int64_t extent = x.shape()[call.axis(axis.index, x.shape())], parts = detail::Axis(count).index;
  if (parts <= 0 || extent % parts != 0) {
    call.fail("axis ", axis.index, " of shape ", x.shape(), " does not divide into ", parts,
              " equal parts. Give a list of sizes.");
  }
  return split(std::forward<X>(x), std::vector(static_cast<std::size_t>(parts), extent / parts), axis, at);
}

/// The entries along an axis, each without that axis: the reverse of `stack`. They are views.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
std::vector<Tensor<T>> unstack(X&& x, detail::Axis axis = 0, ir::Location at = ir::Location::here()) {
  const Tensor<T> whole = std::forward<X>(x);
  const int along = detail::call_of("unstack", at).axis(axis.index, whole.shape());
  std::vector<Tensor<T>> entries;
  entries.reserve(static_cast<std::size_t>(whole.shape()[along]));
  for (std::int64_t i = 0; i < whole.shape()[along]; ++i) {
    entries.push_back(squeeze(slice(whole, along, i, i + 1, 1, at), along, at));
  }
  return entries;
}

/// Each matrix with zeros above diagonal `k`, which counts upwards from the main one.
template <detail::TensorLike X>
auto tril(X&& x, detail::Axis k = 0, ir::Location at = ir::Location::here()) {
  auto kept = detail::diagonal_numbers(detail::call_of("tril", at), x) <= k.index;
  return where(std::move(kept), std::forward<X>(x), 0, at);
}

/// Each matrix with zeros below diagonal `k`, which counts upwards from the main one.
template <detail::TensorLike X>
auto triu(X&& x, detail::Axis k = 0, ir::Location at = ir::Location::here()) {
  auto kept = detail::diagonal_numbers(detail::call_of("triu", at), x) >= k.index;
  return where(std::move(kept), std::forward<X>(x), 0, at);
}

}  // namespace sinter
