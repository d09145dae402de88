// Moves out of a scan the products that need not wait for its state, and those that its state does not wait
// for. Each is then one product for all steps: an input projection, an output layer, a weight's gradient.
#pragma once

#include <sinter/runtime/scan_step.hpp>

#include <functional>
#include <utility>
#include <vector>

namespace sinter::runtime {

class Hoisting {
 public:
  /// Runs a step that has no totals, and gives its last states and its stacks.
  using Loop = std::function<Values(const ScanStep&)>;

  explicit Hoisting(ScanStep step) : step_(std::move(step)) {
    // A custom gradient's instructions must stay together.
    can_move_ =
        std::none_of(program().instructions.begin(), program().instructions.end(),
                     [](const ir::Instruction& instruction) { return instruction.is<ir::Redirect>(); });
  }

  /// The last states, the stacks and the totals.
  Values run(const Loop& loop) && {
    if (can_move_) {
      cut_shape_operands();
      run_early_work();
    }
    const ir::Inference shapes(program(), step_.row_shapes(), step_.attributes);
    const Division division = divide(shapes);

    const int states = step_.states();
    const Values looped = loop(remaining_step(division, shapes));
    const auto accumulated = looped.begin() + states, stacks = accumulated + division.accumulated.size();
    const auto stack_of = [&](int id) { return stacks[place_in(division.stacked, id)]; };

    ScanStep after = step_;
    after.program = with_inputs(division.late_outputs(), division.stacked);
    for (const int id : division.stacked) after.add_input(Role::sequence, stack_of(id));
    std::vector<Shape> sums;
    for (const int id : division.summed) sums.push_back(shapes.shape(id));
    const Values late = run_for_all_rows(after, sums);

    Values results(looped.begin(), accumulated);
    for (const int id : stacked_outputs()) {
      const int place = place_in(division.late, id);
      results.push_back(place < division.late.size() ? late[static_cast<std::size_t>(place)] : stack_of(id));
    }

    Values inputs = step_.inputs;
    inputs.insert(inputs.end(), accumulated, stacks);
    inputs.insert(inputs.end(), late.begin() + division.late.size(), late.end());
    ir::Ids terms = division.accumulated;
    terms.append(division.summed);
    for (ValueRef& total : apply_program(with_inputs(total_outputs(), terms), step_.attributes, inputs))
      results.push_back(std::move(total));
    return results;
  }

 private:
  using Role = ScanStep::Role;

  /// Where each of the step's values is made. A total is a linear function of terms, which are summed first.
  struct Division {
    ir::Ids stacked;      ///< By the loop, as outputs or for what comes after it.
    ir::Ids accumulated;  ///< Terms that the loop sums as it goes.
    ir::Ids late;         ///< Outputs that are made after the loop.
    ir::Ids summed;       ///< Terms that are summed after the loop.
    ir::Ids summands;     ///< What each of those is a sum of.

    [[nodiscard]] ir::Ids late_outputs() const {
      ir::Ids all = late;
      all.append(summands);
      return all;
    }
  };

  [[nodiscard]] const ir::Program& program() const { return step_.program; }

  [[nodiscard]] ir::Ids stacked_outputs() const {
    return program().outputs.part(step_.states(), program().outputs.size() - step_.totals);
  }

  [[nodiscard]] ir::Ids total_outputs() const {
    return program().outputs.part(program().outputs.size() - step_.totals, program().outputs.size());
  }

  static int place_in(const ir::Ids& ids, int id) {
    return static_cast<int>(std::find(ids.begin(), ids.end(), id) - ids.begin());
  }

  static void add_once(ir::Ids& ids, int id) {
    if (place_in(ids, id) == ids.size()) ids.push_back(id);
  }

  static bool is_view(const ir::Instruction& instruction) {
    return ir::info(instruction.op).kind == ir::Kind::reshape ||
           ir::info(instruction.op).kind == ir::Kind::window;
  }

  static Symbol shape_only(ir::Builder& builder, std::vector<ir::Attribute>& attributes, const Shape& shape,
                           ir::DType dtype) {
    const auto slot = std::find(attributes.begin(), attributes.end(), shape) - attributes.begin();
    if (slot == std::ssize(attributes)) attributes.push_back(shape);
    return ir::op<ir::BroadcastTo>(builder.constant(0, dtype), ir::Slot{static_cast<int>(slot)});
  }

  /// The instructions that depend on an input with this role.
  [[nodiscard]] ir::Flags following(Role role) const {
    ir::Flags follows;
    for (const ir::Instruction& instruction : program().instructions) {
      bool found =
          instruction.is<ir::Input>() && step_.roles[static_cast<std::size_t>(instruction.slot)] == role;
      for (const int operand : instruction.read_operands()) found = found || follows[operand];
      follows.push_back(found);
    }
    return follows;
  }

  /// The first instructions that `stops` holds for on each way back from `roots`.
  template <class Stops>
  [[nodiscard]] ir::Ids frontier(const ir::Ids& roots, Stops stops) const {
    ir::Flags reached = ir::Flags::filled(program().size(), false);
    for (const int id : roots) reached[id] = true;
    ir::Ids found;
    for (int id = program().size() - 1; id >= 0; --id) {
      if (!reached[id]) continue;
      if (stops(id)) {
        found.push_back(id);
      } else {
        for (const int operand : program()[id].read_operands()) reached[operand] = true;
      }
    }
    return found;
  }

  /// The program for `outputs` in which each of `given` is a further input.
  [[nodiscard]] ir::Program with_inputs(const ir::Ids& outputs, const ir::Ids& given) const {
    ir::Builder builder;
    builder.reserve_inputs(program().inputs + given.size());
    const ir::Ids renamed = builder.replay(program(), [&](const ir::Instruction& instruction, int id) {
      const int place = place_in(given, id);
      return place < given.size() ? builder.input(program().inputs + place, instruction.dtype)
                                  : builder.append(instruction);
    });
    return ir::prune(builder.program(), ir::rename(outputs, renamed));
  }

  /// Spells out the shapes that ops borrow from other values, and drops the ops that change nothing.
  void cut_shape_operands() {
    const std::vector<ir::Attribute> attributes = step_.attributes;
    const ir::Inference shapes(program(), step_.row_shapes(), attributes);
    ir::Builder builder;
    builder.reserve_inputs(program().inputs);
    const ir::Ids renamed = builder.replay(program(), [&](ir::Instruction instruction, int id) {
      const int* operands = program()[id].operands;
      const bool may_be_idle = ir::info(instruction.op).kind == ir::Kind::reshape ||
                               instruction.is<ir::SumTo>() || instruction.is<ir::BroadcastLike>();
      if (may_be_idle && shapes.shape(id) == shapes.shape(operands[0]))
        return builder.symbol(instruction.operands[0]);
      for (int i = ir::info(instruction.op).reads; i < ir::max_arity && operands[i] != ir::none; ++i) {
        instruction.operands[i] =
            shape_only(builder, step_.attributes, shapes.shape(operands[i]), program()[operands[i]].dtype).id;
      }
      return builder.append(instruction);
    });
    step_.program = ir::prune(builder.program(), ir::rename(program().outputs, renamed));
  }

  /// Products and lookups that do not depend on the state become further sequences.
  void run_early_work() {
    const ir::Flags after_state = following(Role::state), after_row = following(Role::sequence);
    const ir::Ids early = frontier(program().outputs, [&](int id) {
      return after_row[id] && !after_state[id] &&
             (program()[id].is<ir::MatrixProduct>() || program()[id].is<ir::Gather>());
    });
    ScanStep before = step_;
    before.program = ir::prune(program(), early);
    step_.program = with_inputs(program().outputs, early);
    for (ValueRef& rows : run_for_all_rows(before, {})) step_.add_input(Role::sequence, std::move(rows));
  }

  /// Runs a step that reads no state. Its last outputs are summed over all rows, to the shapes in `sums`.
  static Values run_for_all_rows(const ScanStep& step, const std::vector<Shape>& sums) {
    if (step.program.outputs.empty()) return {};
    const ir::Flags is_sequence = step.inputs_that_are(Role::sequence);
    auto [batched, attributes] =
        Batching(step.program, step.row_shapes(), step.attributes, is_sequence, step.course.length)
            .run(step.program.outputs.size());
    ir::Builder builder;
    builder.reserve_inputs(batched.inputs);
    ir::Ids outputs = ir::rename(
        batched.outputs,
        builder.replay(batched, [&](const ir::Instruction& next, int) { return builder.append(next); }));
    int* output = outputs.end() - sums.size();
    for (const Shape& shape : sums) {
      const Symbol rows = builder.symbol(*output);
      *output++ = ir::op<ir::SumTo>(rows, shape_only(builder, attributes, shape, rows.dtype)).id;
    }
    return apply_program(ir::prune(builder.program(), outputs), std::move(attributes), step.inputs);
  }

  [[nodiscard]] Division divide(const ir::Inference& shapes) const {
    const ir::Flags after_state = following(Role::state);
    const ir::Flags before_state = ir::needed_by(program(), program().outputs.part(0, step_.states()), true);
    ir::Flags is_late;
    for (int id = 0; id < program().size(); ++id) {
      bool late = can_move_ && program()[id].is<ir::MatrixProduct>() && !before_state[id];
      for (const int operand : program()[id].read_operands()) late = late || is_late[operand];
      is_late.push_back(late);
    }

    Division division;
    for (const int id : stacked_outputs()) add_once(is_late[id] ? division.late : division.stacked, id);
    const auto is_term = [&](int id) {
      const ir::Instruction& next = program()[id];
      return !can_move_ ||
             !(is_view(next) || next.is<ir::Add>() || next.is<ir::Unslice>() || next.is<ir::Concat>());
    };
    for (const int id : frontier(total_outputs(), is_term)) {
      const ir::Instruction& term = program()[id];
      if (is_late[id] || (can_move_ && term.is<ir::SumTo>() && shapes.shape(id).elements() > 0)) {
        division.summed.push_back(id);
        division.summands.push_back(term.is<ir::SumTo>() ? term.operands[0] : id);
      } else {
        division.accumulated.push_back(id);
      }
    }
    const auto is_in_loop = [&](int id) {
      return after_state[id] && !is_late[id] && !is_view(program()[id]);
    };
    for (const int id : frontier(division.late_outputs(), is_in_loop)) add_once(division.stacked, id);
    return division;
  }

  [[nodiscard]] ScanStep remaining_step(const Division& division, const ir::Inference& shapes) const {
    ScanStep step = step_;
    step.totals = 0;
    ir::Builder builder;
    const ir::Ids renamed =
        builder.replay(program(), [&](const ir::Instruction& next, int) { return builder.append(next); });
    ir::Ids outputs = ir::rename(program().outputs.part(0, step_.states()), renamed);
    for (const int id : division.accumulated) {
      const Symbol term = builder.symbol(renamed[id]);
      const int slot = step.add_input(Role::state, filled(shapes.shape(id), term.dtype, 0, step.device));
      outputs.push_back((builder.input(slot, term.dtype) + term).id);
    }
    outputs.append(ir::rename(division.stacked, renamed));
    builder.reserve_inputs(step.program.inputs);
    step.program = ir::prune(builder.program(), outputs);
    return step;
  }

  ScanStep step_;
  bool can_move_;
};

}  // namespace sinter::runtime
