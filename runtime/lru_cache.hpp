// A small map that forgets what was used least recently.
#pragma once

#include <sinter/ir/small_vector.hpp>
#include <sinter/jit/system/fork.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sinter::runtime {

using Key = std::vector<std::int64_t>;
/// For the lookups that are made for each node, which must not allocate.
using ShortKey = ir::SmallVector<std::int64_t, 32>;

/// Guards the caches of routines, forms and traces. All of these are one mutex, so that fork() can wait for
/// it, and a thread may take it again. It may be taken under `lock_devices`, but not the other way round.
class CacheMutex {
 public:
  static void lock() {
    if (depth++ == 0) jit::system::fork_safe_mutex<1>().lock();
  }

  static void unlock() {
    if (--depth == 0) jit::system::fork_safe_mutex<1>().unlock();
  }

 private:
  static constinit inline thread_local int depth = 0;
};

template <class T>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}
  LruCache(const LruCache&) = delete;
  LruCache& operator=(const LruCache&) = delete;

  /// The entry for `key`, made as `T{}` if there is none. The reference lasts until the next call.
  template <class Numbers = Key>
  T& operator[](const Numbers& key) {
    if (last_ != nullptr && AsKey()(last_->first, key)) return last_->second.value;
    last_ = nullptr;
    auto found = entries_.find(key);
    if (found == entries_.end()) {
      // A linear search is cheap beside whatever the miss is about to cost.
      const auto is_staler = [](const auto& a, const auto& b) {
        return a.second.last_use < b.second.last_use;
      };
      if (entries_.size() == capacity_)
        entries_.erase(std::min_element(entries_.begin(), entries_.end(), is_staler));
      found = entries_.try_emplace(Key(key.begin(), key.end())).first;
    }
    found->second.last_use = ++clock_;
    last_ = &*found;
    return found->second.value;
  }

 private:
  struct Entry {
    T value{};
    std::uint64_t last_use = 0;
  };

  /// Lets any range of numbers find a `Key`.
  struct AsKey : ir::IntsHash {
    using is_transparent = void;
    using ir::IntsHash::operator();

    bool operator()(const auto& a, const auto& b) const {
      // With a predicate this is a loop, which for a few words is quicker than a call of memcmp.
      return std::equal(a.begin(), a.end(), b.begin(), b.end(), std::equal_to<std::int64_t>());
    }
  };

  std::size_t capacity_;
  std::uint64_t clock_ = 0;
  std::unordered_map<Key, Entry, AsKey, AsKey> entries_;
  std::pair<const Key, Entry>* last_ = nullptr;  // It is mostly asked for again, which then takes no hashing.
};

}  // namespace sinter::runtime
