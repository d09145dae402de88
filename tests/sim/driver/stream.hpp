// Queues of work that runs as late as it may.
//
// Nothing runs until something waits for it, and then only what that wait covers. A program that is missing
// a wait therefore sees old data every time, not once in a while.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

namespace sim {

class Stream;

/// All the work that a stream had been given at some moment.
struct Marker {
  std::shared_ptr<Stream> stream;
  std::uint64_t count = 0;

  [[nodiscard]] bool is_reached() const;
  void wait() const;
};

using Work = std::function<void()>;

/// For each stream of a capture, how many of its nodes come before some point.
using CapturedSoFar = std::map<const Stream*, std::size_t>;

struct Capture {
  const Stream* origin;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  std::vector<Work> nodes{};
  bool invalidated = false;
  bool ended = false;
};

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(int device, bool blocking) : device(device), blocking(blocking) {}

  void enqueue(Work work);
  void enqueue_wait(const Marker& marker);
  [[nodiscard]] Marker end() { return {shared_from_this(), finished_ + queue_.size()}; }
  [[nodiscard]] bool is_idle() const { return queue_.empty(); }
  /// Says "not yet" the first time that it is asked about pending work, and finishes the work the second.
  static bool poll(const Marker& marker);

  const int device;
  const bool blocking;  ///< Whether it is ordered with the null stream.
  std::shared_ptr<Capture> capture;
  CapturedSoFar captured;

 private:
  friend Marker;

  std::deque<Work> queue_;
  std::uint64_t finished_ = 0;
  std::optional<std::uint64_t> polled_;
};

struct Event {
  int device;
  bool is_timed;
  Marker marker{};
  std::shared_ptr<Capture> capture{};  ///< If it was last recorded in one.
  CapturedSoFar captured{};
  std::shared_ptr<double> time{};  ///< The device's clock when `marker` is reached.
};

}  // namespace sim
