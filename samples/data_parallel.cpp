// The mlp or the cnn learns to classify Fashion-MNIST on several ranks, each of which takes a part of every
// batch:
//     mpirun -np 2 --bind-to none data_parallel --model cnn
#include <sinter/distributed.hpp>

#include <iostream>

#include "cnn.hpp"
#include "common/fashion_mnist.hpp"
#include "common/training.hpp"
#include "mlp.hpp"

using namespace sinter;
using namespace samples;

template <class Model>
void train(const Flags& flags, Model& model, optim::Optimizer optimizer) {
  const FashionMnist data(flags.data);
  distributed::synchronize(model);

  // One fused plan, in which gradients leave for the other ranks while the backward pass goes on.
  const auto step = compile([&](const Indices& batch) {
    const Indices own = distributed::shard(batch);
    const auto [loss, grads] = distributed::value_and_grad(model, own.size(), [&] {
      return cross_entropy(model(data.train.images(own)), data.train.labels(own));
    });
    optimizer.step(grads);
    return loss;
  });

  const double lr = optimizer.lr();
  Training training(flags, data.train.size(), model, optimizer);
  const optim::Schedule schedule = lr * optim::cosine_decay(training.steps());
  while (!training.done()) {
    optimizer.set_lr(schedule(training.step()));
    training.record(step(training.batch()));
  }

  distributed::synchronize(model);  // Each rank has kept its own batch-norm statistics.
  set_training(model, false);
  training.report("accuracy", data.test.mean_of([&](const Indices& batch) {
    const Indices own = distributed::shard(batch);
    const auto is_right = argmax(model(data.test.images(own)), 1) == data.test.labels(own);
    return distributed::all_reduce(sum(cast<float>(is_right)));
  }));
}

void train_chosen(const Flags& flags) {
  if (flags.choice("model", {"mlp", "cnn"}) == "mlp") {
    mlp::Mlp model;
    train(flags, model, optim::Adam(model, {.lr = 1e-3}));
  } else {
    cnn::Cnn model;
    train(flags, model, optim::SGD(model, {.lr = 0.01, .momentum = 0.9}));
  }
}

int main(int argc, char** argv) {
  // All the gradients of such small models would fit in one bucket of the usual size.
  const distributed::Session session({.bucket_bytes = 64 << 10});
  if (distributed::rank() != 0) std::cout.rdbuf(nullptr);
  return run(argc, argv,
             "Trains on Fashion-MNIST under mpirun, or alone. --batch counts the examples of all ranks.",
             {.epochs = 10, .batch = 128, .flags = {{"model", "mlp or cnn", "NAME", "mlp"}}}, train_chosen);
}
