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

  [[nodiscard]] double get(std::size_t group, std::string_view name) const {
    const detail::Group& own = group_at(group);
    revision_.forbid_tracing(name == "lr" ? "lr" : "get");
    if (name == "lr_scale" && own.lr_scale) return own.lr_scale->get();
    return own.dial(name).get() * (name == "lr" && own.lr_scale ? own.lr_scale->get() : 1);
  }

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
  [[nodiscard]] std::vector<detail::NamedVariable> sinter_variables() const {
    require_usable();
    std::vector<detail::NamedVariable> all;
    for (std::size_t number = 0; number < groups_.size(); ++number) {
      const detail::Group& group = groups_[number];
      const std::string prefix =
          number == 0 ? "optimizer." : "optimizer.group" + std::to_string(number) + '.';
      if (group.lr_scale) all.push_back({prefix + "lr_scale", group.lr_scale->variable()});
      for (std::size_t i = 0; i < group.dials.size(); ++i) {
        if (number == 0 || group.dials[i] != groups_[0].dials[i])
          all.push_back({prefix + group.names[i], group.dials[i]->variable()});
      }
    }
    for (const detail::Trained& trained : trained_) {
      const std::string prefix = "optimizer." + (trained.name.empty() ? "" : trained.name + '.');
      for (const auto& kept : trained.state) all.push_back({prefix + kept.slot.name, kept.variable});
    }
    return all;
  }

 private:
  template <class Rule>
  friend class Using;

  Optimizer(std::vector<detail::Trained> parameters, const std::vector<Setting>& settings,
            detail::NeedsOf needs_of)
      : needs_of_(needs_of), groups_(1) {
    if (parameters.empty())
      throw Error("optimizer: the module has no parameters. List them in its SINTER_MODULE.");
    for (const auto& [name, value] : settings) {
      detail::require_valid(name, value);
      groups_[0].names.push_back(name);
      groups_[0].dials.push_back(
          std::make_shared<detail::Dial>(value, parameters[0].parameter->value->device, revision_));
    }
    for (detail::Trained& trained : parameters) {
      if (place_of(trained.parameter) < trained_.size()) continue;
      watch_->add(trained.name);
      trained_.push_back(std::move(trained));
    }
    static_cast<void>(device());  // A rule must have an "lr".
    keep_state(0);
  }

  void take_step(const Gradients& gradients, const runtime::ValueRef& condition, ir::Location at) {
    const runtime::CalledFrom called_from(at);
    require_usable();
    std::vector<std::int64_t> reached, missed;
    runtime::Signature signature;
    runtime::Values values;
    for (std::size_t i = 0; i < trained_.size(); ++i) {
      if (detail::is_wholly_frozen(trained_[i].parameter)) continue;
      const detail::GradientEntry* entry = gradients.entry_of(trained_[i].parameter);
      const bool is_reached = entry != nullptr && entry->gradient;
      (is_reached ? reached : missed).push_back(static_cast<std::int64_t>(i));
      if (!is_reached) continue;
      require_same_device(trained_[i], at);
      signature.insert(signature.end(), {reached.back(), entry->indices.has_value(), entry->is_merged});
      values.push_back(entry->gradient->value);
      if (entry->indices) values.push_back(entry->indices->value);
    }
    if (condition) values.push_back(condition);
    updates_.call(std::move(signature), std::move(values), [&](const runtime::Values& traced) {
      revision_.consult();
      for (detail::Group& group : groups_) group.is_sparse = needs_of_(group.values()).is_sparse;
      auto next = traced.begin();
      for (const std::int64_t i : reached) {
        const detail::Trained& trained = trained_[static_cast<std::size_t>(i)];
        detail::GradientEntry entry = *gradients.entry_of(trained.parameter);
        entry.set({*next++, entry.indices ? *next++ : nullptr});
        update(trained, std::move(entry), condition ? traced.back() : nullptr);
      }
      return runtime::Outcome{};
    });
    runtime::on_each_call([watch = watch_, reached, missed] { watch->count_step(reached, missed); });
  }

  void update(const detail::Trained& trained, detail::GradientEntry gradient,
              const runtime::ValueRef& condition) const {
    const detail::Group& group = groups_[trained.group];
    if (!group.is_sparse) return trained.update(trained, group, {{gradient.dense()}, condition});
    gradient.merge();
    trained.update(trained, group, {gradient.rows(), condition});
  }

  [[nodiscard]] Device device() const { return groups_[0].dial("lr").variable()->value->device; }

  [[nodiscard]] std::shared_ptr<detail::Dial> new_dial(double value) const {
    return std::make_shared<detail::Dial>(value, device(), revision_);
  }

  [[nodiscard]] std::size_t place_of(const runtime::VariableRef& parameter) const {
    std::size_t place = 0;
    while (place < trained_.size() && trained_[place].parameter != parameter) ++place;
    return place;
  }

  void require_usable() const {
    if (groups_.empty()) throw Error("this optimizer has been moved from. Use the one that it was moved to.");
  }

  void require_same_device(const detail::Trained& trained, ir::Location at) const {
    const Device own = trained.parameter->value->device;
    if (own == device()) return;
    throw DeviceError(ir::text("optimizer: a parameter is on ", own, ", but the optimizer is on ", device(),
                               ". Call move_to on both the module and the optimizer.", at));
  }

  [[nodiscard]] const detail::Group& group_at(std::size_t number) const {
    require_usable();
    if (number < groups_.size()) return groups_[number];
    throw Error(ir::text("optimizer: there is no group ", number, ". The last is ", groups_.size() - 1, '.'));
  }

  /// The scale that "lr" or "lr_scale" asks for.
  [[nodiscard]] double scale_for(std::string_view name, double value) const {
    if (name == "lr_scale") return value;
    if (lr() > 0) return value / lr();
    throw Error(
        "optimizer: a group's rate is a multiple of the optimizer's, which is 0. Set its \"lr_scale\".");
  }

  static bool is_rate(std::string_view name) { return name == "lr" || name == "lr_scale"; }

  std::size_t make_group(const std::vector<std::size_t>& members, const std::vector<Setting>& settings) {
    detail::Group group = group_at(0);
    revision_.forbid_tracing("add_group");
    if (members.empty()) throw Error("add_group: no parameter is chosen. Check the names, or the module.");
    group.lr_scale = new_dial(1);
    for (const auto& [name, value] : settings) {
      detail::require_valid(name, value);
      if (is_rate(name)) {
        group.lr_scale->set(scale_for(name, value));
      } else {
        group.dials[group.place_of(name)] = new_dial(value);
      }
    }
    needs_of_(group.values());

    groups_.push_back(std::move(group));
    for (const std::size_t member : members) trained_[member].group = groups_.size() - 1;
    revision_.advance();
    keep_state(groups_.size() - 1);
    return groups_.size() - 1;
  }

  void change(std::size_t number, std::string_view name, double value, const char* caller) {
    const detail::Group& group = group_at(number);
    revision_.forbid_tracing(caller);
    detail::require_valid(name, value);
    if (group.lr_scale && is_rate(name)) return group.lr_scale->set(scale_for(name, value));
    const std::size_t place = group.place_of(name);
    if (name == "lr") return group.dials[place]->set(value);

    // Nothing changes unless every group that would see the new value can take it.
    std::vector<std::size_t> affected;
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (number == 0 ? groups_[i].dials[place] != group.dials[place] : i != number) continue;
      std::vector<double> values = groups_[i].values();
      values[place] = value;
      needs_of_(values);
      affected.push_back(i);
    }
    if (number > 0 && group.dials[place] == groups_[0].dials[place]) {
      groups_[number].dials[place] = new_dial(value);
      revision_.advance();
    } else {
      group.dials[place]->set(value);
    }
    for (const std::size_t i : affected) keep_state(i);
  }

  /// Gives a group's parameters the state that its settings call for.
  void keep_state(std::size_t group) {
    const auto [slots, is_sparse] = needs_of_(groups_[group].values());
    if (std::exchange(groups_[group].is_sparse, is_sparse) != is_sparse) revision_.advance();
    for (detail::Trained& trained : trained_) {
      if (trained.group == group && trained.keep(slots)) revision_.advance();
    }
  }

  detail::NeedsOf needs_of_;
  std::vector<detail::Group> groups_;
  std::vector<detail::Trained> trained_;
  detail::Revision revision_;
  runtime::TraceCache updates_;
  std::shared_ptr<detail::Watch> watch_ = std::make_shared<detail::Watch>();
};

}  // namespace optim
}  // namespace sinter
