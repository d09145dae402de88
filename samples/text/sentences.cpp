#include "sentences.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <span>
#include <utility>

#include "lines.hpp"

namespace samples {
namespace {

using WordIds = std::vector<std::int64_t>;

/// The first sentence is the longest.
SentenceBatch side_by_side(std::span<const WordIds> sentences) {
  const std::size_t size = sentences.size(), length = sentences[0].size() + 1;
  SentenceBatch batch{.length = static_cast<std::int64_t>(length),
                      .size = std::ssize(sentences),
                      .inputs = WordIds(length * size, SentenceBatch::boundary),
                      .targets = WordIds(length * size, SentenceBatch::padding)};
  for (std::size_t column = 0; column < size; ++column) {
    std::size_t at = column;
    for (const std::int64_t word : sentences[column]) {
      batch.targets[at] = batch.inputs[at + size] = word;
      at += size;
    }
    batch.targets[at] = SentenceBatch::boundary;
    batch.words += std::ssize(sentences[column]) + 1;
  }
  return batch;
}

std::vector<SentenceBatch> read_batches(const std::filesystem::path& file, std::size_t batch_size,
                                        const std::function<std::int64_t(std::string_view)>& id_of) {
  std::map<std::size_t, std::vector<WordIds>, std::greater<>> by_length;
  for_each_line(file, [&](const Line& line) {
    WordIds sentence;
    for (const std::string_view word : line.words()) sentence.push_back(id_of(word));
    by_length[sentence.size()].push_back(std::move(sentence));
  });
  std::vector<WordIds> sentences;
  for (auto& [length, alike] : by_length)
    std::move(alike.begin(), alike.end(), std::back_inserter(sentences));
  std::vector<SentenceBatch> batches;
  for (std::size_t first = 0; first < sentences.size(); first += batch_size)
    batches.push_back(side_by_side({&sentences[first], std::min(batch_size, sentences.size() - first)}));
  return batches;
}

}  // namespace

Sentences::Sentences(const std::filesystem::path& directory, std::int64_t batch_size) {
  const Splits files = find_splits(directory, {"the Penn Treebank", "ptb", "data/text"});
  words.add(unknown_word);
  words.add("<s>");
  const auto size = static_cast<std::size_t>(batch_size);
  train = read_batches(files.train, size, [&](std::string_view word) { return words.add(word); });
  dev = read_batches(files.dev, size, [&](std::string_view word) { return words.find(word); });
}

}  // namespace samples
