// Sorting, and searching what is sorted.
#pragma once

#include <sinter/cumulative.hpp>
#include <sinter/gather.hpp>

#include <bit>
#include <cstdint>
#include <utility>

namespace sinter {
namespace detail {

/// One step of a binary search: `next` if `element`, the one before it, belongs before `value`.
struct Advance {
  static constexpr auto precedes(auto a, auto b) {
    return (a < b) | (ir::op<ir::Equal>(a, a) & ir::op<ir::NotEqual>(b, b));
  }

  static constexpr auto define(auto place, auto next, auto element, auto value, auto right) {
    return where(where(right, !precedes(value, element), precedes(element, value)), next, place);
  }
};

}  // namespace detail

/// The elements in the order that `argsort` gives, as in `sort(x, -1, {.descending = true})`.
template <detail::TensorLike X>
auto sort(X&& x, detail::Axis axis = -1, SortOptions options = {}, ir::Location at = ir::Location::here()) {
  const int along = detail::call_of("sort", at).axis(axis.index, x.shape());
  const Tensor table = std::forward<X>(x);
  return detail::pick(table, argsort(table, along, options, at), along, at);
}

struct TopkOptions {
  bool largest = true;
};

/// The `k` largest elements along an axis, largest first, and their positions:
/// `auto [values, indices] = topk(x, 5)`. With `{.largest = false}`, the smallest. Ties keep their order.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
std::pair<Tensor<T>, Tensor<std::int64_t>> topk(X&& x, detail::Axis k, detail::Axis axis = -1,
                                                TopkOptions options = {},
                                                ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("topk", at);
  const int along = call.axis(axis.index, x.shape());
  if (k.index < 0 || k.index > x.shape()[along]) {
    call.fail("k is ", k.index, ", for axis ", along, " of shape ", x.shape(), ". Use 0 to ",
              x.shape()[along], '.');
  }
  const Tensor<T> table = std::forward<X>(x);
  const Tensor indices =
      slice(argsort(table, along, {.descending = options.largest}, at), along, 0, k, 1, at);
  return {detail::pick(table, indices, along, at), indices};
}

struct SearchsortedOptions {
  bool right = false;  ///< Whether a value goes after the elements that equal it.
};

/// Where each of `values` would go in `sorted`, which ascends with NaN last: before the elements that equal
/// it, or with `{.right = true}` after them. `sorted` is a vector, or has a row for each row of `values`.
template <detail::TensorLike Sorted, detail::TensorLike Values>
Tensor<std::int64_t> searchsorted(Sorted&& sorted, const Values& values, SearchsortedOptions options = {},
                                  ir::Location at = ir::Location::here()) {
  using T = decltype(detail::common_element<Sorted, Values>());
  const ir::Call call = detail::call_of("searchsorted", at);
  const Shape& shape = values.shape();
  const int last = call.axis(-1, sorted.shape());
  if (last > 0 && (shape.rank() != last + 1 || shape.part(0, last) != sorted.shape().part(0, last))) {
    call.fail("shapes ", sorted.shape(), " and ", shape,
              " may differ only on the last axis, unless the first is a vector.");
  }
  const Tensor<T> table = std::forward<Sorted>(sorted);
  const Tensor<T> keys = reshape(values, last > 0 ? shape : Shape{shape.elements()}, at);
  const std::int64_t count = table.shape()[last];

  Tensor place = detail::filled_on(keys.device(), keys.shape(), std::int64_t{0});
  for (std::uint64_t step = std::bit_floor(static_cast<std::uint64_t>(count)); step > 0; step /= 2) {
    const auto next = minimum(place + step, count);
    place = detail::compose<detail::Advance, std::int64_t>(call, place, next,
                                                           detail::pick(table, next - 1, last, at), keys,
                                                           detail::scalar<bool>(options.right));
  }
  return reshape(std::move(place), shape, at);
}

}  // namespace sinter
