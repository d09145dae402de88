// Modules: plain structs whose parameters Sinter can find and name.
#pragma once

#include <sinter/detail/walk.hpp>

#include <string>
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
    static_assert(
        VariableLike<Leaf> || TensorLeaf<Leaf> || std::is_scalar_v<Leaf> || std::is_same_v<Leaf, Length>,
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
      variables.push_back({path.text(), variable.identity()});
    });
    return variables;
  }
}

}  // namespace detail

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
