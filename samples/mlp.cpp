// A multilayer perceptron learns to classify Fashion-MNIST.
#include "mlp.hpp"

#include "common/fashion_mnist.hpp"
#include "common/training.hpp"

using namespace sinter;
using namespace samples;

void train(const Flags& flags) {
  const FashionMnist data(flags.data);
  mlp::Mlp model;
  const double lr = 1e-3;
  optim::Adam optimizer(model, {.lr = lr});

  // One fused plan: gathering the batch, forward, backward and the update.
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
  training.report("accuracy", data.test.accuracy(std::cref(model)));
}

int main(int argc, char** argv) {
  return run(argc, argv, "Trains a 784-256-128-10 perceptron on Fashion-MNIST.", {.epochs = 10, .batch = 128},
             train);
}
