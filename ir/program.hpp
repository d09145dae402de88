// Program: the one intermediate form, used by the C++ compiler and at run time alike.
#pragma once

#include <sinter/ir/op_table.hpp>
#include <sinter/ir/small_vector.hpp>

#include <cstddef>
#include <span>

namespace sinter::ir {

/// In place of an instruction id: no operand, no slot, or a gradient that is zero.
inline constexpr int none = -1;

struct Instruction {
  OpId op{};
  DType dtype = DType::f32;
  int slot = none;  ///< An input's number, or another op's attribute.
  int operands[max_arity] = {none, none, none};
  int origin = 0;  ///< The user's line, in a traced program: see origins.hpp. It changes no result.
  double constant = 0;

  template <class Op>
  [[nodiscard]] constexpr bool is() const {
    return op == id_of<Op>;
  }

  [[nodiscard]] constexpr bool is_constant(double value) const { return is<Constant>() && constant == value; }

  [[nodiscard]] constexpr bool convolves() const {
    return is<Convolve>() || is<ConvolveTransposed>() || is<FilterGradient>();
  }

  [[nodiscard]] constexpr bool pools() const {
    return is<PickAtMaxima>() || is<AddAtMaxima>() || is<AveragePool>() || is<AverageUnpool>();
  }

  [[nodiscard]] constexpr bool attends() const {
    return op >= id_of<attention::Pairs> && op <= id_of<attention::ScoreGradient>;
  }

  [[nodiscard]] constexpr bool communicates() const { return is<Communicate>() || is<CommunicateBack>(); }

  /// The operands whose data, and not only whose shape, this instruction needs.
  [[nodiscard]] constexpr std::span<const int> read_operands() const {
    int count = 0;
    while (count < info(op).reads && operands[count] != none) ++count;
    return {operands, static_cast<std::size_t>(count)};
  }
};

/// Instructions in an order that puts operands first; an instruction's id is its place. A program
/// knows element types but no shapes, so one program serves every shape and rank.
struct Program {
  SmallVector<Instruction, 4> instructions;
  Ids outputs;
  int inputs = 0;

  [[nodiscard]] constexpr int size() const { return instructions.size(); }
  constexpr const Instruction& operator[](int id) const { return instructions[id]; }
};

/// The instructions in `order`, which must put operands first, as a program with the given outputs.
constexpr Program select(const Program& program, const Ids& order, const Ids& outputs) {
  Program result;
  result.inputs = program.inputs;
  Ids renamed = Ids::filled(program.size(), none);
  for (const int id : order) {
    Instruction instruction = program[id];
    for (int& operand : instruction.operands) operand = operand == none ? none : renamed[operand];
    renamed[id] = result.size();
    result.instructions.push_back(instruction);
  }
  for (const int id : outputs) result.outputs.push_back(id == none ? none : renamed[id]);
  return result;
}

/// Which instructions the outputs need, for their data or, unless `data_only`, for their shapes.
constexpr Flags needed_by(const Program& program, const Ids& outputs, bool data_only) {
  Flags needed = Flags::filled(program.size(), false);
  for (const int id : outputs) {
    if (id != none) needed[id] = true;
  }
  for (int id = program.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    const int count = data_only ? info(program[id].op).reads : max_arity;
    for (int i = 0; i < count && program[id].operands[i] != none; ++i) needed[program[id].operands[i]] = true;
  }
  return needed;
}

/// Drops what `outputs` do not need, and keeps the rest in order.
constexpr Program prune(const Program& program, const Ids& outputs) {
  const Flags needed = needed_by(program, outputs, false);
  Ids order;
  for (int id = 0; id < program.size(); ++id) {
    if (needed[id]) order.push_back(id);
  }
  return select(program, order, outputs);
}

/// Like `prune`, but numbers instructions depth-first from the outputs. C++ compilers evaluate
/// arguments in different orders; this makes their programs, and so their cache keys, the same.
constexpr Program renumber(const Program& program, const Ids& outputs) {
  Flags placed = Flags::filled(program.size(), false);
  Ids order, path;
  for (const int output : outputs) {
    if (output != none && !placed[output]) path.push_back(output);
    while (!path.empty()) {
      int next = none;
      for (const int operand : program[path.back()].operands) {
        if (next == none && operand != none && !placed[operand]) next = operand;
      }
      if (next != none) {
        path.push_back(next);
        continue;
      }
      placed[path.back()] = true;
      order.push_back(path.back());
      path.pop_back();
    }
  }
  return select(program, order, outputs);
}

/// A program in constant storage, as the runtime receives it from the C++ compiler.
struct ProgramView {
  const Instruction* instructions;
  int size;
  const int* outputs;
  int output_count;
  int inputs;

  [[nodiscard]] constexpr Program thaw() const {
    Program program;
    for (int id = 0; id < size; ++id) program.instructions.push_back(instructions[id]);
    for (int i = 0; i < output_count; ++i) program.outputs.push_back(outputs[i]);
    program.inputs = inputs;
    return program;
  }
};

/// Heap memory cannot outlive constant evaluation, so a finished program moves into arrays.
template <std::size_t Capacity, std::size_t Outputs>
struct FrozenProgram {
  Instruction instructions[Capacity];
  int outputs[Outputs]{};
  int size, inputs;

  /// A program that does not fit leaves only its size, for the caller to try again with.
  constexpr explicit FrozenProgram(const ProgramView& program) : size(program.size), inputs(program.inputs) {
    if (static_cast<std::size_t>(size) > Capacity) return;
    for (int id = 0; id < size; ++id) instructions[id] = program.instructions[id];
    for (int i = 0; i < program.output_count; ++i) outputs[i] = program.outputs[i];
  }

  constexpr explicit FrozenProgram(const Program& program)
      : FrozenProgram(ProgramView{program.instructions.begin(), program.size(), program.outputs.begin(),
                                  program.outputs.size(), program.inputs}) {}

  [[nodiscard]] constexpr ProgramView view() const { return {instructions, size, outputs, Outputs, inputs}; }
};

/// As a local of `freeze`, Clang would evaluate this twice.
template <class Source, std::size_t Outputs>
inline constexpr FrozenProgram<Source::size_hint, Outputs> draft{Source::build()};

template <class Source, std::size_t Outputs>
constexpr auto freeze() {
  constexpr auto size = static_cast<std::size_t>(draft<Source, Outputs>.size);
  if constexpr (size <= Source::size_hint) {
    return FrozenProgram<size, Outputs>(draft<Source, Outputs>.view());
  } else {
    return FrozenProgram<size, Outputs>(Source::build());
  }
}

/// `Source::build()`, evaluated by the C++ compiler: only once, if `Source::size_hint` is large enough.
template <class Source, std::size_t Outputs>
inline constexpr auto frozen = freeze<Source, Outputs>();

}  // namespace sinter::ir
