// The way in to what the public classes keep private.
#pragma once

#include <sinter/runtime/runtime.hpp>

#include <utility>

namespace sinter::detail {

/// The friend of each such class.
struct Access {
  template <class X>
  static decltype(auto) handle(X&& x) {
    return std::forward<X>(x).handle();
  }

  static const runtime::VariableRef& identity(const auto& variable) { return variable.identity(); }
};

/// The value of a tensor, an expression or a variable, as the runtime knows it.
template <class X>
decltype(auto) handle_of(X&& x) {
  return Access::handle(std::forward<X>(x));
}

/// The cell behind a `Parameter` or a `State`, which its ties share.
const runtime::VariableRef& identity_of(const auto& variable) { return Access::identity(variable); }

}  // namespace sinter::detail
