// Entry points for streams and events.
#include "driver/driver.hpp"

using namespace sim;

namespace {

Marker end_of_stream(Driver& driver, CUstream handle) {
  Stream& stream = driver.stream(handle);
  if (stream.capture) {
    Driver::spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
  }
  driver.forbid_during_capture();
  driver.order_with_null_stream(stream);
  return stream.end();
}

Marker marker_of_event(Driver& driver, CUevent handle) {
  const Event& event = *driver.events[handle];
  if (event.capture) {
    Driver::spoil(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  }
  driver.forbid_during_capture();
  return event.marker;
}

/// Waiting for a captured event forks the capture onto a stream, or joins a fork.
void wait_in_capture(Stream& stream, const Event& event) {
  if (!event.capture) {
    Driver::spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                  "the event was recorded outside the capture");
  }
  if (event.capture->ended) fail(CUDA_ERROR_CAPTURED_EVENT, "the event belongs to a capture that has ended");
  if (stream.capture && stream.capture != event.capture) {
    Driver::spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
  }
  stream.capture = event.capture;
  for (const auto& [source, count] : event.captured) {
    stream.captured[source] = std::max(stream.captured[source], count);
  }
}

}  // namespace

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return enter(__func__, [&](Driver& driver) {
    if (flags > CU_STREAM_NON_BLOCKING) fail(CUDA_ERROR_INVALID_VALUE, "unknown flags ", Hex{flags});
    Device& device = driver.current_device();
    std::erase_if(device.streams, [](const auto& old) { return old.use_count() == 1 && old->is_idle(); });
    device.streams.push_back(std::make_shared<Stream>(device.ordinal, flags == CU_STREAM_DEFAULT));
    required(handle) = driver.streams.add(device.streams.back());
  });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return enter(__func__, [&](Driver& driver) {
    if (const auto& capture = driver.streams[handle]->capture) {
      Driver::spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    }
    driver.streams.remove(handle);
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return enter(__func__, [&](Driver& driver) { end_of_stream(driver, handle).wait(); });
}

CUresult cuStreamQuery(CUstream handle) {
  return enter(__func__, [&](Driver& driver) {
    if (!Stream::poll(end_of_stream(driver, handle))) throw Refusal{CUDA_ERROR_NOT_READY};
  });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags) {
  return enter(__func__, [&](Driver& driver) {
    if (flags != CU_EVENT_WAIT_DEFAULT) fail(CUDA_ERROR_NOT_SUPPORTED, "external events are not simulated");
    Stream& stream = driver.stream(stream_handle);
    const Event& event = *driver.events[event_handle];
    if (event.capture && &stream == driver.current_device().null_stream.get()) {
      Driver::spoil(*event.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                    "the null stream cannot join a capture");
    }
    if (stream.capture || event.capture) return wait_in_capture(stream, event);
    stream.enqueue_wait(event.marker);
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return enter(__func__, [&](Driver& driver) {
    if ((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) != 0) {
      fail(CUDA_ERROR_INVALID_VALUE, "unknown flags ", Hex{flags});
    }
    const Event event{driver.current_device().ordinal, (flags & CU_EVENT_DISABLE_TIMING) == 0};
    required(handle) = driver.events.add(std::make_shared<Event>(event));
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return enter(__func__, [&](Driver& driver) { driver.events.remove(handle); });
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle) {
  return enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.stream(stream_handle);
    Event& event = *driver.events[event_handle];
    if (event.device != stream.device) fail(CUDA_ERROR_INVALID_HANDLE, "the event belongs to another device");
    if (!stream.capture) driver.order_with_null_stream(stream);
    std::shared_ptr<double> time;
    if (event.is_timed && !stream.capture) {
      time = std::make_shared<double>();
      stream.enqueue([time, &device = driver.current_device()] { *time = device.clock; });
    }
    event = {event.device, event.is_timed, stream.end(), stream.capture, stream.captured, time};
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return enter(__func__, [&](Driver& driver) { marker_of_event(driver, handle).wait(); });
}

CUresult cuEventQuery(CUevent handle) {
  return enter(__func__, [&](Driver& driver) {
    if (!Stream::poll(marker_of_event(driver, handle))) throw Refusal{CUDA_ERROR_NOT_READY};
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return enter("cuEventElapsedTime", [&](Driver& driver) {
    const auto time_of = [&](CUevent handle) {
      const std::shared_ptr<double>& time = driver.events[handle]->time;
      const bool is_reached = marker_of_event(driver, handle).is_reached();
      if (!time) fail(CUDA_ERROR_INVALID_HANDLE, "the event has no timing, or was never recorded");
      if (!is_reached) throw Refusal{CUDA_ERROR_NOT_READY};
      return *time;
    };
    required(milliseconds) = static_cast<float>(time_of(end) - time_of(start));
  });
}

// Where cuda.h has given the name to a newer symbol, drivers have both.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
#endif
