// What tensor cores do to a float.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace sim {

/// Keeps ten bits of each fraction.
inline void round_to_tf32(std::vector<float>& values) {
  for (float& value : values) {
    if (std::isfinite(value))
      value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & ~0x1fffU);
  }
}

}  // namespace sim
