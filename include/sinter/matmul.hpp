// Matrix products.
#pragma once

#include <sinter/elementwise.hpp>

namespace sinter {

/// As in NumPy: a vector is a row on the left and a column on the right, and leading axes broadcast.
/// Transposed operands are not copied.
template <detail::TensorLike A, detail::TensorLike B>
auto matmul(A&& a, B&& b, ir::Location at = ir::Location::here()) {
  using T = decltype(detail::common_element<A, B>());
  detail::require_domain<ir::Matmul, T>();
  return detail::make<ir::Matmul, T>(at, nullptr, std::forward<A>(a), std::forward<B>(b));
}

}  // namespace sinter
