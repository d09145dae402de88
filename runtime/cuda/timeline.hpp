// A GPU's timeline: events in its queue, which are read later, so that marking does not wait.
#pragma once

#include <sinter/runtime/cuda/queue.hpp>
#include <sinter/runtime/devices/timeline.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

class EventTimeline final : public Timeline {
 public:
  EventTimeline(const Driver& driver, Queue& queue) : driver_(driver), queue_(queue) {}
  EventTimeline(const EventTimeline&) = delete;
  EventTimeline& operator=(const EventTimeline&) = delete;

  ~EventTimeline() override {
    if (!queue_.try_enter()) return;
    for (driver::Event event : events_) driver_.event_destroy(event);
  }

  /// Events tell only the time between them, so one more comes first, and the host waits for that one.
  std::size_t mark() override {
    queue_.enter();
    if (used_ == 0) {
      record();
      queue_.wait();
      latest_ = std::max(latest_, Moment::clock::now());
    }
    record();
    return used_ - 2;
  }

  std::vector<Moment> collect() override {
    const std::size_t count = std::exchange(used_, 0);
    std::vector<Moment> moments;
    if (count == 0) return moments;
    queue_.enter_context();
    queue_.wait();
    moments.reserve(count - 1);
    for (std::size_t i = 1; i < count; ++i) {  // From neighbour to neighbour, since a float has few digits.
      float milliseconds = 0;
      driver_.check(driver_.event_elapsed_time, &milliseconds, events_[i - 1], events_[i]);
      latest_ +=
          std::chrono::round<Moment::duration>(std::chrono::duration<double, std::milli>(milliseconds));
      moments.push_back(latest_);
    }
    return moments;
  }

 private:
  void record() {
    if (used_ == events_.size()) {
      driver::Event event = nullptr;
      driver_.check(driver_.event_create, &event, driver::event_default);
      events_.push_back(event);
    }
    driver_.check(driver_.event_record, events_[used_], queue_.stream());
    ++used_;
  }

  const Driver& driver_;
  Queue& queue_;
  std::vector<driver::Event> events_;
  std::size_t used_ = 0;
  Moment latest_;  // Of the last event whose time is known.
};

}  // namespace sinter::runtime::cuda
