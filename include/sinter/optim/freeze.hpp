// Keeping parameters, or parts of them, out of training.
#pragma once

#include <sinter/elementwise.hpp>
#include <sinter/grad.hpp>
#include <sinter/indexing.hpp>

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sinter {
namespace detail {

/// A mask on the parameter's device, or null unless only a part of the parameter is frozen.
inline runtime::ValueRef frozen_elements_of(const runtime::VariableRef& parameter) {
  if (runtime::consult(parameter->frozen) <= all_frozen) return nullptr;
  const runtime::ValueRef& mask = parameter->frozen_elements;
  if (mask->device == parameter->value->device) return runtime::capture(mask);
  // The parameter has moved since. `transfer` would refuse while a function is being traced.
  std::vector<std::byte> elements(static_cast<std::size_t>(mask->shape.elements()));
  runtime::download(mask, elements.data());
  return runtime::upload(mask->shape, mask->dtype, elements.data(), parameter->value->device);
}

inline std::int64_t next_mask_position() {
  static constinit std::atomic<std::int64_t> last{all_frozen};
  return ++last;
}

inline void set_frozen(const std::vector<NamedVariable>& parameters, std::int64_t position,
                       const char* caller) {
  if (parameters.empty())
    throw Error(ir::text(caller, ": the module has no parameters. List them in its SINTER_MODULE."));
  for (const NamedVariable& parameter : parameters) {
    runtime::turn(parameter.variable->frozen, position, caller);
    parameter.variable->frozen_elements = nullptr;
  }
}

template <class T>
void set_frozen(const Parameter<T>& parameter, std::span<const Subscript> subscripts, bool frozen,
                const char* caller) {
  const runtime::VariableRef& variable = identity_of(parameter);
  const std::int64_t position = variable->frozen->position;
  runtime::turn(variable->frozen, position, caller);  // Throws while tracing.

  Tensor<T> marks(filled_like(variable->value, position == all_frozen ? 1 : 0));
  if (const runtime::ValueRef before = frozen_elements_of(variable)) marks = cast<T>(Tensor<bool>(before));
  Destination<Tensor<T>>(marks, subscripts) = frozen ? 1 : 0;
  const Tensor mask = marks != 0;
  eval(mask);  // Throws for a bad index.
  variable->frozen_elements = handle_of(mask);
  runtime::turn(variable->frozen, next_mask_position(), caller);
}

}  // namespace detail

/// Stops training the parameters of a module, a `Parameter` or a `std::tie` of them. They get no gradient,
/// and optimizers leave them and their state as they are. Compiled functions notice.
template <class Module>
void freeze(const Module& module) {
  detail::set_frozen(detail::parameters_of(module), detail::all_frozen, "freeze");
}

/// Trains every element of these parameters again.
template <class Module>
void unfreeze(const Module& module) {
  detail::set_frozen(detail::parameters_of(module), detail::none_frozen, "unfreeze");
}

/// Freezes the elements that the subscripts name, as in `freeze(table, Range{0, 100})`, beside any that are
/// frozen already.
template <class T, std::convertible_to<detail::Subscript>... Rest>
void freeze(const Parameter<T>& parameter, const detail::Subscript& first, const Rest&... rest) {
  detail::set_frozen(parameter, std::array{first, detail::Subscript(rest)...}, true, "freeze");
}

/// Trains the elements that the subscripts name again.
template <class T, std::convertible_to<detail::Subscript>... Rest>
void unfreeze(const Parameter<T>& parameter, const detail::Subscript& first, const Rest&... rest) {
  detail::set_frozen(parameter, std::array{first, detail::Subscript(rest)...}, false, "unfreeze");
}

/// Whether `parameter` has been frozen as a whole.
template <class T>
[[nodiscard]] bool is_frozen(const Parameter<T>& parameter) {
  return detail::is_wholly_frozen(detail::identity_of(parameter));
}

}  // namespace sinter
