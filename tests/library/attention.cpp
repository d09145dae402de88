// scaled_dot_product_attention and nn::MultiheadAttention. Attention's kernels are slow to compile, so cases
// share them: 8 features in float, causal or with a bool mask.
#include "../platform/simulator.hpp"
#include "expected.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

using namespace sinter;
using namespace sinter::test;

namespace {

template <class T>
using Tensors = std::vector<Tensor<T>>;

/// Of a query, a key and a value; perhaps also of a mask.
template <class T>
using Attend = std::function<Tensor<T>(const Tensors<T>&)>;

template <class T>
Attend<T> with(const AttentionOptions<T>& options) {
  return [=](const Tensors<T>& x) { return scaled_dot_product_attention(x[0], x[1], x[2], options); };
}

/// The gradient of each operand, and then the value. The upstream gradient comes last in `given`.
template <class T>
Tensors<T> linearized(const Attend<T>& attend, Tensors<T> given) {
  const Tensor<T> upstream = given.back();
  given.pop_back();
  const auto [value, pullback] = vjp(attend, given);
  Tensors<T> results = std::get<0>(pullback(upstream));
  results.push_back(value);
  return results;
}

template <class T>
Tensors<T> tensors_of(const Example& example, const std::vector<std::string>& names) {
  Tensors<T> tensors;
  tensors.reserve(names.size());
  for (const std::string& name : names) tensors.push_back(example.at(name).as<T>());
  return tensors;
}

template <class T>
void check_all(const Tensors<T>& got, const Example& example, const std::vector<std::string>& names,
               double tolerance) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    INFO(names[i]);
    CHECK(got.at(i).shape() == example.at(names[i]).shape);
    check_numbers(numbers(got[i]), example.at(names[i]).elements, tolerance);
  }
}

template <class T>
void check_example(const Example& example, const Attend<T>& attend, double tolerance) {
  check_all(linearized(attend, tensors_of<T>(example, {"q", "k", "v", "upstream"})), example,
            {"dq", "dk", "dv", "value"}, tolerance);
}

/// Numbers with no pattern, which take no kernel to make.
template <class T = float>
Tensors<T> scattered(const std::vector<Shape>& shapes) {
  Tensors<T> tensors;
  tensors.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    Numbers elements(static_cast<std::size_t>(shape.elements()));
    for (std::size_t i = 0; i < elements.size(); ++i)
      elements[i] = std::sin(static_cast<double>(i * i + tensors.size()));
    tensors.push_back(tensor<T>(elements, shape));
  }
  return tensors;
}

/// The reference device runs the ops' definitions, which the cases from PyTorch check.
void check_against_reference(const auto& compute, double tolerance = 2e-5, Location at = Location::here()) {
  const Device device = default_device();
  seed(1);
  const auto got = compute();
  set_default_device(Device::reference());
  seed(1);
  const auto want = compute();
  set_default_device(device);
  for (std::size_t i = 0; i < got.size(); ++i)
    check_numbers(numbers(got[i]), numbers(want[i]), tolerance, at);
}

/// Both passes of a GPT's attention, on one projection of shape (batch, length, 3 x 2 heads x 8).
template <class T>
std::function<Tensors<T>(const Tensors<T>&)> packed_both() {
  const Attend<T> attend = [](const Tensors<T>& x) -> Tensor<T> {
    const std::int64_t batch = x[0].shape()[0], length = x[0].shape()[1];
    const Tensors<T> parts = unstack(permute(reshape(x[0], {batch, length, 3, 2, 8}), {2, 0, 3, 1, 4}));
    return reshape(permute(with<T>({.causal = true})(parts), {0, 2, 1, 3}), {batch, length, 16});
  };
  return compile([=](const Tensors<T>& x) { return linearized(attend, x); });
}

/// A few roundings to 8 bits, of terms as large as 1: the output's, and in cuDNN those of the weights.
constexpr double bfloat16_tolerance = 0x1p-5;

bool simulates_cudnn() {
  return default_device().kind() == Device::Kind::cuda && platform::Simulator() &&
         platform::Simulator().library.find<void()>("cudnnCreate") != nullptr;
}

doctest::skip with_kernels() { return doctest::skip(default_device() == Device::reference()); }
doctest::skip on_reference() { return doctest::skip(default_device() != Device::reference()); }

/// The gradients of the sum of the output's squares are filed under the parameters' names.
void check_layer(const Example& example, nn::MultiheadAttention<>& layer,
                 const nn::MultiheadAttention<>::Arguments& masks) {
  const auto parameters = named_parameters(layer);
  CHECK(std::ssize(parameters) == std::ranges::count_if(example, [](const auto& entry) {
          return entry.first.find("proj") != std::string::npos && entry.first[0] != 'd';
        }));
  for (auto& [name, parameter] : named_parameters(layer)) parameter.assign(example.at(name).as<float>());
  const Tensors<float> x = example.contains("k") ? tensors_of<float>(example, {"q", "k", "v"})
                                                 : Tensors<float>(3, example.at("q").as<float>());
  const auto [loss, gradients] =
      value_and_grad(layer, [&] { return sum(square(layer(x[0], x[1], x[2], masks))); });
  check_all<float>({layer(x[0], x[1], x[2], masks)}, example, {"value"}, 2e-5);
  if (default_device() == Device::reference())
    check_all<float>({layer.weights(x[0], x[1], masks)}, example, {"weights"}, 2e-5);
  for (const auto& [name, parameter] : parameters) {
    if (example.contains('d' + name)) check_all<float>({gradients[parameter]}, example, {'d' + name}, 2e-5);
  }
}

}  // namespace

TEST_SUITE_BEGIN("attention");

TEST_CASE("causal attention matches PyTorch: eagerly, compiled, recomputed and mapped") {
  const Example& example = examples_of("attention causal")[0];
  const Attend<float> causal = with<float>({.causal = true});
  check_example(example, causal, 2e-5);
  check_example<float>(example, compile(causal), 2e-5);
  const Tensors<float> given = tensors_of<float>(example, {"q", "k", "v", "upstream"});
  const auto each = vmap([&](const Tensors<float>& x) { return linearized(causal, x); });
  const auto again =
      compile([&](const Tensors<float>& x) { return linearized<float>(recompute(causal), x); });
  const Stats before = stats();
  check_all(each(given), example, {"dq", "dk", "dv", "value"}, 2e-5);
  check_all(again(given), example, {"dq", "dk", "dv", "value"}, 2e-5);
  // They stay fused: three forward passes and two backward ones, each of which is two kernels on a GPU.
  if (default_device() != Device::reference())
    CHECK(stats().launches - before.launches == (default_device() == Device::cpu() ? 5 : 7));
  CHECK(stats().library_calls == before.library_calls);
}

TEST_CASE("calls that are scanned, or batched automatically, equal those that are not" * cpu_only()) {
  const Attend<float> causal = with<float>({.causal = true});
  const auto step = [&](const Tensor<>& state, const Tensor<>& row) {
    const Tensor<> next = causal({state, row, row});
    return std::pair(next, causal({row, row, next}));
  };
  check_against_reference([&] {
    const Attend<float> scanned = [&](const Tensors<float>& x) { return scan(step, x[0], x[1]).second; };
    return linearized(scanned, scattered({{5, 8}, {3, 5, 8}, {3, 5, 8}}));
  });
  check_against_reference([&] {
    const Attend<float> apart = [&](const Tensors<float>& x) {
      return stack({causal({x[0], x[1], x[2]}), causal({x[1], x[0], x[2]})});
    };
    return linearized(apart, scattered({{5, 8}, {5, 8}, {5, 8}, {2, 5, 8}}));
  });
}

TEST_CASE("a bool mask and shared keys match PyTorch") {
  const Example& example = examples_of("attention flags")[0];
  check_example(example, with<float>({.mask = example.at("mask").as<bool>()}), 2e-5);
}

TEST_CASE("a query whose keys are all masked gives zeros, and zero gradients") {
  const Tensors<float> given = scattered({{5, 8}, {2, 8}, {2, 8}, {5, 8}});
  for (const Tensor<>& result : linearized(with<float>({.mask = full({2}, false)}), given))
    check_equal(result, Numbers(static_cast<std::size_t>(result.size()), 0));
}

TEST_CASE("an added mask matches PyTorch, with rows of infinite and of huge terms") {
  const Example& example = examples_of("attention terms")[0];
  const Attend<double> attend = [](const Tensors<double>& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], {.mask = x[3], .causal = true, .scale = 0.75});
  };
  const Tensors<double> given = tensors_of<double>(example, {"q", "k", "v", "mask", "upstream"});
  check_all(linearized(attend, given), example, {"dq", "dk", "dv", "dmask", "value"}, 1e-12);
  if (default_device().kind() == Device::Kind::cuda) return;  // The rest is products and plain kernels.

  const Tensors<double> point(given.begin(), given.end() - 1);
  const auto gradients = [&](Tensors<double> x) {
    x.push_back(given.back());
    x = linearized(attend, x);
    x.pop_back();
    return x;
  };
  // The Hessian is symmetric, so both modes give its product with the gradient: half of what PyTorch filed.
  const auto [first, pullback] = vjp(gradients, point);
  Tensors<double> doubled;
  doubled.reserve(first.size());
  for (const Tensor<double>& gradient : first) doubled.emplace_back(2 * gradient);
  check_all(std::get<0>(pullback(doubled)), example, {"ddq", "ddk", "ddv", "ddmask"}, 1e-12);
  if (default_device() == Device::reference())
    check_all(jvp(gradients, point, doubled).second, example, {"ddq", "ddk", "ddv", "ddmask"}, 1e-12);
}

TEST_CASE("bfloat16 matches PyTorch, and is what autocast uses") {
  const Example& example = examples_of("attention causal")[0];
  check_example(example, with<bfloat16>({.causal = true}), bfloat16_tolerance);
  const Tensor<> mixed = autocast(Precision::bfloat16,
                                  with<float>({.causal = true}))(tensors_of<float>(example, {"q", "k", "v"}));
  check_equal(mixed,
              numbers(with<bfloat16>({.causal = true})(tensors_of<bfloat16>(example, {"q", "k", "v"}))));
}

TEST_CASE("cuDNN takes halves, packed or not, and our kernels what it refuses" *
          doctest::skip(!simulates_cudnn())) {
  const platform::Simulator simulator;
  const Example& example = examples_of("attention causal")[0];
  const auto fused_calls = [&] {
    return simulator.count_during("cuDNN fused plan", [&] {
      check_example(example, with<bfloat16>({.causal = true}), bfloat16_tolerance);
    });
  };
  CHECK(fused_calls() == 2);
  set_deterministic(true);
  CHECK(fused_calls() == 1);
  set_deterministic(false);
  simulator.refuse("cudnnBackendExecute", 2, platform::Simulator::not_supported);
  CHECK(fused_calls() == 0);

  const Stats before = stats();
  check_against_reference([] { return packed_both<float16>()(scattered<float16>({{1, 9, 48}, {1, 9, 16}})); },
                          0x1p-8);
  CHECK(stats().library_calls - before.library_calls == 2);
}

TEST_CASE("sequences of several tiles, with hidden tiles among them" * with_kernels()) {
  check_against_reference([] {
    return linearized(with<float>({.causal = true}), scattered({{261, 8}, {133, 8}, {133, 8}, {261, 8}}));
  });
  for (const std::int64_t queries : {70, 1}) {
    check_against_reference([&] {
      Numbers shown;  // Each query's window starts after the first tile, and ends before the last.
      for (std::int64_t key = 0; key < 200; ++key) {
        for (std::int64_t query = 0; query < queries; ++query) shown.push_back(key > 66 + query && key < 150);
      }
      const Attend<float> attend = with<float>({.mask = transpose(tensor<bool>(shown, {200, queries}))});
      const Tensors<float> given = scattered({{2, queries, 8}, {2, 200, 8}, {2, 200, 8}, {2, queries, 8}});
      return queries == 1 ? Tensors<float>{attend(given)} : linearized(attend, given);
    });
  }
}

TEST_CASE("dropout draws the same weights on every device and in both passes" * with_kernels()) {
  check_against_reference([] {
    return linearized(with<float>({.dropout = 0.25}),
                      scattered({{2, 37, 70}, {2, 67, 70}, {2, 67, 19}, {2, 37, 19}}));
  });
}

TEST_CASE("dropout zeroes weights, scales the rest, and differs by head, example and call" * on_reference()) {
  const Tensor<> level = zeros({2, 2, 32, 32});  // With these values, the output is the weights.
  const auto weights = [](const Tensor<>& x) {
    return scaled_dot_product_attention(x, x, eye(32), {.dropout = 0.25});
  };
  for (const Tensor<>& drawn : {weights(level), vmap(weights)(level)}) {
    CHECK(std::abs(mean(cast<float>(drawn == 0)).item() - 0.25) < 0.03);
    check_close(max(drawn), {1 / 24.0});
    CHECK(numbers(drawn(0, 0)) != numbers(drawn(0, 1)));
    CHECK(numbers(drawn(0, 0)) != numbers(drawn(1, 0)));
    CHECK(numbers(drawn) != numbers(weights(level)));
  }
  check_equal(max(abs(scaled_dot_product_attention(level, level, eye(32), {.dropout = 1}))), {0});
}

TEST_CASE("views of one projection are not copied, and memory is linear in the length" * with_kernels()) {
  const auto both = packed_both<float>();
  check_against_reference([&] { return both(scattered({{2, 5, 48}, {2, 5, 16}})); });

  const bool is_cpu = default_device() == Device::cpu();
  const Stats warm = stats();
  for (const std::int64_t length : {64, is_cpu ? 2048 : 384}) {
    const Tensors<float> given = scattered({{4, length, 48}, {4, length, 16}});
    // The peak is that of the whole process, so it is first brought to what is live.
    const Tensor<> ballast =
        tensor<float>(Numbers(static_cast<std::size_t>(stats().peak_bytes - stats().live_bytes) / 4));
    const Stats before = stats();
    const Tensors<float> results = both(given);
    eval(results[0], results[1]);
    CHECK(stats().launches - before.launches == (is_cpu ? 2 : 3));
    // The two results take 64 numbers for each position, and the scores would take 2 x length.
    CHECK(stats().peak_bytes - before.peak_bytes <= 4 * length * 96 * 4);
  }
  CHECK(stats().compilations == warm.compilations);
}

TEST_CASE("empty inputs, and heads too wide for a kernel") {
  check_equal(scaled_dot_product_attention(ones({2, 3}), ones({0, 3}), ones({0, 1})), {0, 0});
  CHECK(scaled_dot_product_attention(ones({0, 2, 3}), ones({4, 3}), ones({4, 5})).shape() == Shape{0, 2, 5});
  if (default_device().kind() == Device::Kind::cuda) return;
  check_close(scaled_dot_product_attention(ones({2, 600}), ones({2, 600}), tensor<float>({2, 4}, {2, 1})),
              {3, 3});
}

TEST_CASE("bad shapes and options are refused at once") {
  const auto refused = [](const Shape& q, const Shape& k, const Shape& v,
                          const AttentionOptions<>& options = {}) {
    return [=] { scaled_dot_product_attention(ones(q), ones(k), ones(v), options); };
  };
  check_throws<ShapeError>(refused({4}, {3, 4}, {3, 4}),
                           {"scaled_dot_product_attention", "(4,)", "expand_dims"});
  check_throws<ShapeError>(refused({2, 4}, {3, 5}, {3, 4}), {"(3, 5)", "last axes", "attention.cpp"});
  check_throws<ShapeError>(refused({2, 4}, {3, 4}, {2, 4}), {"one value for each key"});
  check_throws<ShapeError>(refused({4, 2, 4}, {2, 3, 4}, {2, 3, 4}), {"leading axes", "group"});
  check_throws<ShapeError>(refused({2, 4}, {3, 4}, {3, 4}, {.mask = ones({3, 2})}), {"(3, 2)", "(2, 3)"});
  check_throws<ShapeError>(refused({2, 4}, {3, 4}, {3, 4}, {.mask = ones({2, 2, 3})}),
                           {"does not broadcast"});
  check_throws<Error>(refused({2, 4}, {3, 4}, {3, 4}, {.dropout = 1.5}), {"1.5", "0 to 1"});

  check_throws<ShapeError>([] { nn::MultiheadAttention<>(10, 4); }, {"10 features", "4 heads"});
  const nn::MultiheadAttention<> layer(4, 2);
  const Tensor<> x = ones({3, 2, 4});
  check_throws<ShapeError>([&] { layer(ones({3, 2, 5})); },
                           {"MultiheadAttention", "(length, batch, features)"});
  check_throws<ShapeError>([&] { layer(x, ones({3, 1, 4}), ones({3, 1, 4})); }, {"(3, 1, 4)"});
  check_throws<ShapeError>([&] { layer(x, {.key_padding_mask = ones({3, 2})}); }, {"must be (2, 3)"});
  check_throws<ShapeError>([&] { layer(x, {.attn_mask = ones({2, 3, 3})}); }, {"(3, 3) or (4, 3, 3)"});
}

TEST_CASE("MultiheadAttention has PyTorch's parameters, values and gradients") {
  const Example& self = examples_of("MultiheadAttention self")[0];
  nn::MultiheadAttention<> layer(8, 1, {.batch_first = true});
  check_layer(self, layer, {.key_padding_mask = self.at("key_padding_mask").as<bool>()});
}

TEST_CASE("MultiheadAttention takes other sequences, sizes and masks, and drops in training" *
          on_reference()) {
  nn::MultiheadAttention<> one(4, 2, {.dropout = 0.5});
  set_training(one, false);
  check_layer(examples_of("MultiheadAttention packed")[0], one, {.causal = true});
  const Tensor<> x = scattered({{6, 4}})[0];
  const Numbers calm = numbers(clone(one)(x));
  CHECK(numbers(one(x)) == calm);
  set_training(one, true);
  CHECK(numbers(one(x)) != calm);

  const Example& cross = examples_of("MultiheadAttention cross")[0];
  nn::MultiheadAttention<> layer(4, 2, {.bias = false, .kdim = 3, .vdim = 5});
  check_layer(cross, layer,
              {.key_padding_mask = cross.at("key_padding_mask").as<bool>(),
               .attn_mask = cross.at("attn_mask").as<float>()});
}

TEST_SUITE_END();
