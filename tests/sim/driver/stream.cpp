#include "driver/stream.hpp"

namespace sim {

bool Marker::is_reached() const { return !stream || stream->finished_ >= count; }

void Marker::wait() const {
  while (!is_reached()) {
    const Work work = std::move(stream->queue_.front());
    stream->queue_.pop_front();
    ++stream->finished_;
    work();
  }
}

void Stream::enqueue(Work work) {
  // A real queue is finite too. Without a bound, a program that never waits would only fill memory.
  constexpr std::size_t capacity = 4096;
  queue_.push_back(std::move(work));
  if (queue_.size() > capacity) Marker{shared_from_this(), finished_ + 1}.wait();
}

void Stream::enqueue_wait(const Marker& marker) {
  if (!marker.is_reached() && marker.stream.get() != this) enqueue([marker] { marker.wait(); });
}

bool Stream::poll(const Marker& marker) {
  if (marker.is_reached()) return true;
  std::optional<std::uint64_t>& polled = marker.stream->polled_;
  if (!polled || *polled < marker.count) {
    polled = marker.count;
    return false;
  }
  marker.wait();
  return true;
}

}  // namespace sim
