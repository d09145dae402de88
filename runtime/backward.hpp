// Gradient scopes, and the reverse sweep over what they recorded.
#pragma once

#include <sinter/runtime/apply.hpp>

#include <algorithm>
#include <memory>
#include <span>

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

SINTER_DEFINITION Values backward(const Tape& tape, std::span<const ValueRef> outputs,
                                  std::span<const ValueRef> upstream) {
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

  Values result;
  for (const int root : tape.roots) result.push_back(gradients[static_cast<std::size_t>(root)]);
  return result;
}

}  // namespace sinter::runtime
