// Mixed precision: a float model whose products run in a half type.
#pragma once

#include <sinter/detail/walk.hpp>
#include <sinter/runtime/api/autocast.hpp>

#include <functional>
#include <type_traits>
#include <utility>

namespace sinter {

/// `function`, with the float operands of each matrix product, convolution and attention in it rounded to
/// `precision`, and likewise in their gradients. Results, parameters and all other ops stay float. It nests,
/// so `Precision::float32` exempts a part. The function is copied: pass a module as `std::ref(model)`.
template <class Function>
[[nodiscard]] auto autocast(Precision precision, Function function) {
  return [precision, function = std::move(function)]<class... Arguments>(Arguments&&... arguments)
    requires std::is_invocable_v<const Function&, Arguments...>
  {
    // An expression is still only a formula, so it must become a tensor before the scope ends.
    const runtime::AutocastScope scope(precision);
    if constexpr (std::is_void_v<std::invoke_result_t<const Function&, Arguments...>>) {
      std::invoke(function, std::forward<Arguments>(arguments)...);
    } else {
      return detail::settle(std::invoke(function, std::forward<Arguments>(arguments)...));
    }
  };
}

}  // namespace sinter
