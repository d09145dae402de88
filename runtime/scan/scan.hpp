// scan: traces a step once and runs it for each row. Its gradient is another scan, in the other direction.
#pragma once

#include <sinter/runtime/scan/hoisting.hpp>
#include <sinter/runtime/scan/loop.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace sinter::runtime {

inline Values iterate_under(const ScanStep& step, Tape* tape);

inline Values run_steps(ScanStep step) {
  return Hoisting(std::move(step)).run([](const ScanStep& rest) {
    return iterate_under(rest, context.tape);
  });
}

/// The backward pass of a scan, and the rows that it will read.
class ScanPullback {
 public:
  ScanPullback(const ScanStep& step, std::shared_ptr<const Derivative> derivative)
      : derivative_(std::move(derivative)),
        backward_{{}, step.attributes, {step.course.length, !step.course.reverse}, step.device},
        forward_roles_(step.roles) {}

  /// Runs the scan in the scopes from `outer` outwards, and keeps what the gradient needs.
  Values run_forward(ScanStep step, Tape* outer) {
    const int states = step.states(), outputs = step.program.outputs.size();
    if (derivative_->forward) step.program = derivative_->forward->program;
    const std::vector<Shape> input_shapes = step.row_shapes(),
                             shapes = Form(step.program, input_shapes, step.attributes).outputs;
    const ir::Ids made = std::exchange(step.program.outputs, step.program.outputs.part(0, outputs));
    const auto stack = [&](int id) {
      ir::Ids& all = step.program.outputs;
      const auto place = std::find(all.begin() + states, all.end(), id) - all.begin();
      if (place == all.size()) all.push_back(id);
      return static_cast<std::size_t>(place);
    };

    std::vector<std::pair<int, std::size_t>>
        kept;  // An input of the backward step, and the stack that it is.
    for (const auto& [from, index, shape_only] : derivative_->sources) {
      const auto i = static_cast<std::size_t>(index);
      if (from == From::input && !shape_only && step.roles[i] != Role::state) {
        backward_.add_input(step.roles[i], step.inputs[i]);
      } else if (from == From::upstream || shape_only) {
        backward_.add_input(Role::fixed, from == From::input
                                             ? portable(input_shapes[i], step.inputs[i]->dtype)
                                             : portable(shapes[i], step.program[made[index]].dtype));
      } else {
        kept.emplace_back(backward_.add_input(Role::sequence, nullptr),
                          stack(from == From::output ? made[index] : input_id(step, index)));
      }
    }
    step.program = ir::prune(step.program, step.program.outputs);
    Values results = iterate_under(step, outer);
    for (const auto& [slot, place] : kept) backward_.inputs[static_cast<std::size_t>(slot)] = results[place];
    results.resize(static_cast<std::size_t>(outputs));
    for (int i = 0; i < states; ++i) {
      const ValueRef& last = results[static_cast<std::size_t>(i)];
      no_gradients_.push_back(filled(last->shape, last->dtype, 0, step.device));
    }
    return results;
  }

  /// From the gradients of the scan's results to those of the inputs that its derivative reaches.
  Values operator()(const Values& upstream) const {
    ScanStep step = backward_;
    const ir::Program program = connect(step, upstream);
    ir::Builder builder;
    const ir::Ids found = copy_into(builder, program);

    // Every state has a gradient to hand on, in the order of the states' inputs.
    ir::Ids outputs, order;
    const auto gradient_of = [&](int input) {
      const auto place = std::find(derivative_->reached.begin(), derivative_->reached.end(), input) -
                         derivative_->reached.begin();
      return place < found.size() && found[static_cast<int>(place)] != ir::none ? static_cast<int>(place)
                                                                                : ir::none;
    };
    std::size_t state = 0;
    for (const Role role : {Role::state, Role::sequence, Role::fixed}) {
      for (int input = 0; input < std::ssize(forward_roles_); ++input) {
        if (forward_roles_[static_cast<std::size_t>(input)] != role) continue;
        const int place = gradient_of(input);
        if (role == Role::state) {
          const ValueRef& first = upstream[state] ? upstream[state] : no_gradients_[state];
          const Symbol arriving = builder.input(step.add_input(Role::state, first), first->dtype);
          outputs.push_back(place != ir::none ? found[place] : ir::op<ir::BroadcastLike>(0, arriving).id);
          ++state;
        } else if (place != ir::none) {
          outputs.push_back(found[place]);
          step.totals += role == Role::fixed ? 1 : 0;
        } else {
          continue;
        }
        order.push_back(place);
      }
    }
    builder.reserve_inputs(step.program.inputs);
    step.program = ir::prune(builder.program(), outputs);

    Values results = run_steps(std::move(step)), gradients(static_cast<std::size_t>(found.size()));
    for (int i = 0; i < order.size(); ++i) {
      if (order[i] != ir::none)
        gradients[static_cast<std::size_t>(order[i])] = std::move(results[static_cast<std::size_t>(i)]);
    }
    return gradients;
  }

 private:
  using From = autodiff::Split::Source::From;
  using Role = ScanStep::Role;

  /// The instruction for an input, which only the backward half may have been reading.
  static int input_id(ScanStep& step, int slot) {
    for (int id = 0; id < step.program.size(); ++id) {
      if (step.program[id].is<ir::Input>() && step.program[id].slot == slot) return id;
    }
    step.program.instructions.push_back(
        {ir::id_of<ir::Input>, step.inputs[static_cast<std::size_t>(slot)]->dtype, slot});
    return step.program.size() - 1;
  }

  /// The backward half, with the stacks' gradients as sequences of `step`, and those of the states as the
  /// inputs that `step` will get next.
  [[nodiscard]] ir::Program connect(ScanStep& step, const Values& upstream) const {
    ir::Flags arrives, is_missing;
    ir::Ids slots;
    for (const auto& [from, index, shape_only] : derivative_->sources) {
      const auto i = static_cast<std::size_t>(index), slot = static_cast<std::size_t>(slots.size());
      const bool is_of_state = from == From::upstream && i < no_gradients_.size();
      const bool is_of_stack = from == From::upstream && !is_of_state;
      if (is_of_stack && upstream[i]) {
        step.inputs[slot] = upstream[i];
        step.roles[slot] = Role::sequence;
      }
      arrives.push_back(is_of_state || (is_of_stack && upstream[i]));
      is_missing.push_back(is_of_stack && !upstream[i]);
      slots.push_back(is_of_state ? static_cast<int>(step.inputs.size()) + index : slots.size());
    }
    ir::Program program = autodiff::without_gradients(derivative_->backward->program, arrives, is_missing);
    for (ir::Instruction& instruction : program.instructions) {
      if (instruction.is<ir::Input>()) instruction.slot = slots[instruction.slot];
    }
    return program;
  }

  std::shared_ptr<const Derivative> derivative_;
  ScanStep backward_;  // Without its program or its states.
  std::vector<Role> forward_roles_;
  Values no_gradients_;  // Zeros for each state.
};

/// As `apply` is for a routine.
inline Values iterate_under(const ScanStep& step, Tape* tape) {
  for (; tape != nullptr; tape = tape->outer) {
    ir::Flags wanted = step.inputs_that_are(ScanStep::Role::state);
    bool is_followed = false;
    for (int i = 0; i < wanted.size(); ++i) {
      if (tape->number_of(step.inputs[static_cast<std::size_t>(i)]) != ir::none)
        is_followed = wanted[i] = true;
    }
    if (!is_followed) continue;
    const std::shared_ptr<const Derivative> derivative = shared_routine(step.program)->derivative(wanted);
    if (derivative->reached.empty()) continue;

    ir::Ids reached;
    for (const int input : derivative->reached)
      reached.push_back(tape->number_of(step.inputs[static_cast<std::size_t>(input)]));
    ScanPullback pullback(step, derivative);
    Values results = pullback.run_forward(step, tape->outer);
    tape->record(reached, results, std::move(pullback));
    return results;
  }
  return iterate_untaped(step);
}

/// Traces the step, and again if a first state was only broadcast to the shape that the step gives it.
inline Recipe trace_step(Values& states, const Values& sequences, const Traceable& function,
                         ir::Location at) {
  const ir::Call call{"scan", {}, nullptr, at};
  for (std::size_t attempt = 0;; ++attempt) {
    Values arguments;
    for (const ValueRef& state : states)
      arguments.push_back(computed(state->shape, state->dtype, state->device, {}));
    for (const ValueRef& rows : sequences)
      arguments.push_back(computed(rows->shape.part(1, rows->shape.rank()), rows->dtype, rows->device, {}));
    Recipe recipe = trace_function(arguments, function, Trace::Captures::allowed);

    bool has_grown = false;
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Shape &before = states[i]->shape, &after = recipe.shapes[i];
      if (before == after) continue;
      const bool fits = before.rank() <= after.rank() &&
                        std::equal(before.begin(), before.end(), after.end() - before.rank(),
                                   [](std::int64_t a, std::int64_t b) { return a == b || a == 1; });
      if (!fits || attempt == states.size()) {
        call.fail("the step turns a state of shape ", before, " into one of shape ", after,
                  ". A state keeps its shape; return what grows as an output.");
      }
      states[i] = apply_symbolic([](Symbol x) { return ir::op<ir::BroadcastTo>(x, ir::Slot{0}); }, {after},
                                 states[i]);
      has_grown = true;
    }
    if (!has_grown) return recipe;
  }
}

SINTER_DEFINITION Outcome run_scan(Values states, const Values& sequences, Course course,
                                   const Traceable& function, ir::Location at) {
  using Role = ScanStep::Role;
  const CalledFrom called_from(at);
  const Recipe recipe = trace_step(states, sequences, function, at);
  Values arguments = states;
  arguments.insert(arguments.end(), sequences.begin(), sequences.end());
  const Values inputs = gather_inputs(recipe, std::move(arguments));

  // A variable that the step assigns is one more state.
  const ir::Ids& made = recipe.routine->program.outputs;
  const auto own_states = static_cast<int>(states.size()), results = static_cast<int>(recipe.result_count());
  ScanStep step{recipe.routine->program, recipe.attributes, course, *recipe.device};
  step.program.outputs = made.part(0, own_states);
  std::vector<VariableRef> written;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Recipe::Input& input = recipe.inputs[i];
    const auto write = std::find_if(recipe.writes.begin(), recipe.writes.end(), [&](const auto& variable) {
      return variable.lock() == input.variable.lock();
    });
    if (input.kind == Recipe::Input::Kind::argument) {
      step.add_input(input.argument < states.size() ? Role::state : Role::sequence, inputs[i]);
    } else if (input.kind == Recipe::Input::Kind::random_seed) {
      step.add_input(Role::sequence, seeds_for(course.length, inputs[i], step.device));
    } else if (write != recipe.writes.end()) {
      step.add_input(Role::state, inputs[i]);
      step.program.outputs.push_back(made[results + static_cast<int>(write - recipe.writes.begin())]);
      written.push_back(write->lock());
    } else {
      step.add_input(Role::fixed, inputs[i]);
    }
  }
  step.program.outputs.append(made.part(own_states, results));
  if (written.size() != recipe.writes.size())
    throw TraceError(ir::text(
        "scan: the step changes a setting, such as a learning rate. Change it before the scan.", at));

  if (course.length == 0) {
    for (std::size_t i = states.size(); i < recipe.result_count(); ++i)
      states.push_back(
          filled(step.stacked(recipe.shapes[i]), recipe.routine->output_type(i), 0, step.device));
    return {std::move(states), recipe.form};
  }
  Values outputs = run_steps(std::move(step));
  const auto assigned = outputs.begin() + own_states;
  write_all(written, {assigned, written.size()});
  outputs.erase(assigned, assigned + std::ssize(written));
  for (std::int64_t turn = 0; turn < course.length && !recipe.actions.empty(); ++turn) {
    for (const std::function<void()>& action : recipe.actions) on_each_call(action);
  }
  return {std::move(outputs), recipe.form};
}

}  // namespace sinter::runtime
