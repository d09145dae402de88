// A GPU's primary context and the one stream that all our work goes through.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/runtime/backend.hpp>
#include <sinter/runtime/cuda/driver.hpp>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

using Microseconds = std::chrono::duration<double, std::micro>;

class Queue {
 public:
  /// The primary context is the one that other CUDA libraries in the process use too.
  Queue(const Driver& driver, driver::Device device) : driver_(driver) {
    driver_.check(driver_.primary_context_retain, &context_, device);
    enter();
    driver_.check(driver_.stream_create, &stream_, driver::stream_non_blocking);
  }

  [[nodiscard]] driver::Stream stream() const { return stream_; }

  [[nodiscard]] bool is_capturing() const { return capturing_; }

  /// Makes our context current on this thread. Needed before every call to the driver or a library, since
  /// the program may have chosen another context in between.
  void enter() const {
    driver_.require_usable();
    driver_.check(driver_.context_set_current, context_);
  }

  /// For destructors: false in a forked child, and once the driver has shut down at exit.
  [[nodiscard]] bool try_enter() const noexcept {
    return !driver_.inherited() && driver_.context_set_current(context_) == driver::Result::success;
  }

  /// As `enter`, for an `action` that a graph cannot replay.
  void enter_outside_capture(const char* action) const {
    enter();
    if (capturing_)
      throw DeviceError(ir::text("cannot ", action, " while recording. Do it before or after."));
  }

  void wait() const { driver_.check(driver_.stream_synchronize, stream_); }

  /// How long the GPU takes over the work that `issue` queues. Waits for it.
  Microseconds time(const std::function<void()>& issue) {
    for (driver::Event* event : {&started_, &finished_}) {
      if (*event == nullptr) driver_.check(driver_.event_create, event, driver::event_default);
    }
    driver_.check(driver_.event_record, started_, stream_);
    issue();
    driver_.check(driver_.event_record, finished_, stream_);
    driver_.check(driver_.event_synchronize, finished_);
    float milliseconds = 0;
    driver_.check(driver_.event_elapsed_time, &milliseconds, started_, finished_);
    return std::chrono::duration<float, std::milli>(milliseconds);
  }

  /// If a graph is being captured, keeps `resource` for as long as that graph exists.
  void retain_in_recording(std::shared_ptr<const void> resource) {
    if (capturing_) retained_.push_back(std::move(resource));
  }

  /// Runs `release` once the queued work that may use what it frees is done. Callable from any thread.
  void dispose(std::function<void()> release) {
    if (!try_enter()) return;
    const std::lock_guard lock(mutex_);
    if (capturing_) {
      postponed_.push_back(std::move(release));  // Waiting now would ruin the capture.
    } else {
      driver_.stream_synchronize(stream_);
      release();
    }
  }

  /// Captures the work that `issue` queues as a graph.
  std::unique_ptr<Recording> record(const std::function<void()>& issue) {
    begin_capture();
    driver::Graph graph = nullptr;
    try {
      issue();
    } catch (...) {
      end_capture(graph);  // Or the stream would stay unusable.
      if (graph != nullptr) driver_.graph_destroy(graph);
      retained_.clear();
      throw;
    }
    Resources resources = std::exchange(retained_, {});
    driver_.check_result(end_capture(graph), driver_.stream_end_capture.name());

    driver::GraphExec executable = nullptr;
    const driver::Result result = driver_.graph_instantiate(&executable, graph, 0);
    driver_.graph_destroy(graph);
    driver_.check_result(result, driver_.graph_instantiate.name());
    return std::make_unique<GraphRecording>(*this, executable, std::move(resources));
  }

 private:
  using Resources = std::vector<std::shared_ptr<const void>>;

  class GraphRecording final : public Recording {
   public:
    GraphRecording(const Queue& queue, driver::GraphExec executable, Resources resources)
        : queue_(queue), executable_(executable), resources_(std::move(resources)) {}
    GraphRecording(const GraphRecording&) = delete;
    GraphRecording& operator=(const GraphRecording&) = delete;

    /// The driver lets a launch that is still in flight finish.
    ~GraphRecording() override {
      if (queue_.try_enter()) queue_.driver_.graph_exec_destroy(executable_);
    }

    void replay() override {
      queue_.enter_outside_capture("replay a recording");
      queue_.driver_.check(queue_.driver_.graph_launch, executable_, queue_.stream_);
    }

   private:
    const Queue& queue_;
    driver::GraphExec executable_;
    Resources resources_;
  };

  void begin_capture() {
    enter_outside_capture("start a recording");
    const std::lock_guard lock(mutex_);
    // The other modes forbid allocation during the capture, to this thread or to all.
    driver_.check(driver_.stream_begin_capture, stream_, driver::CaptureMode::relaxed);
    capturing_ = true;
  }

  driver::Result end_capture(driver::Graph& graph) {
    driver_.context_set_current(context_);
    std::unique_lock lock(mutex_);
    const driver::Result result = driver_.stream_end_capture(stream_, &graph);
    capturing_ = false;
    std::vector<std::function<void()>> releases = std::exchange(postponed_, {});
    lock.unlock();
    for (std::function<void()>& release : releases) dispose(std::move(release));
    return result;
  }

  const Driver& driver_;
  driver::Context context_ = nullptr;
  driver::Stream stream_ = nullptr;
  driver::Event started_ = nullptr, finished_ = nullptr;
  Resources retained_;

  std::mutex mutex_;  // Keeps a capture from starting or ending in the middle of `dispose`.
  std::atomic<bool> capturing_ = false;
  std::vector<std::function<void()>> postponed_;
};

}  // namespace sinter::runtime::cuda
