// Operators, math functions and casts.
//
// Operators and functions are declared beside their ops, in ir/ops/arithmetic.hpp and ir/ops/math.hpp.
// Operands broadcast as in NumPy, and a number takes the element type of the tensor that it meets.
#pragma once

#include <sinter/detail/expression.hpp>

namespace sinter {

/// `x` with elements of type `T`. Floats truncate towards zero; anything but 0 is `true`.
template <ir::Element T, detail::TensorLike X>
auto cast(X&& x) {
  return detail::make<ir::Cast, T>({}, nullptr, std::forward<X>(x));
}

}  // namespace sinter
