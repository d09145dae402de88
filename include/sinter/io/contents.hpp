// What goes into a checkpoint, and under which names.
#pragma once

#include <sinter/module.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::detail {

/// The model's variables keep their names, as in a PyTorch state dict. Whatever comes after the model gets a
/// section, which prefixes its names: "optimizer", "optimizer2", ... or, for a module, "extra", "extra2", ...
class Contents {
 public:
  template <class Module, class... Others>
  explicit Contents(const Module& model, const Others&... others) {
    for (const auto& [name, variable] : variables_of(model)) add(name, variable);
    (add_section(variables_of(others), requires { others.sinter_variables(); }), ...);
    if (variables_.empty())
      throw Error("checkpoint: the module has no parameters or states. List them in its SINTER_MODULE.");
  }

  /// A tied variable is here under each of its names.
  [[nodiscard]] const std::map<std::string, runtime::VariableRef>& variables() const { return variables_; }
  [[nodiscard]] const std::vector<std::string>& sections() const { return sections_; }

 private:
  void add_section(const std::vector<NamedVariable>& variables, bool is_optimizer) {
    const std::string kind = is_optimizer ? "optimizer" : "extra";
    const int number = ++(is_optimizer ? optimizers_ : extras_);
    const std::string& section = sections_.emplace_back(number == 1 ? kind : kind + std::to_string(number));
    for (const auto& [name, variable] : variables) {
      // An optimizer's names start with "optimizer." already.
      add(section + (is_optimizer ? name.substr(kind.size()) : name.empty() ? "" : '.' + name), variable);
    }
  }

  void add(const std::string& name, const runtime::VariableRef& variable) {
    if (variables_.emplace(name, variable).first->second != variable)
      throw Error(
          ir::text("checkpoint: two variables are both named \"", name, "\". Rename the module's member."));
  }

  std::map<std::string, runtime::VariableRef> variables_;
  std::vector<std::string> sections_;
  int optimizers_ = 0, extras_ = 0;
};

}  // namespace sinter::detail
