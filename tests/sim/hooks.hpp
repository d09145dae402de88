// What the simulator exports beside NVIDIA's interfaces. Programs find these with dlsym.
#pragma once

#include <cuda.h>

#include <cstddef>

extern "C" {

/// For caching allocators. From this point of `stream` on, only the first `live_bytes` of the cuMemAlloc
/// block may be touched, and they are uninitialised.
void sinter_sim_annotate(CUdeviceptr block, std::size_t live_bytes, CUstream stream);

/// For tests that plant a fault. Returns the faults so far, one a line, valid until the next call, and
/// forgives them: the device works again and the exit status is left alone.
const char* sinter_sim_take_faults();

/// What one launch read from, or wrote to, one block of global memory. An atomic update counts as a write.
struct SinterSimTraffic {
  bool is_write;
  std::size_t bytes_by_width[6];  ///< What threads asked for in accesses of 1, 2, 4, 8, 16 and 32 bytes.
  std::size_t sectors;            ///< The 32-byte sectors that each warp access touched, added up.
  std::size_t wide_sectors;       ///< Those of them that it used in full, by accesses of 128 bits or more.
  std::size_t distinct_sectors;
};

using SinterSimListener = void (*)(const char* kernel, const SinterSimTraffic* traffic);

/// Tells `listener` of the traffic of each launch that runs from now on, until this is called with null.
/// Wait for the device before either call. The listener must not call the driver.
void sinter_sim_meter(SinterSimListener listener);

/// Starts again as in a new process, reading SINTER_SIM anew. Every handle and address becomes invalid.
void sinter_sim_reset();
}
