// A user's own elementwise op, with derivatives written by hand.
#pragma once

#include <sinter/formula.hpp>

namespace sinter {
namespace detail {

template <class Value, class... Partials>
struct WithPartials {
  template <class... Xs>
    requires(sizeof...(Xs) == sizeof...(Partials))
  constexpr Symbol operator()(Xs... xs) const {
    const Symbol slopes[] = {formula(Partials{})(xs...)...};
    const Symbol* slope = slopes;
    Symbol result = stop_gradient(formula(Value{})(xs...));
    ((result = ir::op<ir::WithSlope>(result, xs, *slope++)), ...);
    return result;
  }
};

}  // namespace detail

/// A formula that is differentiated by the given partial derivatives, one for each variable, and not by
/// its text. Each argument is a formula, or a lambda that `formula` takes, in all of the variables:
///
///     constexpr auto softsign = custom_op([](auto x) { return x / (1 + abs(x)); },
///                                         [](auto x) { return 1 / square(1 + abs(x)); });
///
/// It fuses like any other op. Higher derivatives come from differentiating the partials.
template <class Value, class... Partials>
constexpr auto custom_op(Value value, Partials... /*partials*/) {
  constexpr int arity = decltype(formula(value))::arity;
  constexpr bool fits = sizeof...(Partials) == arity && ((detail::arity_of<Partials>() == arity) && ...);
  static_assert(fits,
                "sinter::custom_op: give one partial derivative for each variable, each a function of all.");
  if constexpr (fits) return formula(detail::WithPartials<Value, Partials...>{});
}

}  // namespace sinter
