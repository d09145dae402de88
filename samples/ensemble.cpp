// Several small nets learn Fashion-MNIST together, by negative-correlation learning (Liu and Yao, 1999).
#include <sinter/sinter.hpp>

#include <iostream>

#include "common/fashion_mnist.hpp"
#include "common/training.hpp"

using namespace sinter;
using namespace samples;

template <class T>
struct Ensemble {
  struct Member {
    nn::Linear<T> hidden{784, 32}, output{32, 10};
    SINTER_MODULE(Member, hidden, output);
  };

  std::vector<Member> members;
  SINTER_MODULE(Ensemble, members);

  explicit Ensemble(std::int64_t count) : members(static_cast<std::size_t>(count)) {}

  /// Probabilities: (members, images, classes).
  Tensor<T> operator()(const Tensor<>& images) const {
    const Tensor<T> x = cast<T>(reshape(images, {-1, 784}));
    std::vector<Tensor<T>> logits;
    logits.reserve(members.size());
    for (const Member& member : members) logits.push_back(member.output(tanh(member.hidden(x))));
    return softmax(stack(logits, 0), -1);
  }

  /// Each member is drawn to the label, and pushed from the others. At 0 for `lambda` they learn apart; at 1
  /// only the error of their mean counts.
  [[nodiscard]] Tensor<T> loss(const LabelledImages& data, const Indices& batch, double lambda) const {
    const Tensor<T> each = (*this)(data.images(batch)), target = one_hot<T>(data.labels(batch), 10);
    return sum(square(each - target) - lambda * square(each - mean(each, 0))) /
           (batch.size() * members.size());
  }
};

optim::Optimizer choose_optimizer(const Flags& flags, const Ensemble<float>& model) {
  const std::string name =
      flags.choice("optimizer", {"sgd", "rmsprop", "adadelta", "adagrad", "adam", "adamw"});
  if (name == "sgd") return optim::SGD(model, {.lr = 0.2, .momentum = 0.9});
  if (name == "rmsprop") return optim::RMSProp(model, {.lr = 1e-3});
  if (name == "adadelta") return optim::Adadelta(model, {.lr = 2});
  if (name == "adagrad") return optim::Adagrad(model, {.lr = 0.03});
  if (name == "adam") return optim::Adam(model, {.lr = 3e-3});
  return optim::AdamW(model, {.lr = 3e-3});
}

/// In double, where a finite difference is good to many digits.
void check_gradients(std::int64_t count, const LabelledImages& data, const Indices& batch, double lambda) {
  const Ensemble<double> model(count);
  const GradientReport report =
      check_sampled_gradient(model, [&] { return model.loss(data, batch, lambda); });
  std::cout << report << '\n';
  if (!report.passed) throw std::runtime_error("the gradients are wrong, so nothing was trained.");
}

void train(const Flags& flags) {
  const double lambda = flags.real("lambda", 0, 1);
  const std::int64_t count = flags.integer("members", 1, 64);
  const FashionMnist data(flags.data);
  if (flags.has("check-gradients"))
    check_gradients(count, data.train, arange(std::min<std::int64_t>(8, data.train.size())), lambda);

  Ensemble<float> model(count);
  optim::Optimizer optimizer = choose_optimizer(flags, model);
  const double lr = optimizer.lr();
  const auto step = compile([&](const Indices& batch) {
    const auto [loss, grads] = value_and_grad(model, [&] { return model.loss(data.train, batch, lambda); });
    optimizer.step(grads);
    return loss;
  });

  Training training(flags, data.train.size(), model, optimizer);
  const optim::Schedule schedule = lr * optim::cosine_decay(training.steps());
  while (!training.done()) {
    optimizer.set_lr(schedule(training.step()));
    training.record(step(training.batch()));
  }

  std::vector<double> alone(model.members.size());
  for (std::size_t i = 0; i < alone.size(); ++i)
    alone[i] = data.test.accuracy([&](const Tensor<>& x) { return model(x)[i]; });
  training.report("accuracy", data.test.accuracy([&](const Tensor<>& x) { return mean(model(x), 0); }),
                  alone);
}

int main(int argc, char** argv) {
  return run(argc, argv, "Trains an ensemble of 784-32-10 perceptrons on Fashion-MNIST.",
             {.epochs = 5,
              .batch = 128,
              .flags = {{"members", "Nets in the ensemble", "N", "4"},
                        {"lambda", "How hard the nets are pushed to differ, from 0 to 1", "X", "0.5"},
                        {"optimizer", "sgd, rmsprop, adadelta, adagrad, adam or adamw", "NAME", "adam"},
                        {"check-gradients", "First compare some gradients with finite differences"}}},
             train);
}
