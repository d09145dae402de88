// The tagger again, but a second LSTM spells out rare words, a byte at a time. So the network has another
// shape for each sentence.
#include <sinter/sinter.hpp>

#include "text/tagging.hpp"

using namespace sinter;
using namespace samples;

struct Speller {
  static constexpr std::int64_t mark = 256;  ///< Stands at both ends of a word.

  nn::Embedding<> bytes = glorot_embedding(mark + 1, 20);
  BiLstm lstm{20, 64};
  SINTER_MODULE(Speller, bytes, lstm);

  Tensor<> operator()(const std::string& word) const {
    Vectors vectors{bytes(full({}, mark))};
    for (const unsigned char byte : word) vectors.push_back(bytes(full<std::int64_t>({}, byte)));
    vectors.push_back(vectors.front());
    const std::vector<BiLstm::Context> contexts = lstm(vectors);
    return concat({contexts.back().left, contexts.front().right}, 0);
  }
};

struct Tagger {
  nn::Embedding<> words;
  Speller speller;
  BiLstm lstm{128, 50};
  nn::Linear<> hidden = glorot_linear(100, 32, {.bias = false}), output;
  SINTER_MODULE(Tagger, words, speller, lstm, hidden, output);

  explicit Tagger(const TaggedText& data)
      : words(glorot_embedding(data.words.size(), 128)),
        output(glorot_linear(32, data.tags.size(), {.bias = false})) {}

  [[nodiscard]] std::vector<BiLstm::Context> read(const TaggedSentence& sentence) const {
    Vectors vectors;
    for (const TaggedWord& word : sentence)
      vectors.push_back(word.id == unknown_id ? speller(word.spelling) : words(full({}, word.id)));
    return lstm(vectors);
  }

  [[nodiscard]] Tensor<> scores(const BiLstm::Context& context) const {
    return output(tanh(hidden(concat({context.left, context.right}, 0))));
  }
};

int main(int argc, char** argv) {
  return run(argc, argv, "Trains a BiLSTM to tag names, reading rare words byte by byte.",
             text_recipe(1, "words"), train_tagger<Tagger>);
}
