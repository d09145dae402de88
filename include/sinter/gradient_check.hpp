// Checking gradients against finite differences.
#pragma once

#include <sinter/detail/gradient_subject.hpp>
#include <sinter/grad.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/detail/finite_differences.hpp>
#endif

#include <concepts>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// `function` as a function of the floating tensors among `given`: one argument, or a tuple of them.
template <class Function, class Given>
Subject subject_of(const Function& function, const Given& given, const ir::Call& call) {
  if constexpr (!is_a<Given, std::tuple>) {
    return subject_of(function, std::tie(given), call);
  } else {
    const auto arguments = settle(given);
    runtime::Values inputs;
    std::vector<std::string> names;
    walk(arguments, [&]<class Leaf>(const Leaf& leaf, const Path& path) {
      if constexpr (TensorLeaf<Leaf>) {
        if (!ir::is_floating(leaf.handle()->dtype)) return;
        inputs.push_back(leaf.handle());
        names.push_back("argument " + path.text());
      }
    });
    if (inputs.empty())
      throw Error(ir::text(call.name, ": no argument is a float or double tensor.", call.at));

    const auto with_inputs = [&function, arguments](const runtime::Values& values) {
      auto changed = arguments;
      change_tensors(changed, [next = values.begin()](const runtime::ValueRef& old) mutable {
        return ir::is_floating(old->dtype) ? *next++ : old;
      });
      const auto result = settle(std::apply(function, std::as_const(changed)));
      static_assert(std::same_as<decltype(result), const Tensor<float>> ||
                        std::same_as<decltype(result), const Tensor<double>>,
                    "sinter: the function to check must return one float or double tensor.");
      return result.handle();
    };
    return {with_inputs, std::move(inputs), std::move(names)};
  }
}

}  // namespace detail

/// Compares every entry of `function`'s Jacobian with a central difference. `arguments` is one argument or a
/// tuple of them, and each floating tensor there is varied. It costs one backward pass for each element of
/// the result, and two calls for each element of the arguments.
template <class Function, class Arguments>
[[nodiscard]] GradientReport check_gradient(const Function& function, const Arguments& arguments,
                                            const GradientCheckOptions& options = {},
                                            ir::Location at = ir::Location::here()) {
  return detail::check_jacobian(detail::subject_of(function, arguments, {"check_gradient", {}, nullptr, at}),
                                options);
}

/// As `check_gradient`, for an elementwise function of tensors of one shape. It checks the Jacobian's whole
/// diagonal at once, and that the rest is zero, in a number of calls that grows with the size's logarithm.
template <class Function, class Arguments>
[[nodiscard]] GradientReport check_elementwise_gradient(const Function& function, const Arguments& arguments,
                                                        const GradientCheckOptions& options = {},
                                                        ir::Location at = ir::Location::here()) {
  const ir::Call call{"check_elementwise_gradient", {}, nullptr, at};
  const detail::Subject subject = detail::subject_of(function, arguments, call);
  for (const runtime::ValueRef& input : subject.inputs) {
    if (input->shape == subject.result->shape) continue;
    call.fail("an argument has shape ", input->shape, " and the result ", subject.result->shape,
              ". Broadcast the arguments first, or use check_gradient.");
  }
  return detail::check_diagonal(subject, options);
}

/// Probes a few random weights of each unfrozen parameter; `module` and `loss` are as for `value_and_grad`.
/// Each call of `loss` sees the same random numbers and states. The generator and every variable in `module`
/// end exactly as they were, even if `loss` throws.
template <class Module, std::invocable Loss>
[[nodiscard]] GradientReport check_sampled_gradient(const Module& module, const Loss& loss,
                                                    const GradientCheckOptions& options = {},
                                                    ir::Location at = ir::Location::here()) {
  const detail::Snapshot start(detail::variables_of(module));
  const auto [value, found] = start.undoing([&] { return value_and_grad(module, loss, at); });

  std::vector<detail::NamedVariable> parameters;
  for (const auto& [name, parameter] : detail::parameters_of(module)) {
    if (!detail::is_wholly_frozen(parameter))
      parameters.push_back({name.empty() ? "the parameter" : name, parameter});
  }
  runtime::Values gradients;
  for (const detail::NamedVariable& parameter : parameters)
    gradients.push_back(found.find(parameter.variable));
  return detail::check_weights(
      parameters, gradients, detail::loss_in(value).handle(),
      [&] {
        const auto result = detail::settle(loss());
        return runtime::ValueRef(detail::loss_in(result).handle());
      },
      start, options);
}

}  // namespace sinter
