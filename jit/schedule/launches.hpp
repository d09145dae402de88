// Orders a plan's stages into launches. Small kernels that differ only in their arguments, and need nothing
// from each other, share one: the updates of all of a model's parameters, for example.
#pragma once

#include <sinter/jit/codegen/listing.hpp>
#include <sinter/jit/stage/stage.hpp>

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
///
/// A stage that frees more memory than it takes runs as soon as it can. So a weight's gradient follows its
/// layer's backward pass, while the operands are still in the cache, and does not keep them until the update.
class Batcher {
 public:
  /// There is a listing for each stage but the library calls.
  Batcher(const Staged& staged, std::span<const std::optional<Listing>> listings, const Target& target)
      : staged_(staged),
        early_bytes_allowed_(4 * target.busy_elements()),
        entries_(staged.stages.size()),
        readers_left_(staged.buffers.size()) {
    constexpr std::int64_t fills_a_launch = 1 << 20;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const Kernel& kernel = staged.stages[i].kernel;
      if (listings[i] && !kernel.copies() && kernel.domain.elements() <= fills_a_launch)
        entries_[i].ready_twins = &ready_[listings[i]->form()];
      for (const int buffer : staged.stages[i].reads()) readers_left(buffer).insert(static_cast<int>(i));
      for (const Store& store : kernel.stores) {
        const Buffer& buffer = staged.buffers[static_cast<std::size_t>(store.access.buffer)];
        if (buffer.role == Buffer::Role::temporary) entries_[i].temporary_bytes += buffer.bytes;
      }
    }
    find_dependencies();
  }

  Launches run() && {
    const int count = static_cast<int>(entries_.size());
    for (int id = 0; id < count; ++id) offer(id);
    Launches launches;
    for (int id = 0; id < count; ++id) {
      for (candidates_ = {id}; !candidates_.empty();) {
        const int next = candidates_.extract(candidates_.begin()).value();
        if (entry(next).is_placed || (next != id && !is_urgent(next))) continue;
        for (const int member : launches.emplace_back(with_twins(next))) place(member);
      }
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

  std::set<int>& readers_left(int buffer) { return readers_left_[static_cast<std::size_t>(buffer)]; }
  [[nodiscard]] const Stage& stage(int id) const { return staged_.stages[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const Buffer& buffer_at(int id) const {
    return staged_.buffers[static_cast<std::size_t>(id)];
  }

  /// Small stages are better left to wait for their twins.
  bool is_urgent(int id) {
    if (entry(id).awaited > 0) return false;
    const ir::Ids reads = stage(id).reads();
    std::int64_t saved = 0;
    for (const int read : std::set<int>(reads.begin(), reads.end())) {
      if (buffer_at(read).role == Buffer::Role::temporary && readers_left(read).size() == 1)
        saved += buffer_at(read).bytes;
    }
    for (const int written : stage(id).writes()) saved -= buffer_at(written).bytes;
    return saved > early_bytes_allowed_;
  }

  /// A variable's new value also waits for the readers of its old one, so that it can take that one's memory.
  void find_dependencies() {
    std::map<int, std::vector<int>> readers, writers;
    for (int id = 0; id < static_cast<int>(entries_.size()); ++id) {
      const auto follow = [&](const std::vector<int>& earlier) {
        for (const int other : earlier) entry(other).followers.push_back(id);
        entry(id).awaited += static_cast<int>(earlier.size());
      };
      for (const int buffer : stage(id).reads()) follow(writers[buffer]);
      for (const int buffer : stage(id).writes()) follow(readers[buffer]);
      for (const Store& store : stage(id).kernel.stores) follow(readers[store.replaces]);
      for (const int buffer : stage(id).reads()) readers[buffer].push_back(id);
      for (const int buffer : stage(id).writes()) writers[buffer].push_back(id);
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
      if (entry(follower).awaited == 0) candidates_.insert(follower);
    }
    for (const int read : stage(id).reads()) {
      readers_left(read).erase(id);
      if (readers_left(read).size() == 1) candidates_.insert(*readers_left(read).begin());
    }
  }

  const Staged& staged_;
  std::int64_t early_bytes_allowed_;
  std::vector<Entry> entries_;                  // By stage.
  std::map<std::string, std::set<int>> ready_;  // By form: the stages that could run now.
  std::vector<std::set<int>> readers_left_;     // By buffer.
  std::set<int> candidates_;                    // The stages that may have become urgent.
};

}  // namespace sinter::jit
