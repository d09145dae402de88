// A convolutional net with batch normalisation learns to classify Fashion-MNIST.
#include <sinter/sinter.hpp>

#include "common/fashion_mnist.hpp"
#include "common/training.hpp"

using namespace sinter;
using namespace samples;

/// Halves an image's height and width.
struct Block {
  nn::Conv2d<> conv;
  nn::BatchNorm<> norm;
  SINTER_MODULE(Block, conv, norm);

  Block(int inputs, int outputs) : conv(inputs, outputs, 3, {.padding = 1, .bias = false}), norm(outputs) {}

  Tensor<> operator()(const Tensor<>& x) const { return max_pool2d(relu(norm(conv(x))), {.window = 2}); }
};

struct Cnn {
  Block first{1, 32}, second{32, 64};
  nn::Linear<> output{3136, 10};  // 7 x 7 pixels of 64 channels.
  SINTER_MODULE(Cnn, first, second, output);

  Tensor<> operator()(const Tensor<>& images) const {
    // Convolutions keep the channels last in memory, so flattening in that order copies nothing.
    return output(reshape(permute(second(first(images)), {0, 2, 3, 1}), {-1, 3136}));
  }
};

void train(const Flags& flags) {
  const FashionMnist data(flags.data);
  Cnn model;
  const double lr = 0.01;
  optim::SGD optimizer(model, {.lr = lr, .momentum = 0.9});

  const auto step = compile([&](const Indices& batch) {
    const auto [loss, grads] = value_and_grad(
        model, [&] { return cross_entropy(model(data.train.images(batch)), data.train.labels(batch)); });
    optimizer.step(grads);
    return loss;
  });

  Training training(flags, data.train.size(), model, optimizer);
  const optim::Schedule schedule = lr * optim::cosine_decay(training.steps());
  while (!training.done()) {
    optimizer.set_lr(schedule(training.step()));
    training.record(step(training.batch()));
  }
  set_training(model, false);
  training.report("accuracy", data.test.accuracy(std::cref(model)));
}

int main(int argc, char** argv) {
  return run(argc, argv, "Trains a convolutional net of two blocks on Fashion-MNIST.",
             {.epochs = 3, .batch = 64}, train);
}
