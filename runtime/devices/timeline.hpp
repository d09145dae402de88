// Notes when a device's queue gets to certain points.
#pragma once

#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

namespace sinter::runtime {

using Moment = std::chrono::steady_clock::time_point;

/// This one is for a device that has done its work by the time that it has been issued.
class Timeline {
 public:
  virtual ~Timeline() = default;

  /// Marks the end of the queue, and returns the mark's place among the moments to be collected.
  virtual std::size_t mark() {
    moments_.push_back(Moment::clock::now());
    return moments_.size() - 1;
  }

  /// Waits until the device has passed the marks, and tells when it did, on the host's clock.
  virtual std::vector<Moment> collect() { return std::exchange(moments_, {}); }

 private:
  std::vector<Moment> moments_;
};

}  // namespace sinter::runtime
