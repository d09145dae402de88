// A convolutional net with batch normalisation learns to classify Fashion-MNIST.
#include "cnn.hpp"

#include "common/fashion_mnist.hpp"
#include "common/training.hpp"

using namespace sinter;
using namespace samples;

void train(const Flags& flags) {
  const FashionMnist data(flags.data);
  cnn::Cnn model;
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
