// Running totals along an axis, and the order of its elements.
#pragma once

#include <sinter/reductions.hpp>

#include <concepts>
#include <cstdint>

namespace sinter {
namespace detail {

template <class Op, class X>
auto scan(X&& x, Axis axis, ir::Location at) {
  if constexpr (std::integral<ElementOf<X>>) {
    return make_with<Op>(ir::AlongAxes::one(axis.index), at, cast<std::int64_t>(std::forward<X>(x)));
  } else {
    return make_with<Op>(ir::AlongAxes::one(axis.index), at, std::forward<X>(x));
  }
}

}  // namespace detail

/// Each element plus all before it. Integers and bools are summed as int64.
template <detail::TensorLike X>
auto cumsum(X&& x, detail::Axis axis, ir::Location at = ir::Location::here()) {
  return detail::scan<ir::Cumsum>(std::forward<X>(x), axis, at);
}

/// Each element times all before it. Integers and bools are multiplied as int64.
template <detail::TensorLike X>
auto cumprod(X&& x, detail::Axis axis, ir::Location at = ir::Location::here()) {
  return detail::scan<ir::Cumprod>(std::forward<X>(x), axis, at);
}

template <detail::TensorLike X>
auto cumsum(X&& vector, ir::Location at = ir::Location::here()) {
  detail::require_vector("cumsum", vector.shape(), at);
  return cumsum(std::forward<X>(vector), 0, at);
}

template <detail::TensorLike X>
auto cumprod(X&& vector, ir::Location at = ir::Location::here()) {
  detail::require_vector("cumprod", vector.shape(), at);
  return cumprod(std::forward<X>(vector), 0, at);
}

struct SortOptions {
  bool descending = false;
};

/// The positions that would sort `x` along an axis. The sort is stable, and NaN is larger than any number.
template <detail::TensorLike X>
Tensor<std::int64_t> argsort(const X& x, detail::Axis axis = -1, SortOptions options = {},
                             ir::Location at = ir::Location::here()) {
  const ir::Attribute along = ir::AlongAxes::one(axis.index);
  if (options.descending)
    return detail::make<detail::With<ir::ArgSortDescending>, std::int64_t>(at, &along, x);
  return detail::make<detail::With<ir::ArgSort>, std::int64_t>(at, &along, x);
}

}  // namespace sinter
