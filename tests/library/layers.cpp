// Layers and initializers against PyTorch, their kernels and their errors.
#include "expected.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::test {
namespace {

/// A layer of any type, so that the training loop is compiled once.
struct AnyLayer {
  template <class Layer>
  AnyLayer(Layer given) {
    const auto layer = std::make_shared<Layer>(std::move(given));
    variables = detail::variables_of(*layer);
    for (auto& [name, parameter] : named_parameters(*layer)) parameters.push_back(std::move(parameter));
    evaluate = [layer] { set_training(*layer, false); };
    forward = [layer](const Tensor<>& x) {
      if constexpr (std::is_same_v<Layer, nn::Embedding<>>) {
        return (*layer)(Tensor(cast<std::int32_t>(x)));
      } else {
        return (*layer)(x);
      }
    };
  }

  std::vector<detail::NamedVariable> variables;
  std::vector<Parameter<>> parameters;
  std::function<void()> evaluate;
  std::function<Tensor<>(const Tensor<>&)> forward;
};

void check_state(const Example& example, const std::string& prefix,
                 const std::vector<detail::NamedVariable>& variables) {
  CHECK(std::ssize(variables) ==
        std::ranges::count_if(example, [&](const auto& entry) { return entry.first.starts_with(prefix); }));
  for (const auto& [name, variable] : variables) {
    INFO(prefix, name);
    const Array& want = example.at(prefix + name);
    CHECK(variable->value->shape == want.shape);
    if (name.ends_with("num_batches_tracked")) {
      check_equal(Tensor<std::int64_t>(variable->value), want.elements);
    } else {
      check_close(Tensor<>(variable->value), want.elements);
    }
  }
}

void check_training(const std::string& name, AnyLayer layer) {
  INFO(name);
  const Example& example = examples_of(name)[0];
  const auto given = [&](const auto&... key) { return example.at(ir::text(key...)).template as<float>(); };
  for (Parameter<>& parameter : layer.parameters) {
    const auto named =
        std::ranges::find(layer.variables, detail::identity_of(parameter), &detail::NamedVariable::variable);
    parameter.assign(given("initial.", named->name));
  }
  check_state(example, "initial.", layer.variables);

  std::optional<optim::SGD> optimizer;
  if (!layer.parameters.empty()) optimizer.emplace(layer.parameters, optim::SGD::Options{.lr = 0.125});
  const auto step = [&](const Tensor<>& x, const Tensor<>& target) {
    const auto loss = [&] { return mse_loss(layer.forward(x), target); };
    if (!optimizer) return loss();
    const auto [value, gradients] = value_and_grad(layer.parameters, loss);
    optimizer->step(gradients);
    return value;
  };
  const auto compiled = compile(step);
  for (int i = 0; i < 4; ++i) {
    const Tensor<> x = given('x', i), target = given("target");
    check_close(i % 2 == 0 ? step(x, target) : compiled(x, target), example.at(ir::text("loss", i)).elements);
  }
  layer.evaluate();
  check_close(layer.forward(given("x4")), example.at("evaluated").elements);
  check_state(example, "trained.", layer.variables);
}

using Doubles = Tensor<double>;

Doubles in_training(const Doubles& x, const Doubles& weight, const Doubles& bias) {
  State<double> average(zeros<double>({3})), spread(ones<double>({3}));
  return batch_norm(x, average, spread, weight, bias, {.training = true});
}

using Function = std::function<Tensor<>(const Tensor<>&)>;

std::int64_t launches_of(const std::function<void()>& action) {
  const std::int64_t before = stats().launches;
  action();
  return stats().launches - before;
}

/// Of the forward pass, and of the backward pass for the input alone.
Numbers kernels_of(const Function& function, const Tensor<>& x) {
  const Tensor<> upstream = function(x);  // Laid out as the next layer's gradient would be.
  eval(x, upstream);
  const std::int64_t forward = launches_of([&] { eval(function(x)); });
  const auto recorded = vjp(function, x);
  eval(recorded.first);
  return {static_cast<double>(forward),
          static_cast<double>(launches_of([&] { eval(recorded.second(upstream)); }))};
}

}  // namespace

TEST_SUITE_BEGIN("layers");

TEST_CASE("each layer trains as in PyTorch, compiled or not") {
  using namespace nn;
  const auto check = check_training;
  const auto after_linear = [](BatchNormLayerOptions options) {
    return Sequential{Linear(2, 2), BatchNorm(3, options)};
  };
  check("BatchNorm of rank 2", BatchNorm(3));
  check("BatchNorm of rank 4", BatchNorm(3, {.eps = 0.01, .momentum = 0.3}));
  check("BatchNorm of rank 5", BatchNorm(2));
  check("BatchNorm, cumulative", after_linear({.momentum = std::nullopt, .affine = false}));
  check("BatchNorm, untracked", after_linear({.track_running_stats = false}));
  check("LayerNorm", LayerNorm(5));
  check("LayerNorm without bias", LayerNorm({3, 2}, {.eps = 0.01, .bias = false}));
  check("LayerNorm, plain", LayerNorm(5, {.elementwise_affine = false}));
  check("RMSNorm", RMSNorm({3, 2}, {.eps = 0.01}));
  check("RMSNorm, plain", RMSNorm(5, {.elementwise_affine = false}));
  check("GroupNorm", GroupNorm(2, 4));
  check("GroupNorm, plain", GroupNorm(2, 6, {.eps = 0.01, .affine = false}));
  check("Embedding", Embedding(4, 2));
  check("Embedding with padding", Embedding(4, 2, {.padding_idx = -1}));
  const auto mish = [](const auto& x) { return x * tanh(softplus(x)); };
  check("Sequential", Sequential{Flatten(), Linear(6, 3), BatchNorm(3), LeakyReLU{0.25}, mish,
                                 Sequential{Linear(3, 2), Tanh()}, LogSoftmax()});
}

TEST_CASE("the norms and activations have PyTorch's values and derivatives") {
  CHECK_IN_DOUBLE(layer_norm(a, {5}, b, c));
  CHECK_IN_DOUBLE(rms_norm(a, {5}, b));
  CHECK_IN_DOUBLE(group_norm(a, 2, b, c));
  CHECK_IN_DOUBLE(in_training(a, b, c));
  CHECK_IN_DOUBLE(nn::Identity()(a));
  CHECK_IN_DOUBLE(nn::ReLU()(a));
  CHECK_IN_DOUBLE(nn::GELU()(a));
  CHECK_IN_DOUBLE(nn::SiLU()(a));
  CHECK_IN_DOUBLE(nn::Sigmoid()(a));
  CHECK_IN_DOUBLE(nn::Softplus()(a));
  CHECK_IN_DOUBLE(nn::ELU()(a));
  CHECK_IN_DOUBLE(nn::Softmax{0}(a));
  CHECK_IN_DOUBLE(nn::Flatten{0, -2}(a));
}

TEST_CASE("a large mean costs the norms no accuracy") {
  const Numbers x{10000, 10001, 10002, 10003};
  const Numbers want{-1.3416354199689269, -0.447211806656309, 0.447211806656309, 1.3416354199689269};
  const nn::BatchNorm<> norm(1, {.momentum = 1});
  check_close(nn::LayerNorm<>(4)(tensor<float>(x)), want);
  check_close(nn::GroupNorm<>(1, 2)(tensor<float>(x, {1, 2, 2})), want);
  check_close(norm(tensor<float>(x, {4, 1})), want);
  check_close(norm.running_var, {5.0 / 3});
}

TEST_CASE("a batch that is refused, empty or faulty leaves the running statistics alone") {
  nn::BatchNorm<> norm(2);
  const nn::Embedding<> table(3, 2);
  check_throws<ShapeError>([&] { norm(ones({1, 2})); }, {"one value per channel", "(1, 2)", this_line()});
  check_throws<ShapeError>([&] { norm(ones({4, 3})); }, {"(4, 3)", "size 2"});
  check_throws<ShapeError>([&] { norm(ones({2})); }, {"(batch, channels, ...)"});
  CHECK(norm(ones({0, 2})).shape() == Shape{0, 2});
  check_throws<IndexError>([&] { numbers(norm(table(indices({0, 3})))); }, {"3"});
  State<> too_long(ones({3}));
  check_throws<ShapeError>(
      [&] { batch_norm(ones({4, 2}), norm.running_mean, too_long, {}, {}, {.training = true}); },
      {"running variance", "(3,)"});
  check_equal(norm.running_mean, {0, 0});
  check_equal(norm.running_var, {1, 1});
  check_equal(norm.num_batches_tracked, {0});
  set_training(norm, false);
  check_close(norm(ones({1, 2})), Numbers(2, 1 / std::sqrt(1 + 1e-5)));
}

TEST_CASE("an embedding refuses indices outside its table, and starts with zeros as padding") {
  const nn::Embedding<> table(3, 2, {.padding_idx = 1});
  check_throws<IndexError>([&] { numbers(table(indices({3}))); }, {"3"});
  check_throws<IndexError>([&] { numbers(table(indices({-1}))); }, {"-1"});
  check_equal(table(indices({1}, {})), {0, 0});
  CHECK(table(indices({2})).to_vector()[0] != 0);
  CHECK(table(indices({})).shape() == Shape{0, 2});
}

TEST_CASE("each norm and loss takes the fewest kernels, with channels first or last" *
          doctest::skip(default_device() == Device::reference())) {
  const Tensor<> images = normal({4, 6, 5, 3}), channels_last = permute(normal({4, 5, 3, 6}), {0, 3, 1, 2});
  for (const Tensor<>& x : {images, channels_last}) {
    const nn::LayerNorm<> layer({5, 3});
    const nn::RMSNorm<> rms({5, 3});
    const nn::GroupNorm<> group(2, 6);
    nn::BatchNorm<> norm(6);
    check_numbers(kernels_of(std::cref(layer), x), {1, 1}, 0);
    check_numbers(kernels_of(std::cref(rms), x), {1, 1}, 0);
    check_numbers(kernels_of(std::cref(group), x), {1, 1}, 0);
    check_numbers(kernels_of(std::cref(norm), x), {4, 1}, 0);  // Three of the four assign its states.
    check_numbers(kernels_of(compile(Function(std::cref(norm))), x), {2, 1}, 0);
    set_training(norm, false);
    check_numbers(kernels_of(std::cref(norm), x), {1, 1}, 0);
  }
  const Tensor<> logits = normal({4, 9}), target = uniform({4, 9}), weight = uniform({9});
  const Tensor<std::int64_t> labels = indices({8, 0, 3, 3});
  eval(target, weight);
  const auto smoothed = [&](const Tensor<>& x) {
    return cross_entropy(x, labels, {weight, 0, Reduction::mean, 0.1});
  };
  const auto bce = [&](const Tensor<>& x) { return binary_cross_entropy_with_logits(x, target); };
  check_numbers(kernels_of([&](const Tensor<>& x) -> Tensor<> { return cross_entropy(x, labels); }, logits),
                {2, 1}, 0);
  check_numbers(kernels_of(smoothed, logits), {3, 1}, 0);
  check_numbers(kernels_of(bce, logits), {1, 1}, 0);
}

TEST_CASE("initializers have PyTorch's spread, and follow the seed") {
  const Shape kernel{64, 16, 3, 2};
  const auto check = [](const char* name, const Tensor<>& flat, const Tensor<>& bell) {
    INFO(name);
    const double bound = examples_of("initializers")[0].at(name).elements[0];
    const auto extent = [&](const Tensor<>& x) {
      double peak = 0, squares = 0;
      for (const double element : numbers(x)) {
        peak = std::max(peak, std::abs(element));
        squares += element * element;
      }
      return std::pair(peak / bound, std::sqrt(3 * squares / static_cast<double>(x.size())) / bound);
    };
    // For 6,144 draws, these tolerances are at least four standard errors.
    check_numbers({extent(flat).first}, {1}, 0.002);
    check_numbers({extent(flat).second, extent(bell).second}, {1, 1}, 0.035);
    CHECK(extent(bell).first > 1.5);
  };
  seed(3);
  const nn::HeOptions linear_out{.gain = 1, .fan = nn::Fan::out};
  check("glorot", nn::glorot_uniform(kernel), nn::glorot_normal(kernel));
  check("glorot_gain", nn::glorot_uniform(kernel, {std::numbers::pi}),
        nn::glorot_normal(kernel, {std::numbers::pi}));
  check("he", nn::he_uniform(kernel), nn::he_normal(kernel));
  check("he_out", nn::he_uniform(kernel, linear_out), nn::he_normal(kernel, linear_out));
  CHECK(nn::he_normal({3, 0}).size() == 0);

  for (const Shape& shape : {Shape{19, 19}, Shape{2, 3, 2}, Shape{5, 2}, Shape{0, 2}}) {
    seed(4);
    const Doubles drawn = nn::orthogonal<double>(shape, {.gain = 2});
    CHECK(drawn.shape() == shape);
    Doubles wide = nn::Flatten()(drawn);
    if (wide.shape()[0] > wide.shape()[1]) wide = transpose(wide);
    const auto rows = static_cast<std::size_t>(wide.shape()[0]);
    Numbers want(rows * rows);
    for (std::size_t i = 0; i < rows; ++i) want[i * (rows + 1)] = 4;
    check_close(matmul(wide, transpose(wide)), want);
    seed(4);
    check_close(nn::orthogonal(shape, {.gain = 2}), numbers(drawn));
  }
}

TEST_CASE("bad arguments are refused by name") {
  const Tensor<> x = ones({4, 3});
  const Doubles column = ones<double>({4, 1}), row = ones<double>({4});
  const Tensor<std::int64_t> labels = indices({0, 1, 2, 0});
  check_throws<ShapeError>([&] { mse_loss(column, row); }, {"mse_loss", "(4, 1)", "(4,)", this_line()});
  check_throws<ShapeError>([&] { l1_loss(column, row); }, {"l1_loss"});
  check_throws<ShapeError>([&] { huber_loss(column, row); }, {"huber_loss"});
  check_throws<ShapeError>([&] { kl_div(column, row); }, {"kl_div"});
  check_throws<ShapeError>([&] { binary_cross_entropy_with_logits(column, row); }, {"with_logits"});
  check_throws<ShapeError>([&] { binary_cross_entropy_with_logits(row, row, {.pos_weight = column}); },
                           {"enlarge"});
  check_throws<ShapeError>([&] { cross_entropy(x, labels, {.weight = x}); }, {"weight", "(3,)"});
  check_throws<ShapeError>([&] { cross_entropy(x, indices({0}), {.ignore_index = 0}); },
                           {"labels of shape (4,)"});
  check_throws<Error>([&] { cross_entropy(x, labels, {.label_smoothing = 2}); }, {"label_smoothing is 2"});
  check_throws<Error>([&] { huber_loss(row, row, {.delta = 0}); }, {"delta is 0"});
  check_throws<ShapeError>([&] { layer_norm(x, {4}); }, {"(4, 3)", "(4,)", this_line()});
  check_throws<ShapeError>([&] { layer_norm(x, {3}, {}, x); }, {"bias", "(3,)"});
  check_throws<ShapeError>([&] { rms_norm(x, {}); }, {"empty"});
  check_throws<ShapeError>([&] { nn::GroupNorm<>(0, 3); }, {"3 channels", "0 equal groups"});
  check_throws<ShapeError>([&] { group_norm(x, 2); }, {"3 channels", "2 equal groups"});
  check_throws<ShapeError>([&] { nn::BatchNorm<>(-1); }, {"BatchNorm", "negative"});
  check_throws<Error>([&] { nn::BatchNorm<>(1, {.momentum = 2}); }, {"momentum is 2"});
  check_throws<Error>([&] { nn::LayerNorm<>(1, {.eps = -1}); }, {"eps is -1"});
  check_throws<Error>([&] { nn::Dropout(1.5); }, {"Dropout", "1.5"});
  check_throws<IndexError>([&] { nn::Embedding<>(3, 2, {.padding_idx = 3}); }, {"padding_idx is 3"});
  check_throws<ShapeError>([&] { nn::Flatten{1, 0}(column); }, {"comes after"});
  check_throws<ShapeError>([&] { nn::he_normal({3}); }, {"he_normal", "(3,)"});
}

TEST_SUITE_END();

}  // namespace sinter::test
