#include "tagged.hpp"

#include <cstddef>
#include <unordered_map>

#include "lines.hpp"

namespace samples {
namespace {

std::vector<TaggedSentence> read_tagged(const std::filesystem::path& file,
                                        const std::function<std::int64_t(std::string_view)>& id_of_tag) {
  std::vector<TaggedSentence> sentences;
  for_each_line(file, [&](const Line& line) {
    TaggedSentence& sentence = sentences.emplace_back();
    for (const std::string_view pair : line.words()) {
      const std::size_t bar = pair.rfind('|');  // A word may have one too.
      if (bar == std::string_view::npos || bar == 0 || bar + 1 == pair.size())
        line.fail(excerpt(pair) + " is not of the form word|TAG.");
      sentence.push_back({std::string(pair.substr(0, bar)), unknown_id, id_of_tag(pair.substr(bar + 1))});
    }
  });
  return sentences;
}

}  // namespace

TaggedText::TaggedText(const std::filesystem::path& directory) {
  const Splits files = find_splits(directory, {"WikiNER", "wikiner", "data/tags", "neubig/nn4nlp-code"});
  train = read_tagged(files.train, [&](std::string_view tag) { return tags.add(tag); });
  dev = read_tagged(files.dev, [&](std::string_view tag) { return tags.find(tag, TaggedWord::unseen_tag); });

  constexpr std::int64_t rare = 5;
  words.add(unknown_word);
  std::unordered_map<std::string_view, std::int64_t> counts;
  for (const TaggedSentence& sentence : train) {
    for (const TaggedWord& word : sentence) {
      if (++counts[word.spelling] == rare + 1) words.add(word.spelling);
    }
  }
  for (std::vector<TaggedSentence>* split : {&train, &dev}) {
    for (TaggedSentence& sentence : *split) {
      for (TaggedWord& word : sentence) word.id = words.find(word.spelling);
    }
  }
}

}  // namespace samples
