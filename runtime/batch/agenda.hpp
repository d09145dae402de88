// Chooses the order in which nodes run, so that many that are alike are ready at the same time.
#pragma once

#include <sinter/runtime/batch/queue.hpp>
#include <sinter/runtime/batch/run.hpp>
#include <sinter/runtime/batch/sums.hpp>
#include <sinter/runtime/devices/counters.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace sinter::runtime {

/// Reads the graph once, into arrays that are small enough to stay in the cache. Needs `lock_devices`.
class Agenda {
 public:
  /// For these nodes, which the caller keeps alive, and all that they need.
  explicit Agenda(std::span<Node* const> roots) {
    entries_.reserve(64);
    edges_.reserve(128);
    for (Node* root : roots) place_of(*root);
    while (!distant_.empty()) explore_from_newest();
    std::reverse(by_age_.begin(), by_age_.end());
    for (const int place : by_age_) {
      if (entry(place).waits_for == 0) make_ready(place);
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(entries_.size()); }

  /// Runs them all. A node that fails stays pending.
  void run() {
    // Running out of order keeps more values alive, so it stops if that comes to much.
    const std::int64_t most_bytes = counters.live_bytes + (std::int64_t{256} << 20);
    for (const int oldest : by_age_) {
      while (entry(oldest).node != nullptr) {
        const int own = entry(oldest).group;
        const bool goes_in_order = group(own).size == 1 || counters.live_bytes > most_bytes;
        run_ready(queue_.take(goes_in_order ? own : queue_.most_urgent()));
      }
    }
  }

 private:
  struct Entry {
    Node* node;              // Null once it has run.
    const ValueRef* inputs;  // Only a node that sums, and so runs alone, may have replaced them.
    int group = 0, waits_for = 0;
    int height = 0;  // The longest path from here to a result.
    int first_edge = ir::none;
  };

  struct Edge {
    int consumer, next;
  };

  struct Group {
    const Node* example;
    int size = 0;
  };

  Entry& entry(int place) { return entries_[static_cast<std::size_t>(place)]; }
  Group& group(int id) { return groups_[static_cast<std::size_t>(id)]; }

  template <class Visit>
  void for_each_consumer(int place, const Visit& visit) {
    for (int next = entry(place).first_edge; next != ir::none;) {
      const Edge edge = edges_[static_cast<std::size_t>(next)];
      visit(edge.consumer);
      next = edge.next;
    }
  }

  int place_of(Node& node) {
    if (std::exchange(node.last_visit, visit_) == visit_) return node.place;
    node.place = size();
    entries_.push_back({&node, node.inputs.data()});
    enlist(node);
    return node.place;
  }

  /// Nodes that run together were mostly made together, so their serials need no sorting: they index a list.
  void enlist(Node& node) {
    constexpr std::uint64_t reach = 1 << 17;
    const std::uint64_t age = newest_ - node.serial;
    if (age >= reach) return distant_.push_back(&node);
    if (age >= near_.size()) near_.resize(std::max<std::size_t>(2 * age, 16));
    near_[age] = &node;
  }

  /// In this order every node comes after all that read it, and memory is walked in one direction.
  void explore_from_newest() {
    const List<Node*> found = std::exchange(distant_, {});
    newest_ = (*std::ranges::max_element(found, {}, &Node::serial))->serial;
    near_.clear();
    for (Node* node : found) enlist(*node);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (std::size_t age = 0; age < near_.size(); ++age) {
      if (near_[age] != nullptr && near_[age]->last_visit == visit_) explore(*near_[age]);
    }
  }

  /// Links a node to its producers, and puts it in a group.
  void explore(Node& node) {
    fold_additions(node);
    const int place = by_age_.emplace_back(node.place), height = entry(place).height;
    const std::size_t edges_before = edges_.size();
    for (const ValueRef& input : node.inputs) {
      if (Node* producer = cell_of(input).producer()) {
        Entry& before = entry(place_of(*producer));
        before.height = std::max(before.height, height + 1);
        edges_.push_back({place, std::exchange(before.first_edge, static_cast<int>(edges_.size()))});
      }
    }
    entry(place).waits_for = static_cast<int>(edges_.size() - edges_before);
    ++group(entry(place).group = group_for(node)).size;
  }

  int group_for(const Node& node) {
    const bool can_batch = node.modes.batches && !node.sums && is_small(node);
    int id = can_batch
                 ? queue_.group_of({node.form.get(), hash_of_shared(node.inputs) ^ ir::to_word(node.device)})
                 : queue_.new_group();
    if (id < std::ssize(groups_) && !are_alike(node, *group(id).example)) id = queue_.new_group();
    if (id == std::ssize(groups_)) groups_.push_back({&node});
    return id;
  }

  static bool are_alike(const Node& a, const Node& b) {
    return a.form == b.form && a.device == b.device && a.modes == b.modes;
  }

  void make_ready(int place) { queue_.add(entry(place).group, place, entry(place).height); }

  void run_ready(std::span<const int> places) {
    Node& first = *entry(places[0]).node;
    if (places.size() == 1) {
      run_alone(first);
    } else {
      rows_.clear();
      for (const int place : places) rows_.push_back({entry(place).inputs, entry(place).node});
      run_together({first, {}, first.device, first.modes}, rows_,
                   [](const Row& row, const auto& storage_of) { row.node->finish(storage_of); });
    }
    for (const int place : places) {
      entry(place).node = nullptr;
      for_each_consumer(place, [&](int consumer) {
        if (--entry(consumer).waits_for == 0) make_ready(consumer);
      });
    }
  }

  std::uint64_t visit_ = next_serial();
  List<Entry> entries_;  // By place, which is the order of discovery.
  std::uint64_t newest_ = 0;
  List<Node*> near_,
      distant_;       // Yet to be explored: by how much older they are than `newest_`, and the rest.
  List<int> by_age_;  // Places, in the order that the program made their nodes.
  List<Edge> edges_;
  List<Group> groups_;
  BatchQueue queue_;
  List<Row> rows_;
};

}  // namespace sinter::runtime
