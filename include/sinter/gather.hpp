// Reading and adding at positions that a tensor gives, element by element.
//
// An index that is out of range makes the next read throw an `IndexError`.
#pragma once

#include <sinter/detail/compose.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace sinter {
namespace detail {

struct CheckedIndex {
  static constexpr auto define(auto given, auto lowest, auto bound) {
    const auto index = ir::op<ir::CheckIndex>(ir::op<ir::Cast>(given, ir::DType::i64), lowest, bound);
    return where(index < 0, index + bound, index);
  }
};

enum class Negatives { refused, from_end };

/// `indices` as int64 in [0, bound).
template <class Indices>
auto checked(const ir::Call& call, Indices&& indices, std::int64_t bound, Negatives negatives) {
  static_assert(Integer<ElementOf<Indices>>, "sinter: the indices must be an integer tensor.");
  if (bound == 0 && indices.size() > 0) {
    throw IndexError(ir::text(call.name, ": no index is in range for an axis of size 0, but there are ",
                              indices.size(), ". Test for empty input first.", call.at));
  }
  return compose<CheckedIndex, std::int64_t>(
      call, std::forward<Indices>(indices),
      scalar<std::int64_t>(negatives == Negatives::from_end ? -bound : 0), scalar<std::int64_t>(bound));
}

/// Turns valid indices along one axis of `shape` into row-major positions in all of it.
template <class Indices>
auto flat_positions(const Shape& shape, int axis, Indices&& indices, ir::Location at) {
  using I = ElementOf<Indices>;
  const Shape never_empty = resized(shape, axis, std::max<std::int64_t>(shape[axis], 1));
  const std::int64_t stride = Shape(shape.part(axis + 1, shape.rank())).elements();
  return slice(positions<I>(never_empty, at), axis, 0, 1, 1, at) + std::forward<Indices>(indices) * stride;
}

/// `take_along_axis` for int64 indices that are known to be valid.
template <class X, class Indices>
auto pick(X&& x, Indices&& indices, int axis, ir::Location at) {
  auto flat = flat_positions(x.shape(), axis, std::forward<Indices>(indices), at);
  const Shape row{x.size()};
  return make_with<ir::Gather>(ir::AlongAxes::one(0), at, reshape(std::forward<X>(x), row, at),
                               std::move(flat));
}

inline void require_same_rank(const ir::Call& call, const Shape& shape, const Shape& indices) {
  if (shape.rank() == indices.rank()) return;
  call.fail("the indices, of shape ", indices, ", must have as many axes as shape ", shape,
            ". Use expand_dims, or take for whole rows.");
}

/// The part of `shape` that `indices` reach along `axis`, or along no axis if that is -1.
inline Shape reach(const ir::Call& call, const Shape& shape, int axis, const Shape& indices) {
  require_same_rank(call, shape, indices);
  const Shape part = axis < 0 ? indices : resized(indices, axis, shape[axis]);
  for (int i = 0; i < shape.rank(); ++i) {
    if (part[i] <= shape[i]) continue;
    call.fail("the indices, of shape ", indices, ", are longer on axis ", i, " than shape ", shape,
              ". Slice them, or use broadcast_to on the other.");
  }
  return part;
}

/// The leading corner of `x` that has this shape.
template <class T>
Tensor<T> corner(Tensor<T> x, const Shape& shape, ir::Location at) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != x.shape()[axis]) x = slice(x, axis, 0, shape[axis], 1, at);
  }
  return x;
}

}  // namespace detail

/// `result[i][j] = x[i][indices[i][j]]` for axis 1, and likewise for any other. The other axes broadcast, and
/// negative indices count from the end.
template <detail::TensorLike X, detail::TensorLike Indices>
auto take_along_axis(X&& x, Indices&& indices, detail::Axis axis = -1,
                     ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("take_along_axis", at);
  const int along = call.axis(axis.index, x.shape());
  detail::require_same_rank(call, x.shape(), indices.shape());
  static_cast<void>(call.broadcast(detail::resized(x.shape(), along, 1), indices.shape()));
  auto valid =
      detail::checked(call, std::forward<Indices>(indices), x.shape()[along], detail::Negatives::from_end);
  return detail::pick(std::forward<X>(x), std::move(valid), along, at);
}

/// PyTorch's form of `take_along_axis`: the result has the shape of `indices`, which may be shorter than `x`
/// on any axis and may not be negative.
template <detail::TensorLike X, detail::TensorLike Indices>
auto gather(X&& x, detail::Axis axis, Indices&& indices, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("gather", at);
  const int along = call.axis(axis.index, x.shape());
  const Shape part = detail::reach(call, x.shape(), along, indices.shape());
  return detail::pick(
      detail::corner(Tensor(std::forward<X>(x)), part, at),
      detail::checked(call, std::forward<Indices>(indices), part[along], detail::Negatives::refused), along,
      at);
}

/// `x`, plus each of `values` at the place from which `gather` would read it. Repeated indices accumulate; on
/// a GPU, in no fixed order.
template <detail::TensorLike X, detail::TensorLike Indices, detail::TensorLike Values>
auto scatter_add(X&& x, detail::Axis axis, Indices&& indices, Values&& values,
                 ir::Location at = ir::Location::here()) {
  using T = decltype(detail::common_element<X, Values>());
  const ir::Call call = detail::call_of("scatter_add", at);
  const int along = call.axis(axis.index, x.shape());
  const Shape part = detail::reach(call, x.shape(), along, indices.shape());
  const Shape used = detail::reach(call, values.shape(), -1, indices.shape());

  auto valid = detail::checked(call, std::forward<Indices>(indices), part[along], detail::Negatives::refused);
  Tensor<T> sums = reshape(
      detail::make_with<ir::ScatterAdd>(ir::AlongAxes::one(0), at,
                                        detail::corner(Tensor<T>(std::forward<Values>(values)), used, at),
                                        detail::flat_positions(part, along, std::move(valid), at),
                                        detail::outline<T>({part.elements()}, at)),
      part, at);
  for (int i = 0; i < part.rank(); ++i) {
    if (part[i] == x.shape()[i]) continue;
    sums = detail::make_with<ir::Unslice>(
        {i, 0, part[i], 1}, at, sums, detail::outline<T>(detail::resized(sums.shape(), i, x.shape()[i]), at));
  }
  return std::forward<X>(x) + std::move(sums);
}

/// A new last axis of size `classes`, which holds 1 at each label and 0 elsewhere.
template <ir::Element T = std::int64_t, detail::TensorLike Labels>
auto one_hot(Labels&& labels, detail::Axis classes, ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("one_hot", at);
  const int rank = labels.rank();
  ir::require_possible(detail::spliced(labels.shape(), rank, rank, {classes.index}), call.name, at);
  const Shape column = detail::spliced(labels.shape(), rank, rank, {1});
  auto valid = detail::checked(call, std::forward<Labels>(labels), classes.index, detail::Negatives::refused);
  return cast<T>(reshape(std::move(valid), column, at) ==
                 detail::positions<detail::Int64For<T>>({classes.index}, at));
}

}  // namespace sinter
