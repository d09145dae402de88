// Makes an optimizer of a rule. Sinter's own are made this way too.
#pragma once

#include <sinter/optim/optimizer.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/optim/optimizer_definitions.hpp>
#endif

#include <concepts>
#include <type_traits>
#include <vector>

namespace sinter {
namespace detail {

/// Calls `visit(setting, path)` for each number or flag in a rule.
template <class Rule, class Visit>
void for_each_setting(Rule& rule, const Visit& visit) {
  walk(rule, [&]<class Leaf>(Leaf& leaf, const Path& path) {
    constexpr bool is_number = std::is_arithmetic_v<Leaf>;
    static_assert(is_number || std::is_same_v<Leaf, const Length>,
                  "sinter: an optimizer's rule lists its settings, which are numbers and flags, with "
                  "SINTER_MODULE(Rule, lr, ...).");
    if constexpr (is_number) visit(leaf, path);
  });
}

}  // namespace detail

namespace optim {

/// The optimizer that follows `Rule`, which is a struct with
/// - its settings, `lr` among them, as members with defaults that `SINTER_MODULE` lists;
/// - `template <class T> static void update(Update<T>&)`;
/// - if it keeps anything for each parameter, `state()`, which returns a vector of `Slot`;
/// - if it may pass over the rows of a table that no lookup has read, `is_sparse()`;
/// - if some settings are wrong although finite and at least 0, `check()`, which throws.
template <class Rule>
class Using : public Optimizer {
 public:
  using Options = Rule;

  /// Trains the parameters that `module` has now. Moving the module later does no harm.
  template <class Module>
    requires(!std::derived_from<Module, Optimizer>)
  explicit Using(const Module& module, const Options& options = {})
      : Optimizer(parameters_in(module), settings_in(options), &needs_of) {}

 private:
  template <class Module>
  static std::vector<detail::Trained> parameters_in(const Module& module) {
    std::vector<detail::Trained> all;
    detail::for_each_variable(
        module, [&]<class Variable>(const Variable& variable, const detail::Path& path) {
          if constexpr (detail::is_a<Variable, Parameter>)
            all.push_back({path.text(), variable.identity(),
                           &detail::run_rule<Rule, ir::Widened<typename Variable::Element>>});
        });
    return all;
  }

  static std::vector<Setting> settings_in(Rule rule) {
    std::vector<Setting> all;
    detail::for_each_setting(rule, [&](auto value, const detail::Path& path) {
      all.push_back({path.text(), static_cast<double>(value)});
    });
    return all;
  }

  static detail::Needs needs_of(const std::vector<double>& settings) {
    Rule rule{};
    auto next = settings.begin();
    detail::for_each_setting(
        rule, [&]<class N>(N& value, const detail::Path& /*path*/) { value = static_cast<N>(*next++); });
    if constexpr (requires { rule.check(); }) rule.check();
    detail::Needs needs;
    if constexpr (requires { rule.state(); }) needs.slots = rule.state();
    if constexpr (requires { rule.is_sparse(); }) needs.is_sparse = rule.is_sparse();
    return needs;
  }
};

}  // namespace optim
}  // namespace sinter
