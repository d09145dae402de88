// Modules and their variables, and what a training step costs and guarantees.
#include "optimizers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::test {
namespace {

struct Block {
  nn::Linear<> layer{2, 2, {.bias = false}};
  State<std::int64_t> calls{zeros<std::int64_t>({})};
  SINTER_MODULE(Block, layer, calls);
};

struct Network {
  std::vector<Block> blocks{2};
  std::optional<nn::Linear<double>> head;
  std::array<Parameter<>, 1> scales{Parameter<>(ones({1}))};
  SINTER_MODULE(Network, blocks, head, scales);
};

// A copy would be an alias.
static_assert(!std::is_copy_constructible_v<Parameter<>> && !std::is_copy_assignable_v<Parameter<>>);
static_assert(!std::is_constructible_v<State<>, State<>&> &&
              !std::is_constructible_v<optim::SGD, optim::SGD&>);
static_assert(!std::is_copy_constructible_v<Network> && std::is_move_constructible_v<Network>);

std::int64_t kernels_made() { return stats().compilations + stats().disk_hits; }

}  // namespace

TEST_SUITE_BEGIN("training");

TEST_CASE("variables are named as in PyTorch") {
  Network network;
  CHECK(names_in(network) ==
        "blocks.0.layer.weight blocks.0.calls blocks.1.layer.weight blocks.1.calls scales.0 ");
  network.head.emplace(2, 1);
  check_mentions(names_in(network), {" head.weight head.bias "});
  check_mentions(names_in(optim::Adam(network)),
                 {"optimizer.lr ", " optimizer.blocks.1.layer.weight.exp_avg "});
}

TEST_CASE("Linear acts on the last axis") {
  nn::Linear<> layer(2, 3);
  layer.weight.assign(tensor<float>({1, 0, 0, 1, 1, 1}, {3, 2}));
  layer.bias.assign(tensor<float>({10, 20, 30}));
  check_equal(layer(tensor<float>({1, 2})), {11, 22, 33});
  check_equal(layer(tensor<float>({1, 2, 3, 4}, {2, 1, 2})), {11, 22, 33, 13, 24, 37});
  check_equal(nn::Linear<>(2, 3, {.bias = false})(zeros({2})), {0, 0, 0});
  check_throws<ShapeError>([&] { layer(ones({2, 3})); }, {"Linear", "(2, 3)", "size 2", this_line()});
  check_throws<ShapeError>([] { nn::Linear<>(-1, 3); }, {"Linear", "(3, -1)", this_line()});
}

TEST_CASE("Linear starts uniform within 1 / sqrt(inputs)") {
  const auto [lowest, highest] = std::ranges::minmax(numbers(nn::Linear<>(16, 64).weight));
  CHECK((lowest >= -0.25 && lowest < -0.24));
  CHECK((highest > 0.24 && highest <= 0.25));
}

TEST_CASE("an empty batch has zero gradients") {
  const nn::Linear<> layer(3, 2);
  const auto [loss, gradients] = value_and_grad(layer, [&] { return sum(layer(zeros({0, 3}))); });
  check_equal(gradients[layer.weight], Numbers(6, 0));
  check_equal(gradients[layer.bias], {0, 0});
}

TEST_CASE("a thousand steps with a changing rate and beta1 trace, compile and allocate nothing") {
  Parameter<double> w(ones<double>({1}));
  optim::Adam optimizer(w);
  int traces = 0;
  const Action step = compiled_if(true, [&] { ++traces, optimizer.step(slope_of(w)); });
  double want = 1, first = 0, second = 0;
  std::int64_t kernels = 0, allocations = 0;
  for (int t = 1; t <= 1000; ++t) {
    const double lr = 1e-3 * (1 - t / 2000.0), beta1 = 0.95 - t / 10000.0;
    optimizer.set_lr(lr);
    optimizer.set("beta1", beta1);
    step();
    if (t == 1) kernels = kernels_made();
    if (t == 3) allocations = stats().allocations;
    first = beta1 * first + (1 - beta1) * want;
    second = 0.999 * second + (1 - 0.999) * want * want;
    want -= lr * first / (1 - std::pow(beta1, t)) / (std::sqrt(second / (1 - std::pow(0.999, t))) + 1e-8);
  }
  check_close(w, {want});
  CHECK(traces == 1);
  CHECK(kernels_made() == kernels);
  CHECK(stats().allocations == allocations);
}

TEST_CASE("fifty parameters of different shapes share a few launches, and are updated in place") {
  std::vector<Parameter<>> all;
  all.reserve(50);
  for (int i = 0; i < 50; ++i) all.emplace_back(i % 2 == 0 ? ones({i + 2, 5}) : ones({i + 2}));
  const auto total = [&] {
    Tensor<> sum_so_far = zeros({});
    for (const Parameter<>& w : all) sum_so_far += sum(w * w);
    return sum_so_far;
  };
  const Gradients gradients = value_and_grad(all, total).second;
  optim::Adam optimizer(all, {.lr = 0.125});
  optimizer.step(gradients);
  const Stats warm = stats();
  optimizer.step(gradients);
  // The scalars that all share, the step counts, and the elements. A GPU's launch may not hold all fifty.
  CHECK(stats().launches - warm.launches <= 4);
  if (default_device() != Device::reference()) CHECK(stats().allocations == warm.allocations);
  check_close(all.back(), Numbers(51, 0.75));
}

TEST_CASE("a new learning rate traces and compiles nothing") {
  Parameter<> w(ones({1}));
  optim::SGD optimizer(w, {.lr = 0.1});
  int traces = 0;
  const auto step = compile([&] { ++traces, descend(optimizer, w); });
  step();
  check_close(w, {0.9});
  const std::int64_t kernels = kernels_made();
  for (const auto& [rate, after] : {std::pair(0.2, 0.72), std::pair(0.3, 0.504)}) {
    optimizer.set_lr(rate);
    step();
    check_close(w, {after});
  }
  CHECK(optimizer.lr() == 0.3);
  CHECK(traces == 1);
  CHECK(kernels_made() == kernels);
}

TEST_CASE("an unreached parameter neither decays nor counts steps") {
  Parameter<> early(ones({1})), late(ones({1}));
  optim::Adam optimizer(std::tie(early, late), {.lr = 0.1, .weight_decay = 0.5});
  descend(optimizer, early);
  check_equal(late, {1});
  descend(optimizer, late);
  check_close(early, {0.9});
  check_close(late, {0.9});
}

TEST_CASE("a parameter that is never reached is named in one warning") {
  Network network;
  optim::SGD optimizer(std::tie(network.scales, network.blocks[1]));
  const auto step = compile([&] { descend(optimizer, network.scales[0]); });
  const auto warnings_in = [&](int steps) {
    return standard_error_of([&] {
      for (int i = 0; i < steps; ++i) step();
    });
  };
  step();  // Setting up a device may warn too.
  CHECK(warnings_in(98).empty());
  check_mentions(warnings_in(1), {"\"1.layer.weight\"", "100 steps"});
  CHECK(warnings_in(100).empty());
}

TEST_CASE("a parameter and its optimizer keep their bond when moved") {
  Parameter<> w(ones({1}));
  optim::SGD optimizer(w, {.lr = 0.25});
  const Tensor before = w;
  const Parameter<> moved = std::move(w);
  optim::SGD moved_optimizer = std::move(optimizer);
  descend(moved_optimizer, moved);
  check_equal(moved, {0.75});
  check_equal(before, {1});
}

TEST_CASE("training carries on after move_to") {
  Parameter<> w(ones({1}));
  optim::SGD optimizer(w, {.lr = 0.25, .momentum = 0.5});
  const auto step = compile([&] { descend(optimizer, w); });
  step();
  move_to(std::tie(w), other_device());
  CHECK(w.device() == other_device());
  check_throws<DeviceError>(step, {"move_to"});
  move_to(optimizer, other_device());
  step();
  check_equal(w, {0.4375});
}

TEST_CASE("a bad label leaves the parameters and the optimizer as they were") {
  nn::Linear<> model(3, 2);
  optim::Adam optimizer(model, {.lr = 0.125});
  const auto step = [&](const Tensor<std::int64_t>& labels) {
    const auto [loss, gradients] =
        value_and_grad(model, [&] { return cross_entropy(model(ones({1, 3})), labels); });
    optimizer.step(gradients);
    return loss;
  };
  std::function<Tensor<>(const Tensor<std::int64_t>&)> train = step;
  SUBCASE("plain") {}
  SUBCASE("compiled") { train = compile(step); }

  const Numbers weight = numbers(model.weight), bias = numbers(model.bias);
  train(indices({2}));
  check_throws<IndexError>([&] { eval(train(indices({0}))); }, {"index 2", "size 2"});
  check_equal(model.weight, weight);

  INFO("Adam's first step has the length of the learning rate");
  train(indices({0}));
  check_close(model.bias, {bias[0] + 0.125, bias[1] - 0.125});
}

TEST_SUITE_END();

}  // namespace sinter::test
