// How a CPU kernel walks its domain: what the lanes of a vector cover, what a task is, and how it meets
// memory.
#pragma once

#include <sinter/jit/codegen/loop_nest.hpp>
#include <sinter/jit/target.hpp>

#include <algorithm>
#include <cstdint>

namespace sinter::jit::cpu {

/// Only large kernels get the special forms, so a program whose small shapes keep changing compiles nothing.
struct Geometry {
  enum class Walk {
    rows,     ///< Lanes run along a row.
    tiles,    ///< A task is a tile of neighbouring rows, with a lane each. Each pass takes them side by side.
    vectors,  ///< Likewise, but one vector of rows is finished, in registers, before the next is begun.
  };

  static constexpr int tile_vectors = 64;  ///< The most in a tile of rows that are reduced side by side.

  Geometry(LoopNest& nest, const Target& target)
      : lanes(target.vector_bytes / (nest.kernel.has_doubles() ? 8 : 4)),
        lane_bytes(target.vector_bytes / lanes),
        axis(nest.vector_axis),
        walk(nest.across_rows ? Walk::tiles : Walk::rows),
        step(lanes),
        nest_(nest),
        is_wide_(target.vector_bytes >= 32) {
    if (nest.across_rows && is_large()) {
      if (can_fold()) {
        step = lanes / nest.kernel.domain[axis--];
        nest.fold_into_lanes();
      } else if (const int other = transposed_axis(); other != none) {
        nest.put_before_vector_axis(other);
        takes_squares = true;
      }
      if (is_folded() || (nest.passes > 0 && extent() <= std::int64_t{4} * lanes)) walk = Walk::vectors;
    }
    // Each pass over a short row is mostly a wait for its first result, and then for the lanes to be
    // combined.
    constexpr std::int64_t short_row = 32;
    interleaves_rows = walk == Walk::rows && may_interleave() && nest.kept_rank > 0 &&
                       !nest.kernel.scatters() && nest.row_length() <= short_row * lanes;
  }

  /// Whether it pays to write statements out for several vectors, which takes longer to compile.
  [[nodiscard]] bool may_interleave() const { return is_large() && nest_.kernel.body.size() <= 128; }

  /// Whether the vector axis is so short that a vector holds it several times over, for `step` points of
  /// `axis`.
  [[nodiscard]] bool is_folded() const { return axis != nest_.vector_axis; }

  /// Whether an access has one element for each lane of a folded vector, in their order.
  [[nodiscard]] bool fills_fold(const Access& access) const {
    const int inner = nest_.vector_axis;
    return access.layout.strides[inner] == 1 &&
           access.layout.strides[inner - 1] == nest_.kernel.domain[inner];
  }

  /// Whether a load is read along the axis before the vector axis, and transposed onto the stack.
  [[nodiscard]] bool turns(const ir::Instruction& instruction) const {
    return takes_squares && is_transposed(instruction, axis - 1);
  }

  /// The leading axes that are divided among tasks.
  [[nodiscard]] int task_rank() const { return nest_.across_rows ? axis + 1 : nest_.parallel_rank(); }

  /// Whether a task has several points of an axis.
  [[nodiscard]] bool is_tiled(int some_axis) const {
    if (nest_.across_rows) return some_axis == axis || (takes_squares && some_axis == axis - 1);
    return interleaves_rows && some_axis == nest_.kept_rank - 1 && some_axis < task_rank();
  }

  /// How many.
  [[nodiscard]] std::int64_t tile(int some_axis) const {
    constexpr std::int64_t elements = 4096, enough_tasks = 8;
    if (!is_tiled(some_axis)) return 1;
    if (walk == Walk::rows) return 8;
    if (takes_squares) return std::int64_t{4} * lanes;  // SIDE in the prelude.
    if (nest_.passes == 0 || walk == Walk::vectors)
      return step * divide_up(elements / lanes, nest_.row_length());
    // Wide tiles make long runs of memory, which the processor foresees.
    const std::int64_t vectors = divide_up(extent(), lanes);
    const std::int64_t tiles = std::max(divide_up(vectors, tile_vectors),
                                        divide_up(enough_tasks, nest_.parallel_points() / extent()));
    return lanes * std::max<std::int64_t>(divide_up(vectors, tiles), 4);
  }

  [[nodiscard]] std::int64_t tiles(int some_axis) const {
    return divide_up(nest_.kernel.domain[some_axis], tile(some_axis));
  }

  [[nodiscard]] std::int64_t tasks() const {
    std::int64_t count = 1;
    for (int each = 0; each < task_rank(); ++each) count *= tiles(each);
    return count;
  }

  /// The points of the domain, with the lanes that stay empty.
  [[nodiscard]] std::int64_t padded_points() const {
    return nest_.kernel.domain.elements() / lane_points() * divide_up(extent(), step) * lanes;
  }

  /// Whether a store goes past the caches. If a kernel moves more than they hold, its results would be gone
  /// before they are read, and fetching the lines that they overwrite would be up to half of its traffic.
  [[nodiscard]] bool streams(const Store& store) const {
    constexpr std::int64_t cache_bytes = 24 << 20, long_run = 512;
    const Access& access = store.access;
    if (!is_wide_ || walk == Walk::vectors || store.kind != Store::Kind::plain || store.replaces != none ||
        access.layout.strides[axis] != 1 || ir::size_of(access.dtype) != lane_bytes ||
        access.layout.footprint(nest_.kernel.domain) != nest_.kernel.domain.elements())
      return false;
    return traffic() >= cache_bytes &&
           (fills_lines(access) || (!takes_squares && extent() * lane_bytes >= long_run));
  }

  /// Whether each run along `axis` begins at a cache line. A plan's own buffers all do.
  [[nodiscard]] bool fills_lines(const Access& access) const {
    const auto is_whole = [&](std::int64_t elements) { return elements * lane_bytes % 64 == 0; };
    const ir::Ints& strides = access.layout.strides;
    return is_whole(access.layout.offset) &&
           std::count_if(strides.begin(), strides.end(), is_whole) == strides.size() - 1;
  }

  int lanes, lane_bytes;
  int axis;  ///< That the innermost loop steps along.
  Walk walk;
  std::int64_t step;              ///< From one vector to the next.
  bool takes_squares = false;     ///< Whether tasks are squares, as some memory runs along `axis - 1`.
  bool interleaves_rows = false;  ///< Whether neighbouring rows go through their passes in step.

 private:
  [[nodiscard]] bool is_large() const { return nest_.kernel.domain.elements() >= 1 << 15; }
  [[nodiscard]] std::int64_t extent() const { return nest_.kernel.domain[axis]; }

  [[nodiscard]] std::int64_t lane_points() const {
    return extent() * (is_folded() ? nest_.kernel.domain[nest_.vector_axis] : 1);
  }

  [[nodiscard]] bool runs_along(const Access& access, int other) const {
    const ir::Ints& strides = access.layout.strides;
    return access.kind == Access::Kind::memory && strides[other] == 1 && strides[axis] > 1;
  }

  [[nodiscard]] bool is_transposed(const ir::Instruction& instruction, int other) const {
    return instruction.is<ir::Input>() && ir::is_floating(instruction.dtype) &&
           ir::size_of(instruction.dtype) == lane_bytes &&
           runs_along(nest_.kernel.load_of(instruction), other);
  }

  /// Another axis along which memory is contiguous, or `none`.
  [[nodiscard]] int transposed_axis() const {
    const Kernel& kernel = nest_.kernel;
    if (nest_.passes > 0 || kernel.scatters() || 2 * extent() < lanes) return none;
    for (int other = axis - 1; other >= 0; --other) {
      if (2 * kernel.domain[other] >= lanes &&
          kernel.any_access([&](const Access& access) { return runs_along(access, other); }))
        return other;
    }
    return none;
  }

  [[nodiscard]] std::int64_t traffic() const {
    std::int64_t bytes = 0;
    nest_.kernel.for_each_access([&](const Access& access) {
      if (access.kind == Access::Kind::memory)
        bytes += access.layout.footprint(nest_.kernel.domain) * ir::size_of(access.dtype);
    });
    return bytes;
  }

  /// Each load must lie within one vector's worth of memory, and each store must fill it.
  [[nodiscard]] bool can_fold() const {
    const Kernel& kernel = nest_.kernel;
    if (!is_wide_ || axis == 0 || 2 * kernel.domain[axis] > lanes || kernel.scatters() ||
        kernel.has<ir::Gather>() || kernel.has<ir::CheckIndex>())
      return false;
    const auto is_near = [&](const Access& load) {
      const std::int64_t inner = load.layout.strides[axis], outer = load.layout.strides[axis - 1];
      if ((inner == 0 && outer == 0) || fills_fold(load)) return true;
      return load.kind == Access::Kind::memory && ir::size_of(load.dtype) == lane_bytes &&
             ((inner == 1 && outer == 0) || (inner == 0 && outer == 1));
    };
    return std::all_of(kernel.loads.begin(), kernel.loads.end(), is_near) &&
           std::all_of(kernel.stores.begin(), kernel.stores.end(),
                       [&](const Store& store) { return fills_fold(store.access); });
  }

  const LoopNest& nest_;
  bool is_wide_;  // AVX2 and AVX-512 permute lanes at will, and need telling that a store streams.
};

}  // namespace sinter::jit::cpu
