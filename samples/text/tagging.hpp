// The training loop of both taggers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "common/training.hpp"
#include "layers.hpp"
#include "tagged.hpp"

namespace samples {

/// A `Tagger` can `read` a sentence, and give the `scores` of the tags in a word's context.
template <class Tagger>
void train_tagger(const Flags& flags) {
  using namespace sinter;
  const TaggedText data(flags.data);
  Tagger model(data);
  optim::Adam optimizer(model, {.sparse = true});

  // Each call is one node of the graph, whatever it holds.
  const auto word_loss = compile([&](const BiLstm::Context& context, const Id& tag) {
    return cross_entropy(model.scores(context), tag);
  });
  const auto is_right = compile([&](const BiLstm::Context& context, const Id& tag) {
    return cast<float>(argmax(model.scores(context), 0) == tag);
  });
  const auto add_terms = [&](const auto& term, const TaggedSentence& sentence, Vectors& terms) {
    const std::vector<BiLstm::Context> contexts = model.read(sentence);
    for (std::size_t i = 0; i < sentence.size(); ++i) terms.push_back(term(contexts[i], sentence[i].tag));
  };

  Training training(flags, std::ssize(data.train), model, optimizer);
  while (!training.done()) {
    Vectors losses;
    const auto [loss, grads] = value_and_grad(model, [&] {
      for (const std::size_t i : training.batch_on_host()) add_terms(word_loss, data.train[i], losses);
      return sum(losses);
    });
    optimizer.step(grads);
    training.record(loss / std::ssize(losses), losses.size());
  }

  Vectors hits;
  for (const TaggedSentence& sentence : data.dev) add_terms(is_right, sentence, hits);
  training.report("accuracy", sum(hits).item() / static_cast<double>(hits.size()));
}

}  // namespace samples
