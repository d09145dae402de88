// Tracing a function, and calling what was traced. A call is one application of the traced routine, so it can
// be differentiated, or traced again, like any statement.
#pragma once

#include <sinter/runtime/random.hpp>
#include <sinter/runtime/variable.hpp>

#include <span>
#include <utility>

namespace sinter::runtime {

inline Recipe trace_function(const Values& arguments, const Traceable& function, Trace::Captures captures,
                             Negotiation* negotiation = nullptr) {
  Trace trace(captures, negotiation);
  // The caller's gradient scopes see the finished routine, and nothing of how it was made. Nor does it keep
  // the caller's line, since it may be called from others.
  const struct Restore {
    Context outside;
    ir::Location called_from;
    ~Restore() {
      context = outside;
      calling_line = called_from;
    }
  } restore{std::exchange(context, {nullptr, &trace}), std::exchange(calling_line, {})};

  Values stand_ins;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    stand_ins.push_back(trace.add_input({Recipe::Input::Kind::argument, i}, arguments[i]));
  }
  Outcome outcome = function(std::move(stand_ins));
  Recipe recipe = std::move(trace).finish(std::move(outcome.results));
  recipe.form = std::move(outcome.form);
  if (!recipe.device) recipe.device = default_device();
  if (Trace* outer = restore.outside.trace) {
    for (const auto& [which, position] : recipe.guards) {
      if (const SwitchRef alive = which.lock()) outer->guard(alive, position);
    }
  }
  return recipe;
}

/// The routine's inputs for one call, whose first random draw has this key.
inline Values gather_inputs(const Recipe& recipe, Values arguments, const RandomKey& key) {
  // A GPU replays its kernels with the arguments that it recorded, so numbers that change go in memory.
  // A call inside a gradient scope is one node among many, and its batch uploads all their numbers at once.
  const auto changing = [&](ValueRef value) {
    const bool is_number = cell_of(value).is_portable && context.trace == nullptr && context.tape == nullptr;
    if (!is_number || recipe.device->kind() != Device::Kind::cuda) return value;
    return upload({}, value->dtype, &cell_of(value).storage.fill, *recipe.device);
  };
  const auto value_of = [&](const Recipe::Input& input) {
    switch (input.kind) {
      case Recipe::Input::Kind::argument:
        return changing(std::move(arguments[input.argument]));
      case Recipe::Input::Kind::variable:
        return context.trace != nullptr ? read(input.variable.lock()) : read_untraced(*input.address);
      case Recipe::Input::Kind::constant:
        return adopt(input.value);
      case Recipe::Input::Kind::captured:
        return input.value;
      case Recipe::Input::Kind::random_seed:
        return changing(key.seed);
      case Recipe::Input::Kind::random_draw:
        break;
    }
    return changing(key.draw);
  };
  Values inputs;
  inputs.reserve(recipe.inputs.size());
  for (const Recipe::Input& input : recipe.inputs) inputs.push_back(value_of(input));
  return inputs;
}

inline Values gather_inputs(const Recipe& recipe, Values arguments) {
  return gather_inputs(recipe, std::move(arguments),
                       recipe.random_draws > 0 ? reserve_draws(recipe.random_draws) : RandomKey{});
}

/// Applies the routine, makes its writes, and returns its results.
inline Outcome call_recipe(const Recipe& recipe, Values inputs) {
  Values outputs;
  if (!recipe.shapes.empty()) {
    Operation operation = recipe.call_form ? Operation{recipe.routine, recipe.call_form}
                                           : operation_of(recipe.routine, inputs, recipe.attributes);
    outputs = apply(std::move(operation), std::move(inputs), {}, context.tape);
  }
  List<VariableRef> written;
  written.reserve(recipe.writes.size());
  for (const std::weak_ptr<Variable>& variable : recipe.writes) written.push_back(variable.lock());
  if (!written.empty()) write_all(written, std::span(outputs).subspan(recipe.result_count(), written.size()));
  std::size_t next = recipe.result_count() + written.size();
  for (const std::weak_ptr<Variable>& variable : recipe.row_writes) {
    put_rows(*variable.lock(), {outputs[next], outputs[next + 1]});
    next += 2;
  }
  for (const std::function<void()>& action : recipe.actions) on_each_call(action);
  outputs.resize(recipe.result_count());
  return {std::move(outputs), recipe.form};
}

SINTER_DEFINITION void on_each_call(std::function<void()> action) {
  context.trace != nullptr ? context.trace->on_each_call(std::move(action)) : action();
}

}  // namespace sinter::runtime
