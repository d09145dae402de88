// How a loop nest is shared among a GPU's threads.
#pragma once

#include <sinter/jit/loop_nest.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace sinter::jit::cuda {

/// A thread takes `lanes` neighbouring elements, a *chunk*, at a time, and a *team* of threads takes a row.
/// When lanes run across rows, a team takes `lanes` rows at once. All counts are powers of two.
struct Geometry {
  Geometry(const LoopNest& nest, std::span<const Buffer> buffers, const Target& target)
      : lanes(widest_access(nest, buffers)),
        has_wide_indices(needs_wide_indices(nest)),
        teams(nest.parallel_points() / (nest.across_rows ? lanes : 1)),
        chunks(nest.row_length() / (nest.across_rows ? 1 : lanes)) {
    const std::int64_t threads_to_fill = std::int64_t{1024} * target.multiprocessors;
    const int team_to_fill = at_least(std::min<std::int64_t>(threads_to_fill / teams, 1024));
    if (nest.across_rows) {
      // Eight teams side by side still read whole 128-byte lines.
      team = nest.passes == 0 ? 1 : std::min({team_to_fill, at_least(chunks / 4), 64});
      threads = std::max(256, 8 * team);
    } else {
      share_row(nest, team_to_fill);
      threads = std::max(128, team);
    }
    teams_per_block = threads / team;
  }

  [[nodiscard]] std::int64_t blocks() const { return (teams + teams_per_block - 1) / teams_per_block; }

  /// A load that brings each row its own data. These are what a resident row holds in registers.
  static bool is_stream(const LoopNest& nest, int id) {
    const ir::Instruction& instruction = nest.kernel.body[id];
    return instruction.is<ir::Input>() && nest.kernel.load_of(instruction).kind == Access::Kind::memory &&
           nest.value(id).per_element && (nest.value(id).per_row || nest.kept_rank == 0);
  }

  int lanes;
  bool has_wide_indices;
  std::int64_t teams;
  std::int64_t chunks;  ///< In a row.
  int team = 1, threads = 0, teams_per_block = 0;
  int resident_chunks = 0;  ///< Per thread, if the row stays in registers and so is read once; else 0.

 private:
  static int at_least(std::int64_t count) {
    return static_cast<int>(
        std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, 1 << 20))));
  }

  void share_row(const LoopNest& nest, int team_to_fill) {
    // A thread of a 1,024-thread block has 64 registers, and half may hold the row.
    constexpr int comfortable_registers = 16, most_registers = 32;
    std::int64_t registers_per_chunk = 0;
    for (int id = 0; id < nest.kernel.body.size(); ++id) {
      if (is_stream(nest, id))
        registers_per_chunk += lanes * (ir::size_of(nest.kernel.body[id].dtype) + 3) / 4;
    }
    registers_per_chunk = std::max<std::int64_t>(registers_per_chunk, 4);
    const int comfortable = at_least(comfortable_registers / registers_per_chunk / 2 + 1);
    team =
        std::clamp(at_least((chunks + comfortable - 1) / comfortable), std::min(8, at_least(chunks)), 1024);
    // With few rows, more threads each. Steps of four, and room for chunks that may not be there, keep the
    // number of distinct kernels small.
    if (team < team_to_fill) {
      for (team = 8; team < 512 && (team * comfortable < chunks || (team < chunks && team < team_to_fill));)
        team *= 4;
      if (team * comfortable < chunks) team = 1024;
    }
    resident_chunks = std::max(comfortable, at_least((chunks + team - 1) / team));
    const bool fits =
        resident_chunks == comfortable || resident_chunks * registers_per_chunk <= most_registers;
    if (!fits && !nest.kernel.sums_columns()) resident_chunks = 0;
  }

  /// Sixteen bytes of floats if every contiguous access is aligned for that, and otherwise one element.
  static int widest_access(const LoopNest& nest, std::span<const Buffer> buffers) {
    const Kernel& kernel = nest.kernel;
    const auto is_contiguous = [&](const Access& access) {
      return access.kind == Access::Kind::memory && access.layout.strides[nest.vector_axis] == 1;
    };
    if (kernel.scatters()) return 1;  // Atomic additions coalesce only across threads.
    const bool has_doubles = kernel.any_access(
        [&](const Access& access) { return is_contiguous(access) && access.dtype == DType::f64; });
    const int lanes = has_doubles ? 2 : 4;
    const auto is_misaligned = [&](const Access& access) {
      if (!is_contiguous(access)) return false;
      std::int64_t bits = access.layout.offset | access.index_stride;
      for (int axis = 0; axis < nest.rank(); ++axis)
        bits |= axis == nest.vector_axis ? 0 : access.layout.strides[axis];
      return bits % lanes != 0 || !buffers[static_cast<std::size_t>(access.buffer)].is_aligned;
    };
    return kernel.domain[nest.vector_axis] % lanes == 0 && !kernel.any_access(is_misaligned) ? lanes : 1;
  }

  static bool needs_wide_indices(const LoopNest& nest) {
    constexpr std::int64_t limit = (std::int64_t{1} << 31) - (1 << 16);  // Idle threads count past the end.
    return nest.kernel.domain.elements() >= limit || nest.kernel.any_access([&](const Access& access) {
      std::int64_t reach = std::abs(access.index_stride);
      if (access.kind == Access::Kind::position) reach += access.layout.offset;
      for (int axis = 0; axis < nest.rank(); ++axis) {
        reach += std::abs(access.layout.strides[axis]) * (nest.kernel.domain[axis] - 1);
      }
      return reach >= limit;
    });
  }
};

/// What `quotient` in the prelude needs to divide by `divisor` (Granlund and Montgomery, 1994).
inline std::uint64_t reciprocal_of(std::int64_t divisor) {
  const auto d = static_cast<std::uint64_t>(divisor);
  const std::uint64_t power = std::bit_ceil(d);
  const auto shift = static_cast<std::uint64_t>(std::countr_zero(power));
  return shift << 32U | (((power - d) << 32U) / d + 1);
}

}  // namespace sinter::jit::cuda
