// Runs pending nodes: when a value is read, or when too many have piled up.
#pragma once

#include <sinter/runtime/batch/agenda.hpp>
#include <sinter/runtime/batch/sums.hpp>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

using Nodes = std::vector<std::shared_ptr<Node>>;

inline bool is_older(const std::shared_ptr<Node>& a, const std::shared_ptr<Node>& b) {
  return a->serial < b->serial;
}

/// The nodes and all that they need, in the order that the program made them.
inline Nodes with_producers(Nodes roots, std::uint64_t visit) {
  Nodes nodes;
  const auto add = [&](const std::shared_ptr<Node>& node) {
    if (node && std::exchange(node->last_visit, visit) != visit) nodes.push_back(node);
  };
  // The newest first, so that a run of additions is met at its end.
  std::sort(roots.begin(), roots.end(), is_older);
  for (std::size_t next = 0; !roots.empty(); roots.pop_back()) {
    for (add(roots.back()); next < nodes.size(); ++next) {
      Node& node = *nodes[next];
      fold_additions(node, visit);
      for (const ValueRef& input : node.inputs) add(cell_of(input).node);
    }
  }
  std::sort(nodes.begin(), nodes.end(), is_older);
  return nodes;
}

inline void run_alone(Node& node) {
  node.sums ? node.deliver(0, execute_sum(node)) : node.deliver(execute(node));
}

/// Runs these nodes and those that they need, and lets go of each one's inputs as soon as it has run. A node
/// that fails stays pending. Needs `lock_devices`.
inline void run_nodes(Nodes roots) {
  const std::uint64_t visit = next_serial();
  Nodes nodes = with_producers(std::move(roots), visit);
  const auto repeats_form = [&](const std::shared_ptr<Node>& node) {
    return can_batch(*node) && std::exchange(node->form->last_visit, visit) == visit;
  };
  if (std::any_of(nodes.begin(), nodes.end(), repeats_form)) {
    return Agenda(nodes).run(
        [](std::span<Row> rows) { rows.size() == 1 ? run_alone(*rows[0].node) : run_together(rows); });
  }
  for (std::shared_ptr<Node>& node : nodes) run_alone(*std::exchange(node, nullptr));
}

/// Issues the work that the values need, without waiting for it. Needs `lock_devices`.
inline void compute(std::span<const ValueRef> values) {
  Nodes nodes;
  for (const ValueRef& value : values) {
    if (cell_of(value).node) nodes.push_back(cell_of(value).node);
  }
  if (!nodes.empty()) run_nodes(std::move(nodes));
}

/// The nodes that one thread has made lately. A loop that never reads a result would otherwise pile up
/// nodes, and the inputs that they hold, without limit.
class Backlog {
 public:
  static void add(const std::shared_ptr<Node>& node) {
    static thread_local Backlog backlog;
    if (!is_gone) backlog.push(node);
  }

  Backlog() = default;
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog() { is_gone = true; }  // Static destructors run later, and may still compute.

 private:
  static constexpr std::size_t most_nodes = 1 << 15;  // Enough for a batch of sentences, word by word.
  static constexpr std::int64_t most_bytes = std::int64_t{128} << 20;

  void push(const std::shared_ptr<Node>& node) {
    // A weak reference keeps a node's memory from being reused.
    while (!nodes_.empty() && nodes_.back().expired()) nodes_.pop_back();
    nodes_.push_back(node);
    const std::int64_t live_bytes = counters.live_bytes.load(std::memory_order_relaxed);
    low_water_ = std::min(low_water_, live_bytes);
    if (nodes_.size() >= 2 * most_nodes || live_bytes - low_water_ >= most_bytes) review();
  }

  /// Most nodes have run or been dropped by now. The rest run if they are many, or alone hold much memory.
  void review() {
    const auto lock = lock_devices();
    Nodes pending;
    std::int64_t held_bytes = 0;
    for (const std::weak_ptr<Node>& entry : nodes_) {
      std::shared_ptr<Node> node = entry.lock();
      if (!node) continue;
      for (const ValueRef& input : node->inputs) {
        const std::shared_ptr<Block>& block = cell_of(input).storage.block;
        if (input.use_count() == 1 && block.use_count() == 1) held_bytes += block->bytes();
      }
      pending.push_back(std::move(node));
    }
    // The newest is left, because a variable may be about to give it its old value to overwrite.
    nodes_.assign(pending.begin(), pending.end());
    pending.pop_back();
    if (pending.size() >= most_nodes || held_bytes >= most_bytes / 2) {
      nodes_.erase(nodes_.begin(), nodes_.end() - 1);
      run_nodes(std::move(pending));
    }
    low_water_ = counters.live_bytes;
  }

  static inline thread_local bool is_gone = false;
  std::vector<std::weak_ptr<Node>> nodes_;
  std::int64_t low_water_ = counters.live_bytes;
};

/// Makes a node, and returns its pending outputs.
inline Values defer(Work work, bool sums = false) {
  const auto node = make_recycled<Node>(std::move(work));
  node->sums = sums;
  const std::vector<Shape>& shapes = node->form->outputs;
  Values outputs;
  outputs.reserve(shapes.size());
  node->outputs.reserve(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    auto cell = make_recycled<Cell>(shapes[i], node->routine->output_type(i), node->device);
    cell->node = node;
    node->outputs.push_back(cell);
    outputs.push_back(std::move(cell));
  }
  Backlog::add(node);
  return outputs;
}

/// The sum of the operation's results for each set of inputs.
inline ValueRef defer_sum(const Operation& term, Values inputs, Device device) {
  return defer({term, std::move(inputs), device}, true)[0];
}

}  // namespace sinter::runtime
