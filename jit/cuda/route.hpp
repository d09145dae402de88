// How a kernel comes by 128-bit accesses, whatever the sizes and strides of its tensors.
#pragma once

#include <sinter/jit/codegen/loop_nest.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace sinter::jit::cuda {

class Route {
 public:
  enum class Kind {
    direct,  ///< Each thread goes straight to its elements: 16 bytes of them if all are aligned, else one.
    flat,    ///< No reduction. Dense tensors are walked as if they had one axis, and the tail by elements.
    tiled,   ///< No reduction. Tensors that are contiguous along another axis turn in shared memory.
    ragged,  ///< Long rows of odd length. The ends that stick out of whole sectors go by elements.
    slab,    ///< Short rows of odd length. A block moves all of its rows through shared memory.
  };

  static constexpr int most_in_shared_memory = 5;  ///< Tiles or slabs: 48 KB hold this many of doubles.

  Route(const LoopNest& nest, std::span<const Buffer> buffers, const Target& target)
      : has_wide_indices(needs_wide_indices(nest)), nest_(nest), kernel_(nest.kernel), buffers_(buffers) {
    if (kernel_.scatters()) return;  // Atomic additions coalesce only across threads.
    const bool is_pointwise = nest.kept_rank == nest.rank();
    // For a small kernel, one more variant to compile would cost more than it could save.
    const bool is_large = kernel_.domain.elements() >= target.busy_elements() / 16;
    saves_code = !is_large && kernel_.body.size() > 128;
    if (is_pointwise && is_large) find_crossing_axis();
    choose_lanes(is_pointwise);

    const bool is_aligned = is_aligned_along(nest.vector_axis);
    // With one axis, one kernel then serves every size.
    const bool gains_by_flat = nest.rank() == 1 ? kernel_.domain[0] > 1 && !saves_code
                                                : is_large && !is_aligned && !has_wide_indices;
    if (crossing_axis != none) {
      kind = Kind::tiled;
      if (!is_aligned || !is_aligned_along(crossing_axis)) lanes = 1;
    } else if (is_pointwise && gains_by_flat && can_be_flat()) {
      kind = Kind::flat;
    } else if (!is_aligned || splits_many_sectors()) {
      if (is_large && !is_pointwise) kind = route_odd_rows();
      if (kind == Kind::slab || (kind == Kind::direct && !is_aligned)) lanes = 1;
    }
  }

  [[nodiscard]] bool is_contiguous(const Access& access) const {
    return runs_along(access, nest_.vector_axis);
  }

  /// Whether it has an element of its own for each point, unlike a broadcast or a gather.
  [[nodiscard]] bool is_full(const Access& access) const {
    return access.kind == Access::Kind::memory && access.index_stride == 0 &&
           access.layout.footprint(kernel_.domain) == kernel_.domain.elements();
  }

  [[nodiscard]] bool is_bulk(const Access& access) const { return is_contiguous(access) && is_full(access); }

  /// Whether it is one run of memory, from a 16-byte boundary on.
  [[nodiscard]] bool is_dense(const Access& access) const {
    return is_full(access) && access.layout.is_dense(kernel_.domain) && starts_aligned(access) &&
           access.layout.offset % std::max(lanes, lanes_for(access.dtype)) == 0;
  }

  [[nodiscard]] bool crosses(const Access& access) const {
    return crossing_axis != none && is_full(access) && runs_along(access, crossing_axis);
  }

  [[nodiscard]] bool goes_by_slab(const Access& access) const {
    return kind == Kind::slab && fits_slab(access);
  }

  Kind kind = Kind::direct;
  int lanes = 1;  ///< The neighbouring elements that a thread takes at a time: a *chunk*.
  bool has_wide_indices;
  bool saves_code = false;       ///< A long program on few elements: each copy of it is slow to compile.
  int crossing_axis = none;      ///< If tiled.
  const Access* lead = nullptr;  ///< If ragged: an access whose rows start out of line just as all others'.

 private:
  static bool runs_along(const Access& access, int axis) {
    return access.kind == Access::Kind::memory && access.layout.strides[axis] == 1;
  }

  static int lanes_for(DType dtype) { return dtype == DType::f64 ? 2 : ir::is_half(dtype) ? 8 : 4; }

  /// The widest type that moves in bulk takes 16 bytes. Halves settle for 8 in a tile, which would otherwise
  /// have fewer chunks than threads, and where only that is aligned.
  void choose_lanes(bool is_pointwise) {
    const auto moves_doubles = [&](const Access& access) {
      return (is_contiguous(access) || crosses(access)) && access.dtype == DType::f64;
    };
    lanes = kernel_.any_access(moves_doubles) ? 2 : 4;
    const int halves =
        count([&](const Access& access) { return is_contiguous(access) && ir::is_half(access.dtype); });
    const int wider =
        count([&](const Access& access) { return is_bulk(access) && ir::size_of(access.dtype) > 2; });
    if (lanes == 2 || halves == 0 || wider > 0 || crossing_axis != none) return;
    const bool suits_four = is_aligned_along(nest_.vector_axis);
    const bool has_tail = is_pointwise && nest_.rank() == 1;
    lanes = 8;  // The tests below read it.
    const bool suits_eight =
        has_tail ? can_be_flat() : is_aligned_along(nest_.vector_axis) && !splits_many_sectors();
    if (suits_four && !suits_eight) lanes = 4;
  }

  [[nodiscard]] bool starts_aligned(const Access& access) const {
    return buffers_[static_cast<std::size_t>(access.buffer)].is_aligned;
  }

  [[nodiscard]] bool fits_slab(const Access& access) const {
    return is_dense(access) && ir::size_of(access.dtype) >= 2;
  }

  template <class Predicate>
  [[nodiscard]] int count(Predicate holds) const {
    int total = 0;
    kernel_.for_each_access([&](const Access& access) { total += holds(access) ? 1 : 0; });
    return total;
  }

  [[nodiscard]] bool is_aligned_along(int axis) const {
    const auto is_misaligned = [&](const Access& access) {
      if (axis == nest_.vector_axis ? !is_contiguous(access) || crosses(access) : !crosses(access))
        return false;
      std::int64_t bits = access.layout.offset | access.index_stride;
      for (int other = 0; other < nest_.rank(); ++other)
        bits |= other == axis ? 0 : access.layout.strides[other];
      return bits % lanes != 0 || !starts_aligned(access);
    };
    return kernel_.domain[axis] % lanes == 0 && !kernel_.any_access(is_misaligned);
  }

  /// Every other row starts in the middle of a sector, and so would each of a small team's accesses.
  [[nodiscard]] bool splits_many_sectors() const {
    return nest_.row_length() / lanes % 2 != 0 && nest_.row_length() < 512;
  }

  void find_crossing_axis() {
    constexpr std::int64_t half_a_tile = 16;
    if (kernel_.domain[nest_.vector_axis] < half_a_tile) return;
    for (int axis = 0; axis < nest_.vector_axis; ++axis) {
      const int tiles =
          count([&](const Access& access) { return is_full(access) && runs_along(access, axis); });
      if (tiles > 0 && tiles <= most_in_shared_memory && kernel_.domain[axis] >= half_a_tile)
        crossing_axis = axis;
    }
  }

  /// What is not dense goes lane by lane, which only suits what is small or was never contiguous.
  [[nodiscard]] bool can_be_flat() const {
    return !kernel_.any_access([&](const Access& access) {
      return !is_dense(access) && is_contiguous(access) && (is_full(access) || access.index_stride != 0);
    });
  }

  Kind route_odd_rows() {
    constexpr std::int64_t longest_in_slab = 127;
    if (nest_.across_rows || nest_.rank() != nest_.kept_rank + 1 || kernel_.sums_columns())
      return Kind::direct;
    const int slabs = count([&](const Access& access) { return fits_slab(access); });
    if (nest_.row_length() <= longest_in_slab)
      return slabs > 0 && slabs <= most_in_shared_memory ? Kind::slab : Kind::direct;

    const bool is_out_of_step = kernel_.any_access([&](const Access& access) {
      if (!is_bulk(access)) return is_contiguous(access) && access.index_stride != 0;
      if (lead == nullptr) lead = &access;
      std::int64_t bits = access.layout.offset - lead->layout.offset;
      for (int axis = 0; axis < nest_.kept_rank; ++axis)
        bits |= access.layout.strides[axis] - lead->layout.strides[axis];
      return bits % lanes != 0 || !starts_aligned(access);
    });
    return lead == nullptr || is_out_of_step ? Kind::direct : Kind::ragged;
  }

  static bool needs_wide_indices(const LoopNest& nest) {
    constexpr std::int64_t limit = (std::int64_t{1} << 31) - (1 << 16);  // Idle threads count past the end.
    const auto reaches_limit = [&](const Access& access) {
      std::int64_t reach = std::abs(access.index_stride);
      if (access.kind == Access::Kind::position) reach += access.layout.offset;
      for (int axis = 0; axis < nest.rank(); ++axis) {
        reach += std::abs(access.layout.strides[axis]) * (nest.kernel.domain[axis] - 1);
      }
      return reach >= limit;
    };
    return nest.kernel.domain.elements() >= limit || nest.kernel.any_access(reaches_limit);
  }

  const LoopNest& nest_;
  const Kernel& kernel_;
  std::span<const Buffer> buffers_;
};

}  // namespace sinter::jit::cuda
