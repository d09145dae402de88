// The process-wide tallies behind `stats()`.
#pragma once

#include <sinter/runtime/api/solo.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sinter::runtime {

struct Counters {
  void count_taken(std::size_t bytes) {
    const auto more = static_cast<std::int64_t>(bytes), live = solo.fetch_add(live_bytes, more) + more;
    std::int64_t peak = peak_bytes.load(std::memory_order_relaxed);
    while (live > peak && !peak_bytes.compare_exchange_weak(peak, live)) {
    }
  }

  void count_released(std::size_t bytes) { solo.fetch_add(live_bytes, -static_cast<std::int64_t>(bytes)); }

  std::atomic<std::int64_t> launches, library_calls;  // Kept by the executor.
  std::atomic<std::int64_t> compilations, disk_hits;  // Kept by back ends, per kernel.
  std::atomic<std::int64_t> allocations;              // Blocks taken from the system or the driver.
  std::atomic<std::int64_t> live_bytes, peak_bytes;   // In use by tensors and plans, on all devices.
};

inline constinit Counters counters{};

}  // namespace sinter::runtime
