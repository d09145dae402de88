// Gives collectives time to travel: each starts as soon as it can, and is awaited as late as it can be.
#pragma once

#include <sinter/jit/stage/stage.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace sinter::jit {

/// Moves only the transfers, and the kernels that fill their operands. So a bucket of gradients leaves in the
/// middle of the backward pass, and what that pass keeps alive does not change.
class Overlapper {
 public:
  explicit Overlapper(Staged& staged) : staged_(staged), entries_(staged.stages.size()) {
    std::vector<std::vector<std::size_t>> writers(staged.buffers.size());
    for (std::size_t id = 0; id < entries_.size(); ++id) {
      const Stage& stage = staged.stages[id];
      const Transfer* transfer = transfer_in(stage.call);
      Entry& own = entries_[id];
      if (transfer != nullptr) own.timing = transfer->is_start ? Timing::early : Timing::late;
      for (const int buffer : stage.reads()) {
        for (const std::size_t writer : writers[static_cast<std::size_t>(buffer)]) {
          own.producers.push_back(writer);
          entries_[writer].consumers.push_back(id);
          if (own.timing == Timing::early && !staged.stages[writer].call)
            entries_[writer].timing = Timing::early;
        }
      }
      own.awaited = own.producers.size();
      for (const int buffer : stage.writes()) writers[static_cast<std::size_t>(buffer)].push_back(id);
    }
  }

  void run() && {
    for (std::size_t id = 0; id < entries_.size(); ++id) {
      if (entries_[id].timing == Timing::early && entries_[id].producers.empty()) place(id);
    }
    for (std::size_t id = 0; id < entries_.size(); ++id) {
      if (entries_[id].timing == Timing::late) continue;
      for (const std::size_t producer : entries_[id].producers) place(producer);  // Only an end is still out.
      place(id);
    }
    for (std::size_t id = 0; id < entries_.size(); ++id) place(id);
    staged_.stages = std::move(order_);
  }

 private:
  enum class Timing { in_turn, early, late };

  struct Entry {
    Timing timing = Timing::in_turn;
    std::vector<std::size_t> producers, consumers;
    std::size_t awaited = 0;
    bool is_placed = false;
  };

  /// Along with each early stage that is then ready.
  void place(std::size_t first) {
    for (std::vector<std::size_t> ready{first}; !ready.empty();) {
      const std::size_t id = ready.back();
      ready.pop_back();
      if (std::exchange(entries_[id].is_placed, true)) continue;
      order_.push_back(std::move(staged_.stages[id]));
      for (const std::size_t consumer : entries_[id].consumers) {
        if (--entries_[consumer].awaited == 0 && entries_[consumer].timing == Timing::early)
          ready.push_back(consumer);
      }
    }
  }

  Staged& staged_;
  std::vector<Entry> entries_;  // By stage.
  std::vector<Stage> order_;
};

inline void overlap_transfers(Staged& staged) {
  const auto transfers = [](const Stage& stage) { return transfer_in(stage.call) != nullptr; };
  if (std::any_of(staged.stages.begin(), staged.stages.end(), transfers)) Overlapper(staged).run();
}

}  // namespace sinter::jit
