// Text for a language model, such as the Penn Treebank: one sentence a line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "vocabulary.hpp"

namespace samples {

/// Sentences side by side. Both tables are (length, size), row by row.
struct SentenceBatch {
  static constexpr std::int64_t boundary = 1;    ///< The word <s>, which starts and ends a sentence.
  static constexpr std::int64_t padding = -100;  ///< The target past a sentence's end.

  std::int64_t length = 0, size = 0;
  std::int64_t words = 0;  ///< Targets that are not padding.
  std::vector<std::int64_t> inputs{}, targets{};
};

/// Sentences are sorted by length before they are batched, so that there is little padding.
struct Sentences {
  Sentences(const std::filesystem::path& directory, std::int64_t batch_size);

  Vocabulary words;
  std::vector<SentenceBatch> train, dev;
};

}  // namespace samples
