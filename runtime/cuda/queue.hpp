// A GPU's primary context and the one queue that all our work goes through.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/runtime/cuda/driver.hpp>
#include <sinter/runtime/cuda/stream_binding.hpp>
#include <sinter/runtime/devices/backend.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

using Microseconds = std::chrono::duration<double, std::micro>;

/// The queue runs on a stream of its own, or on the one that the issuing thread has bound. A stream that
/// takes over first waits for the last. So all work stays in one order, on which reusing memory and
/// workspaces rests.
class Queue {
 public:
  /// The primary context is the one that other CUDA libraries in the process use too.
  Queue(const Driver& driver, driver::Device device) : driver_(driver) {
    driver_.check(driver_.primary_context_retain, &context_, device);
    enter_context();
    driver_.check(driver_.stream_create, &own_stream_, driver::stream_non_blocking);
    stream_ = own_stream_;
  }

  /// It changes, so ask after each `enter`. Graphs are captured on our own: the null stream cannot be, and
  /// other threads may be using the program's.
  [[nodiscard]] driver::Stream stream() const { return capturing_ ? own_stream_ : stream_; }

  /// For threads that are not issuing work. The stream stays valid until `use` returns.
  void with_stream(const std::function<void(driver::Stream)>& use) {
    const std::lock_guard lock(mutex_);
    use(stream_);
  }

  [[nodiscard]] bool is_capturing() const { return capturing_; }

  /// Makes our context current on this thread. Needed before every call to the driver or a library, since
  /// the program may have chosen another context in between.
  void enter_context() const {
    driver_.require_usable();
    driver_.check(driver_.context_set_current, context_);
  }

  /// Needed before issuing work, which one thread does at a time. Also moves to this thread's stream.
  void enter() {
    enter_context();
    driver_.check_result(follow_thread(), "moving to another stream");
  }

  /// Throws unless work can be issued on a stream of the host program.
  void require_fit(driver::Stream stream) {
    if (reinterpret_cast<std::uintptr_t>(stream) == driver::stream_per_thread) {
      throw DeviceError(
          "other threads could not wait for cudaStreamPerThread. Give a stream from cudaStreamCreate.");
    }
    enter_context();
    driver::CaptureStatus status{};
    driver::Result result = driver_.stream_is_capturing(stream, &status);
    if (result == driver::Result::success && status != driver::CaptureStatus::none) {
      throw DeviceError(
          "the stream is being captured, and Sinter must allocate and wait. End the capture: compile() makes "
          "graphs of its own.");
    }
    const std::lock_guard lock(mutex_);
    if (result == driver::Result::success) result = mark(stream);
    if (result == driver::Result::invalid_handle || result == driver::Result::invalid_context)
      throw DeviceError(
          "the stream is not one of this GPU's primary context. Name the device that it was made on.");
    driver_.check_result(result, "using the stream");
  }

  /// Moves to this thread's stream, even if ordering it fails: the last may be about to be destroyed.
  driver::Result follow_thread() noexcept {
    const StreamBinding* binding = StreamBinding::find(*this);
    const driver::Stream wanted = binding != nullptr ? binding->stream : own_stream_;
    if (wanted == stream_) return driver::Result::success;
    const std::lock_guard lock(mutex_);
    const driver::Stream last = std::exchange(stream_, wanted);
    return wait_on_device(last);
  }

  /// Puts all later work behind what `other` holds now. Callable from any thread.
  void wait_for(driver::Stream other) noexcept {
    if (!try_enter()) return;
    const std::lock_guard lock(mutex_);
    if (other == stream_) return;
    if (capturing_ && stream_ == own_stream_) {
      driver_.stream_synchronize(
          other);  // A stream that is being captured cannot wait for what lies outside.
    } else {
      wait_on_device(other);
    }
  }

  /// For destructors: false in a forked child, and once the driver has shut down at exit.
  [[nodiscard]] bool try_enter() const noexcept {
    return !driver_.inherited() && driver_.context_set_current(context_) == driver::Result::success;
  }

  /// As `enter`, for an `action` that a graph cannot replay.
  void enter_outside_capture(const char* action) {
    enter();
    if (capturing_)
      throw DeviceError(ir::text("cannot ", action, " while recording. Do it before or after."));
  }

  /// Set while the queue may hold work that waits for other processes, to which it gives a time limit.
  std::function<void()> before_waiting;

  void wait() const {
    if (before_waiting) before_waiting();
    driver_.check(driver_.stream_synchronize, stream_);
  }

  /// Waits for an event that has been recorded in this queue.
  void wait_until(driver::Event event) const {
    if (before_waiting && driver_.event_query(event) == driver::Result::not_ready) before_waiting();
    driver_.check(driver_.event_synchronize, event);
  }

  /// How long the GPU takes over the work that `issue` queues. Waits for it.
  Microseconds time(const std::function<void()>& issue) {
    for (driver::Event* event : {&started_, &finished_}) {
      if (*event == nullptr) driver_.check(driver_.event_create, event, driver::event_default);
    }
    driver_.check(driver_.event_record, started_, stream_);
    issue();
    driver_.check(driver_.event_record, finished_, stream_);
    wait_until(finished_);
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
    GraphRecording(Queue& queue, driver::GraphExec executable, Resources resources)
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
    Queue& queue_;
    driver::GraphExec executable_;
    Resources resources_;
  };

  // These two need `mutex_`.

  driver::Result mark(driver::Stream stream) {
    const driver::Result made = handover_ != nullptr
                                    ? driver::Result::success
                                    : driver_.event_create(&handover_, driver::event_disable_timing);
    return made != driver::Result::success ? made : driver_.event_record(handover_, stream);
  }

  driver::Result wait_on_device(driver::Stream other) {
    const driver::Result marked = mark(other);
    return marked != driver::Result::success ? marked : driver_.stream_wait_event(stream_, handover_, 0U);
  }

  void begin_capture() {
    enter_outside_capture("start a recording");
    const std::lock_guard lock(mutex_);
    // The other modes forbid allocation during the capture, to this thread or to all.
    driver_.check(driver_.stream_begin_capture, own_stream_, driver::CaptureMode::relaxed);
    capturing_ = true;
  }

  driver::Result end_capture(driver::Graph& graph) {
    driver_.context_set_current(context_);
    std::unique_lock lock(mutex_);
    const driver::Result result = driver_.stream_end_capture(own_stream_, &graph);
    capturing_ = false;
    std::vector<std::function<void()>> releases = std::exchange(postponed_, {});
    lock.unlock();
    for (std::function<void()>& release : releases) dispose(std::move(release));
    return result;
  }

  const Driver& driver_;
  driver::Context context_ = nullptr;
  driver::Stream own_stream_ = nullptr;
  driver::Stream stream_ = nullptr;  // That of the latest work. Changing it needs `mutex_`.
  driver::Event started_ = nullptr, finished_ = nullptr, handover_ = nullptr;
  Resources retained_;

  std::mutex mutex_;  // Keeps a capture from starting or ending, and the stream from changing, in the middle
                      // of `dispose`.
  std::atomic<bool> capturing_ = false;
  std::vector<std::function<void()>> postponed_;
};

}  // namespace sinter::runtime::cuda
