// The process-wide tallies behind `stats()`.
#pragma once

#include <atomic>
#include <cstdint>

namespace sinter::runtime {

struct Counters {
  std::atomic<std::int64_t> launches, library_calls;  // Kept by the executor.
  std::atomic<std::int64_t> compilations, disk_hits;  // Kept by back ends, per kernel.
  std::atomic<std::int64_t> allocations;              // Blocks taken from the system or the driver.
  std::atomic<std::int64_t> live_bytes, peak_bytes;   // In use by tensors and plans, on all devices.
};

inline constinit Counters counters{};

}  // namespace sinter::runtime
