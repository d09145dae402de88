// Work that is ready to run, in groups that can each be one batch.
#pragma once

#include <sinter/ir/program.hpp>
#include <sinter/runtime/api/recycling.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <queue>
#include <span>
#include <unordered_map>
#include <utility>

namespace sinter::runtime {

/// The item on the longest path goes next, and takes its whole group along. What nothing waits for, such as a
/// loss at each word, is so left until all of its kind can run as one.
class BatchQueue {
 public:
  /// What a group's items have in common: their operation, and a hash of the rest.
  using Kind = std::pair<const void*, std::uint64_t>;

  /// Groups are numbered from 0, as they are made.
  int new_group() {
    groups_.emplace_back();
    return static_cast<int>(groups_.size()) - 1;
  }

  int group_of(Kind kind) {
    const auto [found, is_new] = by_kind_.try_emplace(kind, 0);
    return is_new ? found->second = new_group() : found->second;
  }

  /// `height` is the length of the longest path that waits for the item.
  void add(int id, int item, int height) {
    Group& own = group(id);
    own.ready.push_back(item);
    ++waiting_;
    if (height <= own.height) return;
    own.height = height;
    urgent_.emplace(height, -id);
  }

  [[nodiscard]] bool is_empty() const { return waiting_ == 0; }

  int most_urgent() {
    while (true) {
      const auto [height, negated] = urgent_.top();
      urgent_.pop();
      if (group(-negated).height == height) return -negated;
    }
  }

  /// Empties a group. The items last until the next call.
  std::span<const int> take(int id) {
    Group& own = group(id);
    taken_.clear();
    taken_.swap(own.ready);
    own.height = ir::none;
    waiting_ -= taken_.size();
    return taken_;
  }

 private:
  struct Group {
    int height = ir::none;  // The greatest of those that are ready.
    List<int> ready;
  };

  struct Hash {
    std::size_t operator()(Kind kind) const noexcept {
      return reinterpret_cast<std::uintptr_t>(kind.first) ^ kind.second;
    }
  };

  using Urgency = std::pair<int, int>;  // A height, and a group's number negated.

  Group& group(int id) { return groups_[static_cast<std::size_t>(id)]; }

  List<Group> groups_;
  std::unordered_map<Kind, int, Hash, std::equal_to<>, Recycling<std::pair<const Kind, int>>> by_kind_;
  std::priority_queue<Urgency, List<Urgency>> urgent_;  // Some are out of date.
  std::size_t waiting_ = 0;
  List<int> taken_;
};

}  // namespace sinter::runtime
