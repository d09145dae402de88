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

/// Starts again as in a new process, reading SINTER_SIM anew. Every handle and address becomes invalid.
void sinter_sim_reset();
}
