// Gradient scopes, and the reverse sweep over what they recorded.
#pragma once

#include <sinter/runtime/apply.hpp>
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
  int& number = tape_->variables[variable].number;
  if (number == ir::none) number = tape_->new_number();
  tape_->roots.push_back(number);
}

/// The gradients that are left when the sweep is over, by number.
inline Values sweep(const Tape& tape, std::span<const ValueRef> outputs, std::span<const ValueRef> upstream) {
  Values gradients(static_cast<std::size_t>(tape.count));
  const auto accumulate = [&](int number, ValueRef part) {
    if (number == ir::none || !part) return;
    ValueRef& total = gradients[static_cast<std::size_t>(number)];
    total = total ? add(std::move(total), std::move(part)) : std::move(part);
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) accumulate(tape.number_of(outputs[i]), upstream[i]);

  for (auto entry = tape.entries.rbegin(); entry != tape.entries.rend(); ++entry) {
    Values arriving;
    for (const int number : entry->outputs) {
      arriving.push_back(number == ir::none ? nullptr
                                            : std::move(gradients[static_cast<std::size_t>(number)]));
    }
    if (std::all_of(arriving.begin(), arriving.end(), std::logical_not<>())) continue;
    Values leaving = entry->pull_back(arriving);
    for (int i = 0; i < entry->inputs.size(); ++i)
      accumulate(entry->inputs[i], std::move(leaving[static_cast<std::size_t>(i)]));
  }
  return gradients;
}

SINTER_DEFINITION Values backward(const Tape& tape, std::span<const ValueRef> outputs,
                                  std::span<const ValueRef> upstream) {
  const Values gradients = sweep(tape, outputs, upstream);
  Values result;
  for (const int root : tape.roots) result.push_back(gradients[static_cast<std::size_t>(root)]);
  return result;
}

// An outer scope could not follow the rows as they are packed, so under one all gradients are dense.
SINTER_DEFINITION void keep_rows(Tape& tape) { tape.tables = tape.outer == nullptr ? tape.count : 0; }

SINTER_DEFINITION std::vector<Rows> backward_to_rows(const Tape& tape, const ValueRef& loss) {
  const ValueRef one = filled(loss->shape, loss->dtype, ir::literal_word(loss->dtype, 1), loss->device);
  const Values gradients = sweep(tape, {&loss, 1}, {&one, 1});
  const auto gradient_of = [&](int number) { return gradients[static_cast<std::size_t>(number)]; };
  // While it is pending, the loss holds the tables, which could then not be updated in place.
  if (!tape.lookups.empty() && context.trace == nullptr) {
    const auto lock = lock_devices();
    compute({&loss, 1});
  }

  struct Table {
    Shape shape;
    std::vector<Rows> parts;
  };
  std::map<int, Table> tables;
  for (const Tape::Lookup& lookup : tape.lookups) {
    if (!gradient_of(lookup.values)) continue;
    tables[lookup.table].shape = lookup.shape;
    tables[lookup.table].parts.push_back({gradient_of(lookup.values), gradient_of(lookup.indices)});
  }

  std::vector<Rows> result;
  for (const int root : tape.roots) {
    Rows& gradient = result.emplace_back(Rows{gradient_of(root)});
    const auto found = tables.find(root);
    if (found == tables.end()) continue;
    const auto& [shape, parts] = found->second;
    const Rows rows = join_rows(parts, shape);
    gradient = gradient.values ? Rows{add(gradient.values, sum_rows(rows, shape))} : rows;
  }
  return result;
}

}  // namespace sinter::runtime
