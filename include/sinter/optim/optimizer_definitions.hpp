// The members of `Optimizer` that `sinter::compiled` builds once.
#pragma once

#include <sinter/optim/optimizer.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::optim {

SINTER_DEFINITION double Optimizer::get(std::size_t group, std::string_view name) const {
  const detail::Group& own = group_at(group);
  revision_.forbid_tracing(name == "lr" ? "lr" : "get");
  if (name == "lr_scale" && own.lr_scale) return own.lr_scale->get();
  return own.dial(name).get() * (name == "lr" && own.lr_scale ? own.lr_scale->get() : 1);
}

SINTER_DEFINITION std::vector<detail::NamedVariable> Optimizer::sinter_variables() const {
  require_usable();
  std::vector<detail::NamedVariable> all;
  for (std::size_t number = 0; number < groups_.size(); ++number) {
    const detail::Group& group = groups_[number];
    const std::string prefix = number == 0 ? "optimizer." : "optimizer.group" + std::to_string(number) + '.';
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

SINTER_DEFINITION Optimizer::Optimizer(std::vector<detail::Trained> parameters,
                                       const std::vector<Setting>& settings, detail::NeedsOf needs_of)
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

SINTER_DEFINITION void Optimizer::take_step(const Gradients& gradients, const runtime::ValueRef& condition,
                                            ir::Location at) {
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
    for (const auto& [name, variable] : sinter_variables()) variable->name = name;
    for (const detail::Trained& trained : trained_) trained.parameter->name = trained.name;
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

SINTER_DEFINITION void Optimizer::update(const detail::Trained& trained, detail::GradientEntry gradient,
                                         const runtime::ValueRef& condition) const {
  const detail::Group& group = groups_[trained.group];
  if (!group.is_sparse) return trained.update(trained, group, {{gradient.dense()}, condition});
  gradient.merge();
  trained.update(trained, group, {gradient.rows(), condition});
}

SINTER_DEFINITION Device Optimizer::device() const { return groups_[0].dial("lr").variable()->value->device; }

SINTER_DEFINITION std::shared_ptr<detail::Dial> Optimizer::new_dial(double value) const {
  return std::make_shared<detail::Dial>(value, device(), revision_);
}

SINTER_DEFINITION std::size_t Optimizer::place_of(const runtime::VariableRef& parameter) const {
  std::size_t place = 0;
  while (place < trained_.size() && trained_[place].parameter != parameter) ++place;
  return place;
}

SINTER_DEFINITION void Optimizer::require_usable() const {
  if (groups_.empty()) throw Error("this optimizer has been moved from. Use the one that it was moved to.");
}

SINTER_DEFINITION void Optimizer::require_same_device(const detail::Trained& trained, ir::Location at) const {
  const Device own = trained.parameter->value->device;
  if (own == device()) return;
  throw DeviceError(ir::text("optimizer: a parameter is on ", own, ", but the optimizer is on ", device(),
                             ". Call move_to on both the module and the optimizer.", at));
}

SINTER_DEFINITION const detail::Group& Optimizer::group_at(std::size_t number) const {
  require_usable();
  if (number < groups_.size()) return groups_[number];
  throw Error(ir::text("optimizer: there is no group ", number, ". The last is ", groups_.size() - 1, '.'));
}

SINTER_DEFINITION double Optimizer::scale_for(std::string_view name, double value) const {
  if (name == "lr_scale") return value;
  if (lr() > 0) return value / lr();
  throw Error(
      "optimizer: a group's rate is a multiple of the optimizer's, which is 0. Set its \"lr_scale\".");
}

SINTER_DEFINITION bool Optimizer::is_rate(std::string_view name) {
  return name == "lr" || name == "lr_scale";
}

SINTER_DEFINITION std::size_t Optimizer::make_group(const std::vector<std::size_t>& members,
                                                    const std::vector<Setting>& settings) {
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

SINTER_DEFINITION void Optimizer::change(std::size_t number, std::string_view name, double value,
                                         const char* caller) {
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

SINTER_DEFINITION void Optimizer::keep_state(std::size_t group) {
  const auto [slots, is_sparse] = needs_of_(groups_[group].values());
  if (std::exchange(groups_[group].is_sparse, is_sparse) != is_sparse) revision_.advance();
  for (detail::Trained& trained : trained_) {
    if (trained.group == group && trained.keep(slots)) revision_.advance();
  }
}

}  // namespace sinter::optim
