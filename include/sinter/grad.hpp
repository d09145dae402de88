// Reverse-mode differentiation. Gradients are recorded only inside these functions, which nest to any order.
#pragma once

#include <sinter/gradients.hpp>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// The parameters of a module, in the order in which it lists them.
template <class Module>
std::vector<NamedVariable> parameters_of(const Module& module) {
  std::vector<NamedVariable> parameters;
  for_each_variable(module, [&]<class Variable>(const Variable& variable, const Path& path) {
    if constexpr (is_a<Variable, Parameter>) parameters.push_back({path.text(), identity_of(variable)});
  });
  return parameters;
}

template <class Loss>
runtime::ValueRef scalar_loss(const Loss& loss, const char* caller, ir::Location at) {
  static_assert(TensorLike<Loss>, "sinter: the function to differentiate must return a tensor.");
  static_assert(ir::Floating<ElementOf<Loss>>,
                "sinter: the function to differentiate must return a floating tensor.");
  if (loss.size() != 1) {
    throw ShapeError(ir::text(caller, ": the function returned shape ", loss.shape(),
                              ", not a scalar. Reduce it with sum or mean, or use vjp.", at));
  }
  return handle_of(loss);
}

template <class Loss>
runtime::Values backward_from(const Loss& loss, const runtime::Tape& tape, const char* caller,
                              ir::Location at) {
  const runtime::ValueRef value = scalar_loss(loss, caller, at), one = filled_like(value, 1);
  return runtime::backward(tape, {&value, 1}, {&one, 1});
}

/// A function may return more than its loss, as a pair or a tuple that begins with it.
template <class Result>
auto& loss_in(Result& result) {
  if constexpr (is_a<std::remove_const_t<Result>, std::tuple> ||
                is_a<std::remove_const_t<Result>, std::pair>) {
    return std::get<0>(result);
  } else {
    return result;
  }
}

/// Throws unless each of `given` has the shape and the type of the one of `wanted` that it goes with.
inline void require_alike(const char* caller, const char* noun, const runtime::Values& given,
                          const char* partner, const runtime::Values& wanted, ir::Location at) {
  const ir::Call call{caller, {}, nullptr, at};
  if (given.size() != wanted.size()) {
    call.fail("there must be one ", noun, " for each ", partner, ": ", wanted.size(), ", not ", given.size(),
              '.');
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i]->shape == wanted[i]->shape && given[i]->dtype == wanted[i]->dtype) continue;
    call.fail("a ", noun, " must be like its ", partner, ": ", ir::name_of(wanted[i]->dtype), ' ',
              wanted[i]->shape, ", not ", ir::name_of(given[i]->dtype), ' ', given[i]->shape, '.');
  }
}

template <class X>
auto as_primal(const X& x) {
  static_assert(!ir::Number<X>, "sinter::grad: the first argument must be a tensor. Use full({}, x).");
  // A tensor stands in for a number, so that the error above is the only one.
  if constexpr (ir::Number<X>) {
    return Tensor<>();
  } else {
    return settle(x);
  }
}

/// Calls `function` on `primals`, recording what depends on their tensors. Returns its result and the tape.
template <class Function, class Primals>
auto call_recorded(Function&& function, Primals primals) {
  require_visible(primals);
  runtime::GradientScope scope;
  change_tensors(primals, [&](const runtime::ValueRef& value) { return scope.watch(value); });
  return std::pair(settle(std::forward<Function>(function)(std::as_const(primals))), scope.tape());
}

/// `primals` with each tensor replaced by its gradient, or by zeros if it has none. Numbers are constants.
template <class Primals>
Primals in_place_of(Primals primals, const runtime::Values& gradients) {
  auto gradient = gradients.begin();
  change_tensors(primals, [&](const runtime::ValueRef& primal) {
    const runtime::ValueRef& found = *gradient++;
    return found ? found : filled_like(primal, 0);
  });
  walk(primals, []<class Leaf>(Leaf& leaf, const Path& /*path*/) {
    if constexpr (ir::Floating<Leaf> && !std::is_const_v<Leaf>) leaf = 0;
  });
  return primals;
}

/// `value_and_grad`, for a loss that need not depend on any parameter.
template <class Module, class Loss>
auto differentiate_module(const Module& module, Loss&& loss, ir::Location at) {
  const runtime::CalledFrom called_from(at);
  std::vector<runtime::VariableRef> parameters;
  for_each_variable(module, [&]<class Variable>(const Variable& variable, const Path& /*path*/) {
    if constexpr (is_a<Variable, Parameter>) parameters.push_back(identity_of(variable));
  });
  Gradients gradients(parameters);
  const std::vector<runtime::VariableRef> trained = gradients.unfrozen();
  if (trained.empty() && !parameters.empty())
    throw TraceError(ir::text("value_and_grad: every parameter is frozen. Call unfreeze on some.", at));

  const auto [value, tape] = [&] {
    runtime::GradientScope scope;
    for (const runtime::VariableRef& parameter : trained) scope.watch(parameter);
    runtime::keep_rows(*scope.tape());
    return std::pair(settle(std::forward<Loss>(loss)()), scope.tape());
  }();
  const std::vector<runtime::Rows> found =
      runtime::backward_to_rows(*tape, scalar_loss(loss_in(value), "value_and_grad", at));
  for (std::size_t i = 0; i < trained.size(); ++i) gradients.set(trained[i], found[i]);
  return std::pair(value, std::move(gradients));
}

inline void require_reached(const Gradients& gradients, ir::Location at) {
  const std::vector<GradientEntry>& all = gradients.entries();
  if (std::any_of(all.begin(), all.end(),
                  [](const GradientEntry& entry) { return entry.gradient.has_value(); }))
    return;
  throw TraceError(ir::text("value_and_grad: the loss depends on none of the parameters",
                            gradients.unfrozen().size() < all.size() ? " that are not frozen" : "",
                            ". Run the model inside the function, not before it.", at));
}

}  // namespace detail

/// Calls `loss()`, and returns its scalar result and the gradients of the parameters in `module`: a module, a
/// single `Parameter`, or a container or `std::tie` of those. Throws if the loss depends on none of them.
/// Nothing is computed for a frozen parameter.
/// `loss` may return a pair or a tuple: its first entry is differentiated, and all of it is returned.
template <class Module, std::invocable Loss>
auto value_and_grad(const Module& module, Loss&& loss, ir::Location at = ir::Location::here()) {
  auto result = detail::differentiate_module(module, std::forward<Loss>(loss), at);
  detail::require_reached(result.second, at);
  return result;
}

/// A function that gives the scalar result of `function` and its gradient with respect to the first argument:
/// a tensor, or a tuple, vector or reflected struct of tensors. The result may be a tuple that begins with
/// the scalar.
template <class Function>
auto value_and_grad(Function function, ir::Location at = ir::Location::here()) {
  return [function = std::move(function), at](const auto& first, const auto&... rest) {
    const runtime::CalledFrom called_from(at);
    const auto primal = detail::as_primal(first);
    const auto [value, tape] =
        detail::call_recorded([&](const auto& x) { return function(x, rest...); }, primal);
    return std::pair(
        value, detail::in_place_of(primal, detail::backward_from(detail::loss_in(value), *tape, "grad", at)));
  };
}

/// As `value_and_grad(function)`, giving only the gradient.
template <class Function>
auto grad(Function function, ir::Location at = ir::Location::here()) {
  return [both = value_and_grad(std::move(function), at)](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// Returns `function(arguments...)` and its pullback, which takes a gradient for that result and gives a
/// tuple with one for each argument. The pullback can be called any number of times.
template <class Function, class... Arguments>
auto vjp(Function&& function, const Arguments&... arguments) {
  static_assert(!(ir::Floating<Arguments> || ...),
                "sinter::vjp: a number has no gradient. Use full({}, x), or capture it.");
  const auto primals = std::make_tuple(detail::settle(arguments)...);
  const auto recorded =
      detail::call_recorded([&](const auto& all) { return std::apply(function, all); }, primals);
  detail::require_visible(recorded.first);
  using Result = decltype(recorded.first);
  auto pullback = [primals, tape = recorded.second, outputs = detail::tensors_in(recorded.first)](
                      const Result& upstream, ir::Location at = ir::Location::here()) {
    const runtime::Values seeds = detail::tensors_in(upstream);
    detail::require_alike("vjp", "gradient", seeds, "result", outputs, at);
    return detail::in_place_of(primals, runtime::backward(*tape, outputs, seeds));
  };
  return std::pair(recorded.first, std::move(pullback));
}

}  // namespace sinter
