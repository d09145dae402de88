// Computing tensors before they are read.
#pragma once

#include <sinter/detail/walk.hpp>

namespace sinter {

/// Computes every tensor in these vectors, tuples or modules, and waits until they are done.
template <class X>
  requires(!detail::TensorLike<X>)
void eval(const X& x) {
  runtime::evaluate(detail::tensors_in(x));
}

}  // namespace sinter
