// A plan: the kernels and library calls that run one program on given shapes, and their memory.
#pragma once

#include <sinter/ir/layout.hpp>
#include <sinter/ir/program.hpp>
#include <sinter/jit/target.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::jit {

using ir::DType;
using ir::none;

/// What a plan may assume about one input.
struct InputSpec {
  Shape shape;
  ir::Ints strides;
  bool is_number = false;  ///< All its elements are one number, which is an argument and not in memory.
  bool is_aligned = true;  ///< Its first element lies on a 16-byte boundary.
};

/// Where a device records the first bad index, until the host reads it.
struct Status {
  std::int32_t faulted = 0;
  std::int32_t padding = 0;
  std::int64_t index = 0;
  std::int64_t bound = 0;
};

/// Buffers are numbered: the status, then the inputs, then the plan's own.
inline constexpr int status_buffer = 0;
constexpr int buffer_of_input(int slot) { return slot + 1; }

struct Buffer {
  enum class Role { given, result, temporary };

  Role role = Role::temporary;
  std::int64_t bytes = 0;
  bool is_aligned = true;
  std::int64_t arena_offset = 0;  ///< Temporaries only.
  ir::Ids donors;                 ///< Inputs whose memory a result may take over, best first.
  const char* cause = "";         ///< Why its value is stored, and not inlined.
};

/// A value that is only known, or only filled in, when the plan runs.
struct Argument {
  enum class Kind { literal, input_number, address };

  Kind kind = Kind::literal;
  int source = none;   ///< The input or the buffer.
  ir::Word value = 0;  ///< The literal, or the offset in bytes.

  static Argument literal(ir::Word value) { return {Kind::literal, none, value}; }

  static Argument address(int buffer, std::int64_t offset, DType dtype) {
    return {Kind::address, buffer, static_cast<ir::Word>(offset * ir::size_of(dtype))};
  }

  bool operator==(const Argument&) const = default;
};

/// A generated kernel, or a library call.
struct Step {
  std::optional<LibraryCall> call;
  KernelSource source;
  Grid grid;
  std::vector<Argument> arguments;
  /// If it only copies one buffer to another: those two. It is left out when they are the same memory.
  std::optional<std::pair<int, int>> copies{};
  bool is_product = false;  ///< A kernel that stands in for a library, and is counted as a call to one.

  // For `explain` and the profiler.
  std::string title{};
  std::size_t fingerprint = 0;  ///< A hash of its source.
  ir::Ids origins{};            ///< The user's lines, if its program was traced.
  std::int64_t bytes = 0;       ///< That it reads and writes.
};

/// A view of a buffer or, if `buffer` is `none`, one number in every element.
struct Result {
  int buffer = none;
  ir::Layout layout;
  Argument number;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Result> results;
  std::int64_t arena_bytes = 0;
  bool checks_indices = false;
};

}  // namespace sinter::jit
