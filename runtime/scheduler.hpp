// Runs pending nodes: when a value is read, or when too many have piled up.
#pragma once

#include <sinter/runtime/batch/agenda.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The watcher of the nodes that one thread has made lately. A loop that never reads a result would otherwise
/// pile up nodes, and the inputs that they hold, without limit.
class Backlog {
 public:
  /// Null once the thread is ending. Static destructors run later than that, and may still compute.
  static Backlog* of_this_thread() {
    static thread_local Backlog backlog;
    return is_gone ? nullptr : &backlog;
  }

  Backlog() = default;
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;

  ~Backlog() {
    is_gone = true;
    for (Node* node : nodes_) node->unwatch();
  }

  void add(Node& node) {
    nodes_.push_back(&node);
    const std::int64_t live_bytes = counters.live_bytes.load(std::memory_order_relaxed);
    low_water_ = std::min(low_water_, live_bytes);
    if (nodes_.size() >= 2 * most_nodes || live_bytes - low_water_ >= most_bytes) review();
  }

  /// Frees the shells of nodes that have run while their memory is still in the cache, if they are enough to
  /// repay the search.
  void note_runs(int count) {
    runs_ += static_cast<std::size_t>(count);
    if (4 * runs_ >= nodes_.size()) forget_shells();
  }

 private:
  static constexpr std::size_t most_nodes = 1 << 15;  // Enough for a batch of sentences, word by word.
  static constexpr std::int64_t most_bytes = std::int64_t{128} << 20;

  struct Disown {
    void operator()(Node* node) const { node->disown(1); }
  };

  void forget_shells() {
    std::erase_if(nodes_, [](Node* node) { return node->is_shell() && (node->unwatch(), true); });
    runs_ = 0;
  }

  /// Most nodes have run or been dropped by now. The rest run if they are many, or alone hold much memory.
  void review() {
    const auto lock = lock_devices();
    run_if_burdensome();
    forget_shells();
    low_water_ = counters.live_bytes;
  }

  void run_if_burdensome() {
    std::vector<std::unique_ptr<Node, Disown>> owned;
    std::vector<Node*> pending;
    owned.reserve(nodes_.size());
    std::int64_t held_bytes = 0;
    // The newest is left, because a variable may be about to give it its old value to overwrite.
    for (Node* node : std::span(nodes_).first(nodes_.size() - 1)) {
      if (!node->try_to_own()) continue;
      owned.emplace_back(node);
      pending.push_back(node);
      for (const ValueRef& input : node->inputs)
        held_bytes += is_unobservable(input) ? cell_of(input).storage.block->bytes() : 0;
    }
    if (pending.size() >= most_nodes || held_bytes >= most_bytes / 2) Agenda(pending).run();
  }

  static constinit inline thread_local bool is_gone = false;
  std::vector<Node*> nodes_;
  std::size_t runs_ = 0;  // Since shells were last looked for.
  std::int64_t low_water_ = counters.live_bytes;
};

/// Issues the work that the values need, without waiting for it. Each node lets go of its inputs as soon as
/// it has run. Needs `lock_devices`.
inline void compute(std::span<const ValueRef> values) {
  List<Node*> roots;
  for (const ValueRef& value : values) {
    Node* node = cell_of(value).producer();
    if (node != nullptr && (roots.empty() || roots.back() != node)) roots.push_back(node);
  }
  if (roots.empty()) return;
  Agenda agenda(roots);
  agenda.run();
  if (Backlog* backlog = Backlog::of_this_thread()) backlog->note_runs(agenda.size());
}

/// Makes a node, and returns its pending outputs.
inline Values defer(Work work, bool sums = false) {
  Values outputs;
  if (work.form->outputs.empty()) return outputs;
  Node& node = Node::make(std::move(work), outputs);
  node.sums = sums;
  Backlog* backlog = Backlog::of_this_thread();
  backlog != nullptr ? backlog->add(node) : node.unwatch();
  return outputs;
}

/// The sum of the operation's results for each set of inputs.
inline ValueRef defer_sum(const Operation& term, Values inputs, Device device) {
  return std::move(defer({term, std::move(inputs), device}, true)[0]);
}

}  // namespace sinter::runtime
