// Runs the steps of a scan one after another, unseen by any gradient scope.
#pragma once

#include <sinter/runtime/scan/step.hpp>
#include <sinter/runtime/statement.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Inside a traced function the step is copied for each row, so that the steps fuse and replay with the rest.
class UnrolledRows {
 public:
  explicit UnrolledRows(const ScanStep& step) : step_(step) {}

  static Values run(const Operation& operation, Values inputs) {
    return apply_untaped(operation, std::move(inputs), calling_line);
  }

  static ValueRef row(const ValueRef& sequence, std::int64_t index) {
    if (const Values* rows = context.trace->rows_of(sequence))
      return (*rows)[static_cast<std::size_t>(index)];
    const Shape shape = sequence->shape.part(1, sequence->shape.rank());
    const RoutineRef routine = builtin_routine(sequence->dtype, 1, [](auto x) {
      return ir::op<ir::Reshape>(ir::op<ir::Slice>(x[0], ir::Slot{0}), ir::Slot{1});
    });
    const ir::Attribute attributes[] = {{0, index, index + 1, 1}, shape};
    return run(operation_of(routine, std::span(&sequence, 1), attributes), {sequence})[0];
  }

  void put(std::size_t output, std::int64_t index, ValueRef value) {
    if (output == rows_.size()) rows_.emplace_back(static_cast<std::size_t>(step_.course.length));
    rows_[output][static_cast<std::size_t>(index)] = std::move(value);
  }

  Values stacks() && {
    Values stacks;
    for (Values& rows : rows_) {
      const RoutineRef routine = builtin_routine(rows[0]->dtype, static_cast<int>(rows.size()), [](auto x) {
        std::vector<Symbol> parts;
        for (const Symbol part : x) parts.push_back(ir::op<ir::Reshape>(part, ir::Slot{1}));
        return concat_tree(parts);
      });
      Shape part = step_.stacked(rows[0]->shape);
      part[0] = 1;
      const ir::Attribute attributes[] = {ir::AlongAxes::one(0), part};
      stacks.push_back(run(operation_of(routine, rows, attributes), rows)[0]);
      context.trace->note_rows(stacks.back(), std::move(rows));
    }
    return stacks;
  }

 private:
  const ScanStep& step_;
  std::vector<Values> rows_;
};

/// Outside a trace one plan serves every step and every length. Needs `lock_devices`.
class ComputedRows {
 public:
  explicit ComputedRows(const ScanStep& step) : step_(step) { compute(step.inputs); }

  [[nodiscard]] Values run(const Operation& operation, Values inputs) const {
    Values outputs;
    for (Storage& storage : execute({operation, std::move(inputs), step_.device})) {
      outputs.push_back(computed(operation.form->shared_outputs[outputs.size()],
                                 operation.routine->output_type(outputs.size()), step_.device,
                                 std::move(storage)));
    }
    return outputs;
  }

  static ValueRef row(const ValueRef& sequence, std::int64_t index) {
    return computed(sequence->shape.part(1, sequence->shape.rank()), sequence->dtype, sequence->device,
                    RowsOf(cell_of(sequence).storage)[index]);
  }

  void put(std::size_t output, std::int64_t index, ValueRef value) {
    Backend& backend = state_of(step_.device).backend;
    const std::size_t bytes = bytes_of(value->shape, value->dtype);
    if (output == stacks_.size()) {
      const Shape shape = step_.stacked(value->shape);
      Storage storage;
      if (bytes > 0) {
        storage = {make_ref<Block>(backend, static_cast<std::int64_t>(bytes) * step_.course.length),
                   ir::Layout::dense(shape)};
      }
      stacks_.push_back(computed(shape, value->dtype, step_.device, std::move(storage)));
    }
    if (bytes == 0) return;
    const ValueRef source = dense(std::move(value));
    backend.copy(cell_of(stacks_[output]).storage.block->data() + static_cast<std::size_t>(index) * bytes,
                 cell_of(source).storage.first(source->dtype), bytes);
  }

  Values stacks() && { return std::move(stacks_); }

 private:
  [[nodiscard]] ValueRef dense(ValueRef value) const {
    if (cell_of(value).storage.is_dense(value->shape)) return value;
    return run(dense_copy_of(*value), {value})[0];
  }

  const ScanStep& step_;
  Values stacks_;
};

/// The last states, then the stacks. The step has no totals, and there is at least one row.
template <class Manner>
Values iterate(const ScanStep& step) {
  const auto state_count = static_cast<std::size_t>(step.states());
  const Operation operation = operation_of(shared_routine(step.program), step.row_shapes(), step.attributes);
  Manner rows(step);
  Values states;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.roles[i] == ScanStep::Role::state) states.push_back(step.inputs[i]);
  }
  for (std::int64_t turn = 0; turn < step.course.length; ++turn) {
    const std::int64_t index = step.row_at(turn);
    Values inputs = step.inputs;
    auto state = states.begin();
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.roles[i] == ScanStep::Role::state) inputs[i] = std::move(*state++);
      if (step.roles[i] == ScanStep::Role::sequence) inputs[i] = Manner::row(step.inputs[i], index);
    }
    states = rows.run(operation, std::move(inputs));
    for (std::size_t i = state_count; i < states.size(); ++i) rows.put(i - state_count, index, states[i]);
    states.resize(state_count);
  }
  for (ValueRef& stack : std::move(rows).stacks()) states.push_back(std::move(stack));
  return states;
}

inline Values iterate_untaped(const ScanStep& step) {
  if (step.program.outputs.empty()) return {};
  if (context.trace != nullptr) return iterate<UnrolledRows>(step);
  for (const ValueRef& input : step.inputs) require_concrete(input);
  // The gradients that a pullback is given may come from anywhere.
  Values all = step.inputs;
  all.push_back(filled({}, ir::DType::f32, 0, step.device));
  common_device(all, {});
  const auto lock = lock_devices();
  return iterate<ComputedRows>(step);
}

}  // namespace sinter::runtime
