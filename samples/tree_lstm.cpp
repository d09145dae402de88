// A tree-shaped LSTM learns the sentiment of each phrase in the Stanford Sentiment Treebank. It is written as
// a recursion over one tree: Sinter batches the nodes, within a tree and across trees.
#include <sinter/sinter.hpp>

#include "common/training.hpp"
#include "text/layers.hpp"
#include "text/trees.hpp"

using namespace sinter;
using namespace samples;

constexpr std::int64_t width = 128;

struct Phrase {
  Tensor<> h, c;
  SINTER_MODULE(Phrase, h, c);
};

struct TreeLstm {
  nn::Embedding<> words;
  nn::Linear<> leaf = glorot_linear(width, 3 * width), inner = glorot_linear(2 * width, 3 * width);
  nn::Linear<> keep_left = glorot_linear(width, width), keep_right = glorot_linear(width, width);
  nn::Linear<> output = glorot_linear(width, Tree::labels, {.bias = false});
  SINTER_MODULE(TreeLstm, words, leaf, inner, keep_left, keep_right, output);
};

/// `gates` are the input gate, the output gate and the update; `kept` is from the children's memories.
Phrase phrase_from(const Tensor<>& gates, const Tensor<>& kept) {
  const auto gate = [&](int i) { return slice(gates, 0, i * width, (i + 1) * width); };
  const Tensor<> c = sigmoid(gate(0)) * tanh(gate(2)) + kept;
  return {sigmoid(gate(1)) * tanh(c), c};
}

void train(const Flags& flags) {
  const Treebank data(flags.data);
  TreeLstm model{glorot_embedding(data.words.size(), width)};
  optim::Adam optimizer(model, {.sparse = true});

  // Each call is one node of the graph, whatever it holds.
  const auto leaf =
      compile([&](const Id& word) { return phrase_from(model.leaf(model.words(word)), zeros({})); });
  const auto join = compile([&](const Phrase& left, const Phrase& right) {
    return phrase_from(
        model.inner(concat({left.h, right.h}, 0)),
        sigmoid(model.keep_left(left.h)) * left.c + sigmoid(model.keep_right(right.h)) * right.c);
  });
  const auto phrase_loss =
      compile([&](const Tensor<>& h, const Id& label) { return cross_entropy(model.output(h), label); });

  const std::function<Phrase(const Tree&, Vectors*)> encode = [&](const Tree& tree, Vectors* losses) {
    Phrase phrase;
    if (tree.children.empty()) {
      phrase = leaf(tree.word);
    } else {
      const Phrase left = encode(tree.children[0], losses);
      phrase = join(left, encode(tree.children[1], losses));
    }
    if (losses != nullptr) losses->push_back(phrase_loss(phrase.h, tree.label));
    return phrase;
  };

  Training training(flags, std::ssize(data.train), model, optimizer);
  while (!training.done()) {
    Vectors losses;
    const auto [loss, grads] = value_and_grad(model, [&] {
      for (const std::size_t i : training.batch_on_host()) encode(data.train[i], &losses);
      return sum(losses);
    });
    optimizer.step(grads);
    training.record(loss / std::ssize(losses));
  }

  Vectors hits;
  for (const Tree& tree : data.dev)
    hits.push_back(cast<float>(argmax(model.output(encode(tree, nullptr).h), 0) == tree.label));
  training.report("accuracy", sum(hits).item() / static_cast<double>(hits.size()));
}

int main(int argc, char** argv) {
  return run(argc, argv, "Trains a tree LSTM on the Stanford Sentiment Treebank.",
             text_recipe(1, "sentences"), train);
}
