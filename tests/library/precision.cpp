// bfloat16 and float16, mixed precision and loss scaling.
#include "expected.hpp"

#include <sstream>

namespace sinter::test {
namespace {

template <class T>
const Example& example_in(const std::string& heading) {
  return examples_of(ir::text(heading, ir::name_of(ir::dtype_of<T>))).at(0);
}

/// The file has nine digits, which give back each float exactly.
Numbers floats_of(const Array& array) {
  Numbers floats;
  floats.reserve(array.elements.size());
  for (const double number : array.elements) floats.push_back(static_cast<float>(number));
  return floats;
}

template <class T>
std::vector<std::uint16_t> bits_of(const std::vector<T>& halves) {
  std::vector<std::uint16_t> bits;
  bits.reserve(halves.size());
  for (const T half : halves) bits.push_back(half != half ? std::uint16_t{0x7fff} : half.bits);
  return bits;
}

TEST_SUITE_BEGIN("precision");

TEST_CASE_TEMPLATE("floats round to the nearest half, and ties to even", T, bfloat16, float16) {
  using Limits = std::numeric_limits<T>;
  const Example& example = example_in<T>("rounding to ");
  const Tensor<T> on_host = example.at("x").as<T>();
  check_equal(on_host, floats_of(example.at("y")));
  check_equal(cast<T>(example.at("x").as<float>()), floats_of(example.at("y")));
  check_equal(nextafter(on_host, 1), floats_of(example.at("next")));
  CHECK(Numbers{Limits::epsilon(), Limits::min(), Limits::max(), Limits::lowest(), Limits::denorm_min()} ==
        floats_of(example.at("limits")));

  // Every half, and a float just below, at and just above the tie that follows it.
  std::vector<T> halves;
  std::vector<float> floats;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    const float x = halves.emplace_back(T::from_bits(static_cast<std::uint16_t>(bits)));
    const float tie = x + (T::from_bits(static_cast<std::uint16_t>(bits + 1)) - x) / 2;
    floats.insert(floats.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
  }
  const std::vector<float> widened = cast<float>(tensor(halves)).to_vector();
  CHECK(std::equal(widened.begin(), widened.end(), halves.begin(), [](float got, float want) {
    return got != got ? want != want : ir::to_word(got) == ir::to_word(want);
  }));
  CHECK((bits_of(cast<T>(tensor(floats)).to_vector()) ==
         bits_of(std::vector<T>(floats.begin(), floats.end()))));
}

TEST_CASE("a kernel computes in float, and rounds where it is told to") {
  const Tensor x = tensor<float>({257, 259, 1e-3});
  check_equal(cast<float>(cast<bfloat16>(x)) - x, {-1, 1, 131 * 0x1p-17 - double{1e-3F}});

  const Tensor h = tensor<float16>({300, 0.1, 0});
  check_equal(sqrt(h * h + 0x1p-40), {300, float16(0.1), 0x1p-20});  // Neither 90000 nor 2^-40 is a float16.
  check_equal(h == 0.1, {0, 1, 0});
  check_equal(cast<std::int64_t>(cast<bfloat16>(h)), {300, 0, 0});
  check_equal(cast<float16>(cast<double>(h) * 1000), {inf, 100, 0});

  // The maximum is rounded as a result, but not for the comparison that finds its place.
  const auto peak = compile(value_and_grad([](const Tensor<float16>& y) { return max(y * 1.001); }));
  const auto [value, slope] = peak(h);
  check_equal(value, {300.25});
  check_equal(slope, {float16(1.001), 0, 0});
}

TEST_CASE("sums of halves accumulate in float") {
  // Added one by one in their own types, these would stop at 256 and 2048.
  const Tensor threes = tensor<float16>(std::vector<float>(70001, 3));
  check_equal(mean(threes), {3});
  check_equal(cross_entropy(zeros<float16>({70001, 2}), zeros<std::int64_t>({70001}), {.ignore_index = 1}),
              {float16(std::log(2.0))});
  const Tensor all = tensor<bfloat16>(std::vector<float>(600, 1));
  check_equal(cumsum(all, 0)[-1], {600});
  check_equal(matmul(all, all), {600});
  const Tensor rows = tensor(std::vector<std::int64_t>(600, 1));
  check_equal(gradient_of_sum<bfloat16>([&](const auto& table) { return take(table, rows, 0); },
                                        tensor<bfloat16>({5, 6})),
              {0, 600});

  // The first half of each sum is 257, which is not a bfloat16.
  const Tensor a = tensor<bfloat16>({{256, 1, -256, 0}, {256, 1, -256, 2}});
  check_equal(matmul(a, tensor<bfloat16>(std::vector<float>(8, 1), {4, 2})), {1, 1, 3, 3});
}

TEST_CASE_TEMPLATE("a layer of halves gives PyTorch's values", T, bfloat16, float16) {
  const Example& example = example_in<T>("a layer in ");
  const Tensor<T> x = example.at("x").as<T>();
  // The sum is rounded once where a library adds the bias, and otherwise twice.
  const Tensor<T> affine = matmul(x, example.at("weight").as<T>()) + example.at("bias").as<T>();
  const Numbers got = numbers(affine), want = floats_of(example.at("affine"));
  const Numbers bias = floats_of(example.at("bias"));
  for (std::size_t i = 0; i < want.size(); ++i) {
    CHECK(std::abs(got[i] - want[i]) <=
          std::numeric_limits<T>::epsilon() * (std::abs(want[i]) + std::abs(want[i] - bias[i % 8]) / 2));
  }
  const auto [normed, pullback] = vjp([](const Tensor<T>& y) { return gelu(layer_norm(y, {24})); }, x);
  check_equal(normed, floats_of(example.at("normed")));
  check_equal(std::get<0>(pullback(x)), floats_of(example.at("gradient")));
}

TEST_CASE("halves are moved unchanged") {
  Tensor x = tensor<float16>({{1, 0x1p-24, 3}, {-65504, 5, inf}});
  check_equal(concat({transpose(x), take(x, indices({2, 0, 1}), 1)[1](ellipsis, newaxis)}, 1),
              {1, -65504, inf, 0x1p-24, 5, -65504, 3, inf, 5});
  x.at(0, 1) = 7;
  State cache(x);
  cache.at(Range{}, Span{tensor<std::int64_t>(2), 1}) = tensor<float16>({{2048}, {1}}) + 1;
  check_equal(cache, {1, 7, 2048, -65504, 5, 2});
}

TEST_CASE_TEMPLATE("a fully masked row is NaN to softmax, and 0 to attention", T, float, float16) {
  const auto rounded = [](Numbers exact) {
    for (double& number : exact) number = static_cast<T>(number);
    return exact;
  };
  const Tensor<T> scores = tensor<T>({{-inf, -inf, -inf}, {-inf, 0, 0}, {1000, 1001, -inf}});
  check_numbers(numbers(softmax(scores, -1)),
                rounded({not_a_number, not_a_number, not_a_number, 0, 0.5, 0.5, 0.26894142136999516,
                         0.7310585786300049, 0}),
                1e-6);
  const auto [loss, slope] = value_and_grad([](const Tensor<T>& logits) {
    return cross_entropy(logits, indices({0}));
  })(tensor<T>(Numbers{0, -inf, 0}, {1, 3}));
  check_numbers(numbers(loss), rounded({0.6931471805599453}), 1e-6);
  check_equal(slope, {-0.5, 0, 0.5});

  const auto [result, gradient] = value_and_grad([](const Tensor<T>& values) {
    return sum(scaled_dot_product_attention(values[Range{0, 1}], values, values,
                                            {.mask = tensor<bool>({false, false})}));
  })(tensor<T>({2, 4}, {2, 1}));
  check_equal(result, {0});
  check_equal(gradient, {0, 0});
}

TEST_CASE("halves are made and printed like floats") {
  std::ostringstream out;
  out << tensor<float16>({0.1, 2.5, 1.001}) << full<bfloat16>({}, 3.14159) << ' ' << full<float16>({}, 65504);
  CHECK(out.str() == "[0.1  , 2.5  , 1.001]3.14 65504");
  check_equal(linspace<bfloat16>(0, 1, 3), {0, 0.5, 1});
  CHECK(arange<bfloat16>(260).to_vector()[259] == 260);
  const Numbers draws = numbers(uniform<bfloat16>({4096}));
  CHECK(*std::max_element(draws.begin(), draws.end()) == 1 - 0x1p-8);
  check_throws<Error>(
      [] {
        static_cast<void>(check_gradient([](const auto& y) { return cast<float>(y); }, ones<float16>({1})));
      },
      {"cannot check a gradient in float16"});
}

TEST_CASE("a half parameter is updated in float") {
  // In float16, Adam's eps and the square of this gradient would both be 0.
  Parameter w(tensor<float16>({1, 2}));
  optim::Adam adam(w, {.lr = 0.25});
  const Tensor slopes = tensor<float16>({0x1p-14, 0});
  adam.step(optim::clip_by_value(value_and_grad(w, [&] { return sum(w * slopes); }).second, 1));
  check_equal(w, {0.75, 2});
}

struct SmallNetwork {
  explicit SmallNetwork(const Example& example)
      : x(example.at("x").as<float>()),
        filters(example.at("filters").as<float>()),
        weight(example.at("weight").as<float>()),
        bias(example.at("bias").as<float>()) {}

  auto operator()() const {
    const Tensor hidden = reshape(tanh(conv2d(x, filters)), {2, 32});
    return cross_entropy(matmul(hidden, transpose(weight)) + bias, indices({3, 0}));
  }

  Parameter<> x, filters, weight, bias;
  SINTER_MODULE(SmallNetwork, x, filters, weight, bias);
};

void check_network(const SmallNetwork& net, const std::pair<Tensor<>, Gradients>& got, const Example& want) {
  check_close(got.first, want.at("loss").elements);
  check_close(got.second[net.x], want.at("d_x").elements);
  check_close(got.second[net.filters], want.at("d_filters").elements);
  check_close(got.second[net.weight], want.at("d_weight").elements);
  check_close(got.second[net.bias], want.at("d_bias").elements);
}

TEST_CASE("autocast gives products half operands, in the backward pass too") {
  const SmallNetwork eager(example_in<bfloat16>("autocast to "));
  check_network(eager, value_and_grad(eager, autocast(Precision::bfloat16, std::ref(eager))),
                example_in<bfloat16>("autocast to "));
  const SmallNetwork net(example_in<float16>("autocast to "));
  const auto step = compile([&] { return value_and_grad(net, autocast(Precision::float16, std::ref(net))); });
  check_network(net, step(), example_in<float16>("autocast to "));
}

TEST_CASE("the precision is part of a compiled function's signature, and scopes nest") {
  const Tensor x = tensor<float>({{257, 0}, {0, 2049}});
  int traces = 0;
  const auto product = compile([&](const Tensor<>& a) {
    ++traces;
    return matmul(a, eye(2));
  });
  for (int round = 0; round < 2; ++round) {
    check_equal(autocast(Precision::bfloat16, product)(x), {256, 0, 0, 2048});
    check_equal(product(x), {257, 0, 0, 2049});
    check_equal(autocast(Precision::float16, product)(x), {257, 0, 0, 2048});
  }
  check_equal(autocast(Precision::bfloat16, autocast(Precision::float32, product))(x), {257, 0, 0, 2049});
  CHECK(traces == 3);

  const Tensor wide = tensor<double>({257});
  check_equal(autocast(Precision::bfloat16, [&] { return matmul(wide, wide); })(), {257 * 257});
  check_throws<ShapeError>(autocast(Precision::float16, [&] { eval(matmul(x, ones({3}))); }), {"matmul"});
  CHECK(autocast_precision() == Precision::float32);
}

TEST_CASE("loss scaling skips the steps that PyTorch's skips") {
  const Example& example = examples_of("loss scaling").at(0);
  const Tensor x = example.at("x").as<float>();
  for (const bool compiles : {false, true}) {
    Parameter weight(example.at("first").as<float>());
    optim::Adam adam(weight, {.lr = 0.1});
    optim::LossScaler scaler({.initial_scale = 0x1p18, .growth_interval = 2});
    const auto step = [&](const Tensor<>& batch) {
      const auto [loss, gradients] = scaler.value_and_grad(
          weight, autocast(Precision::float16, [&] { return mean(square(matmul(batch, weight))); }));
      scaler.step(adam, optim::clip_by_value(gradients, 0.5));  // It would make infinities finite.
      return loss;
    };
    const auto compiled = compile(step);
    Numbers losses, scales;
    for (int i = 0; i < 10; ++i) {
      losses.push_back((compiles ? compiled(x) : step(x)).item());
      scales.push_back(scaler.scale().item());
    }
    CHECK(scales == example.at("scales").elements);
    check_numbers(losses, example.at("losses").elements, 2e-5);
    check_close(weight, example.at("last").elements);
    check_equal(scaler.skipped_steps(), example.at("skipped").elements);
  }
  check_throws<Error>([] { optim::LossScaler({.backoff_factor = 2}); }, {"backoff_factor is 2", "at most 1"});
}

TEST_CASE("a skipped step leaves a table's rows alone, and a scaler that is off checks nothing") {
  Parameter table(tensor<float>({1, 2, 3}));
  optim::SGD sgd(table, {.lr = 1});
  const auto descend = [&](optim::LossScaler<> scaler, double slope) {
    scaler.step(sgd, scaler.value_and_grad(table, [&] { return sum(table[indices({1})] * slope); }).second);
    return scaler.scale().item();
  };
  CHECK(descend(optim::LossScaler(), 1e35) == 32768);
  check_equal(table, {1, 2, 3});
  CHECK(descend(optim::LossScaler({.enabled = false}), inf) == 1);
  check_equal(table, {1, -inf, 3});
  check_throws<ShapeError>([&] { sgd.step_if(ones<bool>({2}), Gradients()); }, {"step_if", "scalar"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
