// Chooses which stages to join, and keeps the rest in an order that respects their dependencies.
#pragma once

#include <sinter/jit/fuse/join.hpp>
#include <sinter/jit/partition.hpp>
#include <sinter/jit/stage/stage.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace sinter::jit {

/// Greedy: first consumers with their producers, which saves a write and a read; then siblings that read
/// or fill the same buffer, which saves a read or a launch.
///
/// Scalars all join, unless there are many alike, such as the step counters of an optimizer. Those would make
/// one thread's long program, different for each model; apart, they share a launch and run side by side.
class Fuser {
 public:
  Fuser(Staged& staged, const Target& target)
      : staged_(staged), target_(target), users_(staged.buffers.size()) {
    for (Stage& stage : staged.stages) {
      const int id = static_cast<int>(groups_.size());
      Group group{std::move(stage), id, id, {}};
      for (const int buffer : group.stage.reads()) {
        group.producers.insert(users(buffer).writers.begin(), users(buffer).writers.end());
        users(buffer).readers.push_back(id);
      }
      for (const int buffer : group.stage.writes()) users(buffer).writers.push_back(id);
      if (!group.stage.call && group.stage.kernel.domain.empty()) scalars_.push_back(id);
      groups_.push_back(std::move(group));
      order_.push_back(id);
    }
    for (const Users& all : users_) {
      for (const int writer : all.writers) group(writer).feeds_many |= all.readers.size() > many;
    }
  }

  /// If it `explains`, each stage gets its boundaries.
  void run(bool explains) && {
    join_all();
    set_twins_apart();
    joins_any_scalars_ = true;
    join_all();
    if (explains) note_boundaries();
    staged_.stages.clear();
    for (const int id : order_) {
      if (id != none) staged_.stages.push_back(std::move(group(id).stage));
    }
  }

 private:
  static constexpr std::size_t many = 8;

  struct Group {
    Stage stage;
    int leader;  // The group that it was joined into, or itself.
    int place;   // In `order_`.
    std::set<int> producers;
    bool feeds_many = false;  // Of the stage that it began as.
    bool stays_apart = false;
  };

  struct Users {
    std::vector<int> readers, writers;
  };

  Group& group(int id) { return groups_[static_cast<std::size_t>(id)]; }
  Users& users(int buffer) { return users_[static_cast<std::size_t>(buffer)]; }

  int leader(int id) {
    while (group(id).leader != id) id = group(id).leader = group(group(id).leader).leader;
    return id;
  }

  void join_all() {
    while (sweep(&Fuser::producers_of) || sweep(&Fuser::siblings_of)) {
    }
  }

  /// At first, scalars that have nothing in common but a value that many read are left apart.
  bool is_choosy(int id) { return !joins_any_scalars_ && group(id).stage.kernel.domain.empty(); }

  void set_twins_apart() {
    std::map<std::vector<ir::OpId>, std::vector<int>> by_ops;
    for (const int id : scalars_) {
      if (leader(id) != id || !is_choosy(id)) continue;
      std::vector<ir::OpId> ops;
      for (const ir::Instruction& next : group(id).stage.kernel.body.instructions) ops.push_back(next.op);
      by_ops[ops].push_back(id);
    }
    for (const auto& [ops, twins] : by_ops) {
      for (const int id : twins) group(id).stays_apart = twins.size() > many;
    }
  }

  /// Tries to join each group with its candidates, nearest first. Returns whether any were joined.
  bool sweep(std::vector<int> (Fuser::*candidates_of)(int)) {
    bool changed = false;
    for (int id = 0; id < static_cast<int>(groups_.size()); ++id) {
      if (leader(id) != id || group(id).stage.call) continue;
      std::set<std::pair<int, int>> by_distance;
      for (const int candidate : (this->*candidates_of)(id)) {
        const int distance = group(id).place - group(leader(candidate)).place;
        if (distance > 0) by_distance.emplace(distance, leader(candidate));
      }
      for (const auto& [distance, candidate] : by_distance) changed |= try_join(candidate, id);
    }
    return changed;
  }

  std::vector<int> producers_of(int id) {
    std::vector<int> producers(group(id).producers.begin(), group(id).producers.end());
    if (is_choosy(id)) std::erase_if(producers, [&](int producer) { return group(producer).feeds_many; });
    return producers;
  }

  /// The last few earlier stages that use a buffer that this one reads in full, or helps to fill. Scalars are
  /// all siblings.
  std::vector<int> siblings_of(int id) {
    constexpr std::ptrdiff_t reach = 8;
    std::vector<int> siblings;
    const auto add_last = [&](const std::vector<int>& stages) {
      const auto end = std::lower_bound(stages.begin(), stages.end(), id);
      siblings.insert(siblings.end(), end - std::min(reach, end - stages.begin()), end);
    };
    const Kernel& kernel = group(id).stage.kernel;
    for (const Access& load : kernel.loads) {
      if (load.kind == Access::Kind::memory && !load.is_reread &&
          load.layout.footprint(kernel.domain) == kernel.domain.elements() &&
          !(is_choosy(id) && users(load.buffer).readers.size() > many)) {
        add_last(users(load.buffer).readers);
      }
    }
    for (const Store& store : kernel.stores) add_last(users(store.access.buffer).writers);
    if (kernel.domain.empty() && joins_any_scalars_) add_last(scalars_);
    return siblings;
  }

  /// The groups after `first` that `second` needs, or nothing if one of them needs `first`.
  std::optional<std::set<int>> needed_between(int first, int second) {
    std::set<int> needed;
    for (std::vector<int> pending{second}; !pending.empty();) {
      const int id = pending.back();
      pending.pop_back();
      for (const int member : group(id).producers) {
        const int producer = leader(member);
        if (producer == first && id != second) return std::nullopt;
        if (producer != id && group(producer).place > group(first).place && needed.insert(producer).second) {
          pending.push_back(producer);
        }
      }
    }
    return needed;
  }

  /// Changes nothing. If the two can be joined, `needed` gets the groups that must then come first.
  Joint joint_of(int first, int second, std::set<int>& needed) {
    if (group(first).stage.call || group(second).stage.call)
      return {"a product, a convolution, attention or a collective is a step of its own"};
    if (group(first).stays_apart || group(second).stays_apart)
      return {"one of them is among many scalars that are alike, which run side by side"};
    const auto is_read_elsewhere = [&](int buffer) {
      const Users& all = users(buffer);
      return staged_.buffers[static_cast<std::size_t>(buffer)].role == Buffer::Role::result ||
             all.writers.size() > 1 || std::any_of(all.readers.begin(), all.readers.end(), [&](int reader) {
               return leader(reader) != first && leader(reader) != second;
             });
    };
    Joint joint = join(group(first).stage.kernel, group(second).stage.kernel, target_, is_read_elsewhere);
    if (joint.obstacle != nullptr) return joint;
    std::optional<std::set<int>> between = needed_between(first, second);
    if (!between) return {"another step must run between them"};
    needed = std::move(*between);
    return joint;
  }

  bool try_join(int first, int second) {
    if (group(first).place > group(second).place) return false;
    std::set<int> needed;
    Joint joint = joint_of(first, second, needed);
    if (joint.obstacle != nullptr) return false;

    reorder(first, second, needed);
    group(second).stage.kernel = std::move(joint.kernel);
    group(second).producers.merge(group(first).producers);
    group(first).leader = second;
    return true;
  }

  /// Puts the questions of the last sweep again, and keeps the answers.
  void note_boundaries() {
    for (const int id : order_) {
      if (id == none) continue;
      Stage& stage = group(id).stage;
      for (const int buffer : stage.reads()) {
        for (const int writer : users(buffer).writers) {
          if (group(leader(writer)).place >= group(id).place) continue;
          std::set<int> needed;
          const Boundary boundary{buffer, joint_of(leader(writer), id, needed).obstacle};
          if (boundary.obstacle != nullptr && std::ranges::count(stage.boundaries, boundary) == 0)
            stage.boundaries.push_back(boundary);
        }
      }
    }
  }

  /// The joined group goes after what `second` needs, and before everything else that lay between the two.
  void reorder(int first, int second, const std::set<int>& needed) {
    const auto begin = order_.begin() + group(first).place, end = order_.begin() + group(second).place + 1;
    *begin = none;
    std::rotate(begin, end - 1, end);
    move_to_front(begin, end, [&](int id) { return needed.contains(id); });
    for (auto at = begin; at != end; ++at) {
      if (*at != none) group(*at).place = static_cast<int>(at - order_.begin());
    }
  }

  Staged& staged_;
  const Target& target_;
  std::vector<Users> users_;  // By buffer.
  std::vector<int> scalars_;  // The stages that have a single point.
  std::vector<Group> groups_;
  std::vector<int> order_;  // `none` where a group was joined away.
  bool joins_any_scalars_ = false;
};

}  // namespace sinter::jit
