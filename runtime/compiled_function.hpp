// Calls of compiled functions. A call is one application of the traced routine, so it can be
// differentiated, like any statement.
#pragma once

#include <sinter/runtime/random.hpp>
#include <sinter/runtime/variable.hpp>

#include <algorithm>
#include <memory>
#include <mutex>

namespace sinter::runtime {

struct TraceCache::Entries {
  std::mutex mutex;
  LruCache<std::shared_ptr<const Recipe>> recipes{64};
};

inline Recipe trace_function(const Values& arguments,
                             const std::function<TraceCache::Outcome(Values)>& function) {
  Trace trace;
  // The caller's gradient scopes see the finished routine, and nothing of how it was made.
  const struct Restore {
    Context outside;
    ~Restore() { context = outside; }
  } restore{std::exchange(context, {nullptr, &trace})};

  Values stand_ins;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    stand_ins.push_back(trace.add_input({Recipe::Input::Kind::argument, i}, arguments[i]));
  }
  TraceCache::Outcome outcome = function(std::move(stand_ins));
  Recipe recipe = std::move(trace).finish(std::move(outcome.results));
  recipe.form = std::move(outcome.form);
  if (!recipe.device) recipe.device = default_device();
  return recipe;
}

/// False once a variable that the recipe uses has been destroyed, or moved to another device.
inline bool is_current(const Recipe& recipe) {
  const auto is_in_place = [&](const std::weak_ptr<Variable>& used) {
    const VariableRef variable = used.lock();
    return variable && variable->value->device == recipe.device;
  };
  return std::all_of(recipe.writes.begin(), recipe.writes.end(), is_in_place) &&
         std::all_of(recipe.inputs.begin(), recipe.inputs.end(), [&](const Recipe::Input& input) {
           return input.kind != Recipe::Input::Kind::variable || is_in_place(input.variable);
         });
}

inline Values gather_inputs(const Recipe& recipe, Values arguments) {
  // A GPU replays its kernels with the arguments that it recorded, so numbers that change go in memory.
  const auto changing = [&](ValueRef value) {
    if (!cell_of(value).is_portable || recipe.device->kind() != Device::Kind::cuda) return value;
    return upload({}, value->dtype, &cell_of(value).storage.fill, *recipe.device);
  };
  const RandomKey key = recipe.random_draws > 0 ? reserve_draws(recipe.random_draws) : RandomKey{};
  Values inputs;
  inputs.reserve(recipe.inputs.size());
  for (const Recipe::Input& input : recipe.inputs) {
    using enum Recipe::Input::Kind;
    inputs.push_back(input.kind == constant   ? input.constant
                     : input.kind == variable ? read(input.variable.lock())
                     : input.kind == argument
                         ? changing(std::move(arguments[input.argument]))
                         : changing(input.kind == Recipe::Input::Kind::random_seed ? key.seed : key.draw));
  }
  return inputs;
}

inline Values call_recipe(const Recipe& recipe, Values arguments) {
  Values outputs;
  if (!recipe.shapes.empty()) {
    outputs = apply(
        {recipe.routine, gather_inputs(recipe, std::move(arguments)), recipe.attributes, recipe.shapes, {}});
  }
  const std::size_t result_count = outputs.size() - recipe.writes.size();
  std::vector<VariableRef> written;
  for (const std::weak_ptr<Variable>& variable : recipe.writes) written.push_back(variable.lock());
  if (!written.empty()) write_all(written, std::span(outputs).subspan(result_count));
  for (const std::function<void()>& action : recipe.actions) action();
  outputs.resize(result_count);
  return outputs;
}

SINTER_DEFINITION TraceCache::TraceCache() : entries_(std::make_shared<Entries>()) {}

SINTER_DEFINITION TraceCache::Outcome TraceCache::call(std::vector<std::int64_t> signature, Values arguments,
                                                       const std::function<Outcome(Values)>& function) {
  if (context.trace != nullptr) return function(std::move(arguments));

  const auto sign = [&](Device device) {
    signature.push_back(4 * std::int64_t{device.index()} + static_cast<int>(device.kind()));
  };
  sign(default_device());
  for (const ValueRef& argument : arguments) {
    require_concrete(argument);
    sign(argument->device);
    signature.insert(signature.end(), {static_cast<int>(argument->dtype), cell_of(argument).is_portable,
                                       argument->shape.rank()});
    signature.insert(signature.end(), argument->shape.begin(), argument->shape.end());
  }

  std::unique_lock lock(entries_->mutex);
  std::shared_ptr<const Recipe> recipe = entries_->recipes[signature];
  lock.unlock();  // Tracing runs the user's code.
  if (!recipe || !is_current(*recipe)) {
    recipe = std::make_shared<Recipe>(trace_function(arguments, function));
    lock.lock();
    entries_->recipes[signature] = recipe;
    lock.unlock();
  }
  return {call_recipe(*recipe, std::move(arguments)), recipe->form};
}

SINTER_DEFINITION void on_each_call(std::function<void()> action) {
  context.trace != nullptr ? context.trace->on_each_call(std::move(action)) : action();
}

}  // namespace sinter::runtime
