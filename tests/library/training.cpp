// Modules, layers and optimizers.
#include "expected.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("training");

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

template <class Owner>
std::string names_in(const Owner& owner) {
  std::string names;
  for (const auto& variable : detail::variables_of(owner)) names += variable.name + ' ';
  return names;
}

std::string standard_error_of(const std::function<void()>& action) {
  std::FILE* file = std::tmpfile();
  REQUIRE(file != nullptr);
  const int original = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  CHECK_NOTHROW(action());
  dup2(original, STDERR_FILENO);
  close(original);

  std::array<char, 1024> text{};
  CHECK(pread(fileno(file), text.data(), text.size() - 1, 0) >= 0);
  std::fclose(file);
  return text.data();
}

/// One step down the slope of w^2 / 2.
template <class Optimizer>
void descend(Optimizer& optimizer, const Parameter<>& w) {
  optimizer.step(value_and_grad(w, [&] { return sum(w * w) / 2; }).second);
}

template <class T, class Optimizer>
void check_training(const std::string& heading, const typename Optimizer::Options& options) {
  const Example& example = examples_of(heading).front();
  for (const bool compiles : {false, true}) {
    INFO(heading, ", compiled: ", compiles);
    nn::Linear<T> model(3, 2);
    model.weight.assign(example.at("weight").as<T>());
    model.bias.assign(example.at("bias").as<T>());
    Optimizer optimizer(model, options);
    const auto step = [&](const Tensor<T>& x) {
      optimizer.step(
          value_and_grad(model, [&] { return cross_entropy(model(x), indices({0, 1, 1, 0})); }).second);
    };
    const auto compiled = compile(step);
    const Tensor x = example.at("x").as<T>();
    for (int i = 0; i < 5; ++i) compiles ? compiled(x) : step(x);
    check_close(model.weight, example.at("trained_weight").elements);
    check_close(model.bias, example.at("trained_bias").elements);
  }
}

}  // namespace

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

TEST_CASE_TEMPLATE("optimizers take PyTorch's steps", T, float, double) {
  using optim::Adam, optim::SGD;
  check_training<T, SGD>("SGD", {.lr = 0.1});
  check_training<T, SGD>("SGD with momentum", {.lr = 0.1, .momentum = 0.9});
  check_training<T, SGD>("SGD with everything",
                         {.lr = 0.1, .momentum = 0.8, .weight_decay = 0.05, .nesterov = true});
  check_training<T, Adam>("Adam", {});
  check_training<T, Adam>("Adam with everything",
                          {.lr = 0.1, .betas = {0.8, 0.9}, .eps = 1e-3, .weight_decay = 0.05});
  check_training<T, Adam>("Adam with no averaging", {.lr = 0.1, .betas = {0, 0}});
}

TEST_CASE("a new learning rate traces and compiles nothing") {
  Parameter<> w(ones({1}));
  optim::SGD optimizer(w, {.lr = 0.1});
  int traces = 0;
  const auto step = compile([&] { ++traces, descend(optimizer, w); });
  step();
  check_close(w, {0.9});
  const Stats warm = stats();
  for (const auto& [rate, after] : {std::pair(0.2, 0.72), std::pair(0.3, 0.504)}) {
    optimizer.set_lr(rate);
    step();
    check_close(w, {after});
  }
  CHECK(optimizer.lr() == 0.3);
  CHECK(traces == 1);
  CHECK(stats().compilations + stats().disk_hits == warm.compilations + warm.disk_hits);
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

TEST_CASE("an infinite parameter survives a step with no weight decay") {
  Parameter<> w(tensor<float>(Numbers{-inf, 0}));
  optim::SGD(w, {.lr = 0.25}).step(value_and_grad(w, [&] { return sum(exp(w)); }).second);
  check_equal(w, {-inf, -0.25});
}

TEST_CASE("a parameter that is listed twice is updated once") {
  Parameter<> w(ones({1}));
  optim::SGD optimizer(std::tie(w, w), {.lr = 0.25});
  descend(optimizer, w);
  check_equal(w, {0.75});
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

TEST_CASE("optimizers refuse impossible settings") {
  Parameter<> w(ones({1}));
  check_throws<Error>([&] { optim::SGD(w, {.lr = -1}); }, {"lr is -1", "at least 0"});
  check_throws<Error>([&] { optim::SGD(w, {.nesterov = true}); }, {"nesterov", "momentum"});
  check_throws<Error>([&] { optim::Adam(w, {.betas = {0.9, 1}}); }, {"betas[1] is 1", "less than 1"});
  check_throws<Error>([&] { optim::Adam{w}.set_lr(not_a_number); }, {"lr is nan"});
  const State<> untrained(ones({1}));
  check_throws<Error>([&] { optim::SGD{untrained}; }, {"no parameters"});
}

TEST_SUITE_END();

}  // namespace sinter::test
