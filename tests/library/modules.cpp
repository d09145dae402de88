// Training and evaluation modes, ties and clones.
#include "support.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::test {
namespace {

/// A user's own layer that depends on the mode.
struct Doubler {
  nn::Mode mode;
  SINTER_MODULE(Doubler, mode);

  Tensor<> operator()(const Tensor<>& x) const { return x * (mode.is_training() ? 2 : 1); }
};

using Block = nn::Sequential<nn::Linear<>, nn::BatchNorm<>, nn::Dropout>;

struct Network {
  Network() = default;

  explicit Network(int depth) {
    for (int i = 0; i < depth; ++i) blocks.push_back({{2, 2}, {2}, {0.25}});
    head.emplace(2, 2);
    head->weight = tie(blocks[0].get<0>().weight);
  }

  Tensor<> operator()(Tensor<> x) const {
    for (const Block& block : blocks) x = block(x);
    return (*head)(x);
  }

  std::vector<Block> blocks;
  std::optional<nn::Linear<>> head;
  SINTER_MODULE(Network, blocks, head);
};

std::vector<Numbers> values_in(const Network& network) {
  std::vector<Numbers> values;
  detail::for_each_variable(
      network, [&](const auto& variable, const auto& /*path*/) { values.push_back(numbers(variable)); });
  return values;
}

Tensor<> batch() { return tensor<float>({{1, 2}, {-1, 0}, {3, 1}, {0, -2}}); }

/// A compiled training step on one batch.
auto trainer(const Network& network, optim::SGD& optimizer) {
  return compile([&] {
    optimizer.step(value_and_grad(network, [&] { return mse_loss(network(batch()), batch()); }).second);
  });
}

}  // namespace

TEST_SUITE_BEGIN("modules");

TEST_CASE("a compiled function keeps one trace for each mode") {
  nn::Dropout drop(0.5);
  int traces = 0;
  const auto compiled = compile([&](const Tensor<>& x) { return ++traces, drop(x); });
  const Tensor<> x = ones({64});
  for (int round = 0; round < 2; ++round) {
    set_training(drop, true);
    const Numbers first = numbers(compiled(x));
    CHECK(std::ranges::count(first, 0) + std::ranges::count(first, 2) == 64);
    CHECK(first != numbers(compiled(x)));
    set_training(drop, false);
    check_equal(compiled(x), Numbers(64, 1));
  }
  CHECK(traces == 2);

  nn::Dropout everything(1);
  set_training(drop, true);
  std::swap(drop, everything);
  check_equal(compiled(x), Numbers(64, 0));
  check_throws<TraceError>(compile([&] { set_training(drop, false); }), {"set_training"});
}

TEST_CASE("modes are followed in arguments, and through vmap and recompute") {
  std::array<Doubler, 2> layers;
  const auto passed = compile([](const Doubler& layer, const Tensor<>& x) { return layer(x); });
  const auto nested = compile([&](const Tensor<>& x) {
    const auto mapped =
        vmap([](const Doubler& layer, const Tensor<>& row) { return layer(row); }, {unmapped, 0});
    return recompute(std::cref(layers[1]))(mapped(layers[0], x));
  });
  for (const int training : {3, 0, 1, 2, 3}) {
    const double first = 1 + training % 2, second = training > 1 ? 2 : 1;
    set_training(layers[0], first == 2);
    set_training(layers[1], second == 2);
    check_equal(passed(layers[0], ones({1})), {first});
    check_equal(passed(layers[1], ones({1})), {second});
    check_equal(nested(ones({1})), {first * second});
  }
}

TEST_CASE("layers that differ only in a setting or a capture do not share a trace") {
  const auto scaled = [](float by) {
    return nn::Sequential{[by](const Tensor<>& x) -> Tensor<> { return x * by; }};
  };
  const auto apply = compile([](const auto& layer, const Tensor<>& x) { return layer(x); });
  check_equal(apply(scaled(2), ones({1})), {2});
  check_equal(apply(scaled(3), ones({1})), {3});
  check_close(apply(nn::RMSNorm<>(1, {0, false}), ones({1})), {1});
  check_close(apply(nn::RMSNorm<>(1, {3, false}), ones({1})), {0.5});
}

TEST_CASE("recomputing a batch norm updates its statistics once") {
  const nn::BatchNorm<> norm(1);
  eval(gradient_of_sum<float>(recompute(std::cref(norm)), tensor<float>({1, 3}, {2, 1})));
  check_close(norm.running_mean, {0.2});
  check_equal(norm.num_batches_tracked, {1});
}

TEST_CASE("parameters are listed under PyTorch's names, and a tied one once") {
  const Network network(2);
  std::string names;
  for (const auto& [name, parameter] : named_parameters(network)) names += name + ' ';
  CHECK(names ==
        "blocks.0.0.weight blocks.0.0.bias blocks.0.1.weight blocks.0.1.bias "
        "blocks.1.0.weight blocks.1.0.bias blocks.1.1.weight blocks.1.1.bias head.bias ");
  CHECK(parameter_count(network) == 22);
  named_parameters(network)[0].second.assign(zeros({2, 2}));
  check_equal(network.head->weight, {0, 0, 0, 0});
  check_throws<ShapeError>([&] { network.blocks[0](ones({3})); }, {"Linear", this_line()});
}

TEST_CASE("a tied parameter gets both gradients, and one update") {
  std::vector<Parameter<>> both;
  both.emplace_back(ones({}));
  both.push_back(tie(both[0]));
  optim::SGD optimizer(both, {.lr = 0.125});
  optimizer.step(value_and_grad(both, [&] { return both[0] * 2 + both[1] * 4; }).second);
  check_equal(both[1], {0.25});
}

TEST_CASE("a clone keeps the values, ties and modes, and shares nothing") {
  Network network(2);
  set_training(network.blocks[1], false);
  const std::vector<Numbers> start = values_in(network);
  const std::uint64_t draws = runtime::random_state().draws;
  const Network copy = clone(network);
  CHECK(detail::identity_of(copy.head->weight) == detail::identity_of(copy.blocks[0].get<0>().weight));
  CHECK(copy.blocks[0].get<2>().p() == 0.25);

  struct Plain {
    nn::Linear<> layer{2, 2};
    detail::Spliced<std::map<std::string, Parameter<>>> more;
    SINTER_MODULE(Plain, layer, more);
  };
  CHECK(runtime::random_state().draws == draws);
  Plain plain;
  plain.more["extra"] = Parameter(ones({1}));
  const std::uint64_t later = runtime::random_state().draws;
  CHECK(named_parameters(clone(plain))[2].first == "extra");
  check_equal(clone(plain).layer.weight, numbers(plain.layer.weight));
  CHECK(runtime::random_state().draws == later);

  set_training(network, true);
  CHECK(copy.blocks[0].get<1>().mode.is_training());
  CHECK_FALSE(copy.blocks[1].get<1>().mode.is_training());
  optim::SGD optimizer(network, {.lr = 0.125});
  const auto step = trainer(network, optimizer);
  seed(1);
  step();
  const std::vector<Numbers> trained = values_in(network);
  CHECK(trained != start);
  CHECK(values_in(copy) == start);

  check_throws<ShapeError>([&] { copy_state(network, Network(1)); }, {"blocks.1.0.weight", "head.weight"});
  CHECK(values_in(network) == trained);
  copy_state(network, copy);
  seed(1);
  step();
  CHECK(values_in(network) == trained);
  CHECK(values_in(copy) == start);

  compile([&] { copy_state(network, copy); })();
  CHECK(values_in(network) == start);
  step();
  CHECK(values_in(copy) == start);
}

TEST_CASE("the sampled checker restores batch norm and dropout exactly") {
  nn::Sequential model{nn::Linear<double>(2, 3), nn::BatchNorm<double>(3), nn::Dropout(0.25)};
  const Tensor<double> x = normal<double>({6, 2}), target = normal<double>({6, 3});
  const Numbers weight = numbers(model.get<0>().weight);
  const std::uint64_t draws = runtime::random_state().draws;
  const GradientReport report = check_sampled_gradient(model, [&] { return mse_loss(model(x), target); });
  CHECK_MESSAGE(report.passed, report);
  CHECK(runtime::random_state().draws == draws);
  check_equal(model.get<0>().weight, weight);
  check_equal(model.get<1>().running_mean, {0, 0, 0});
  check_equal(model.get<1>().running_var, {1, 1, 1});
  check_equal(model.get<1>().num_batches_tracked, {0});
}

TEST_SUITE_END();

}  // namespace sinter::test
