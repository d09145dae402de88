#include "hooks.hpp"

#include "driver/driver.hpp"
#include "memory/meter.hpp"

using namespace sim;

void sinter_sim_annotate(CUdeviceptr block, std::size_t live_bytes, CUstream handle) {
  // An allocator releases blocks on any thread, so this needs no context.
  enter(__func__, Needs::initialization, [&](Driver& driver) {
    if (driver.sticky_error != CUDA_SUCCESS) return;
    if (!driver.blocks.contains(block)) fail(CUDA_ERROR_INVALID_VALUE, Hex{block}, " is not a live block");
    Region& region = driver.memory.at(block);
    if (live_bytes > region.size) {
      fail(CUDA_ERROR_INVALID_VALUE, live_bytes, " bytes do not fit in a block of ", region.size);
    }
    const bool is_null = !handle || handle == CU_STREAM_LEGACY;
    Stream& stream = is_null ? *driver.device(region.device).null_stream : *driver.streams[handle];
    const Work renew = [&region, live_bytes] {
      if (!region.is_freed()) region.renew(live_bytes);
    };
    // What another thread releases during a capture is no part of the graph.
    if (stream.capture && stream.capture->thread != std::this_thread::get_id()) return stream.enqueue(renew);
    driver.submit(stream, renew);
  });
}

const char* sinter_sim_take_faults() {
  static auto* faults = new std::string;
  enter(__func__, Needs::nothing, [](Driver& driver) {
    *faults = take_faults();
    driver.sticky_error = CUDA_SUCCESS;
  });
  return faults->c_str();
}

void sinter_sim_meter(SinterSimListener listener) {
  enter(__func__, Needs::nothing, [&](Driver& /*driver*/) { Meter::listener = listener; });
}

void sinter_sim_reset() { reset_driver(); }
