// The checks on every load, store and atomic that a kernel makes.
#pragma once

#include "fault.hpp"
#include "machine/warp.hpp"

namespace sim {

/// What an instruction does to the bytes, apart from how it is ordered.
enum class Effect { load, store, update };

[[noreturn]] void fail_race(const Region& region, std::uint64_t address, unsigned bytes, Access access,
                            const History::Cell& cell, const Clock& clock, Stamp now);

/// Gives an access to the launch's meter, if it is to global memory.
void count_access(Warp& warp, const Instruction& instruction, unsigned bytes, Effect effect);

/// Checks each active lane's access to `bytes` at slot 0 plus the immediate, then calls
/// `visit(lane, pointer)`.
template <Effect effect, Access access, class Visit>
void access_memory(Warp& warp, const Instruction& instruction, unsigned bytes, Visit visit) {
  constexpr std::string_view verb = effect == Effect::load ? "read" : "write";
  const Lanes& bases = warp[instruction.slots[0]];
  const bool is_wide = instruction.space == Space::generic || instruction.space == Space::global;
  const Word address_mask = is_wide ? ~Word{0} : 0xffffffff;
  const Clock clock = warp.grid().clock;
  Region* region = nullptr;  // Lanes nearly always agree on it.

  if (Meter::listener && is_wide) count_access(warp, instruction, bytes, effect);
  warp.for_each_lane([&](unsigned lane) {
    const Word address = (bases[lane] + instruction.immediate) & address_mask;
    if (!region || !region->covers(address - region->base, bytes)) [[unlikely]] {
      region = &warp.grid().region_at(address, instruction.space);
      if (!region->covers(address - region->base, bytes)) region->fail_bounds(verb, address, bytes);
    }
    if ((address & (bytes - 1)) != 0) {
      fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned ", verb, " of ", region->describe(address, bytes));
    }
    const std::size_t offset = address - region->base + region->thread_stride * (warp.first_thread() + lane);
    if (region->history.is_open()) {
      if (const auto* cell = region->history.note<access>(offset, bytes, clock, clock.stamp(lane))) {
        fail_race(*region, address, bytes, access, *cell, clock, clock.stamp(lane));
      }
    }
    if (effect == Effect::store) {
      region->mark_written(offset, bytes);
    } else if (!region->is_written(offset, bytes)) {
      region->fail_uninitialised(address, bytes);
    }
    visit(lane, region->data() + offset);
  });
}

}  // namespace sim
