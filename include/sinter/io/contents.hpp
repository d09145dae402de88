// What goes into a checkpoint, and under which names.
#pragma once

#include <sinter/module.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sinter {

/// The names that did not pair up: the module's, and the file's.
struct UnmatchedNames {
  std::vector<std::string> missing, unexpected;
};

namespace detail {

/// The model's variables keep their names, as in a PyTorch state dict. Whatever comes after the model gets a
/// section, which prefixes its names: "optimizer", "data" or "extra", and then "optimizer2" and so on.
class Contents {
 public:
  template <class Module, class... Others>
  explicit Contents(const Module& model, const Others&... others) {
    for (const auto& [name, variable] : variables_of(model)) add(name, variable);
    (add_section(others), ...);
    if (variables_.empty())
      throw Error("checkpoint: the module has no parameters or states. List them in its SINTER_MODULE.");
  }

  template <class Part>
  void add_section(const Part& part) {
    if constexpr (requires { Part::sinter_section; }) {
      add_section(std::string(Part::sinter_section), variables_of(part));
    } else {
      add_section(requires { part.sinter_variables(); } ? "optimizer" : "extra", variables_of(part));
    }
  }

  /// A tied variable is here under each of its names.
  [[nodiscard]] const std::map<std::string, runtime::VariableRef>& variables() const { return variables_; }
  [[nodiscard]] const std::vector<std::string>& sections() const { return sections_; }

  /// Puts `other` in the place of `variable`, under each of its names.
  void replace(const runtime::VariableRef& variable, const runtime::VariableRef& other) {
    for (auto& [name, held] : variables_) held = held == variable ? other : held;
  }

  void require_whole() const {
    for (const auto& [name, variable] : variables_) {
      if (variable->sharded_rows == 0) continue;
      throw Error(ir::text("checkpoint: this rank has only a shard of \"", name,
                           "\". Use distributed::save and distributed::load."));
    }
  }

 private:
  void add_section(const std::string& kind, const std::vector<NamedVariable>& variables) {
    const int number = ++sections_of_kind_[kind];
    const std::string& section = sections_.emplace_back(number == 1 ? kind : kind + std::to_string(number));
    for (const auto& [name, variable] : variables) {
      // An optimizer's names start with "optimizer." already.
      add(section + (kind == "optimizer" ? name.substr(kind.size())
                     : name.empty()      ? ""
                                         : '.' + name),
          variable);
    }
  }

  void add(const std::string& name, const runtime::VariableRef& variable) {
    if (variables_.emplace(name, variable).first->second != variable)
      throw Error(
          ir::text("checkpoint: two variables are both named \"", name, "\". Rename the module's member."));
  }

  std::map<std::string, runtime::VariableRef> variables_;
  std::vector<std::string> sections_;
  std::map<std::string, int> sections_of_kind_;
};

}  // namespace detail
}  // namespace sinter
