// The Stanford Sentiment Treebank: one binary tree a line, as (3 (2 a) (4 gem)).
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "vocabulary.hpp"

namespace samples {

struct Tree {
  static constexpr std::int64_t labels = 5;
  /// Deeper trees are refused, so that code may recurse over any that has been read.
  static constexpr int deepest = 1000;

  std::int64_t label = 0;
  std::int64_t word = unknown_id;  ///< Of a leaf.
  std::vector<Tree> children{};    ///< None or two.
};

struct Treebank {
  explicit Treebank(const std::filesystem::path& directory);

  Vocabulary words;
  std::vector<Tree> train, dev;
};

}  // namespace samples
