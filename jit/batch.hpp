// Orders a plan's stages into launches. Small kernels that differ only in their arguments, and need nothing
// from each other, share one: the updates of all of a model's parameters, for example.
#pragma once

#include <sinter/jit/listing.hpp>
#include <sinter/jit/staging.hpp>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace sinter::jit {

/// The stages of each launch or library call, in the order of execution.
using Launches = std::vector<ir::Ids>;

/// Stages keep their order, except that each takes along its later twins that are ready. Moving a stage up
/// never lengthens the life of what it reads; only that of what it writes, which is rationed.
class Batcher {
 public:
  /// There is a listing for each stage but the library calls.
  Batcher(const Staged& staged, std::span<const std::optional<Listing>> listings, const Target& target)
      : early_bytes_allowed_(4 * target.busy_elements()), entries_(staged.stages.size()) {
    constexpr std::int64_t fills_a_launch = 1 << 20;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const Kernel& kernel = staged.stages[i].kernel;
      if (listings[i] && !kernel.copies() && kernel.domain.elements() <= fills_a_launch)
        entries_[i].ready_twins = &ready_[listings[i]->form()];
      for (const Store& store : kernel.stores) {
        const Buffer& buffer = staged.buffers[static_cast<std::size_t>(store.access.buffer)];
        if (buffer.role == Buffer::Role::temporary) entries_[i].temporary_bytes += buffer.bytes;
      }
    }
    find_dependencies(staged);
  }

  Launches run() && {
    const int count = static_cast<int>(entries_.size());
    for (int id = 0; id < count; ++id) offer(id);
    Launches launches;
    for (int id = 0; id < count; ++id) {
      if (entry(id).is_placed) continue;
      for (const int member : launches.emplace_back(with_twins(id))) place(member);
    }
    return launches;
  }

 private:
  struct Entry {
    std::set<int>* ready_twins = nullptr;  // Null if it runs alone.
    std::int64_t temporary_bytes = 0;
    std::vector<int> followers;
    int awaited = 0;
    bool is_placed = false;
  };

  Entry& entry(int id) { return entries_[static_cast<std::size_t>(id)]; }

  /// A variable's new value also waits for the readers of its old one, so that it can take that one's memory.
  void find_dependencies(const Staged& staged) {
    std::map<int, std::vector<int>> readers, writers;
    for (int id = 0; id < static_cast<int>(entries_.size()); ++id) {
      const Stage& stage = staged.stages[static_cast<std::size_t>(id)];
      const auto follow = [&](const std::vector<int>& earlier) {
        for (const int other : earlier) entry(other).followers.push_back(id);
        entry(id).awaited += static_cast<int>(earlier.size());
      };
      for (const int buffer : stage.reads()) follow(writers[buffer]);
      for (const int buffer : stage.writes()) follow(readers[buffer]);
      for (const Store& store : stage.kernel.stores) follow(readers[store.replaces]);
      for (const int buffer : stage.reads()) readers[buffer].push_back(id);
      for (const int buffer : stage.writes()) writers[buffer].push_back(id);
    }
  }

  void offer(int id) {
    if (entry(id).awaited == 0 && entry(id).ready_twins != nullptr) entry(id).ready_twins->insert(id);
  }

  ir::Ids with_twins(int id) {
    ir::Ids members{id};
    if (entry(id).ready_twins == nullptr) return members;
    std::int64_t early_bytes = 0;
    for (const int twin : *entry(id).ready_twins) {
      if (twin == id) continue;
      early_bytes += entry(twin).temporary_bytes;
      if (early_bytes > early_bytes_allowed_) break;
      members.push_back(twin);
    }
    return members;
  }

  void place(int id) {
    entry(id).is_placed = true;
    if (entry(id).ready_twins != nullptr) entry(id).ready_twins->erase(id);
    for (const int follower : entry(id).followers) {
      --entry(follower).awaited;
      offer(follower);
    }
  }

  std::int64_t early_bytes_allowed_;
  std::vector<Entry> entries_;                  // By stage.
  std::map<std::string, std::set<int>> ready_;  // By form: the stages that could run now.
};

}  // namespace sinter::jit
