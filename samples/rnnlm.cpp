// An LSTM learns to predict the next word of the Penn Treebank.
#include <sinter/sinter.hpp>

#include "common/training.hpp"
#include "text/layers.hpp"
#include "text/sentences.hpp"

using namespace sinter;
using namespace samples;

struct LanguageModel {
  nn::Embedding<> words;
  nn::LSTM<> lstm{128, 256};
  nn::Linear<> output;
  SINTER_MODULE(LanguageModel, words, lstm, output);

  explicit LanguageModel(std::int64_t vocabulary) : words(vocabulary, 128), output(256, vocabulary) {
    make_uniform(words.weight, 0.1);
    initialize_lstm(lstm.parameter("weight_ih_l0"), lstm.parameter("weight_hh_l0"),
                    lstm.parameter("bias_ih_l0"), lstm.parameter("bias_hh_l0"));
    make_uniform(output.weight, 0.5);
    output.bias.assign(zeros({vocabulary}));
  }
};

void train(const Flags& flags) {
  const Sentences data(flags.data, flags.batch);
  LanguageModel model(data.words.size());
  optim::Adam optimizer(model);

  const auto output_loss = compile([&](const Tensor<>& states, const Indices& targets) {
    return cross_entropy(model.output(reshape(states, {-1, 256})), targets,
                         {.ignore_index = SentenceBatch::padding, .reduction = Reduction::sum});
  });
  const auto loss_of = [&](const SentenceBatch& batch) {
    const Tensor<> vectors = model.words(tensor(batch.inputs, {batch.length, batch.size}));
    return output_loss(model.lstm(vectors).first, tensor(batch.targets));
  };

  Training training(flags, ReadyBatches{data.train.size()}, model, optimizer);
  while (!training.done()) {
    const SentenceBatch& batch = data.train[training.batch_on_host()[0]];
    const auto [loss, grads] = value_and_grad(model, [&] { return loss_of(batch); });
    optimizer.step(grads);
    training.record(loss / batch.words, batch.words);
  }

  double loss = 0, words = 0;
  for (const SentenceBatch& batch : data.dev) {
    loss += loss_of(batch).item();
    words += static_cast<double>(batch.words);
  }
  training.report("perplexity", std::exp(loss / words));
}

int main(int argc, char** argv) {
  return run(argc, argv, "Trains an LSTM language model on the Penn Treebank.", text_recipe(64, "words"),
             train);
}
