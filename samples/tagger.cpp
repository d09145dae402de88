// A bidirectional LSTM learns to tag the names in WikiNER. It is written for one word at a time: Sinter
// batches what it can, across words and across sentences.
#include <sinter/sinter.hpp>

#include "text/tagging.hpp"

using namespace sinter;
using namespace samples;

struct Tagger {
  nn::Embedding<> words;
  BiLstm lstm{128, 50};
  nn::Linear<> hidden = glorot_linear(100, 32, {.bias = false}), output;
  SINTER_MODULE(Tagger, words, lstm, hidden, output);

  explicit Tagger(const TaggedText& data)
      : words(glorot_embedding(data.words.size(), 128)),
        output(glorot_linear(32, data.tags.size(), {.bias = false})) {}

  [[nodiscard]] std::vector<BiLstm::Context> read(const TaggedSentence& sentence) const {
    Vectors vectors;
    for (const TaggedWord& word : sentence) vectors.push_back(words(full({}, word.id)));
    return lstm(vectors);
  }

  [[nodiscard]] Tensor<> scores(const BiLstm::Context& context) const {
    return output(tanh(hidden(concat({context.left, context.right}, 0))));
  }
};

int main(int argc, char** argv) {
  return run(argc, argv, "Trains a BiLSTM to tag names.", text_recipe(1, "words"), train_tagger<Tagger>);
}
