// Counts what kernels move to and from global memory.
#pragma once

#include "hooks.hpp"
#include "memory/region.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace sim {

/// The counts of one launch.
class Meter {
 public:
  /// Set by `sinter_sim_meter`. Nothing is counted while it is null.
  static inline SinterSimListener listener = nullptr;

  /// One instruction of one warp, whose lanes each access `width` bytes at these offsets.
  void count(const Region& region, bool is_write, unsigned width, std::span<std::size_t> offsets) {
    Tally& tally = tallies_[{region.base, is_write}];
    tally.seen.resize(region.size / sector_bytes + 1);
    tally.traffic.is_write = is_write;
    tally.traffic.bytes_by_width[std::countr_zero(width)] += width * offsets.size();

    std::ranges::sort(offsets);
    const auto end = std::unique(offsets.begin(), offsets.end());
    for (auto first = offsets.begin(); first != end;) {
      const std::size_t sector = *first / sector_bytes;
      const auto next = std::find_if(first, end, [&](std::size_t at) { return at / sector_bytes != sector; });
      ++tally.traffic.sectors;
      if (width >= 16 && (next - first) * width == sector_bytes) ++tally.traffic.wide_sectors;
      if (!tally.seen[sector]) ++tally.traffic.distinct_sectors;
      tally.seen[sector] = true;
      first = next;
    }
  }

  void report(const char* kernel) {
    for (auto& [key, tally] : tallies_) listener(kernel, &tally.traffic);
  }

 private:
  static constexpr std::size_t sector_bytes = 32;

  struct Tally {
    SinterSimTraffic traffic{};
    std::vector<bool> seen;  ///< By sector.
  };

  std::map<std::pair<std::uint64_t, bool>, Tally> tallies_;  ///< By block of memory, and direction.
};

}  // namespace sim
