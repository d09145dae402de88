// Numbers words, or tags, in the order that they are first met.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace samples {

/// Every vocabulary of words starts with the one that stands for all others.
constexpr std::string_view unknown_word = "<unk>";
constexpr std::int64_t unknown_id = 0;

class Vocabulary {
 public:
  /// The word's number, which is a new one if need be.
  std::int64_t add(std::string_view word) {
    return ids_.try_emplace(std::string(word), size()).first->second;
  }

  [[nodiscard]] std::int64_t find(std::string_view word, std::int64_t otherwise = unknown_id) const {
    const auto found = ids_.find(std::string(word));
    return found == ids_.end() ? otherwise : found->second;
  }

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(ids_.size()); }

 private:
  std::unordered_map<std::string, std::int64_t> ids_;
};

}  // namespace samples
