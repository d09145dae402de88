// One parameter's step, as an optimizer's rule sees it.
#pragma once

#include <sinter/optim/freeze.hpp>
#include <sinter/optim/settings.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter {
namespace optim {

/// Something that a rule keeps for each parameter: a tensor of the parameter's shape, or, under the name
/// "step", the count of its updates.
struct Slot {
  Slot(const char* slot_name, double initial_value = 0) : name(slot_name), initial(initial_value) {}

  std::string name;
  double initial;
};

}  // namespace optim

namespace detail {

inline constexpr std::string_view step_slot = "step";

/// What one parameter's update starts from.
struct Descent {
  runtime::Rows gradient;
  runtime::ValueRef condition;  ///< If there is one, a bool scalar without which nothing changes.
};

/// A parameter, with what its optimizer keeps for it.
struct Trained {
  struct Kept {
    optim::Slot slot;
    runtime::VariableRef variable;
  };

  [[nodiscard]] std::size_t place_of(std::string_view slot) const {
    std::size_t place = 0;
    while (place < state.size() && state[place].slot.name != slot) ++place;
    return place;
  }

  /// Keeps these slots from now on, and returns whether that is a change. One that is in use carries on.
  bool keep(const std::vector<optim::Slot>& slots) {
    bool has_changed = slots.size() != state.size();
    std::vector<Kept> next;
    for (const optim::Slot& slot : slots) {
      const std::size_t place = place_of(slot.name);
      const bool carries_on = place < state.size() && !must_restart(state[place], slot);
      next.push_back(carries_on ? state[place] : start(slot));
      has_changed |= !carries_on;
    }
    state = std::move(next);
    return has_changed;
  }

  std::string name;
  runtime::VariableRef parameter;
  void (*update)(const Trained&, const Group&, const Descent&) = nullptr;
  std::size_t group = 0;
  std::vector<Kept> state{};

 private:
  static bool must_restart(const Kept& kept, const optim::Slot& slot) {
    return kept.slot.initial != slot.initial && !kept.variable->was_written;
  }

  [[nodiscard]] Kept start(const optim::Slot& slot) const {
    const runtime::Value& like = *parameter->value;
    const bool counts = slot.name == step_slot;
    const ir::DType dtype = counts ? ir::DType::i64 : ir::widened(like.dtype);
    const runtime::VariableRef variable = runtime::make_variable(runtime::filled(
        counts ? Shape{} : like.shape, dtype, ir::literal_word(dtype, slot.initial), like.device));
    if (!counts) variable->sharded_rows = parameter->sharded_rows;
    return {slot, variable};
  }
};

template <class Rule, class T>
void run_rule(const Trained& trained, const Group& group, const Descent& descent);

}  // namespace detail

namespace optim {

/// What a rule's `update` is given. It assigns new values to `parameter` and to its state, and the optimizer
/// stores them, but for any frozen elements. In a sparse update, they all hold the rows that were looked up,
/// among padding whose results are discarded. For a parameter of a half type, `T` is float.
template <class T>
class Update {
  using Precise = detail::DoubleFor<T>;

 public:
  Tensor<T> parameter;
  Tensor<T> gradient;

  /// One of the slots that the rule's `state()` lists.
  Tensor<T>& state(std::string_view name) { return state_[place_of(name)]; }

  /// Whether the rule's `state()` lists this slot, with the settings as they are now.
  [[nodiscard]] bool has(std::string_view name) const { return trained_.place_of(name) < state_.size(); }

  /// Which of this parameter's updates this is, counting from 1. The rule's `state()` must list "step".
  [[nodiscard]] Tensor<Precise> step() const {
    static_cast<void>(place_of(detail::step_slot));
    return cast<Precise>(step_);
  }

  /// A setting of the parameter's group, as a scalar.
  [[nodiscard]] Tensor<T> setting(std::string_view name) const { return cast<T>(precise_setting(name)); }

  /// The same in double, for sums such as `1 - beta` that float would spoil.
  [[nodiscard]] Tensor<Precise> precise_setting(std::string_view name) const {
    Tensor<Precise> value(runtime::read(group_.dial(name).variable()));
    if (name == "lr" && group_.lr_scale) value *= Tensor<Precise>(runtime::read(group_.lr_scale->variable()));
    return value;
  }

 private:
  template <class Rule, class U>
  friend void detail::run_rule(const detail::Trained&, const detail::Group&, const detail::Descent&);

  Update(const detail::Trained& trained, const detail::Group& group, const runtime::Rows& given)
      : gradient(runtime::convert(given.values, ir::dtype_of<T>)),
        trained_(trained),
        group_(group),
        indices_(given.indices),
        state_(trained.state.size()) {
    parameter = current(trained.parameter);
    for (std::size_t i = 0; i < state_.size(); ++i) {
      const runtime::VariableRef& variable = trained.state[i].variable;
      if (trained.state[i].slot.name == detail::step_slot) {
        step_ = Tensor<detail::Int64For<T>>(runtime::read(variable)) + 1;
      } else {
        state_[i] = current(variable);
      }
    }
  }

  [[nodiscard]] runtime::ValueRef part_of(const runtime::ValueRef& whole) const {
    return indices_ ? runtime::read_rows(whole, indices_) : whole;
  }

  [[nodiscard]] Tensor<T> current(const runtime::VariableRef& variable) const {
    return Tensor<T>(runtime::convert(part_of(runtime::read(variable)), ir::dtype_of<T>));
  }

  [[nodiscard]] std::size_t place_of(std::string_view name) const {
    if (has(name)) return trained_.place_of(name);
    throw Error(ir::text("optimizer: the rule uses \"", name, "\", but its state() does not list that."));
  }

  void store(const runtime::ValueRef& condition) const {
    const runtime::ValueRef frozen = detail::frozen_elements_of(trained_.parameter);
    const auto assign = [&](const runtime::VariableRef& variable, Tensor<T> value) {
      const Tensor<T> old = current(variable);
      if (value.shape() != old.shape()) {
        throw ShapeError(ir::text("optimizer: the rule gives a value of shape ", value.shape(),
                                  " for one of shape ", old.shape(),
                                  ". The parameter and its state must keep their shape."));
      }
      if (frozen) value = where(Tensor<bool>(part_of(frozen)), old, value);
      if (condition) value = where(Tensor<bool>(condition), value, old);
      const runtime::ValueRef next = runtime::convert(detail::handle_of(value), variable->value->dtype);
      indices_ ? runtime::write_rows(variable, {next, indices_}) : runtime::assign(variable, next);
    };
    assign(trained_.parameter, parameter);
    for (std::size_t i = 0; i < state_.size(); ++i) {
      const detail::Trained::Kept& kept = trained_.state[i];
      if (kept.slot.name == detail::step_slot) {
        runtime::assign(kept.variable,
                        condition
                            ? detail::handle_of(step_ - cast<detail::Int64For<T>>(!Tensor<bool>(condition)))
                            : detail::handle_of(step_));
      } else {
        assign(kept.variable, state_[i]);
      }
    }
  }

  const detail::Trained& trained_;
  const detail::Group& group_;
  runtime::ValueRef indices_;  // Of the rows to update, or null for all.
  std::vector<Tensor<T>> state_;
  Tensor<detail::Int64For<T>> step_;
};

}  // namespace optim

namespace detail {

template <class Rule, class T>
void run_rule(const Trained& trained, const Group& group, const Descent& descent) {
  optim::Update<T> update(trained, group, descent.gradient);
  Rule::update(update);
  update.store(descent.condition);
}

}  // namespace detail
}  // namespace sinter
