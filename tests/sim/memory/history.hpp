// Finds data races from who touched each byte during one launch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace sim {

enum class Access {
  read,
  cached_read,  ///< Through the read-only cache, which does not see this launch's writes.
  write,
  atomic,
};

/// Names one lane between two synchronisations. Zero is nobody.
using Stamp = std::uint32_t;

/// Decides which earlier accesses are ordered before the running warp's.
///
/// Blocks run one after another, and so do the warps between two barriers. Stamps only grow, so four
/// thresholds do the work of a vector clock:
///
///     other blocks | before the barrier | other warps | before __syncwarp | this warp, by lane
///                block_               phase_        warp_              segment_
class Clock {
 public:
  void start_block() { block_ = phase_ = segment_ + lanes; }
  void pass_barrier() { phase_ = segment_ + lanes; }
  void resume_warp() {
    synchronize_warp();
    warp_ = segment_;
  }
  void synchronize_warp();

  [[nodiscard]] Stamp stamp(unsigned lane) const { return segment_ + lane; }

  [[nodiscard]] bool races(Stamp earlier, Stamp now) const {
    if (earlier == 0 || earlier == now) return false;
    const Stamp time = earlier & ~several;
    return time >= segment_ || time < block_ || (time >= phase_ && time < warp_);
  }

  /// Adds `now` to a set of readers, of which only the one that stays unordered longest need be kept.
  void join(Stamp& readers, Stamp now) const {
    if (!races(readers, now)) {
      readers = now;
    } else if ((readers & ~several) >= segment_) {
      readers |= several;
    }
  }

  [[nodiscard]] const char* describe(Stamp earlier) const;

 private:
  static constexpr Stamp lanes = 32;
  static constexpr Stamp several = Stamp{1} << 31;  ///< Set where more than one lane of a warp took part.

  Stamp block_ = 0, phase_ = 0, warp_ = 0, segment_ = 0;
};

/// The accesses to one region. It takes memory only for the pages touched, and keeps one cell for as many
/// bytes as the page's narrowest access.
class History {
 public:
  struct Cell {
    Stamp writer, readers, updaters;
  };

  [[nodiscard]] bool is_open() const { return !pages_.empty(); }
  void open(std::size_t bytes);
  void close() { pages_ = std::vector<Page>(); }

  /// Notes an aligned access of a power of two bytes. Returns the cell in which it races, if any.
  template <Access access>
  const Cell* note(std::size_t offset, unsigned bytes, const Clock& clock, Stamp now) {
    Page& page = pages_[offset / page_bytes];
    const int grain = std::countr_zero(bytes);
    if (page.grain > grain) [[unlikely]] {
      refine(page, grain);
    }
    Cell* cell = &page.cells[offset % page_bytes >> page.grain];
    for (const Cell* end = cell + (bytes >> page.grain); cell != end; ++cell) {
      if (!note<access>(*cell, clock, now)) return cell;
    }
    return nullptr;
  }

 private:
  static constexpr std::size_t page_bytes = 4096;
  static constexpr int untouched = 32;

  struct Page {
    std::unique_ptr<Cell[]> cells;
    int grain = untouched;  ///< A cell covers 2^grain bytes.
  };

  template <Access access>
  static bool note(Cell& cell, const Clock& clock, Stamp now) {
    constexpr bool reads = access == Access::read || access == Access::cached_read;
    if (access == Access::cached_read && (cell.writer | cell.updaters) != 0) return false;
    if (clock.races(cell.writer, now)) return false;
    if (!reads && clock.races(cell.readers, now)) return false;
    if (access != Access::atomic && clock.races(cell.updaters, now)) return false;
    if (access == Access::write) {
      cell.writer = now;
    } else {
      clock.join(reads ? cell.readers : cell.updaters, now);
    }
    return true;
  }

  void refine(Page& page, int grain) const;

  std::vector<Page> pages_;
  std::size_t bytes_per_page_ = 0;  ///< Less than a page for a small region.
};

}  // namespace sim
