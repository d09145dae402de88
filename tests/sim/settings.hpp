// Which machine is simulated.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace sim {

struct Settings {
  int sm = 90;  ///< Compute capability, as 10 * major + minor.
  int driver = CUDA_VERSION;
  int devices = 1;
  int multiprocessors = 132;
  std::size_t memory = std::size_t{80} << 30;  ///< Bytes on each device.
  bool trace = false;

  /// The most shared memory that a block can opt into.
  [[nodiscard]] int shared_memory_limit() const;

  /// Reads SINTER_SIM, for example "sm=80,memory=64M". A bad setting ends the process.
  static Settings from_environment();
};

inline constexpr int max_block_threads = 1024;
inline constexpr int max_block_depth = 64;
inline constexpr int max_grid_height = 65535;
inline constexpr int registers_per_block = 65536;
inline constexpr int default_shared_memory = 48 * 1024;

}  // namespace sim
