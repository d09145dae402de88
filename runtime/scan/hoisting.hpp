// Moves out of a scan the products that need not wait for its state, and those that its state does not wait
// for. Each is then one product for all steps: an input projection, an output layer, a weight's gradient.
#pragma once

#include <sinter/runtime/dissection.hpp>
#include <sinter/runtime/scan/step.hpp>

#include <functional>
#include <utility>
#include <vector>

namespace sinter::runtime {

class Hoisting {
 public:
  /// Runs a step that has no totals, and gives its last states and its stacks.
  using Loop = std::function<Values(const ScanStep&)>;

  explicit Hoisting(ScanStep step) : step_(std::move(step)), can_move_(can_dissect(program())) {}

  /// The last states, the stacks and the totals.
  Values run(const Loop& loop) && {
    if (can_move_) {
      step_.program = self_contained(program(), step_.row_shapes(), step_.attributes);
      run_early_work();
    }
    const ir::Inference shapes(program(), step_.row_shapes(), step_.attributes);
    Division division = divide(shapes);

    const int states = step_.states();
    const Values looped = loop(remaining_step(division, shapes));
    const auto accumulated = looped.begin() + states, stacks = accumulated + division.accumulated.size();
    const auto stack_of = [&](int id) { return stacks[place_in(division.stacked, id)]; };

    ScanStep after = step_;
    after.program = part(division.late_outputs(), division.stacked);
    for (const int id : division.stacked) after.add_input(Role::sequence, stack_of(id));
    std::vector<Shape> sums;
    for (const int id : division.summed) sums.push_back(shapes.shape(id));
    const Values late = run_for_all_rows(after, sums);

    Values results(looped.begin(), accumulated);
    for (const int id : stacked_outputs()) {
      const auto* place = std::find(division.late.begin(), division.late.end(), id);
      results.push_back(place == division.late.end() ? stack_of(id)
                                                     : late.begin()[place - division.late.begin()]);
    }

    Values inputs = step_.inputs;
    inputs.insert(inputs.end(), accumulated, stacks);
    inputs.insert(inputs.end(), late.begin() + division.late.size(), late.end());
    ir::Ids terms = division.accumulated;
    terms.append(division.summed);
    for (ValueRef& total : apply_program(part(total_outputs(), terms), step_.attributes, inputs))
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

  /// The program for `outputs` in which each of `given` is a further input.
  [[nodiscard]] ir::Program part(const ir::Ids& outputs, const ir::Ids& given) const {
    return with_inputs(program(), outputs, given, program().inputs);
  }

  /// Products and lookups that do not depend on the state become further sequences.
  void run_early_work() {
    const ir::Flags after_state = following(Role::state), after_row = following(Role::sequence);
    const ir::Ids early = frontier(program(), program().outputs, [&](int id) {
      return after_row[id] && !after_state[id] &&
             (ir::info(program()[id].op).is_product || program()[id].is<ir::Gather>());
    });
    ScanStep before = step_;
    before.program = ir::prune(program(), early);
    step_.program = part(program().outputs, early);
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
    ir::Ids outputs = copy_into(builder, batched);
    int* output = outputs.end() - sums.size();
    for (const Shape& shape : sums) {
      const Symbol rows = builder.symbol(*output);
      *output++ = ir::op<ir::SumTo>(rows, shape_only(builder, attributes, shape, rows.dtype)).id;
    }
    return apply_program(ir::prune(builder.program(), outputs), attributes, step.inputs);
  }

  /// Whether a term is large, and would be stored for each row if it were summed after the loop: the gradient
  /// of a table that the state indexes, or of a stack of matrices.
  [[nodiscard]] bool is_bulky(int term, const ir::Inference& shapes) const {
    const int summand = summand_of(program(), term);
    return (program()[summand].is<ir::ScatterAdd>() || program()[summand].is<ir::MatrixProduct>()) &&
           shapes.shape(term).elements() > most_elements_per_row &&
           !sums_to_one_product(program(), shapes, summand, shapes.shape(term));
  }

  [[nodiscard]] Division divide(const ir::Inference& shapes) const {
    const ir::Flags after_state = following(Role::state);
    const ir::Ids terms = can_move_ ? terms_of(program(), total_outputs()) : total_outputs();
    ir::Ids urgent = program().outputs.part(0, step_.states());
    for (const int id : terms) {
      if (is_bulky(id, shapes)) urgent.push_back(id);
    }
    const ir::Flags is_urgent = ir::needed_by(program(), urgent, true);
    ir::Flags is_late;
    for (int id = 0; id < program().size(); ++id) {
      bool late = can_move_ && program()[id].is<ir::MatrixProduct>() && !is_urgent[id];
      for (const int operand : program()[id].read_operands()) late = late || is_late[operand];
      is_late.push_back(late);
    }

    Division division;
    for (const int id : stacked_outputs()) place_in(is_late[id] ? division.late : division.stacked, id);
    for (const int id : terms) {
      const bool is_sum = program()[id].is<ir::SumTo>() && shapes.shape(id).elements() > 0;
      if (is_late[id] || (can_move_ && is_sum && !is_bulky(id, shapes))) {
        division.summed.push_back(id);
        division.summands.push_back(summand_of(program(), id));
      } else {
        division.accumulated.push_back(id);
      }
    }
    const auto is_in_loop = [&](int id) {
      return after_state[id] && !is_late[id] && !Form::is_view(program()[id]);
    };
    for (const int id : frontier(program(), division.late_outputs(), is_in_loop))
      place_in(division.stacked, id);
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
