// Entry points for stream capture and graphs.
#include "driver/driver.hpp"

using namespace sim;

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    if (&stream == driver.current_device().null_stream.get()) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the null stream cannot be captured");
    }
    if (stream.capture) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    if (int{mode} > CU_STREAM_CAPTURE_MODE_RELAXED)
      fail(CUDA_ERROR_INVALID_VALUE, "unknown mode ", int{mode});
    stream.capture = std::make_shared<Capture>(Capture{&stream, mode, std::this_thread::get_id()});
    driver.captures.push_back(stream.capture);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return enter(__func__, [&](Driver& driver) {
    required(graph) = nullptr;
    Stream& stream = driver.stream(handle);
    const std::shared_ptr<Capture> capture = stream.capture;
    if (!capture) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->origin != &stream) {
      Driver::spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    }
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id()) {
      Driver::spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
    }

    std::size_t joined = 0;
    for (const auto& [source, count] : stream.captured) joined += count;
    capture->ended = true;
    std::erase(driver.captures, capture);
    for (const Device& device : driver.devices) {
      for (const auto& member : device.streams) {
        if (member->capture != capture) continue;
        member->capture = nullptr;
        member->captured.clear();
      }
    }
    if (capture->invalidated) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
    if (joined != capture->nodes.size()) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream did not rejoin the capture");
    }
    *graph = driver.graphs.add(std::make_shared<Graph>(Graph{stream.device, std::move(capture->nodes)}));
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return enter(__func__, [&](Driver& driver) {
    const auto& capture = driver.stream(handle).capture;
    required(status) = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                       : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return enter(__func__, Needs::initialization,
               [&](Driver&) { std::swap(required(mode), Driver::thread_state().capture_mode); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return enter(__func__, [&](Driver& driver) {
    if (flags != 0) fail(CUDA_ERROR_NOT_SUPPORTED, "instantiation flags are not simulated");
    required(executable) = driver.executable_graphs.add(driver.graphs[graph]);
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream_handle) {
  return enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.stream(stream_handle);
    const std::shared_ptr<Graph> graph = driver.executable_graphs[executable];
    if (stream.capture) {
      Driver::spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    }
    if (graph->device != stream.device) fail(CUDA_ERROR_INVALID_VALUE, "the graph belongs to another device");
    driver.submit(stream, [graph] {
      for (const Work& node : graph->nodes) node();
    });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return enter(__func__, [&](Driver& driver) { driver.graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return enter(__func__, [&](Driver& driver) { driver.executable_graphs.remove(executable); });
}
