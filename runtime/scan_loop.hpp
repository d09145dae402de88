// Runs the steps of a scan one after another, unseen by any gradient scope.
#pragma once

#include <sinter/runtime/scan_step.hpp>
#include <sinter/runtime/statement.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Inside a traced function the step is copied for each row, so that the steps fuse and replay with the rest.
class UnrolledRows {
 public:
  explicit UnrolledRows(const ScanStep& step) : step_(step) {}

  static Values run(const Application& application) { return apply_untaped(application); }

  static ValueRef row(const ValueRef& sequence, std::int64_t index) {
    if (const Values* rows = context.trace->rows_of(sequence))
      return (*rows)[static_cast<std::size_t>(index)];
    const Shape shape = sequence->shape.part(1, sequence->shape.rank());
    const RoutineRef routine = builtin_routine(sequence->dtype, 1, [](auto x) {
      return ir::op<ir::Reshape>(ir::op<ir::Slice>(x[0], ir::Slot{0}), ir::Slot{1});
    });
    return run({routine, {sequence}, {{0, index, index + 1, 1}, shape}, {shape}, {}})[0];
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
      const Shape shape = step_.stacked(rows[0]->shape);
      Shape part = shape;
      part[0] = 1;
      stacks.push_back(run({routine, rows, {ir::AlongAxes::one(0), part}, {shape}, {}})[0]);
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

  /// Takes the inputs, so that a new state can overwrite the old one.
  [[nodiscard]] Values run(Application& application) const {
    const Node node({application.routine, std::move(application.inputs), application.attributes, {}, {}},
                    step_.device);
    Values outputs;
    for (Storage& storage : execute(node)) {
      outputs.push_back(computed(application.shapes[outputs.size()],
                                 node.routine->output_type(outputs.size()), step_.device,
                                 std::move(storage)));
    }
    return outputs;
  }

  static ValueRef row(const ValueRef& sequence, std::int64_t index) {
    Storage storage = cell_of(sequence).storage;
    if (storage.block) {
      const ir::Ints& strides = storage.layout.strides;
      storage.layout = {storage.layout.offset + index * strides[0], strides.part(1, strides.size())};
    }
    return computed(sequence->shape.part(1, sequence->shape.rank()), sequence->dtype, sequence->device,
                    std::move(storage));
  }

  void put(std::size_t output, std::int64_t index, ValueRef value) {
    Backend& backend = state_of(step_.device).backend;
    const std::size_t bytes = bytes_of(value->shape, value->dtype);
    if (output == stacks_.size()) {
      const Shape shape = step_.stacked(value->shape);
      Storage storage;
      if (bytes > 0) {
        storage = {std::make_shared<Block>(backend, static_cast<std::int64_t>(bytes) * step_.course.length),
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
    const Storage& storage = cell_of(value).storage;
    if (storage.block && storage.layout.is_dense(value->shape)) return value;
    const auto commit = [](auto x) { return ir::op<ir::Commit>(x[0], x[0]); };
    Application copy{builtin_routine(value->dtype, 1, commit), {value}, {}, {value->shape}, {}};
    return run(copy)[0];
  }

  const ScanStep& step_;
  Values stacks_;
};

/// The last states, then the stacks. The step has no totals, and there is at least one row.
template <class Rows>
Values iterate(const ScanStep& step) {
  const auto state_count = static_cast<std::size_t>(step.states());
  Application application{shared_routine(step.program),
                          {},
                          step.attributes,
                          output_shapes(step.program, step.row_shapes(), step.attributes),
                          {}};
  Rows rows(step);
  Values states;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.roles[i] == ScanStep::Role::state) states.push_back(step.inputs[i]);
  }
  for (std::int64_t turn = 0; turn < step.course.length; ++turn) {
    const std::int64_t index = step.row_at(turn);
    application.inputs = step.inputs;
    auto state = states.begin();
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.roles[i] == ScanStep::Role::state) application.inputs[i] = std::move(*state++);
      if (step.roles[i] == ScanStep::Role::sequence) application.inputs[i] = Rows::row(step.inputs[i], index);
    }
    states = rows.run(application);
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
  const auto lock = lock_devices();
  return iterate<ComputedRows>(step);
}

}  // namespace sinter::runtime
