#include "machine/access.hpp"

namespace sim {

void count_access(Warp& warp, const Instruction& instruction, unsigned bytes, Effect effect) {
  std::array<std::size_t, warp_size> offsets{};
  std::size_t count = 0;
  const Region* region = nullptr;
  const auto flush = [&] {
    if (count > 0 && region->space == Space::global)
      warp.grid().meter.count(*region, effect != Effect::load, bytes, {offsets.data(), count});
    count = 0;
  };
  warp.for_each_lane([&](unsigned lane) {
    const Word address = warp[instruction.slots[0]][lane] + instruction.immediate;
    if (!region || !region->covers(address - region->base, bytes)) {
      flush();
      region = &warp.grid().region_at(address, instruction.space);
    }
    if (region->covers(address - region->base, bytes)) offsets[count++] = address - region->base;
  });
  flush();
}

void fail_race(const Region& region, std::uint64_t address, unsigned bytes, Access access,
               const History::Cell& cell, const Clock& clock, Stamp now) {
  const std::string place = region.describe(address, bytes);
  const auto blame = [&](Stamp earlier, std::string_view deed) {
    if (!clock.races(earlier, now)) return;
    const char* verb = access == Access::write    ? "write"
                       : access == Access::atomic ? "atomic update"
                                                  : "read";
    fail(CUDA_ERROR_LAUNCH_FAILED, "race: ", verb, " of ", place, ", which ", clock.describe(earlier), " ",
         deed, " with nothing to order the two");
  };
  blame(cell.writer, "wrote");
  if (access != Access::atomic) blame(cell.updaters, "updated atomically");
  if (access != Access::cached_read) blame(cell.readers, "read");
  fail(CUDA_ERROR_LAUNCH_FAILED, "stale read of ", place,
       ", which this launch wrote, through the read-only cache. Is a __restrict__ pointer aliased?");
}

}  // namespace sim
