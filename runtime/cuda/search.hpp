// Chooses among a library's algorithms by timing them, and remembers the choice in the cache directory. A
// library's own first choice can be ten times slower than its best.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/directory.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/runtime/cuda/queue.hpp>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

namespace sinter::runtime::cuda {

/// The algorithms that a library offers for one problem, the likeliest to be fast first.
struct Candidates {
  std::string problem;  ///< All that the list depends on, but for the GPU.
  std::size_t count = 0;
  /// Queues the work with one of them, or returns false if the library refuses. Must be safe to repeat.
  std::function<bool(std::size_t)> issue;
};

class AlgorithmSearch {
 public:
  AlgorithmSearch(Queue& queue, const Gpu& gpu)
      : queue_(queue),
        gpu_(ir::text(gpu.name, ", sm_", gpu.capability, ", ", gpu.multiprocessors, " multiprocessors")) {}

  /// Queues the work with the best candidate and says which that is; nothing if all were refused. Timings
  /// vary, so where results must be `deterministic` the best is the first that works.
  std::optional<std::size_t> run_best(const Candidates& candidates, bool deterministic) {
    if (is_enabled_ && !deterministic && candidates.count > 1) {
      const std::string question = gpu_ + '\n' + candidates.problem;
      std::optional<std::size_t> best = recall(question);
      if (best && *best < candidates.count && candidates.issue(*best)) return best;
      best = queue_.is_capturing() ? std::nullopt : fastest(candidates);
      if (best && candidates.issue(*best)) {
        directory_.remember(topic, question, std::to_string(*best));
        return best;
      }
    }
    for (std::size_t i = 0; i < candidates.count; ++i) {
      if (candidates.issue(i)) return i;
    }
    return std::nullopt;
  }

 private:
  static constexpr const char* topic = "algorithm";

  [[nodiscard]] std::optional<std::size_t> recall(const std::string& question) const {
    const std::string answer = directory_.recall(topic, question).value_or("");
    std::size_t choice = 0;
    if (std::from_chars(answer.data(), answer.data() + answer.size(), choice).ec != std::errc{})
      return std::nullopt;
    return choice;
  }

  std::optional<std::size_t> fastest(const Candidates& candidates) {
    constexpr int most_timed = 10;
    constexpr Microseconds budget{100'000};  // For one run of each. Heuristics are good at larger work.
    constexpr double margin = 0.9;  // So that noise seldom changes the choice, and with it the rounding.

    std::optional<std::size_t> best;
    Microseconds best_time = Microseconds::max(), spent{0};
    int timed = 0;
    for (std::size_t i = 0; i < candidates.count && timed < most_timed && spent < budget; ++i) {
      if (!candidates.issue(i)) continue;  // The first call also loads its code.
      bool works = true;
      const std::optional<Microseconds> time = time_of([&] { works &= candidates.issue(i); });
      if (!time || !works) continue;
      ++timed;
      spent += *time;
      if (*time < margin * best_time) std::tie(best, best_time) = std::pair(i, *time);
    }
    return best;
  }

  /// Nothing for work that turns out not to be fit for a graph.
  std::optional<Microseconds> time_of(const std::function<void()>& issue) {
    constexpr Microseconds long_enough{500};
    constexpr int repeats = 8;

    const Microseconds once = queue_.time(issue);
    if (once > long_enough) return std::min(once, queue_.time(issue));
    // Through a graph, because a call costs the host more time than small work costs the GPU.
    std::unique_ptr<Recording> recording;
    try {
      recording = queue_.record([&] {
        for (int n = 0; n < repeats; ++n) issue();
      });
    } catch (const DeviceError&) {
      return std::nullopt;
    }
    Microseconds least = Microseconds::max();
    for (int round = 0; round < 3; ++round)
      least = std::min(least, queue_.time([&] { recording->replay(); }));
    return least / repeats;
  }

  Queue& queue_;
  std::string gpu_;
  bool is_enabled_ = jit::system::flag("SINTER_CUDA_SEARCH", true, "time algorithms");
  jit::cache::Directory directory_;
};

}  // namespace sinter::runtime::cuda
