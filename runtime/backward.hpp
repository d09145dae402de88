// Gradient scopes, and the gradients of what they watch.
#pragma once

#include <sinter/runtime/batch/sweep.hpp>
#include <sinter/runtime/rows/packing.hpp>

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace sinter::runtime {

SINTER_DEFINITION GradientScope::GradientScope() : tape_(std::make_shared<Tape>()) {
  tape_->outer = std::exchange(context.tape, tape_.get());
}

SINTER_DEFINITION GradientScope::~GradientScope() {
  context.tape = std::exchange(tape_->outer, nullptr);
  tape_->variables.clear();
}

SINTER_DEFINITION ValueRef GradientScope::watch(const ValueRef& value) {
  // The function may also reach `value` some other way, which must not count towards this gradient.
  ValueRef watched = alias(value, tape_->outer);
  tape_->roots.push_back(tape_->follow(watched, tape_->new_number()));
  return watched;
}

SINTER_DEFINITION void GradientScope::watch(const VariableRef& variable) {
  int& number = tape_->variables.try_emplace(variable.get(), Tape::Watched{variable}).first->second.number;
  if (number == ir::none) number = tape_->new_number();
  tape_->roots.push_back(number);
}

inline ReverseSweep swept(const Tape& tape, Values kept, std::span<const ValueRef> outputs,
                          std::span<const ValueRef> upstream) {
  ReverseSweep sweep(tape, std::move(kept), outputs, upstream);
  if (BatchedSweep::suits(sweep)) {
    {
      const auto lock = lock_devices();
      compute(outputs);
    }
    BatchedSweep(sweep).run();
  } else {
    sweep.run_in_order();
  }
  sweep.finish();
  return sweep;
}

SINTER_DEFINITION Values backward(const Tape& tape, std::span<const ValueRef> outputs,
                                  std::span<const ValueRef> upstream) {
  ReverseSweep sweep = swept(tape, tape.kept, outputs, upstream);
  Values result;
  for (const int root : tape.roots) result.push_back(sweep.gradient(root));
  return result;
}

// An outer scope could not follow the rows as they are packed, so under one all gradients are dense.
SINTER_DEFINITION void keep_rows(Tape& tape) { tape.tables = tape.outer == nullptr ? tape.count : 0; }

SINTER_DEFINITION std::vector<Rows> backward_to_rows(Tape& tape, const ValueRef& loss) {
  const ValueRef one = filled(loss->shape, loss->dtype, ir::literal_word(loss->dtype, 1), loss->device);
  ReverseSweep sweep = swept(tape, std::move(tape.kept), {&loss, 1}, {&one, 1});
  tape.pull_backs.clear();
  // While it is pending, the loss holds the tables, which could then not be updated in place. Everything else
  // is computed with it, so that it all runs in the same batches.
  if (!sweep.lookups.empty() && context.trace == nullptr) {
    Values all{loss};
    for (const int root : tape.roots) {
      if (sweep.gradient(root)) all.push_back(sweep.gradient(root));
    }
    for (const auto& [number, table] : sweep.lookups) {
      for (const Rows& part : table.parts) all.insert(all.end(), {part.values, part.indices});
    }
    const auto lock = lock_devices();
    compute(all);
  }

  std::vector<Rows> result;
  for (const int root : tape.roots) {
    Rows& gradient = result.emplace_back(Rows{sweep.gradient(root)});
    const auto found = sweep.lookups.find(root);
    if (found == sweep.lookups.end()) continue;
    const auto& [shape, parts] = found->second;
    const Rows rows = join_rows(parts, shape);
    gradient = gradient.values ? Rows{add(gradient.values, sum_rows(rows, shape))} : rows;
  }
  return result;
}

}  // namespace sinter::runtime
