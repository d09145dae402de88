#include "ptx/statement.hpp"

#include <algorithm>

namespace sim::ptx {

Slot Builder::constant(Word value) {
  const auto [entry, is_new] = constants_.try_emplace(value, kernel.slot_count);
  if (is_new) kernel.constants.emplace_back(new_slot(), value);
  return entry->second;
}

Instruction& Builder::emit(Flow flow, Handler run, const std::vector<Slot>& slots) {
  Instruction& instruction = kernel.code.emplace_back();
  if (slots.size() > instruction.slots.size()) throw UnknownForm{};
  instruction.flow = flow;
  instruction.run = run;
  instruction.source = static_cast<std::uint32_t>(kernel.sources.size() - 1);
  std::ranges::copy(slots, instruction.slots.begin());
  return instruction;
}

Statement::Statement(Builder& builder, std::string_view mnemonic, std::vector<Operand> operands)
    : builder(builder), operands(std::move(operands)), opcode_(mnemonic.substr(0, mnemonic.find('.'))) {
  for (mnemonic.remove_prefix(opcode_.size()); !mnemonic.empty();) {
    mnemonic.remove_prefix(1);
    modifiers_.push_back(mnemonic.substr(0, mnemonic.find('.')));
    mnemonic.remove_prefix(modifiers_.back().size());
  }
}

bool Statement::is_floating() const {
  return std::ranges::any_of(modifiers_,
                             [](std::string_view name) { return name == "f32" || name == "f64"; });
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::string_view Statement::take_one_of(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (take(choice)) return choice;
  }
  return {};
}

Type Statement::take_type() {
  for (const std::string_view name : modifiers_) {
    if (const auto type = Type::named(name)) {
      take(name);
      return *type;
    }
  }
  throw UnknownForm{};
}

void Statement::expect_operands(std::size_t count) const {
  if (operands.size() != count) throw UnknownForm{};
}

Slot Statement::slot(std::size_t index) const {
  if (index >= operands.size() || operands[index].slots.size() != 1 || operands[index].is_address) {
    throw UnknownForm{};
  }
  return operands[index].slots[0];
}

std::vector<Slot> Statement::inputs() const {
  std::vector<Slot> slots;
  for (std::size_t index = 1; index < operands.size(); ++index) slots.push_back(slot(index));
  return slots;
}

void Statement::compute(Slot result, Operation operation, std::vector<Slot> inputs) {
  if (inputs.size() != operation.arity) throw UnknownForm{};
  inputs.insert(inputs.begin(), result);
  builder.emit(Flow::next, operation.run, inputs);
}

Slot Statement::step(Operation operation, std::vector<Slot> inputs) {
  const Slot result = builder.new_slot();
  compute(result, operation, std::move(inputs));
  return result;
}

}  // namespace sim::ptx
