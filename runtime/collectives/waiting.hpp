// Waits that have a time limit.
#pragma once

#include <sinter/runtime/api/collectives.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

namespace sinter::runtime {

/// Returns whether `is_done` said yes within `limit`. Asks without a pause at first, and then ever less
/// often.
inline bool poll(const std::function<bool()>& is_done, const Membership& member, Seconds limit) {
  using namespace std::chrono_literals;
  // A step's ranks are seldom further apart than this, and MPI moves data only while it is being asked.
  const Seconds spin_time = member.is_crowded ? 100us : 250ms;
  for (const auto start = std::chrono::steady_clock::now(); !is_done();) {
    const Seconds waited = std::chrono::steady_clock::now() - start;
    if (waited > limit) return false;
    waited < spin_time ? std::this_thread::yield()
                       : std::this_thread::sleep_for(std::min<Seconds>((waited - spin_time) / 16, 2ms));
  }
  return true;
}

}  // namespace sinter::runtime
