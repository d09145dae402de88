// Layers and losses against PyTorch, their kernels and their errors; then modes, clones and ties.
#include "expected.hpp"

#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <numbers>
#include <optional>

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
        std::ranges::find(layer.variables, parameter.identity(), &detail::NamedVariable::variable);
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

Doubles weighted_bce(const Doubles& x, const Doubles& target) {
  return binary_cross_entropy_with_logits(
      x, target, {tensor<double>({0.5, 2}), Reduction::none, tensor<double>({1.5, 3})});
}

void check_cross_entropy(const std::string& name, const Tensor<std::int64_t>& labels,
                         const CrossEntropyOptions<double>& options) {
  check_op_in_double("cross_entropy, " + name,
                     [&](const Doubles& a, const Doubles& /*b*/, const Doubles& /*c*/) {
                       return cross_entropy(a, labels, options);
                     });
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

#define CHECK_IN_DOUBLE(...)                                   \
  check_op_in_double(                                          \
      #__VA_ARGS__,                                            \
      +[](const Doubles& a, [[maybe_unused]] const Doubles& b, \
          [[maybe_unused]] const Doubles& c) -> Doubles { return __VA_ARGS__; })

TEST_SUITE("layers") {
  TEST_CASE("each layer trains as in PyTorch, compiled or not") {
    using namespace nn;
    const auto check = check_training;
    const auto after_linear = [](BatchNormOptions options) {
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

  TEST_CASE("the losses have PyTorch's values and derivatives") {
    CHECK_IN_DOUBLE(mse_loss(a, b));
    CHECK_IN_DOUBLE(mse_loss(a, b, {Reduction::none}));
    CHECK_IN_DOUBLE(binary_cross_entropy_with_logits(a, b));
    CHECK_IN_DOUBLE(weighted_bce(a, b));
    CHECK_IN_DOUBLE(l1_loss(a, b));
    CHECK_IN_DOUBLE(l1_loss(a, b, {Reduction::sum}));
    CHECK_IN_DOUBLE(huber_loss(a, b));
    CHECK_IN_DOUBLE(huber_loss(a, b, {.delta = 2.3}));
    CHECK_IN_DOUBLE(kl_div(a, b));
    CHECK_IN_DOUBLE(kl_div(a, b, {Reduction::batchmean, true}));

    const Tensor<std::int64_t> labels = indices({2, -100, 0, 2}), grid = indices({2, 0, 1, 1}, {2, 2});
    const Doubles weight = tensor<double>({0.5, 2, 1});
    check_cross_entropy("ignoring -100", labels, {});
    check_cross_entropy("weighted", labels, {.weight = weight});
    check_cross_entropy("smoothed", labels, {.label_smoothing = 0.25});
    check_cross_entropy("summed", labels, {.weight = weight, .reduction = Reduction::sum});
    check_cross_entropy("of one example", indices({1}, {}),
                        {.reduction = Reduction::none, .label_smoothing = 0.25});
    check_cross_entropy("with everything", grid, {weight, 0, Reduction::mean, 0.25});
    check_cross_entropy("unreduced", grid, {weight, 0, Reduction::none, 1});
  }

  TEST_CASE("losses stay finite and exact at extreme logits") {
    const Tensor<> masked = tensor<float>(Numbers{0, -inf, 0, -inf, -inf, not_a_number}, {2, 3});
    const auto against = [](const Tensor<std::int64_t>& labels) -> Function {
      return [labels](const Tensor<>& x) { return cross_entropy(x, labels, {.ignore_index = 7}); };
    };
    check_close(against(indices({0, 7}))(masked), {std::numbers::ln2});
    check_close(gradient_of_sum(against(indices({0, 7})), masked), {-0.5, 0, 0.5, 0, 0, 0});
    check_equal(against(indices({7, 7}))(masked), {not_a_number});
    check_equal(gradient_of_sum(against(indices({7, 7})), masked), Numbers(6));
    check_throws<IndexError>([&] { numbers(against(indices({3, 7}))(masked)); }, {"3"});

    const Tensor<> logits = tensor<float>(Numbers{-inf, -1000, 0, 1000, inf}),
                   target = tensor<float>({0, 1, 1, 0, 1});
    const Function bce = [&](const Tensor<>& x) {
      return binary_cross_entropy_with_logits(x, target, {.reduction = Reduction::none});
    };
    check_close(bce(logits), {0, 1000, std::numbers::ln2, 1000, 0});
    check_close(gradient_of_sum(bce, logits), {0, -1, -0.5, 1, 0});
    check_close(gradient_of_sum([&](const Tensor<>& x) { return gradient_of_sum(bce, x); }, zeros({5})),
                Numbers(5, 0.25));
    check_close(kl_div(tensor<double>({-inf, -1}), tensor<double>({0, 1}), {Reduction::none}), {0, 1});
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
    CHECK(copy.head->weight.identity() == copy.blocks[0].get<0>().weight.identity());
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
}

}  // namespace sinter::test
