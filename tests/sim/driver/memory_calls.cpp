// Entry points that allocate, copy and fill memory.
#include "driver/driver.hpp"

#include <cstring>

using namespace sim;

namespace {

/// The checks that the driver makes at the call. The rest wait until the work runs.
void check_range(Driver& driver, CUdeviceptr address, std::size_t bytes) {
  const Region* region = driver.memory.find(address);
  if (!region) fail(CUDA_ERROR_INVALID_VALUE, Hex{address}, " is not a device address");
  if (region->is_freed())
    fail(CUDA_ERROR_INVALID_VALUE, "use after free: ", region->describe(address, bytes));
  const std::uint64_t offset = address - region->base;
  if (offset > region->size || bytes > region->size - offset) {
    fail(CUDA_ERROR_INVALID_VALUE, "out-of-bounds access to ", region->describe(address, bytes));
  }
}

/// The pinned buffer that holds a host range, or null if the range is pageable.
const Region* pinned_buffer(Driver& driver, const void* host, std::size_t bytes, const Stream& stream) {
  const auto address = reinterpret_cast<CUdeviceptr>(host);
  const Region* region = driver.memory.find(address);
  if (!host || (region && region->device != Region::any_device)) {
    fail(CUDA_ERROR_INVALID_VALUE, Hex{address}, " is not a host address");
  }
  if (region) check_range(driver, address, bytes);
  if (!region && stream.capture) {
    Driver::spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "a captured copy needs pinned memory");
  }
  return region;
}

void copy(Driver& driver, CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  const std::byte* source = driver.memory.at(from).read(from, bytes);
  std::memcpy(driver.memory.at(to).write(to, bytes), source, bytes);
}

void upload(Driver& driver, CUdeviceptr to, const void* from, std::size_t bytes, Stream& stream) {
  if (bytes == 0) return;
  check_range(driver, to, bytes);
  const Region* pinned = pinned_buffer(driver, from, bytes, stream);
  if (stream.capture) {
    return driver.submit(stream,
                         [=, &driver] { copy(driver, to, reinterpret_cast<CUdeviceptr>(from), bytes); });
  }
  // Pageable memory is staged during the call. Pinned memory is read later, and must not change until then.
  std::string snapshot(static_cast<const char*>(from), bytes);
  if (pinned) ++driver.pending_pinned_reads[pinned];
  driver.submit(stream, [=, &driver, snapshot = std::move(snapshot)] {
    if (pinned) --driver.pending_pinned_reads[pinned];
    if (pinned && std::memcmp(from, snapshot.data(), bytes) != 0) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "missing wait: a pinned buffer changed before its upload of ", bytes,
           " bytes had run");
    }
    std::memcpy(driver.memory.at(to).write(to, bytes), snapshot.data(), bytes);
  });
}

void download(Driver& driver, void* to, CUdeviceptr from, std::size_t bytes, Stream& stream) {
  if (bytes == 0) return;
  check_range(driver, from, bytes);
  const Region* pinned = pinned_buffer(driver, to, bytes, stream);
  // Whoever looks before waiting finds NaNs, not a plausible earlier result.
  if (!stream.capture && (!pinned || driver.pending_pinned_reads[pinned] == 0)) std::memset(to, 0xff, bytes);
  driver.submit(stream, [=, &driver] {
    if (pinned) return copy(driver, reinterpret_cast<CUdeviceptr>(to), from, bytes);
    if (driver.exiting) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "missing wait: nothing waited for a download of ", bytes, " bytes");
    }
    std::memcpy(to, driver.memory.at(from).read(from, bytes), bytes);
  });
}

template <class T>
CUresult fill(const char* name, CUdeviceptr to, T value, std::size_t count, CUstream stream) {
  return enter(name, [&](Driver& driver) {
    if (count == 0) return;
    if (to % sizeof(T) != 0) fail(CUDA_ERROR_INVALID_VALUE, "misaligned address ", Hex{to});
    check_range(driver, to, count * sizeof(T));
    driver.submit(driver.stream(stream), [=, &driver] {
      std::fill_n(reinterpret_cast<T*>(driver.memory.at(to).write(to, count * sizeof(T))), count, value);
    });
  });
}

}  // namespace

CUresult cuMemAlloc_v2(CUdeviceptr* block, std::size_t bytes) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    if (bytes == 0) fail(CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
    Device& device = driver.current_device();
    if (bytes > driver.settings.memory - device.allocated) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
    Region& region = driver.memory.allocate({}, bytes, device.ordinal);
    region.name = concat("block ", Hex{region.base});
    device.allocated += bytes;
    driver.blocks.insert(region.base);
    required(block) = region.base;
  });
}

CUresult cuMemFree_v2(CUdeviceptr block) {
  return enter(__func__, [&](Driver& driver) {
    if (block == 0) return;
    driver.forbid_during_capture();
    if (!driver.blocks.contains(block)) fail(CUDA_ERROR_INVALID_VALUE, Hex{block}, " is not a live block");
    Region& region = driver.memory.at(block);
    Device& device = driver.device(region.device);
    driver.synchronize(device);
    device.allocated -= region.size;
    driver.blocks.erase(block);
    region.free();
  });
}

CUresult cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return enter(__func__, [&](Driver& driver) {
    required(total) = driver.settings.memory;
    required(free) = driver.settings.memory - driver.current_device().allocated;
  });
}

CUresult cuMemHostAlloc(void** buffer, std::size_t bytes, unsigned flags) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    constexpr unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    if ((flags & ~known) != 0) fail(CUDA_ERROR_INVALID_VALUE, "unknown flags ", Hex{flags});
    if (bytes == 0) fail(CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
    required(buffer) = driver.memory.pin(bytes).data();
  });
}

CUresult cuMemAllocHost_v2(void** buffer, std::size_t bytes) { return cuMemHostAlloc(buffer, bytes, 0); }

CUresult cuMemFreeHost(void* buffer) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    const Region* region = driver.memory.find_pinned(buffer);
    if (!region || region->data() != buffer) fail(CUDA_ERROR_INVALID_VALUE, "not a live pinned buffer");
    for (Device& device : driver.devices) driver.synchronize(device);
    driver.pending_pinned_reads.erase(region);
    driver.memory.unpin(*region);
  });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return enter(__func__, [&](Driver& driver) { upload(driver, to, from, bytes, driver.stream(stream)); });
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return enter(__func__, [&](Driver& driver) { download(driver, to, from, bytes, driver.stream(stream)); });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return enter(__func__, [&](Driver& driver) {
    if (bytes == 0) return;
    check_range(driver, to, bytes);
    check_range(driver, from, bytes);
    if (to < from + bytes && from < to + bytes) fail(CUDA_ERROR_INVALID_VALUE, "the two ranges overlap");
    driver.submit(driver.stream(stream), [=, &driver] { copy(driver, to, from, bytes); });
  });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, std::size_t bytes) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    Stream& stream = driver.stream(nullptr);
    upload(driver, to, from, bytes, stream);
    // From pageable memory, this call may return before the data arrives.
    if (driver.memory.find_pinned(from)) stream.end().wait();
  });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, std::size_t bytes) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    Stream& stream = driver.stream(nullptr);
    download(driver, to, from, bytes, stream);
    stream.end().wait();
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, std::size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, std::size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, std::size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

CUresult cuMemsetD16_v2(CUdeviceptr to, unsigned short value, std::size_t count) {
  return fill(__func__, to, value, count, nullptr);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, std::size_t count) {
  return fill(__func__, to, value, count, nullptr);
}
