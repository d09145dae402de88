// What all optimizers share: finding the parameters, grouping them, and fusing their updates.
#pragma once

#include <sinter/grad.hpp>
#include <sinter/optim/update.hpp>
#include <sinter/optim/watch.hpp>

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sinter {
namespace detail {

/// What follows from a rule's settings, and cannot change without a new trace.
struct Needs {
  std::vector<optim::Slot> slots{};
  bool is_sparse = false;
};

/// Throws if the settings are wrong.
using NeedsOf = Needs (*)(const std::vector<double>& settings);

}  // namespace detail

namespace optim {

/// Any optimizer. Each can be moved into one of these with nothing lost, so a program can choose at run time.
///
/// Its parameters are in numbered groups. Group 0 has all that `add_group` has not taken.
class Optimizer {
 public:
  /// Updates each parameter that has a gradient, in place where possible. Either all change or none does.
  void step(const Gradients& gradients, ir::Location at = ir::Location::here()) {
    take_step(gradients, nullptr, at);
  }

  /// The same if the scalar `condition` holds. Otherwise the parameters and the state stay as they are. The
  /// device decides, so the host does not wait.
  void step_if(const Tensor<bool>& condition, const Gradients& gradients,
               ir::Location at = ir::Location::here()) {
    if (condition.rank() != 0) {
      detail::call_of("step_if", at)
          .fail("the condition must be a scalar, not of shape ", condition.shape(), '.');
    }
    take_step(gradients, condition.handle(), at);
  }

  /// Changes the learning rate, and each group's in proportion. Nothing is compiled or traced again.
  void set_lr(double lr) { change(0, "lr", lr, "set_lr"); }
  [[nodiscard]] double lr() const { return get("lr"); }

  /// Changes a setting, in each group that does not have its own. Nothing is compiled or traced again, unless
  /// the state that is kept changes, as when a momentum of 0 becomes 0.9.
  void set(std::string_view name, double value) { set(0, name, value); }
  [[nodiscard]] double get(std::string_view name) const { return get(0, name); }

  /// Gives one group its own value of a setting.
  void set(std::size_t group, std::string_view name, double value) { change(group, name, value, "set"); }

  [[nodiscard]] double get(std::size_t group, std::string_view name) const;

  /// Moves the parameters of `part` (a module, a `Parameter` or a `std::tie` of them) to a new group, and
  /// returns its number. It has these settings, and follows the optimizer in the rest. Its rate is given as
  /// "lr", or as "lr_scale", a multiple of the optimizer's.
  template <class Part>
    requires(!std::predicate<const Part&, const std::string&, const Shape&>)
  std::size_t add_group(const Part& part, const std::vector<Setting>& settings) {
    std::vector<std::size_t> members;
    for (const auto& [name, parameter] : detail::parameters_of(part)) {
      members.push_back(place_of(parameter));
      if (members.back() < trained_.size()) continue;
      throw Error(ir::text("add_group: the optimizer does not train the parameter",
                           name.empty() ? "" : " \"" + name + '"',
                           ". Give it to the optimizer's constructor."));
    }
    return make_group(members, settings);
  }

  /// The same for each parameter for which `chooses(name, shape)` is true.
  template <std::predicate<const std::string&, const Shape&> Chooses>
  std::size_t add_group(const Chooses& chooses, const std::vector<Setting>& settings) {
    std::vector<std::size_t> members;
    for (std::size_t i = 0; i < trained_.size(); ++i) {
      if (chooses(trained_[i].name, trained_[i].parameter->value->shape)) members.push_back(i);
    }
    return make_group(members, settings);
  }

  /// For Sinter's own use: "optimizer.lr", "optimizer.group1.lr_scale", "optimizer.hidden.weight.exp_avg".
  [[nodiscard]] std::vector<detail::NamedVariable> sinter_variables() const;

 private:
  template <class Rule>
  friend class Using;

  Optimizer(std::vector<detail::Trained> parameters, const std::vector<Setting>& settings,
            detail::NeedsOf needs_of);

  void take_step(const Gradients& gradients, const runtime::ValueRef& condition, ir::Location at);
  void update(const detail::Trained& trained, detail::GradientEntry gradient,
              const runtime::ValueRef& condition) const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] std::shared_ptr<detail::Dial> new_dial(double value) const;
  [[nodiscard]] std::size_t place_of(const runtime::VariableRef& parameter) const;
  void require_usable() const;
  void require_same_device(const detail::Trained& trained, ir::Location at) const;
  [[nodiscard]] const detail::Group& group_at(std::size_t number) const;
  /// The scale that "lr" or "lr_scale" asks for.
  [[nodiscard]] double scale_for(std::string_view name, double value) const;
  static bool is_rate(std::string_view name);
  std::size_t make_group(const std::vector<std::size_t>& members, const std::vector<Setting>& settings);
  void change(std::size_t number, std::string_view name, double value, const char* caller);
  /// Gives a group's parameters the state that its settings call for.
  void keep_state(std::size_t group);

  detail::NeedsOf needs_of_;
  std::vector<detail::Group> groups_;
  std::vector<detail::Trained> trained_;
  detail::Revision revision_;
  runtime::TraceCache updates_;
  std::shared_ptr<detail::Watch> watch_ = std::make_shared<detail::Watch>();
};

}  // namespace optim
}  // namespace sinter
