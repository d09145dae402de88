// One PTX instruction on its way to becoming simulator instructions.
#pragma once

#include "machine/kernel.hpp"
#include "machine/lanewise.hpp"
#include "ptx/type.hpp"

#include <initializer_list>
#include <map>
#include <string_view>
#include <vector>

namespace sim::ptx {

/// Appends to a kernel.
class Builder {
 public:
  Slot new_slot() { return kernel.slot_count++; }
  Slot constant(Word value);
  /// The flag that `add.cc` and its relatives pass on.
  [[nodiscard]] Slot carry() const { return carry_; }
  /// Attributed to the latest of `kernel.sources`.
  Instruction& emit(Flow flow, Handler run, const std::vector<Slot>& slots);

  Kernel kernel;

 private:
  Slot carry_ = new_slot();
  std::map<Word, Slot> constants_;
};

struct Operand {
  std::vector<Slot> slots;  ///< Several for `{a, b}` and `d|p`.
  bool is_address = false;
  std::int64_t offset = 0;
  Space variable_space = Space::generic;  ///< Where the variable lies, if the operand names one.
};

/// Thrown for an instruction that the simulator does not know in this form.
struct UnknownForm {};

/// A decoder takes each modifier that it honours. One left over is an error, so none is ever ignored.
class Statement {
 public:
  Statement(Builder& builder, std::string_view mnemonic, std::vector<Operand> operands);

  [[nodiscard]] std::string_view opcode() const { return opcode_; }
  [[nodiscard]] bool is_floating() const;
  [[nodiscard]] const std::vector<std::string_view>& modifiers_left() const { return modifiers_; }
  bool take(std::string_view modifier);
  /// Takes and returns the first of `choices` that is present, or else returns nothing.
  std::string_view take_one_of(std::initializer_list<std::string_view> choices);
  Type take_type();

  void expect_operands(std::size_t count) const;
  /// The slot of an operand that is a single register or constant.
  [[nodiscard]] Slot slot(std::size_t index) const;
  /// The slots of all operands but the first.
  [[nodiscard]] std::vector<Slot> inputs() const;

  /// Emits `operand 0 = operation(the other operands)`.
  void compute(Operation operation) { compute(slot(0), operation, inputs()); }
  void compute(Slot result, Operation operation, std::vector<Slot> inputs);
  /// Emits an intermediate step, and returns the slot of its result.
  Slot step(Operation operation, std::vector<Slot> inputs);

  Builder& builder;
  std::vector<Operand> operands;

 private:
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
};

/// Calls `choose` with a value of the C++ type for an integer or bit type of 16 bits or more.
template <class Choose>
auto with_integer(Type type, Choose choose) {
  if (type.is_floating() || type.bytes == 1) throw UnknownForm{};
  if (type.bytes == 2) return type.is_signed() ? choose(std::int16_t{}) : choose(std::uint16_t{});
  if (type.bytes == 4) return type.is_signed() ? choose(std::int32_t{}) : choose(std::uint32_t{});
  return type.is_signed() ? choose(std::int64_t{}) : choose(std::uint64_t{});
}

/// The same, for the instructions that also work on bytes.
template <class Choose>
auto with_integer_or_byte(Type type, Choose choose) {
  if (type.bytes != 1) return with_integer(type, choose);
  return type.is_signed() ? choose(std::int8_t{}) : choose(std::uint8_t{});
}

template <class Choose>
auto with_floating(Type type, Choose choose) {
  if (!type.is_floating()) throw UnknownForm{};
  return type.bytes == 4 ? choose(float{}) : choose(double{});
}

// The decoders. Each returns false if the opcode is not one of its own.
bool decode_move(Statement& statement);
bool decode_comparison(Statement& statement);
bool decode_floating(Statement& statement);
bool decode_integer(Statement& statement);
bool decode_bits(Statement& statement);
bool decode_memory(Statement& statement);
bool decode_collective(Statement& statement);

}  // namespace sim::ptx
