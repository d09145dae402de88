// What all optimizers share: finding the parameters, keeping state for each, and fusing the updates.
#pragma once

#include <sinter/grad.hpp>
#include <sinter/ir/warning.hpp>

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sinter::detail {

/// A scalar setting. It is a `State`, so that changing it compiles nothing and a checkpoint holds it.
inline Tensor<double> setting(std::string_view name, double value, Device device,
                              double limit = std::numeric_limits<double>::infinity()) {
  if (!(value >= 0 && value < limit)) {
    throw Error(
        ir::text("optimizer: ", name, " is ", value, ". It must be at least 0 and less than ", limit, '.'));
  }
  return Tensor<double>(runtime::upload({}, ir::DType::f64, &value, device));
}

/// Zeros on the parameter's device.
template <class T, class Like>
State<T> zero_state(const Shape& shape, const Like& parameter) {
  return State<T>(Tensor<T>(runtime::filled(shape, ir::dtype_of<T>, 0, parameter.device())));
}

/// The gradient with the pull of weight decay added. A decay of 0 adds nothing, even to an infinite weight.
template <class T>
Tensor<T> decayed(const Tensor<T>& gradient, const Parameter<T>& parameter, const State<double>& decay) {
  return gradient + ir::dispatch<ir::Chain>({}, cast<T>(decay), parameter);
}

/// `Rule` is a module of settings, with `lr` among them. It has `Options`, a module template `Slots<T>` for
/// what it keeps per parameter, `slots_for(parameter)`, and `update(parameter, gradient, slots)`.
template <class Rule>
class Optimizer {
 public:
  using Options = typename Rule::Options;

  /// Trains the parameters that `module` has now. Moving the module later does no harm.
  template <class Module>
  explicit Optimizer(const Module& module, const Options& options = {}) : rule_(options, device_of(module)) {
    for_each_variable(module, [&]<class Variable>(const Variable& variable, const Path& path) {
      if constexpr (is_a<Variable, Parameter>) add(variable, path.text());
    });
  }

  /// Updates each parameter that has a gradient, in place where possible. Either all change or none does.
  void step(const Gradients& gradients, ir::Location at = ir::Location::here()) {
    std::vector<std::int64_t> reached;
    runtime::Values values;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      runtime::ValueRef gradient = gradients.find(entries_[i].parameter);
      if (!gradient) continue;
      require_same_device(entries_[i], at);
      reached.push_back(static_cast<std::int64_t>(i));
      values.push_back(std::move(gradient));
    }
    updates_.call(reached, std::move(values), [&](const runtime::Values& traced) {
      for (std::size_t i = 0; i < traced.size(); ++i)
        entries_[static_cast<std::size_t>(reached[i])].update(rule_, traced[i]);
      return runtime::Outcome{};
    });
    runtime::on_each_call([watch = watch_, reached] { watch->count_step(reached); });
  }

  /// Changes the learning rate. Nothing is compiled or traced again.
  void set_lr(double lr) {
    runtime::write(rule_.lr.identity(), setting("lr", lr, rule_.lr.device()).handle());
  }

  [[nodiscard]] double lr() const { return rule_.lr.item(); }

  /// For Sinter's own use: "optimizer.lr", "optimizer.hidden.weight.exp_avg", ...
  [[nodiscard]] std::vector<NamedVariable> sinter_variables() const {
    std::vector<NamedVariable> all = variables_of(rule_);
    for (const Entry& entry : entries_) all.insert(all.end(), entry.slots.begin(), entry.slots.end());
    for (NamedVariable& variable : all) variable.name.insert(0, "optimizer.");
    return all;
  }

 private:
  struct Entry {
    runtime::VariableRef parameter;
    std::vector<NamedVariable> slots;
    std::function<void(const Rule&, const runtime::ValueRef&)> update;
  };

  /// Notices a parameter that never gets a gradient, which is nearly always a mistake.
  struct Watch {
    static constexpr int patience = 100;

    void count_step(const std::vector<std::int64_t>& reached) {
      if (steps == patience) return;
      for (const std::int64_t i : reached) unreached[static_cast<std::size_t>(i)].reset();
      if (++steps < patience) return;
      for (const std::optional<std::string>& name : unreached) {
        if (!name) continue;
        ir::warn_once("unreached " + *name,
                      ir::text("the parameter \"", *name, "\" got no gradient in ", patience,
                               " steps. Is it used outside value_and_grad's function?"));
      }
    }

    std::vector<std::optional<std::string>> unreached;
    int steps = 0;
  };

  template <class Module>
  static Device device_of(const Module& module) {
    std::optional<Device> device;
    for_each_variable(module, [&]<class Variable>(const Variable& variable, const Path& /*path*/) {
      if (is_a<Variable, Parameter> && !device) device = variable.device();
    });
    if (!device) throw Error("optimizer: the module has no parameters. List them in its SINTER_MODULE.");
    return *device;
  }

  void require_same_device(const Entry& entry, ir::Location at) const {
    const Device device = entry.parameter->value->device;
    if (device == rule_.lr.device()) return;
    throw DeviceError(ir::text("optimizer: a parameter is on ", device, ", but the optimizer is on ",
                               rule_.lr.device(), ". Call move_to on both the module and the optimizer.",
                               at));
  }

  template <class T>
  void add(const Parameter<T>& parameter, const std::string& name) {
    const runtime::VariableRef& identity = parameter.identity();
    if (std::any_of(entries_.begin(), entries_.end(),
                    [&](const Entry& entry) { return entry.parameter == identity; }))
      return;
    const auto slots = std::make_shared<typename Rule::template Slots<T>>(rule_.slots_for(parameter));
    Entry entry{identity, variables_of(*slots),
                [identity, slots](const Rule& rule, const runtime::ValueRef& gradient) {
                  Parameter<T> own(identity);
                  rule.update(own, Tensor<T>(gradient), *slots);
                }};
    for (NamedVariable& slot : entry.slots) slot.name.insert(0, name.empty() ? "" : name + '.');
    entries_.push_back(std::move(entry));
    watch_->unreached.emplace_back(name);
  }

  Rule rule_;
  std::vector<Entry> entries_;
  runtime::TraceCache updates_;
  std::shared_ptr<Watch> watch_ = std::make_shared<Watch>();
};

}  // namespace sinter::detail
