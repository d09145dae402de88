// Chooses among a library's algorithms by timing them. Its own first choice for a small product can be ten
// times slower than its best.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/runtime/cuda/queue.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <tuple>
#include <utility>

namespace sinter::runtime::cuda {

inline bool search_is_enabled() {
  const std::string value = jit::system::environment("SINTER_CUDA_SEARCH");
  if (value.empty() || value == "1" || value == "0") return value != "0";
  throw DeviceError(
      ir::text("SINTER_CUDA_SEARCH is \"", value, "\". Use 1 to time algorithms, or 0 not to."));
}

/// Which of `count` candidates to use. `issue(i)` queues candidate i, which must be safe to repeat, and
/// returns false if the library refuses it.
inline std::size_t fastest_of(std::size_t count, Queue& queue,
                              const std::function<bool(std::size_t)>& issue) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  constexpr int repeats = 8;
  constexpr Microseconds well_served{500};  // Heuristics are good at work this large, and trying it is slow.
  constexpr double margin = 0.85;  // So that noise seldom changes the choice, and with it the rounding.

  const auto time = [&](const std::function<void()>& work) {
    queue.wait();
    const auto start = std::chrono::steady_clock::now();
    work();
    queue.wait();
    return Microseconds(std::chrono::steady_clock::now() - start);
  };

  std::size_t best = 0;
  Microseconds best_time = Microseconds::max();
  for (std::size_t i = 0; i < count; ++i) {
    if (!issue(i)) continue;  // The first call also loads its code.
    if (i == 0 && time([&] { issue(i); }) > well_served) break;
    // Through a graph, because a call costs the host more time than a small product costs the GPU.
    const auto recording = queue.record([&] {
      for (int n = 0; n < repeats; ++n) issue(i);
    });
    Microseconds least = Microseconds::max();
    for (int round = 0; round < 3; ++round) least = std::min(least, time([&] { recording->replay(); }));
    if (least < margin * best_time) std::tie(best, best_time) = std::pair(i, least);
  }
  return best;
}

}  // namespace sinter::runtime::cuda
