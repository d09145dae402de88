// Tagged text, such as WikiNER: one sentence a line, as word|TAG word|TAG ...
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "vocabulary.hpp"

namespace samples {

struct TaggedWord {
  static constexpr std::int64_t unseen_tag = -1;

  std::string spelling;
  std::int64_t id;   ///< `unknown_id` if the training set has the word at most 5 times.
  std::int64_t tag;  ///< `unseen_tag` if the training set lacks it.
};

using TaggedSentence = std::vector<TaggedWord>;

struct TaggedText {
  explicit TaggedText(const std::filesystem::path& directory);

  Vocabulary words, tags;
  std::vector<TaggedSentence> train, dev;
};

}  // namespace samples
