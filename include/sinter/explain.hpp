// Seeing what Sinter makes of an expression or a compiled function.
#pragma once

#include <sinter/compile.hpp>

#include <string>
#include <utility>

namespace sinter {
namespace detail {

template <class X>
concept Explainable = TensorLike<X> || is_a<X, Compiled>;

struct Explainer {
  template <class X, class... Arguments>
  static std::string explain(runtime::Medium medium, const X& x, Arguments&&... arguments) {
    static_assert(!TensorLike<X> || sizeof...(Arguments) == 0,
                  "sinter::explain: only a compiled function takes arguments.");
    if constexpr (is_a<X, Compiled> || requires { x.explanation(medium); }) {
      return x.explanation(medium, std::forward<Arguments>(arguments)...);
    } else {
      return runtime::explain(handle_of(x), medium);
    }
  }
};

}  // namespace detail

/// What an expression, or a compiled function with these arguments, would do: its formula and derivative, its
/// kernels and library calls, why fusion stopped between them, and its memory. Runs and changes nothing.
/// For a tensor that has not been computed yet, it explains the statement that will.
template <detail::Explainable X, class... Arguments>
[[nodiscard]] std::string explain(const X& x, Arguments&&... arguments) {
  return detail::Explainer::explain(runtime::Medium::text, x, std::forward<Arguments>(arguments)...);
}

/// The same as a Graphviz graph, without the kernels' source.
template <detail::Explainable X, class... Arguments>
[[nodiscard]] std::string explain_graph(const X& x, Arguments&&... arguments) {
  return detail::Explainer::explain(runtime::Medium::graph, x, std::forward<Arguments>(arguments)...);
}

}  // namespace sinter
