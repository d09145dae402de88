// Entry points for devices, contexts and error names.
#include "driver/driver.hpp"

#include <algorithm>
#include <cstdio>

using namespace sim;

namespace {

int attribute_value(const Settings& settings, CUdevice_attribute attribute) {
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, settings.sm / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, settings.sm % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, settings.multiprocessors},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, warp_size},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, max_block_threads},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, max_block_threads},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, max_block_threads},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, max_block_depth},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, max_grid_height},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, max_grid_height},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, registers_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, registers_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, default_shared_memory},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, settings.shared_memory_limit()},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
  };
  if (!values.contains(attribute)) {
    fail(CUDA_ERROR_INVALID_VALUE, "device attribute ", int{attribute}, " is not simulated");
  }
  return values.at(attribute);
}

struct ErrorText {
  CUresult code;
  const char* name;
  const char* meaning;
};

#define NAMED(code) code, #code
constexpr auto error_texts = std::to_array<ErrorText>({
    {NAMED(CUDA_SUCCESS), "no error"},
    {NAMED(CUDA_ERROR_INVALID_VALUE), "invalid argument"},
    {NAMED(CUDA_ERROR_OUT_OF_MEMORY), "out of memory"},
    {NAMED(CUDA_ERROR_NOT_INITIALIZED), "the driver is not initialised"},
    {NAMED(CUDA_ERROR_DEINITIALIZED), "the driver is shutting down"},
    {NAMED(CUDA_ERROR_NO_DEVICE), "no CUDA device was found"},
    {NAMED(CUDA_ERROR_INVALID_DEVICE), "invalid device ordinal"},
    {NAMED(CUDA_ERROR_INVALID_IMAGE), "invalid kernel image"},
    {NAMED(CUDA_ERROR_INVALID_CONTEXT), "invalid context"},
    {NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU), "the image was compiled for another device"},
    {NAMED(CUDA_ERROR_INVALID_PTX), "the PTX was rejected"},
    {NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION), "the PTX is newer than the driver"},
    {NAMED(CUDA_ERROR_INVALID_HANDLE), "invalid handle"},
    {NAMED(CUDA_ERROR_ILLEGAL_STATE), "the call is not allowed in this state"},
    {NAMED(CUDA_ERROR_NOT_FOUND), "no such symbol"},
    {NAMED(CUDA_ERROR_NOT_READY), "the work has not finished"},
    {NAMED(CUDA_ERROR_ILLEGAL_ADDRESS), "illegal memory access"},
    {NAMED(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES), "the launch needs too many resources"},
    {NAMED(CUDA_ERROR_LAUNCH_TIMEOUT), "the launch timed out"},
    {NAMED(CUDA_ERROR_MISALIGNED_ADDRESS), "misaligned address"},
    {NAMED(CUDA_ERROR_LAUNCH_FAILED), "work on the device failed"},
    {NAMED(CUDA_ERROR_NOT_SUPPORTED), "not supported"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED), "not allowed during stream capture"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED), "an earlier error spoiled the capture"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_MERGE), "two captures would merge"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED), "the capture began on another stream"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_UNJOINED), "a forked stream did not rejoin the capture"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_ISOLATION), "a capture would depend on work outside it"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT), "the null stream would depend on a capture"},
    {NAMED(CUDA_ERROR_CAPTURED_EVENT), "the event was recorded in a capture"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD), "the capture began on another thread"},
});
#undef NAMED

CUresult look_up(CUresult code, const char* ErrorText::* field, const char** text) {
  const auto* found = std::ranges::find(error_texts, code, &ErrorText::code);
  *text = found == error_texts.end() ? nullptr : found->*field;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void push_context(Driver& driver, CUcontext context) {
  ContextStack& stack = Driver::thread_state();
  if (stack.depth == stack.contexts.size())
    fail(CUDA_ERROR_INVALID_VALUE, "contexts are pushed but not popped");
  stack.contexts[stack.depth] = driver.device_of(context).context;
  ++stack.depth;
}

}  // namespace

CUresult cuGetErrorName(CUresult code, const char** name) { return look_up(code, &ErrorText::name, name); }

CUresult cuGetErrorString(CUresult code, const char** text) {
  return look_up(code, &ErrorText::meaning, text);
}

CUresult cuInit(unsigned flags) {
  return enter(__func__, Needs::nothing, [&](Driver& driver) {
    if (flags != 0) fail(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (driver.devices.empty()) throw Refusal{CUDA_ERROR_NO_DEVICE};
    driver.initialized = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return enter(__func__, Needs::nothing, [&](Driver& driver) { required(version) = driver.settings.driver; });
}

CUresult cuDeviceGetCount(int* count) {
  return enter(__func__, Needs::initialization,
               [&](Driver& driver) { required(count) = driver.settings.devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, Needs::initialization,
               [&](Driver& driver) { required(device) = driver.device(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) {
    driver.device(device);
    std::snprintf(&required(name), std::max(capacity, 0), "Simulated sm_%d", driver.settings.sm);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) {
    driver.device(device);
    required(value) = attribute_value(driver.settings, attribute);
  });
}

CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice device) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) {
    driver.device(device);
    required(bytes) = driver.settings.memory;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) {
    required(context) = driver.device(device).context;
    ++driver.device(device).retained;
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return enter(__func__, Needs::initialization,
               [&](Driver& driver) { --driver.device_of(driver.device(device).context).retained; });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) {
    ContextStack& stack = Driver::thread_state();
    if (stack.depth > 0) --stack.depth;
    if (context) push_context(driver, context);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return enter(__func__, Needs::initialization, [&](Driver&) {
    const ContextStack& stack = Driver::thread_state();
    required(context) = stack.depth > 0 ? stack.contexts[stack.depth - 1] : nullptr;
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) { push_context(driver, context); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return enter(__func__, Needs::initialization, [&](Driver& driver) {
    const Device& device = driver.current_device();
    if (context) *context = device.context;
    --Driver::thread_state().depth;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return enter(__func__, [&](Driver& driver) { required(device) = driver.current_device().ordinal; });
}

CUresult cuCtxSynchronize() {
  return enter(__func__, [](Driver& driver) {
    Device& device = driver.current_device();
    for (const auto& stream : device.streams) {
      if (!stream->capture) continue;
      Driver::spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream is capturing");
    }
    driver.synchronize(device);
  });
}
