// What kernels move through the simulated GPU's global memory.
#pragma once

#include <cstdint>
#include <functional>

struct Traffic {
  std::int64_t bytes = 0;       ///< In the 32-byte sectors that each warp access touches.
  std::int64_t wide_bytes = 0;  ///< In sectors that a warp used in full by 128-bit accesses.
  std::int64_t launches = 0;
};

/// `work` must wait for what it launches. An operand of up to `small_bytes` stays in a cache, so each
/// launch counts it only once.
Traffic traffic_of(const std::function<void()>& work, std::int64_t small_bytes);
