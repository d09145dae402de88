// Modules, layers and optimizers.
#include "expected.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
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

template <class T>
Gradients slope_of(const Parameter<T>& w) {
  return value_and_grad(w, [&] { return sum(w * w) / 2; }).second;
}

/// One step down the slope of w^2 / 2.
void descend(optim::Optimizer& optimizer, const Parameter<>& w) { optimizer.step(slope_of(w)); }

/// The model that make_expected_optimizers.py trains.
template <class T>
struct Classifier {
  nn::Linear<T> layer{3, 2};
  SINTER_MODULE(Classifier, layer);

  Classifier() {
    layer.weight.assign(given("weight"));
    layer.bias.assign(given("bias"));
  }

  static Tensor<T> given(const char* name) { return examples_of("untrained").front().at(name).as<T>(); }

  [[nodiscard]] Gradients gradients() const {
    return value_and_grad(layer, [&] { return cross_entropy(layer(given("x")), indices({0, 1, 1, 0})); })
        .second;
  }

  void check_against(const std::string& heading) const {
    INFO(heading);
    check_close(layer.weight, examples_of(heading).front().at("weight").elements);
    check_close(layer.bias, examples_of(heading).front().at("bias").elements);
  }
};

using Action = std::function<void()>;

Action compiled_if(bool compiles, const Action& action) {
  return compiles ? Action(compile(action)) : action;
}

template <class T, class Kind>
void check_training(const std::string& heading, const typename Kind::Options& options) {
  for (const bool compiles : {false, true}) {
    const Classifier<T> model;
    optim::Optimizer optimizer = Kind(model, options);
    const Action step = compiled_if(compiles, [&] { optimizer.step(model.gradients()); });
    for (int i = 0; i < 5; ++i) step();
    model.check_against(heading);
  }
}

std::int64_t kernels_made() { return stats().compilations + stats().disk_hits; }

/// Steps by the sign of a running sum.
struct Signum {
  double lr = 0.25, memory = 0.5;
  SINTER_MODULE(Signum, lr, memory);

  static std::vector<optim::Slot> state() { return {"total"}; }

  template <class T>
  static void update(optim::Update<T>& u) {
    u.state("total") = u.setting("memory") * u.state("total") + u.gradient;
    u.parameter -= u.setting("lr") * sign(u.state("total"));
  }
};

Numbers variable_named(const optim::Optimizer& optimizer, const std::string& name) {
  for (const auto& [own, variable] : optimizer.sinter_variables()) {
    if (own == name) return numbers(Tensor<>(variable->value));
  }
  return {};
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
  using namespace optim;
  check_training<T, SGD>("SGD", {});
  check_training<T, RMSProp>("RMSprop", {});
  check_training<T, Adadelta>("Adadelta", {});
  check_training<T, Adagrad>("Adagrad", {});
  check_training<T, Adam>("Adam", {});
  check_training<T, AdamW>("AdamW", {});
  check_training<T, SGD>("SGD with dampening", {.lr = 0.1, .momentum = 0.9, .dampening = 0.25});
  check_training<T, Adam>("Adam with no averaging", {.lr = 0.1, .betas = {0, 0}});

  constexpr double lr = 0.1, l2 = 0.05, l1 = 0.02;
  check_training<T, SGD>("SGD with everything",
                         {.lr = lr, .momentum = 0.8, .weight_decay = l2, .nesterov = true, .l1 = l1});
  check_training<T, RMSProp>(
      "RMSprop with everything",
      {.lr = lr, .alpha = 0.9, .eps = 1e-3, .weight_decay = l2, .momentum = 0.5, .centered = true, .l1 = l1});
  check_training<T, Adadelta>("Adadelta with everything",
                              {.lr = lr, .rho = 0.8, .eps = 1e-2, .weight_decay = l2, .l1 = l1});
  check_training<T, Adagrad>("Adagrad with everything", {.lr = lr,
                                                         .lr_decay = 0.3,
                                                         .weight_decay = l2,
                                                         .initial_accumulator_value = 0.5,
                                                         .eps = 1e-3,
                                                         .l1 = l1});
  check_training<T, Adam>(
      "Adam with everything",
      {.lr = lr, .betas = {0.8, 0.5}, .eps = 1e-3, .weight_decay = l2, .amsgrad = true, .l1 = l1});
  check_training<T, AdamW>(
      "AdamW with everything",
      {.lr = lr, .betas = {0.8, 0.5}, .eps = 1e-3, .weight_decay = l2, .amsgrad = true, .l1 = l1});
}

TEST_CASE("groups keep their own settings, follow the rest, and can change them as PyTorch's do") {
  for (const bool compiles : {false, true}) {
    const Classifier<float> model;
    optim::SGD optimizer(model, {.lr = 0.1, .weight_decay = 0.1});
    const std::vector<optim::Setting> own{{"lr", 0.3}, {"weight_decay", 0}, {"momentum", 0.5}};
    const auto is_bias = [](const std::string& name, const Shape& shape) {
      return name == "layer.bias" && shape.rank() == 1;
    };
    const std::size_t biases =
        compiles ? optimizer.add_group(is_bias, own) : optimizer.add_group(model.layer.bias, own);
    const Action step = compiled_if(compiles, [&] { optimizer.step(model.gradients()); });
    const optim::Schedule rate = 0.1 * optim::step_decay(2, 0.5);
    for (int i = 0; i < 5; ++i) {
      if (i == 2) optimizer.set("momentum", 0.9), optimizer.set("weight_decay", 0.2);
      if (i == 3) optimizer.set(biases, "dampening", 0.5);
      optimizer.set_lr(rate(i));
      step();
    }
    model.check_against("groups");
    check_numbers({optimizer.lr(), optimizer.get(biases, "lr"), optimizer.get(biases, "momentum")},
                  {0.025, 0.075, 0.5}, 1e-15);
    check_mentions(names_in(optimizer), {" optimizer.group1.lr_scale optimizer.group1.momentum "});
  }
}

TEST_CASE("a compiled step notices a new group, and a new optimizer") {
  Parameter<> w(ones({1}));
  optim::Optimizer optimizer = optim::SGD(w, {.lr = 0.5}), other = optim::SGD(w, {.lr = 0.75});
  const Action step = compiled_if(true, [&] { descend(optimizer, w); });
  step();
  optimizer.add_group(w, {{"lr_scale", 0.5}});
  step();
  check_equal(w, {0.375});
  std::swap(optimizer, other);
  step();
  check_equal(w, {0.09375});
}

TEST_CASE("a group's accumulators start from its own value, and carry on once used") {
  Parameter<> w(ones({1}));
  optim::Adagrad optimizer(w);
  const std::size_t group = optimizer.add_group(w, {{"initial_accumulator_value", 3}});
  descend(optimizer, w);
  optimizer.set(group, "initial_accumulator_value", 9);
  CHECK(variable_named(optimizer, "optimizer.sum") == Numbers{4});
}

TEST_CASE("clipping is PyTorch's") {
  for (const bool compiles : {false, true}) {
    for (const bool by_norm : {false, true}) {
      const Classifier<double> model;
      optim::SGD optimizer(model, {.lr = 2});
      const Action step = compiled_if(compiles, [&] {
        optimizer.step(by_norm ? optim::clip_by_norm(model.gradients(), 0.5)
                               : optim::clip_by_value(model.gradients(), 0.25));
      });
      for (int i = 0; i < 5; ++i) step();
      model.check_against(by_norm ? "clipped by norm" : "clipped by value");
    }
  }
}

TEST_CASE("the norm spans element types, counts a tied parameter once, and leaves out what is frozen") {
  const Parameter<> a(tensor<float>({3, 4})), unused(ones({1}));
  const Parameter<double> b(full({}, 12.0));
  const Gradients gradients = value_and_grad(std::tie(a, unused, b, a), [&] {
                                return sum(a * a) / 2 + cast<float>(b * b) / 2;
                              }).second;
  check_close(optim::gradient_norm(gradients), {13});
  check_equal(optim::clip_by_norm(gradients, inf)[a], {3, 4});
  check_close(optim::clip_by_norm(gradients, full({}, 6.5F))[a], {1.5, 2});
  freeze(b);
  check_close(optim::gradient_norm(gradients), {5});
  freeze(a, 1);
  check_close(optim::gradient_norm(gradients), {3});
  check_throws<Error>([&] { static_cast<void>(optim::clip_by_value(gradients, -1.0)); }, {"limit is -1"});
  check_throws<ShapeError>([&] { static_cast<void>(optim::clip_by_norm(gradients, ones({2}))); },
                           {"scalar", "(2"});
}

TEST_CASE("schedules are PyTorch's") {
  using namespace optim;
  const Schedule rise = warm_up(4, 0.25);
  const std::pair<const char*, Schedule> schedules[] = {{"step", step_decay(3)},
                                                        {"cosine", cosine_decay(10, 0.1)},
                                                        {"warm_up", rise},
                                                        {"sequence", rise.then(4, cosine_decay(6))},
                                                        {"product", rise * step_decay(3, 0.5)}};
  for (const auto& [name, schedule] : schedules) {
    Numbers rates;
    for (int step = 0; step < 11; ++step) rates.push_back((0.5 * schedule)(step));
    check_numbers(rates, examples_of("schedules").front().at(name).elements, 1e-12);
  }
  CHECK(cosine_decay(10, 0.125)(25) == 0.125);
  CHECK(warm_up(0)(0) == 1);
  check_throws<Error>([] { step_decay(0); }, {"step_size is 0", "at least 1"});
  check_throws<Error>([&] { static_cast<void>(rise(-1)); }, {"step is -1"});
}

TEST_CASE("a frozen module has no gradient computed, and stays as it is under momentum and decay") {
  for (const bool compiles : {false, true}) {
    const Classifier<float> model;
    optim::SGD optimizer(model, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1});
    const Action step = compiled_if(compiles, [&] { optimizer.step(model.gradients()); });
    step();
    const Gradients from_before = model.gradients();
    freeze(model.layer.weight);
    CHECK((is_frozen(model.layer.weight) && !is_frozen(model.layer.bias)));
    CHECK(!model.gradients().contains(model.layer.weight));

    const Numbers weight = numbers(model.layer.weight), bias = numbers(model.layer.bias);
    const Numbers velocity = variable_named(optimizer, "optimizer.layer.weight.momentum_buffer");
    REQUIRE(velocity.size() == 6);
    optimizer.step(from_before);
    step();
    CHECK(standard_error_of([&] {
            for (int i = 0; i < 100; ++i) step();
          }).empty());
    check_equal(model.layer.weight, weight);
    CHECK(variable_named(optimizer, "optimizer.layer.weight.momentum_buffer") == velocity);
    CHECK(numbers(model.layer.bias) != bias);

    freeze(model);
    check_throws<TraceError>(step, {"every parameter is frozen", "unfreeze"});
    unfreeze(model);
    step();
    CHECK(numbers(model.layer.weight) != weight);
  }
}

TEST_CASE("a parameter that is frozen from the start draws no warning") {
  const Parameter<> w(ones({1})), fixed(ones({1}));
  optim::SGD optimizer(std::tie(w, w, fixed));
  freeze(fixed);
  descend(optimizer, w);
  CHECK(standard_error_of([&] {
          for (int i = 0; i < 100; ++i) descend(optimizer, w);
        }).empty());
}

TEST_CASE("frozen elements stay bit for bit, and the others train as ever") {
  for (const bool compiles : {false, true}) {
    const Tensor<> start = tensor<float>({1, 2, 3, 4, 5, 6}, {3, 2});
    const Parameter<> w(start), free(start);
    optim::AdamW optimizer(std::tie(w, free), {.lr = 0.1, .weight_decay = 0.3});
    const Action step = compiled_if(compiles, [&] { descend(optimizer, w), descend(optimizer, free); });
    step();
    const Numbers before = numbers(w), average = variable_named(optimizer, "optimizer.0.exp_avg");
    freeze(w, Range{0, 2});
    unfreeze(w, 1, 1);
    step(), step();
    const Numbers after = numbers(free);
    check_equal(w, {before[0], before[1], before[2], after[3], after[4], after[5]});
    CHECK(variable_named(optimizer, "optimizer.0.exp_avg")[0] == average[0]);

    INFO("a new mask, which follows its parameter to another device");
    freeze(w);
    unfreeze(w, 0, 0);
    check_throws<IndexError>([&] { unfreeze(w, indices({1, 3})); }, {"index 3"});
    move_to(std::tie(w, free), other_device());
    move_to(optimizer, other_device());
    step();
    CHECK(numbers(w)[0] < before[0]);
    check_equal(w, {numbers(w)[0], before[1], before[2], after[3], after[4], after[5]});
  }
}

TEST_CASE("a user's rule gets state, groups and freezing") {
  const Parameter<> a(tensor<float>({1, -1, 1})), b(ones({1}));
  optim::Using<Signum> optimizer(std::tie(a, b));
  optimizer.add_group(b, {{"lr", 0.5}});
  freeze(a, 2);
  descend(optimizer, a), descend(optimizer, a), descend(optimizer, b);
  check_equal(a, {0.5, -0.5, 1});
  check_equal(b, {0.5});
  CHECK(variable_named(optimizer, "optimizer.0.total") == Numbers{1.25, -1.25, 0});
  CHECK(names_in(optimizer) ==
        "optimizer.lr optimizer.memory optimizer.group1.lr_scale optimizer.0.total optimizer.1.total ");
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

TEST_CASE("a sampled gradient check passes over what is frozen") {
  const Parameter<double> w(ones<double>({2})), fixed(ones<double>({2}));
  freeze(fixed);
  CHECK(check_sampled_gradient(std::tie(w, fixed), [&] { return sum(w * fixed); }).passed);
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
  check_throws<Error>([&] { optim::Adam(w, {.betas = {0.9, 1}}); }, {"beta2 is 1", "less than 1"});
  check_throws<Error>([&] { optim::Adam{w}.set_lr(not_a_number); }, {"lr is nan"});
  const State<> untrained(ones({1}));
  check_throws<Error>([&] { optim::SGD{untrained}; }, {"no parameters"});
  check_throws<Error>([&] { freeze(untrained); }, {"freeze", "no parameters"});
  check_throws<Error>([&] { optim::RMSProp(w, {.alpha = 2}); }, {"alpha is 2", "at most 1"});
}

TEST_CASE("a change that is refused changes nothing") {
  const Parameter<> w(ones({1})), v(ones({1})), stranger(ones({1}));
  optim::SGD optimizer(std::tie(w, v), {.lr = 0, .momentum = 0.5});
  optimizer.add_group(v, {{"nesterov", true}});
  const std::string names = names_in(optimizer);
  check_throws<Error>([&] { optimizer.set("momentum", 0); }, {"nesterov"});
  check_throws<Error>([&] { optimizer.set("beta1", 0); },
                      {"no setting \"beta1\"", "lr, momentum, dampening"});
  check_throws<Error>([&] { optimizer.set(2, "momentum", 0); }, {"no group 2"});
  check_throws<Error>([&] { optimizer.add_group(w, {{"lr", 1}}); }, {"is 0", "lr_scale"});
  check_throws<Error>([&] { optimizer.add_group(w, {{"momentum", -1}}); }, {"momentum is -1"});
  check_throws<Error>([&] { optimizer.add_group(stranger, {}); }, {"does not train"});
  check_throws<Error>([&] { optimizer.add_group([](auto&, auto&) { return false; }, {}); },
                      {"no parameter is chosen"});
  check_throws<TraceError>(compiled_if(true, [&] { optimizer.set_lr(1); }), {"set_lr()", "traced"});
  check_throws<TraceError>(compiled_if(true, [&] { freeze(w); }), {"freeze()", "traced"});
  CHECK(optimizer.get(1, "momentum") == 0.5);
  CHECK(names_in(optimizer) == names);
}

TEST_SUITE_END();

}  // namespace sinter::test
