// Chooses the order in which nodes run, so that many that are alike are ready at the same time.
#pragma once

#include <sinter/runtime/batch/run.hpp>
#include <sinter/runtime/counters.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <queue>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sinter::runtime {

inline bool can_batch(const Node& node) {
  return node.modes.batches && !node.sums && !node.form->assigns &&
         node.form->widest <= most_elements_to_batch;
}

/// The node on the longest path goes next, and takes along every ready node that is like it. What nothing
/// waits for, such as a loss at each word, is so left until all of its kind can run as one.
class Agenda {
 public:
  /// `nodes` are in the order that they were made, and include all that they need. Needs `lock_devices`.
  explicit Agenda(std::span<std::shared_ptr<Node>> nodes) : nodes_(nodes), entries_(nodes.size()) {
    for (std::size_t i = 0; i < nodes.size(); ++i) nodes[i]->place = static_cast<int>(i);
    std::unordered_map<std::uint64_t, int> group_by_hash;
    for (int i = size() - 1; i >= 0; --i) {
      Entry& own = entry(i);
      for (const ValueRef& input : node(i).inputs) {
        const Node* producer = cell_of(input).node.get();
        if (producer == nullptr) continue;
        Entry& before = entry(producer->place);
        before.height = std::max(before.height, own.height + 1);
        edges_.push_back({i, std::exchange(before.first_edge, static_cast<int>(edges_.size()))});
        ++own.waits_for;
      }
      own.group = static_cast<int>(groups_.size());
      if (can_batch(node(i))) {
        const int known = group_by_hash.try_emplace(hash_of(node(i)), own.group).first->second;
        if (known == own.group || are_alike(node(i), node(group(known).example))) own.group = known;
      }
      if (own.group == std::ssize(groups_)) groups_.push_back({i});
      ++group(own.group).size;
    }
    for (int i = 0; i < size(); ++i) {
      if (entry(i).waits_for == 0) make_ready(i);
    }
  }

  /// Calls `run` with each set of nodes in turn, and lets go of them afterwards.
  template <class Run>
  void run(Run run) && {
    // Running out of order keeps more values alive, so it stops if that comes to much.
    const std::int64_t most_bytes = counters.live_bytes + (std::int64_t{256} << 20);
    std::vector<Row> rows;
    for (int oldest = 0; oldest < size();) {
      if (!nodes_[static_cast<std::size_t>(oldest)]) {
        ++oldest;
        continue;
      }
      const bool goes_in_order = group(entry(oldest).group).size == 1 || counters.live_bytes > most_bytes;
      Group& chosen = group(goes_in_order ? entry(oldest).group : most_urgent());
      rows.swap(chosen.ready);
      chosen.ready.clear();
      chosen.height = ir::none;
      run(std::span(rows));
      for (const Row& row : rows) finish(row.node->place);
    }
  }

 private:
  struct Entry {
    int group = 0, waits_for = 0;
    int height = 0;  // The longest path from here to a result.
    int first_edge = ir::none;
  };

  struct Edge {
    int consumer, next;
  };

  struct Group {
    int example;
    int size = 0;
    int height = ir::none;  // The greatest of those that are ready.
    std::vector<Row> ready{};
  };

  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  Node& node(int place) { return *nodes_[static_cast<std::size_t>(place)]; }
  Entry& entry(int place) { return entries_[static_cast<std::size_t>(place)]; }
  Group& group(int id) { return groups_[static_cast<std::size_t>(id)]; }

  /// Nodes that differ in such an input run apart: they would have to copy it, and could share no product.
  static bool must_be_shared(const ValueRef& input) {
    return cell_of(input).is_weight || input->shape.elements() > most_elements_to_batch;
  }

  static std::uint64_t hash_of(const Node& node) {
    std::uint64_t hash = ir::hash_combine(ir::to_word(node.form.get()), ir::to_word(node.device));
    for (const ValueRef& input : node.inputs)
      hash = ir::hash_combine(hash, must_be_shared(input) ? cell_of(input).serial : 0);
    return hash;
  }

  static bool are_alike(const Node& a, const Node& b) {
    return a.form == b.form && a.device == b.device && a.modes == b.modes;
  }

  void make_ready(int place) {
    const Entry& own = entry(place);
    Group& peers = group(own.group);
    peers.ready.push_back({node(place).inputs.data(), &node(place)});
    if (own.height <= peers.height) return;
    peers.height = own.height;
    urgent_.emplace(own.height, -own.group);
  }

  int most_urgent() {
    while (true) {
      const auto [height, negated] = urgent_.top();
      urgent_.pop();
      if (group(-negated).height == height) return -negated;
    }
  }

  void finish(int place) {
    nodes_[static_cast<std::size_t>(place)].reset();
    for (int next = entry(place).first_edge; next != ir::none;) {
      const Edge& edge = edges_[static_cast<std::size_t>(next)];
      if (--entry(edge.consumer).waits_for == 0) make_ready(edge.consumer);
      next = edge.next;
    }
  }

  std::span<std::shared_ptr<Node>> nodes_;
  std::vector<Entry> entries_;
  std::vector<Edge> edges_;
  std::vector<Group> groups_;
  std::priority_queue<std::pair<int, int>> urgent_;  // Heights and groups; some are out of date.
};

}  // namespace sinter::runtime
