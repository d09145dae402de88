// Operators, math functions and casts.
//
// Operators and functions are declared beside their ops, in ir/ops/.
// Operands broadcast as in NumPy, and a number takes the element type of the tensor that it meets.
#pragma once

#include <sinter/detail/expression.hpp>

namespace sinter {

/// `x` with elements of type `T`. Anything but 0 is `true`. Floats truncate towards zero; as in PyTorch, what
/// becomes of one that is out of the integer's range depends on the device.
template <ir::Element T, detail::TensorLike X>
auto cast(X&& x) {
  return detail::make<ir::Cast, T>({}, nullptr, std::forward<X>(x));
}

template <class A, class B>
  requires ir::Operands<A, B>
void operator%(const A& /*a*/, const B& /*b*/) {
  static_assert(sizeof(A) == 0,
                "sinter: tensors have no %, since C++ truncates where Python floors. Write remainder(a, b) "
                "for Python's, or fmod(a, b) for C++'s.");
}

}  // namespace sinter
