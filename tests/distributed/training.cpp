// Dense gradients and computed state, on three ranks.
#include "support.hpp"

namespace sinter::test {
namespace {

TEST_SUITE_BEGIN("ranks");

TEST_CASE_FIXTURE(ThreeRanks, "unequal and empty shards are weighted by their counts") {
  Parameter<> w(full({}, 0.0F)), rare(full({}, 0.0F));
  auto model = std::tie(w, rare);
  const auto step = [&](const Tensor<>& targets) {
    const auto [loss, grads] =
        distributed::value_and_grad(model, targets.size(), [&] { return mean(square(w - targets) / 2); });
    CHECK_FALSE(grads.contains(rare));
    return std::pair(loss, grads[w]);
  };
  const Tensor<> targets =
      tensor(std::vector<std::vector<float>>{{1, 2, 3}, {10}, {}}[static_cast<std::size_t>(rank)]);
  check_throws<Error>([&] { step(targets); }, {"distributed::synchronize(model)"});
  distributed::synchronize(model);
  // PyTorch gives these for all four targets in one process. The mean of the ranks' gradients would be -6.
  for (const auto& [loss, slope] : {step(targets), compile(step)(targets)}) {
    check_close(loss, {14.25});
    check_close(slope, {-4});
  }

  // Each rank's loss may reach other parameters, or none. The count may be a tensor.
  const auto [results, grads] = distributed::value_and_grad(model, full({}, rank + 1), [&] {
    return std::pair(rank == 0 ? Tensor<>(w) : rank == 1 ? Tensor<>(rare) : full({}, 4.0F), rank);
  });
  CHECK(results.second == rank);
  check_close(results.first, {2});
  check_close(grads[w], {1.0 / 6});
  check_close(grads[rare], {2.0 / 6});
}

TEST_CASE("with no examples at all, the loss is 0 on one rank as on several") {
  {
    const ThreeRanks job;
    check_equal(distributed::weighted(tensor<float>({NAN}), 0), {0});
  }
  const distributed::Session alone({.communicator = MPI_COMM_SELF});
  check_equal(distributed::weighted(tensor<float>({NAN}), 0), {0});
}

struct Layers {
  nn::Linear<> first{4, 4}, second{4, 4}, third{4, 4};
  SINTER_MODULE(Layers, first, second, third);

  [[nodiscard]] Tensor<> loss(const Tensor<>& x) const {
    return mean(square(third(tanh(second(tanh(first(x)))))));
  }
};

TEST_CASE_FIXTURE(ThreeRanks, "ranks train the model that one process would") {
  Layers model;
  distributed::synchronize(model);
  Layers alone = clone(model);
  optim::SGD optimizer(model, {.lr = 0.5}), lone_optimizer(alone, {.lr = 0.5});
  const auto step = [&](const Tensor<>& batch) {
    const Tensor<> own = distributed::shard(batch);
    const auto [loss, grads] =
        distributed::value_and_grad(model, own.shape()[0], [&] { return model.loss(own); });
    optimizer.step(grads);
    return loss;
  };
  const auto compiled = compile(step);
  const auto lone_step = compile([&](const Tensor<>& batch) {
    const auto [loss, grads] = value_and_grad(alone, [&] { return alone.loss(batch); });
    lone_optimizer.step(grads);
    return loss;
  });

  std::vector<float> values(28);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i));
  const Tensor<> batch = tensor(values, {7, 4});
  if (rank == 0) check_mentions(explain(compiled, batch), {"collective"});  // It asks no other rank.
  for (int i = 0; i < 7; ++i) {                                             // Enough for a GPU to replay.
    const std::int64_t before = distributed::bytes_exchanged();
    const Tensor<> loss = i == 0 ? step(batch) : compiled(batch);
    CHECK(distributed::bytes_exchanged() - before == 8 + 4 * (1 + parameter_count(model)));
    check_close(loss, numbers(lone_step(batch)));
  }
  check_close(model.first.weight, numbers(alone.first.weight));
  check_same_on_all_ranks<float>(model.first.weight);
}

TEST_CASE_FIXTURE(ThreeRanks, "buckets leave during the backward pass" *
                                  doctest::skip(jit::system::environment("SINTER_DEVICE") == "reference")) {
  std::vector<Parameter<>> weights(6);
  for (Parameter<>& weight : weights) weight = Parameter(tensor(std::vector<float>(16, 0.25), {4, 4}));
  distributed::synchronize(weights);
  const auto slopes = [&](const Tensor<>& x) {
    const auto [loss, grads] = value_and_grad(weights, [&] {
      Tensor<> y = x;
      for (const Parameter<>& weight : weights) y = matmul(y, weight);
      return sum(y * x);
    });
    return distributed::all_reduce(grads)[weights[0]];
  };
  const Tensor<> x = tensor(std::vector<float>(8, 1), {2, 4});
  for (const bool compiles : {false, true}) {
    const std::int64_t before = runtime::traffic().overlapped_steps;
    check_equal(compiles ? compile(slopes)(x) : slopes(x), Numbers(16, 3 * 2));
    // Each weight fills a bucket. Once the last layer's has left, the other five have nine products to do.
    CHECK(runtime::traffic().overlapped_steps - before >= 9);
  }
}

TEST_CASE_FIXTURE(ThreeRanks, "computed state follows rank 0's") {
  nn::BatchNorm<> norm(2);
  const auto base = static_cast<float>(rank);
  eval(norm(tensor<float>({base, 10, base + 2, 30}, {2, 2})));
  check_close(norm.running_mean, {0.1 * (rank + 1), 2});
  distributed::synchronize(norm);
  check_close(norm.running_mean, {0.1, 2});
  check_throws<TraceError>(compile([&] { distributed::synchronize(norm); }), {"inside a compiled function"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
