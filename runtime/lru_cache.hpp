// A small map that forgets what was used least recently.
#pragma once

#include <sinter/ir/small_vector.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sinter::runtime {

using Key = std::vector<std::int64_t>;

template <class T>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// The entry for `key`, made as `T{}` if there is none. The reference lasts until the next call.
  T& operator[](const Key& key) {
    auto found = entries_.find(key);
    if (found == entries_.end()) {
      // A linear search is cheap beside whatever the miss is about to cost.
      const auto is_staler = [](const auto& a, const auto& b) {
        return a.second.last_use < b.second.last_use;
      };
      if (entries_.size() == capacity_)
        entries_.erase(std::min_element(entries_.begin(), entries_.end(), is_staler));
      found = entries_.try_emplace(key).first;
    }
    found->second.last_use = ++clock_;
    return found->second.value;
  }

 private:
  struct Entry {
    T value{};
    std::uint64_t last_use = 0;
  };

  std::size_t capacity_;
  std::uint64_t clock_ = 0;
  std::unordered_map<Key, Entry, ir::IntsHash> entries_;
};

}  // namespace sinter::runtime
