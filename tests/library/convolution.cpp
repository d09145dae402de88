// Convolution and pooling: values and gradients, special inputs, transforms, layers and memory order.
#include "expected.hpp"

#include <cmath>
#include <cstddef>

namespace sinter::test {
namespace {

using Function = std::function<Tensor<>(const Tensor<>&, const Tensor<>&)>;

/// Small integers with no period, so that float sums are exact in any order.
Tensor<> integers(const Shape& shape, std::size_t seed) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(ir::hash_combine(ir::hash_combine(seed, i), i) % 7) - 3;
  return tensor(values, shape);
}

/// The value, and the gradients of both operands.
std::vector<Tensor<>> linearized(const Function& function, const Tensor<>& x, const Tensor<>& w) {
  const auto [y, pullback] = vjp(function, x, w);
  const auto [dx, dw] = pullback(integers(y.shape(), 3).to(x.device()));
  return {y, dx, dw};
}

void check_all_equal(const std::vector<Tensor<>>& got, const std::vector<Tensor<>>& want) {
  for (std::size_t i = 0; i < want.size(); ++i) {
    INFO("result ", i);
    CHECK(got[i].shape() == want[i].shape());
    CHECK(got[i].to_vector() == want[i].to_vector());
  }
}

void check_against_reference(const Function& function, const Shape& images, const Shape& filters) {
  INFO(images, " and ", filters);
  const Tensor x = integers(images, 1), w = integers(filters, 2);
  check_all_equal(linearized(function, x, w),
                  linearized(function, x.to(Device::reference()), w.to(Device::reference())));
}

Function convolution(const ConvOptions<2>& options) {
  return [=](const Tensor<>& x, const Tensor<>& w) -> Tensor<> { return conv2d(x, w, options); };
}

/// The kernels and library calls that it takes to compute these tensors.
std::int64_t steps_of(const std::vector<Tensor<>>& tensors) {
  const auto before = stats();
  eval(tensors);
  return stats().launches + stats().library_calls - before.launches - before.library_calls;
}

void check_max_pool(const Numbers& x, const MaxPoolOptions<1>& options, const Numbers& value,
                    const Numbers& gradient) {
  const auto pool = [&](const Tensor<>& row) -> Tensor<> { return max_pool1d(row, options); };
  const Tensor row = tensor<float>(x, {1, x.size()});
  check_equal(pool(row), value);
  check_equal(gradient_of_sum(pool, row), gradient);
}

TEST_SUITE_BEGIN("convolution");

TEST_CASE("convolutions agree with PyTorch") {
  CHECK_OP(conv2d(a, b, c, {.padding = 1}));
  CHECK_OP(conv2d(a, b, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}, .groups = 2}));
  CHECK_OP(conv1d(a, b, c, {.stride = 3, .padding = 2, .groups = 3}));
  CHECK_OP(
      conv_transpose2d(a, b, c, {.stride = 2, .padding = {1, 0}, .output_padding = {1, 0}, .groups = 2}));
  CHECK_OP(conv_transpose1d(a, b, {.padding = 1, .output_padding = 2, .dilation = 3}));
}

TEST_CASE("poolings agree with PyTorch") {
  CHECK_OP(max_pool2d(a, {.window = {2, 3}}));
  CHECK_OP(max_pool2d(a, {.window = 2}));
  CHECK_OP(max_pool2d(a, {.window = 3, .stride = 2, .padding = 1}));
  CHECK_OP(max_pool1d(a, {.window = 2, .stride = 3, .padding = 1, .dilation = 2, .ceil_mode = true}));
  CHECK_OP(avg_pool2d(a, {.window = 2}));
  CHECK_OP(avg_pool2d(a, {.window = 3, .stride = 2, .padding = 1, .ceil_mode = true}));
  CHECK_OP(
      avg_pool1d(a, {.window = 3, .stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false}));
  CHECK_OP(adaptive_avg_pool2d(a, {3, 5}));
  CHECK_OP(adaptive_avg_pool1d(a, 1));
  CHECK_OP(adaptive_max_pool2d(a, {2, 3}));
  CHECK_OP(adaptive_max_pool1d(a, 5));
}

TEST_CASE("every way of blocking a convolution agrees with plain loops" * cpu_only()) {
  check_against_reference(convolution({.padding = 1}), {3, 13, 15, 14}, {83, 13, 3, 3});  // Tails, and parts.
  check_against_reference(convolution({.stride = 2, .padding = 2, .groups = 2}), {1, 16, 6, 5},
                          {256, 8, 3, 4});
  check_against_reference(convolution({.padding = 1, .groups = 70}), {2, 70, 5, 4}, {70, 1, 3, 3});
  check_against_reference(convolution({.stride = {3, 2}, .padding = 2}), {2, 3, 9, 8}, {37, 3, 5, 5});
  check_against_reference(convolution({.padding = {1, 0}}), {5, 16, 15, 15}, {32, 16, 3, 3});  // Winograd's.
}

TEST_CASE("changing a pooled value in place leaves the gradient right") {
  const auto doubled = [](Tensor<> y) { return y *= 2; };
  const auto pooled = [&](const Tensor<>& x) { return doubled(max_pool1d(x, 2)); };
  const Tensor x = tensor<float>({1, 4, 3, 2}, {1, 4});
  check_equal(pooled(x), {8, 6});
  check_equal(gradient_of_sum(pooled, x), {0, 2, 2, 0});
  check_close(gradient_of_sum([&](const Tensor<>& y) { return doubled(exp(y)); }, tensor<float>({0, 1})),
              {2, 5.43656365691809});
}

TEST_CASE("padding never wins, the first maximum does, and NaN spreads") {
  const MaxPoolOptions<1> overlapping{.window = 3, .stride = 2, .padding = 1};
  check_max_pool({-3, -1, -2, -4}, overlapping, {-1, -1}, {0, 2, 0, 0});
  check_max_pool({1, 2, 3, 4, 5}, {.window = 2, .padding = 1, .ceil_mode = true}, {1, 3, 5}, {1, 0, 1, 0, 1});
  check_max_pool({5, 5}, {.window = 2}, {5}, {1, 0});
  check_max_pool({-inf, -inf, 7, 7}, overlapping, {-inf, 7}, {1, 0, 1, 0});
  check_max_pool({1, 2, not_a_number, 9}, overlapping, {2, not_a_number}, {0, 1, 1, 0});
  check_max_pool({1, not_a_number}, {.window = 2}, {not_a_number}, {0, 1});
}

TEST_CASE("an empty batch gives an empty result and a zero gradient") {
  const auto pooled = [](const Tensor<>& x, const Tensor<>& w) -> Tensor<> {
    return max_pool2d(Tensor(conv2d(x, w)), 2);
  };
  check_all_equal(linearized(pooled, zeros({0, 2, 5, 5}), ones({3, 2, 2, 2})),
                  {zeros({0, 3, 2, 2}), zeros({0, 2, 5, 5}), zeros({3, 2, 2, 2})});
}

TEST_CASE("transforms go through convolution and pooling") {
  const Function net = [](const Tensor<>& x, const Tensor<>& w) -> Tensor<> {
    return max_pool2d(Tensor(conv2d(x, w, {.padding = 1, .groups = 2})), 2);
  };
  const Tensor xs = integers({2, 2, 4, 3, 3}, 1), ws = integers({2, 2, 2, 2, 2}, 2), x = xs[0], w = ws[0];
  const std::vector<Tensor<>> plain = linearized(net, x, w);
  check_all_equal(linearized(recompute(net), x, w), plain);
  check_all_equal(linearized(compile(net), x, w), plain);

  const auto gradients = [&](const Tensor<>& images, const Tensor<>& filters) {
    const auto [y, pullback] = vjp(net, images, filters);
    const auto [dx, dw] = pullback(y);
    return std::vector{y, dx, dw};
  };
  const auto second = [](std::vector<Tensor<>> batches) {
    for (Tensor<>& batch : batches) batch = batch[1];
    return batches;
  };
  check_all_equal(second(vmap(gradients)(xs, ws)), gradients(xs[1], ws[1]));
  check_all_equal(second(vmap([&](const Tensor<>& images) { return gradients(images, w); })(xs)),
                  gradients(xs[1], w));
}

TEST_CASE("ops on images with their channels last agree with plain loops") {
  const auto mixed = [](const Tensor<>& x, const Tensor<>& w) -> Tensor<> {
    const Tensor<> y = conv2d(x, w), pairs = reshape(y, {2, 2, 2, 6});
    const Tensor<> centred = reshape(pairs - sum(pairs, {2, 3}, keepdims), y.shape());
    const Tensor<> joined = concat({centred, x, y}, 1);
    return reshape(permute(slice(joined, 1, 8, 0, -2), {0, 3, 1, 2}), {2, -1});
  };
  check_against_reference(mixed, {2, 2, 2, 3}, {4, 2, 1, 1});
  check_against_reference(compile(mixed), {2, 2, 2, 3}, {4, 2, 1, 1});
}

TEST_CASE("no kernel changes the layout between layers" * cpu_only()) {
  const nn::BatchNorm norm(8, {.track_running_stats = false});
  const Function block = [&](const Tensor<>& x, const Tensor<>& w) -> Tensor<> {
    return max_pool2d(Tensor(relu(norm(conv2d(x, w, {.padding = 1})))), 2);
  };
  const Function two_blocks = [&](const Tensor<>& x, const Tensor<>& w) { return block(block(x, w), w); };
  const Tensor<> row_major = integers({2, 8, 8, 8}, 1), w = integers({8, 8, 3, 3}, 2);
  const Tensor<> x = permute(row_major, {0, 3, 1, 2});
  // A convolution reads only images with their channels last, so any others cost it one more kernel.
  const auto convolving = [&](const Tensor<>& images) {
    return steps_of({conv2d(images, w, {.padding = 1})});
  };
  CHECK(convolving(row_major) == 3);
  CHECK(convolving(x) == 2);
  for (const Function& net : {two_blocks, Function(compile(two_blocks))}) {
    const std::vector<Tensor<>> results = linearized(net, x, w);
    steps_of(results);
    CHECK(convolving(results[0]) == 2);
    CHECK(convolving(results[1]) == 2);
  }

  const auto training = [&](const Function& net) {
    const auto step = compile([&](const Tensor<>& images, const Tensor<>& filters) {
      const auto [y, pullback] = vjp(net, images, filters);
      const auto [dx, dw] = pullback(y);
      return std::vector{y, dx, dw};
    });
    return steps_of(step(x, w));
  };
  const auto pooling = [](const MaxPoolOptions<2>& options) {
    return [=](const Tensor<>& images, const Tensor<>& /*filters*/) -> Tensor<> {
      return max_pool2d(images, options);
    };
  };
  CHECK(training(pooling({.window = 2})) == 2);
  CHECK(training(pooling({.window = 3, .stride = 2, .padding = 1})) == 4);  // Two of them make small tables.
  CHECK(training(two_blocks) <= 14);                                        // Six of them convolve.
}

TEST_CASE("layers train as PyTorch's do") {
  nn::Sequential net{nn::Conv2d(2, 3, 3, {.padding = 1, .bias = false}), nn::BatchNorm(3), nn::ReLU(),
                     nn::MaxPool2d(2), nn::ConvTranspose2d(3, 2, 2, {.stride = 2})};
  const Example &before = examples_of("autoencoder before")[0], &after = examples_of("autoencoder after")[0];
  const auto variables = detail::variables_of(net);
  for (const auto& [name, variable] : variables) {
    if (before.contains(name)) runtime::write(variable, detail::handle_of(before.at(name).as<float>()));
  }
  auto copy = clone(net);
  optim::SGD optimizer(copy, {.lr = 0.02, .momentum = 0.9});
  const auto step = [&](const Tensor<>& images) {
    const auto [loss, gradients] = value_and_grad(copy, [&] { return mse_loss(copy(images), images); });
    optimizer.step(gradients);
    return loss;
  };
  auto compiled = compile(step);
  const Tensor images = before.at("images").as<float>();
  for (int i = 0; i < 4; ++i) i == 0 ? step(images) : compiled(images);

  std::size_t checked = 0;
  for (const auto& [name, variable] : detail::variables_of(copy)) {
    if (name.starts_with("1.") && !after.contains(name)) continue;
    check_close(Tensor<>(runtime::read(variable)), after.at(name).elements);
    ++checked;
  }
  CHECK(checked == after.size());
}

TEST_CASE("layers start within PyTorch's bounds") {
  const auto check_bound = [](const Parameter<>& parameter, const Shape& shape, double fan_in) {
    CHECK(parameter.shape() == shape);
    double largest = 0;
    for (const float x : parameter.to_vector()) largest = std::max(largest, std::abs(x) * std::sqrt(fan_in));
    CHECK(largest <= 1.000001);
    CHECK(largest > 0.8);
  };
  const nn::Conv1d plain(6, 80, 5, {.groups = 2});
  check_bound(plain.weight, {80, 3, 5}, 15);
  check_bound(plain.bias, {80}, 15);
  check_bound(nn::ConvTranspose1d(6, 80, 5, {.groups = 2}).weight, {6, 40, 5}, 200);
}

TEST_CASE("mistakes are named") {
  const Tensor x = ones({1, 4, 5, 5}), w = ones({6, 4, 3, 3});
  const auto refuses = [](const std::function<void()>& call, std::initializer_list<std::string_view> parts) {
    check_throws<ShapeError>(call, parts);
  };
  refuses([&] { conv2d(ones({1, 5, 5, 4}), w); }, {"conv2d", "has 5 channels", "permute", this_line()});
  refuses([&] { conv2d(ones({5, 5}), w); }, {"(batch, channels, height, width)"});
  refuses([&] { conv1d(x, w); }, {"conv1d", "the weight has shape (6, 4, 3, 3)"});
  refuses([&] { conv2d(x, w, ones({4})); }, {"bias", "(6,)"});
  refuses([&] { conv2d(x, w, {.stride = {1, 0}}); }, {"the stride is 0"});
  refuses([&] { conv2d(x, w, {.padding = -1}); }, {"the padding is -1"});
  refuses([&] { conv2d(x, w, {.dilation = 3}); }, {"spans 7", "only 5"});
  refuses([&] { conv2d(x, w, {.groups = 4}); }, {"6 channels", "4 groups"});
  refuses([&] { conv_transpose2d(x, ones({4, 1, 1, 1}), {.output_padding = 1}); }, {"output_padding is 1"});
  refuses([&] { conv_transpose2d(x, ones({4, 1, 1, 1}), {.padding = 3}); }, {"leaves no output"});
  refuses([&] { max_pool2d(x, {.window = 2, .padding = 2}); }, {"max_pool2d", "half the window"});
  refuses([&] { max_pool2d(x, {.stride = 2}); }, {"the window is missing"});
  refuses([&] { max_pool2d(x, {.window = 2, .padding = 1, .dilation = 6}); }, {"nothing but padding"});
  refuses([&] { nn::AvgPool2d(6)(x); }, {"avg_pool2d", "spans 6", this_line()});
  refuses([&] { nn::AdaptiveAvgPool2d(0)(x); }, {"adaptive_avg_pool2d", "the output size is 0"});
  refuses([&] { nn::Conv2d(4, 6, 3, {.groups = 3}); }, {"Conv2d", "4 channels", this_line()});
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
