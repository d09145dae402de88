// A kernel, decoded once into the form in which it runs.
#pragma once

#include "memory/region.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace sim {

inline constexpr unsigned warp_size = 32;

/// One bit for each lane of a warp.
using LaneMask = std::uint32_t;
inline constexpr LaneMask all_lanes = ~LaneMask{0};

/// A value of any PTX type, in the low bits. The bits above the type's width mean nothing.
using Word = std::uint64_t;

/// One register of a whole warp.
struct alignas(64) Lanes : std::array<Word, warp_size> {};

/// Index of a register. Constants and special registers have slots too, so every operand is one.
using Slot = std::uint32_t;

class Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&);

enum class Flow : std::uint8_t {
  next,           ///< Calls `run`.
  collective,     ///< Calls `run` once the lanes named by slot 0 have all arrived.
  branch_if,      ///< Jumps to `immediate` where slot 0 is true.
  branch_unless,  ///< Jumps to `immediate` where slot 0 is false.
  barrier,        ///< Waits for the block, then puts in slot 0 the number of threads whose slot 1 is true.
  exit,
};

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::next;
  Space space = Space::generic;
  std::uint8_t elements = 1;  ///< Of a vector load or store.
  std::array<Slot, 9> slots{};
  std::int64_t immediate = 0;  ///< An address offset, branch target or rounding mode.
  std::uint32_t source = 0;    ///< Index into `Kernel::sources`.
};

/// A parameter, or a shared or local variable.
struct Variable {
  std::string name;
  Space space = Space::generic;
  std::size_t size = 0;
  std::size_t alignment = 1;
  bool sized_at_launch = false;
};

/// Variable i lies in window i + 1 of a 32-bit address space. An address therefore tells its own state
/// space, and `cvta` has nothing to convert.
inline constexpr std::uint64_t variable_window = 1 << 20;
inline constexpr std::size_t max_variables = 4095;

/// Aligned as declared and no better.
inline std::uint64_t variable_address(std::size_t index, const Variable& variable) {
  return (index + 1) * variable_window + variable_window / 4 + variable.alignment;
}

struct SpecialRegister {
  enum class Kind { thread, block_size, block, grid_size, lane };
  Slot slot;
  Kind kind;
  unsigned axis;
};

struct SourceLine {
  int number;
  std::string text;
};

using Dim3 = std::array<unsigned, 3>;

inline std::uint64_t volume(const Dim3& size) { return std::uint64_t{size[0]} * size[1] * size[2]; }

inline Dim3 coordinates(std::uint64_t index, const Dim3& size) {
  return {static_cast<unsigned>(index % size[0]), static_cast<unsigned>(index / size[0] % size[1]),
          static_cast<unsigned>(index / size[0] / size[1])};
}

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<SourceLine> sources;
  Slot slot_count = 0;
  std::vector<std::pair<Slot, Word>> constants;
  std::vector<SpecialRegister> specials;
  std::vector<Variable> variables;  ///< The parameters come first, in order.
  std::size_t parameter_count = 0;
  std::uint64_t max_threads = 0;  ///< From __launch_bounds__, or 0.

  [[nodiscard]] std::size_t bytes_in(Space space) const {
    std::size_t bytes = 0;
    for (const Variable& variable : variables) {
      if (variable.space != space || variable.sized_at_launch) continue;
      bytes = (bytes + variable.alignment - 1) / variable.alignment * variable.alignment + variable.size;
    }
    return bytes;
  }
};

}  // namespace sim
