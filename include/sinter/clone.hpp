// Copying modules and tensors, which only ever happens on request.
#pragma once

#include <sinter/nn/mode.hpp>
#include <sinter/runtime/api/sharing.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// False if `Module` is too large to hold only what it lists, however that is padded.
template <class Module, class... Members>
constexpr bool lists_every_member(const Reflection<Members...>* /*listed*/) {
  constexpr std::size_t unit = alignof(Module);
  return sizeof(Module) <= (((sizeof(Members) + unit - 1) / unit * unit) + ... + 0);
}

/// Makes one copy of each variable, however many names it has.
class Cloner {
 public:
  template <class X>
  X copy_of(const X& x) {
    if constexpr (VariableLike<X>) {
      return x.has_value() ? X(copy_of_variable(identity_of(x))) : X();
    } else if constexpr (std::is_same_v<X, runtime::SwitchRef>) {
      auto copy = std::make_shared<runtime::Switch>();
      copy->position = require_mode(x)->position.load();
      return copy;
    } else if constexpr (is_copyable<X>()) {
      return x;
    } else if constexpr (requires { x.sinter_clone(*this); }) {
      return x.sinter_clone(*this);
    } else if constexpr (Reflected<X>) {
      return copy_of_module(x);
    } else if constexpr (is_a<X, std::optional>) {
      return x ? X(copy_of(*x)) : X();
    } else if constexpr (requires { std::tuple_size<X>::value; }) {
      return std::apply([&](const auto&... parts) { return X{copy_of(parts)...}; }, x);
    } else {
      X copy;
      for (const auto& element : x) copy.insert(copy.end(), copy_of(element));
      return copy;
    }
  }

 private:
  /// A module has no copy constructor, so the copy starts as a default one and gets each member assigned.
  template <class Module>
  Module copy_of_module(const Module& module) {
    const auto from = module.sinter_members();
    static_assert(
        std::is_default_constructible_v<Module>,
        "sinter::clone: give this module a default constructor, as in `Block() = default;`. Or build "
        "a second one and use copy_state.");
    static_assert(lists_every_member<Module>(static_cast<decltype(&from)>(nullptr)),
                  "sinter::clone: this module has a member that its SINTER_MODULE does not list, and which "
                  "would not be copied. List it, or build a second module and use copy_state.");
    const runtime::RandomState random = runtime::random_state();
    Module copy{};
    runtime::set_random_state(
        random);  // Its initial weights are thrown away, and must not move the generator.
    boost::hana::unpack(copy.sinter_members().members, [&](auto*... targets) {
      boost::hana::unpack(from.members, [&](auto*... sources) { (assign(*targets, *sources), ...); });
    });
    return copy;
  }

  template <class X>
  void assign(X& target, const X& source) {
    if constexpr (std::is_array_v<X>) {
      for (std::size_t i = 0; i < std::extent_v<X>; ++i) assign(target[i], source[i]);
    } else {
      target = copy_of(source);
    }
  }

  runtime::VariableRef copy_of_variable(const runtime::VariableRef& original) {
    runtime::VariableRef& copy = copies_[original];
    if (copy) return copy;
    copy = runtime::make_variable(original->value);
    copy->frozen->position = original->frozen->position.load();
    copy->frozen_elements = original->frozen_elements;
    copy->is_synchronized = original->is_synchronized;
    copy->sharded_rows = original->sharded_rows;
    return copy;
  }

  std::map<runtime::VariableRef, runtime::VariableRef> copies_;
};

}  // namespace detail

/// An independent copy of a module or a variable, with the same values, ties, modes and frozen parts. Memory
/// is shared until either one changes. Each struct in it must list all its members and have a default
/// constructor.
template <class Module>
[[nodiscard]] Module clone(const Module& module) {
  return detail::Cloner().copy_of(module);
}

/// The same value, computed now. Tensors are immutable, so only one that lies in memory from `wrap` or
/// `from_dlpack` is copied; that memory may then be changed or freed. A traced function copies nothing.
template <detail::TensorLike X>
  requires(!detail::VariableLike<X>)
[[nodiscard]] Tensor<detail::ElementOf<X>> clone(const X& x) {
  return Tensor<detail::ElementOf<X>>(runtime::owned(detail::handle_of(x)));
}

/// Gives each parameter and state of `target` the value of its namesake in `source`, as saving and loading
/// would. They keep their identities and devices, so optimizers and compiled functions carry on. If the
/// names, shapes or types differ, nothing changes.
template <class Target, class Source>
void copy_state(Target&& target, const Source& source, ir::Location at = ir::Location::here()) {
  const std::vector<detail::NamedVariable> to = detail::variables_of(target),
                                           from = detail::variables_of(source);
  const auto describe = [](const std::vector<detail::NamedVariable>& variables, std::size_t i) {
    if (i >= variables.size()) return std::string("nothing more");
    const runtime::Value& value = *variables[i].variable->value;
    return ir::text('"', variables[i].name, "\", ", ir::name_of(value.dtype), ' ', value.shape);
  };
  runtime::Values values;
  for (std::size_t i = 0; i < std::max(to.size(), from.size()); ++i) {
    if (describe(to, i) != describe(from, i)) {
      throw ShapeError(ir::text("copy_state: the target has ", describe(to, i), " where the source has ",
                                describe(from, i), ". Build both alike.", at));
    }
    values.push_back(runtime::transfer(runtime::read(from[i].variable), to[i].variable->value->device));
  }
  for (std::size_t i = 0; i < to.size(); ++i) runtime::write(to[i].variable, values[i]);
}

}  // namespace sinter
