// Issues a plan that comes up again as one recording.
#pragma once

#include <sinter/jit/plan.hpp>
#include <sinter/runtime/devices/storage.hpp>
#include <sinter/runtime/lru_cache.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// A recording fixes every address, but the caching allocator gives a loop the same few sets of them, so each
/// set is recorded when it comes up a second time. A buffer that is somewhere new in each round, such as a
/// slice of a data set or a loss that is kept, would prevent that. It gets a fixed home, and is copied.
class Replayer {
 public:
  /// What copying a buffer takes.
  struct Extent {
    std::int64_t bytes = 0;  ///< 0 if it is not one plain range of memory.
    bool is_result = false;
  };

  /// NCCL lets a collective be recorded only if every rank replays its recording in step, and each rank has
  /// its own addresses. So only the stretches between transfers are recorded.
  Replayer(Backend& backend, std::span<const jit::Step> steps) : backend_(backend), steps_(steps.size()) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const bool transfers = jit::transfer_in(steps[i].call) != nullptr;
      if (stretches_.empty() || stretches_.back().transfers != transfers)
        stretches_.push_back({i, i, transfers});
      ++stretches_.back().end;
    }
  }

  /// `issue` queues a range of steps on `bindings`, in which homes take the place of their buffers.
  void run(Key& bindings, const std::function<Extent(std::size_t)>& extent_of,
           const std::function<void(std::size_t, std::size_t)>& issue) {
    if (misses_.size() == patience) settle(std::exchange(misses_, {}), extent_of);
    for (auto& [buffer, home] : homes_) {
      const auto address = static_cast<std::int64_t>(ir::to_word(home.block.data()));
      home.away = ir::from_word<void*>(static_cast<ir::Word>(std::exchange(bindings[buffer], address)));
      if (!home.is_result) backend_.copy(home.block.data(), home.away, home.bytes());
    }

    Replay& replay = replays_[bindings];
    const bool was_seen = !replay.empty();
    replay.resize(stretches_.size());
    if (was_seen) {
      misses_.clear();
    } else if (steps_ >= fewest_steps_worth_copying) {
      misses_.push_back(bindings);
    }
    for (std::size_t i = 0; i < stretches_.size(); ++i) {
      const Stretch& stretch = stretches_[i];
      if (was_seen && !replay[i] && !stretch.transfers && stretch.end - stretch.begin > 1)
        replay[i] = backend_.record([&] { issue(stretch.begin, stretch.end); });
      replay[i] ? replay[i]->replay() : issue(stretch.begin, stretch.end);
    }

    for (const auto& [buffer, home] : homes_) {
      if (home.is_result) backend_.copy(home.away, home.block.data(), home.bytes());
    }
  }

 private:
  static constexpr std::size_t patience = 8;
  static constexpr std::size_t fewest_steps_worth_copying = 8;
  static constexpr std::int64_t most_bytes_worth_copying = std::int64_t{8} << 20;

  struct Stretch {
    std::size_t begin, end;
    bool transfers;
  };

  using Replay = std::vector<std::unique_ptr<Recording>>;  // By stretch.

  struct Home {
    Home(Backend& backend, Extent extent) : block(backend, extent.bytes), is_result(extent.is_result) {}
    [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(block.bytes()); }

    Block block;
    bool is_result;
    void* away = nullptr;  ///< The buffer's own address in this run.
  };

  /// Gives homes to all the buffers that kept moving, or to none if the copies would cost more than they
  /// save.
  void settle(const std::vector<Key>& misses, const std::function<Extent(std::size_t)>& extent_of) {
    std::map<std::size_t, Extent> moving;
    std::int64_t bytes = 0;
    for (std::size_t buffer = 0; buffer < misses[0].size(); ++buffer) {
      std::set<std::int64_t> places;
      for (const Key& bindings : misses) places.insert(bindings[buffer]);
      if (places.size() <= misses.size() / 2 && !homes_.contains(buffer)) continue;
      const Extent extent = moving[buffer] = extent_of(buffer);
      bytes += extent.bytes;
      if (extent.bytes == 0 || bytes > most_bytes_worth_copying || moving.size() + 1 >= steps_) return;
    }
    for (const auto& [buffer, extent] : moving) homes_.try_emplace(buffer, backend_, extent);
  }

  Backend& backend_;
  std::size_t steps_;
  std::vector<Stretch> stretches_;
  std::map<std::size_t, Home> homes_;  // By buffer.
  LruCache<Replay> replays_{16};
  std::vector<Key> misses_;  // The bindings of the latest runs, none of which had been seen before.
};

}  // namespace sinter::runtime
