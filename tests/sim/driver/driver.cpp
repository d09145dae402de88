#include "driver/driver.hpp"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <ranges>

namespace sim {
namespace {

constexpr int exit_status_after_fault = 70;

constinit std::mutex mutex;
constinit Driver* instance = nullptr;  // Leaked: static destructors call the driver too.

/// A fault in work that a stream ran. It ruins the process, as it does on a GPU.
struct DeviceFault : Fault {
  using Fault::Fault;
};

/// Runs after the program's own static destructors. Work that nobody waited for is checked all the same.
[[gnu::destructor]] void finish() {
  if (!instance) return;
  enter("at exit", Needs::nothing, [](Driver& driver) {
    driver.exiting = true;
    if (driver.sticky_error != CUDA_SUCCESS) return;
    for (Device& device : driver.devices) driver.synchronize(device);
  });
  const std::lock_guard lock(mutex);
  if (take_faults().empty()) return;
  std::fputs("sinter-sim: the run fails because of the faults above.\n", stderr);
  std::fflush(nullptr);
  std::_Exit(exit_status_after_fault);
}

}  // namespace

Driver::Driver() {
  for (int ordinal = 0; ordinal < settings.devices; ++ordinal) {
    devices.push_back({ordinal, reinterpret_cast<CUcontext>(new_handle_number())});
    devices.back().null_stream = std::make_shared<Stream>(ordinal, false);
  }
}

ContextStack& Driver::thread_state() {
  thread_local ContextStack stack{};
  return stack;
}

Device& Driver::device(CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= settings.devices) throw Refusal{CUDA_ERROR_INVALID_DEVICE};
  return devices[ordinal];
}

Device& Driver::device_of(CUcontext context) {
  for (Device& device : devices) {
    if (device.context == context && device.retained > 0) return device;
  }
  fail(CUDA_ERROR_INVALID_CONTEXT, "the context is not a retained primary context");
}

Device& Driver::current_device() {
  const ContextStack& stack = thread_state();
  if (stack.depth == 0) fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  return device_of(stack.contexts[stack.depth - 1]);
}

Stream& Driver::stream(CUstream handle) {
  const Device& device = current_device();
  Stream& stream = !handle || handle == CU_STREAM_LEGACY ? *device.null_stream : *streams[handle];
  if (stream.device != device.ordinal) {
    fail(CUDA_ERROR_INVALID_HANDLE, "the stream belongs to device ", stream.device, ", but device ",
         device.ordinal, " is current");
  }
  return stream;
}

void Driver::submit(Stream& stream, Work work) {
  Work guarded = [work = std::move(work)] {
    try {
      work();
    } catch (const Fault& fault) {
      throw DeviceFault(fault.code(), fault.what());
    }
  };
  if (!stream.capture) {
    order_with_null_stream(stream);
    return stream.enqueue(std::move(guarded));
  }
  if (stream.capture->invalidated) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
  stream.capture->nodes.push_back(std::move(guarded));
  ++stream.captured[&stream];
}

void Driver::order_with_null_stream(Stream& stream) {
  const Device& device = devices[stream.device];
  if (stream.blocking) stream.enqueue_wait(device.null_stream->end());
  if (&stream != device.null_stream.get()) return;
  for (const auto& other : device.streams) {
    if (!other->blocking) continue;
    if (other->capture) {
      spoil(*other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
            "the null stream is used while a blocking stream is capturing");
    }
    stream.enqueue_wait(other->end());
  }
}

void Driver::synchronize(Device& device) {
  // Newest first, so that streams which are not ordered do not run in the order that their author expects.
  for (const auto& stream : std::views::reverse(device.streams)) stream->end().wait();
  device.null_stream->end().wait();
}

void Driver::forbid_during_capture() {
  const CUstreamCaptureMode own_mode = thread_state().capture_mode;
  if (own_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && own_mode == capture->mode;
    if (forbids) spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during stream capture");
  }
}

void Driver::spoil(Capture& capture, CUresult code, std::string_view why) {
  capture.invalidated = true;
  fail(code, why);
}

CUresult enter(const char* name, Needs needs, const std::function<void(Driver&)>& body) {
  const std::lock_guard lock(mutex);
  if (!instance) instance = new Driver;
  ++instance->counts[name];
  if (const auto due = instance->refusals.find(name);
      due != instance->refusals.end() && !due->second.empty()) {
    const CUresult answer = due->second.back();
    due->second.pop_back();
    return answer;
  }
  try {
    if (needs != Needs::nothing && !instance->initialized) {
      fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    }
    if (needs == Needs::context) {
      if (instance->sticky_error != CUDA_SUCCESS) return instance->sticky_error;
      instance->current_device();
    }
    body(*instance);
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.code;
  } catch (const DeviceFault& fault) {
    report_fault(fault.what());
    return instance->sticky_error = fault.code();
  } catch (const Fault& fault) {
    report_fault(concat(name, ": ", fault.what()));
    return fault.code();
  }
}

void reset_driver() {
  const std::lock_guard lock(mutex);
  delete std::exchange(instance, nullptr);
  Driver::thread_state() = {};
}

}  // namespace sim
