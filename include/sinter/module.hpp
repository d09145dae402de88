// Modules: plain structs whose parameters Sinter can find and name.
#pragma once

#include <sinter/detail/walk.hpp>

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

/// Put this in a struct to list the members that hold parameters, states or other modules; vectors, arrays
/// and optionals of those count too. They are named as in PyTorch: "hidden.weight", "blocks.0.bias".
#define SINTER_MODULE(Type, ...)                                                                          \
  [[maybe_unused]] auto sinter_members() { return ::sinter::detail::reflect(#__VA_ARGS__, __VA_ARGS__); } \
  [[maybe_unused]] auto sinter_members() const {                                                          \
    static_assert(std::is_same_v<decltype(this), const Type*>,                                            \
                  "SINTER_MODULE takes the struct's name first.");                                        \
    return ::sinter::detail::reflect(#__VA_ARGS__, __VA_ARGS__);                                          \
  }                                                                                                       \
  static_assert(true)

namespace sinter {
namespace detail {

struct NamedVariable {
  std::string name;
  runtime::VariableRef variable;
};

/// Calls `visit(variable, path)` for each `Parameter` and `State` that has a value.
template <class Module, class Visit>
void for_each_variable(const Module& module, const Visit& visit) {
  walk(module, [&]<class Leaf>(const Leaf& leaf, const Path& path) {
    static_assert(VariableLike<Leaf> || TensorLeaf<Leaf> || std::is_scalar_v<Leaf> || PlainLeaf<Leaf> ||
                      std::is_same_v<Leaf, runtime::SwitchRef>,
                  "sinter: this is not a module. List its members with SINTER_MODULE(Type, member, ...).");
    if constexpr (VariableLike<Leaf>) {
      if (leaf.has_value()) visit(leaf, path);
    }
  });
}

/// The variables of a module or an optimizer, under the names that a checkpoint gives them.
template <class Owner>
std::vector<NamedVariable> variables_of(const Owner& owner) {
  if constexpr (requires { owner.sinter_variables(); }) {
    return owner.sinter_variables();
  } else {
    std::vector<NamedVariable> variables;
    for_each_variable(owner, [&](const auto& variable, const Path& path) {
      variables.push_back({path.text(), identity_of(variable)});
    });
    return variables;
  }
}

/// Calls `visit(parameter, path)` for each `Parameter`; for a tied one, only under its first name.
template <class Module, class Visit>
void for_each_distinct_parameter(const Module& module, const Visit& visit) {
  std::set<const runtime::Variable*> seen;
  for_each_variable(module, [&]<class Leaf>(const Leaf& variable, const Path& path) {
    if constexpr (is_a<Leaf, Parameter>) {
      if (seen.insert(identity_of(variable).get()).second) visit(variable, path);
    }
  });
}

}  // namespace detail

/// Another handle to the same `Parameter` or `State`: `head.weight = tie(embedding.weight)`. It gets the sum
/// of both uses' gradients, and is updated once.
template <detail::VariableLike Variable>
std::remove_const_t<Variable> tie(Variable& variable) {
  return std::remove_const_t<Variable>(detail::identity_of(variable));
}

/// The module's parameters in order, each tied to the module's own and listed once.
template <class T = float, class Module>
std::vector<std::pair<std::string, Parameter<T>>> named_parameters(const Module& module) {
  std::vector<std::pair<std::string, Parameter<T>>> named;
  detail::for_each_distinct_parameter(module, [&]<class U>(const Parameter<U>& parameter,
                                                           const detail::Path& path) {
    static_assert(std::is_same_v<U, T>,
                  "sinter::named_parameters: name the parameters' type, as in named_parameters<double>(m).");
    named.emplace_back(path.text(), Parameter<T>(detail::identity_of(parameter)));
  });
  return named;
}

/// How many numbers the module's parameters hold. A tied parameter counts once.
template <class Module>
std::int64_t parameter_count(const Module& module) {
  std::int64_t count = 0;
  detail::for_each_distinct_parameter(
      module, [&](const auto& parameter, const detail::Path& /*path*/) { count += parameter.size(); });
  return count;
}

/// Moves a module's or an optimizer's variables to `device`. If that fails, none has moved.
template <class Module>
void move_to(Module&& module, Device device) {
  const std::vector<detail::NamedVariable> variables = detail::variables_of(module);
  runtime::Values moved;
  for (const auto& [name, variable] : variables)
    moved.push_back(runtime::transfer(runtime::read(variable), device));
  for (std::size_t i = 0; i < variables.size(); ++i) runtime::write(variables[i].variable, moved[i]);
}

}  // namespace sinter
