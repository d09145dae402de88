// Infinities, NaN, ties, empty axes and rounding: where the obvious formula goes wrong.
#include "support.hpp"

#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("numerics");

namespace {

template <class T>
void check_function(const std::function<Tensor<T>(const Tensor<T>&)>& function, const Numbers& x,
                    const Numbers& value, const Numbers& gradient, Location at = Location::here()) {
  check_close(function(tensor<T>(x)), value, at);
  check_close(gradient_of_sum(function, tensor<T>(x)), gradient, at);
}

/// Five copies, which fill whole vectors and leave a tail.
Numbers repeated(const Numbers& part) {
  Numbers all;
  for (int i = 0; i < 5; ++i) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace

/// A function of `x`, a tensor of `T`.
#define OF_X(...) [](const Tensor<T>& x) -> Tensor<T> { return __VA_ARGS__; }

TEST_CASE("the branch not taken does not spoil the gradient") {
  using T = float;
  check_function<T>(OF_X(where(x > 0, sqrt(x), x)), {-1, 0, 4}, {-1, 0, 2}, {1, 1, 0.25});
  check_function<T>(OF_X(where(x > 0, Tensor(sqrt(x)), x)), {-1, 0, 4}, {-1, 0, 2}, {1, 1, 0.25});
  check_function<T>(OF_X(where(x <= 0, exp(x), 1 + x)), {1000}, {1001}, {1});
  check_function<T>(OF_X(where(x != 0, 1 / x + log(x), 0)), {0, 1}, {0, 1}, {0, 0});
  check_function<T>(OF_X(slice(sqrt(x), 0, 1, 2)), {-1, 4}, {2}, {0, 0.25});

  INFO("and yet a gradient that happens to be zero has a derivative");
  check_close(grad(grad(OF_X(square(sin(x)))))(tensor<T>({0}, {})), {2});
}

TEST_CASE_TEMPLATE("powers of zero and of negative numbers", T, float, double) {
  check_function<T>(OF_X(pow(x, 2)), {0, -3}, {0, 9}, {0, -6});
  check_function<T>(OF_X(pow(x, 1)), {0, -3}, {0, -3}, {1, 1});
  check_function<T>(OF_X(pow(x, 0)), {0, -3}, {1, 1}, {0, 0});
  check_function<T>(OF_X(pow(x, 0.5)), {0, -3}, {0, not_a_number}, {inf, not_a_number});
  check_function<T>(OF_X(pow(0, x)), {0, 2}, {1, 0}, {0, 0});
}

TEST_CASE_TEMPLATE("softmax and its kin meet infinities", T, float, double) {
  check_close(softmax(tensor<T>(Numbers{-inf, -inf}), 0), {not_a_number, not_a_number});
  check_function<T>(OF_X(softmax(x, 0)), {-inf, 0, 0}, {0, 0.5, 0.5}, {0, 0, 0});
  check_function<T>(OF_X(softmax(x, 0)), {1000, 1001}, {0.26894142136999516, 0.7310585786300049}, {0, 0});
  check_function<T>(OF_X(cross_entropy(x, indices({0}, {}))), {0, -inf, 0}, {std::numbers::ln2},
                    {-0.5, 0, 0.5});
  check_function<T>(OF_X(logsumexp(x)), {-inf, -inf}, {-inf}, {0, 0});
  check_function<T>(OF_X(logsumexp(x)), {1000, 1000}, {1000.6931471805599}, {0.5, 0.5});
  check_function<T>(OF_X(logsumexp(x)), {-inf, 1}, {1}, {0, 1});
  check_equal(logsumexp(tensor<T>(Numbers{inf, 1})), {inf});
}

TEST_CASE("a row that is masked after softmax does not spoil the gradient") {
  using T = float;
  check_function<T>(OF_X(where(max(x) > -inf, softmax(x, 0), 0)), {-inf, -inf}, {0, 0}, {0, 0});
  check_function<T>(OF_X(where(max(x) > -inf, log_softmax(x, 0), 0)), {-inf, -inf}, {0, 0}, {0, 0});
}

TEST_CASE("ties and kinks follow PyTorch") {
  using T = float;
  check_function<T>(OF_X(max(x)), {1, 3, 3}, {3}, {0, 0.5, 0.5});
  check_function<T>(OF_X(relu(x)), {0}, {0}, {0});
  check_function<T>(OF_X(maximum(x, 0)), {0}, {0}, {0.5});
  check_function<T>(OF_X(clip(x, 0, 1)), {0, 1}, {0, 1}, {1, 1});
  check_function<T>(OF_X(abs(x)), {0}, {0}, {0});
  check_function<T>(OF_X(sum(square(x))), {0, 0}, {0}, {0, 0});
}

TEST_CASE("products with zeros") {
  using T = float;
  check_function<T>(OF_X(prod(x)), {2, 0, 3}, {0}, {0, 6, 0});
  check_function<T>(OF_X(prod(x)), {0, 0, 3}, {0}, {0, 0, 0});
  const auto slopes = grad(OF_X(prod(x)));
  check_equal(gradient_of_sum(slopes, tensor<T>({2, 0, 3})), {3, 5, 2});
  check_equal(gradient_of_sum(slopes, tensor<T>({0, 0, 3})), {3, 3, 0});
}

TEST_CASE_TEMPLATE("activations saturate without overflow", T, float, double) {
  const Numbers x = repeated({-1000, -100, 100, 1000});
  const Numbers step = repeated({0, 0, 1, 1}), ramp = repeated({0, 0, 100, 1000}), flat(x.size(), 0);
  check_function<T>(OF_X(sigmoid(x)), x, step, flat);
  check_function<T>(OF_X(tanh(x)), x, repeated({-1, -1, 1, 1}), flat);
  check_function<T>(OF_X(softplus(x)), x, ramp, step);
  check_function<T>(OF_X(silu(x)), x, ramp, step);
  check_function<T>(OF_X(gelu(x)), x, ramp, step);
  check_function<T>(OF_X(gelu_tanh(x)), x, ramp, step);
  check_function<T>(OF_X(gelu_tanh(x)), {-1e20, 1e20}, {0, 1e20}, {0, 1});
}

TEST_CASE("small results keep their relative accuracy") {
  constexpr double tiny = 3.720075976020836e-44;  // exp(-100)
  const Tensor x = tensor<double>({-100});
  check_close(sigmoid(x) / tiny, {1});
  check_close(softplus(x) / tiny, {1});
  check_close(expm1(x * tiny) / tiny, {-100});
  check_close(log1p(x * tiny) / tiny, {-100});
}

TEST_CASE_TEMPLATE("NaN is never swallowed", T, float, double) {
  const Tensor x = tensor<T>(Numbers{1, not_a_number, 3});
  check_equal(relu(x), {1, not_a_number, 3});
  check_equal(maximum(x, 2), {2, not_a_number, 3});
  check_equal(minimum(2, x), {1, not_a_number, 2});
  check_equal(clip(x, 2, 2), {2, not_a_number, 2});
  check_function<T>(OF_X(max(x)), numbers(x), {not_a_number}, {0, 1, 0});
  check_equal(min(x), {not_a_number});
  check_equal(argmax(x), {1});
  check_equal(tensor<T>(Numbers{inf}) * 0, {not_a_number});
}

TEST_CASE("axes of length 0 and 1") {
  const Tensor empty = zeros({2, 0});
  check_equal(sum(empty, 1), {0, 0});
  check_equal(prod(empty, 1), {1, 1});
  check_equal(mean(empty, 1), {not_a_number, not_a_number});
  check_equal(logsumexp(empty, 1), {-inf, -inf});
  check_equal(softmax(empty, 1), {});
  check_equal(argmax(empty, 0), {});
  CHECK(max(empty, {0}).shape() == Shape{0});
  check_equal(cross_entropy(zeros({0, 3}), indices({})), {not_a_number});

  const Tensor column = tensor<float>({5, 7}, {2, 1});
  check_equal(argmax(column, 1), {0, 0});
  check_equal(softmax(column, 1), {1, 1});
  check_equal(mean(square(column - mean(column, 1, keepdims)), 1), {0, 0});
}

TEST_CASE("spare vector lanes stay out of reductions") {
  for (const int length : {1, 3, 7, 9, 17, 33, 65}) {
    CAPTURE(length);
    const Tensor x = tensor(std::vector<float>(static_cast<std::size_t>(length), -1));
    check_equal(max(x), {-1});
    check_equal(min(-x), {1});
    check_equal(prod(x), {-1});
    check_equal(sum(x + 2), {static_cast<double>(length)});
    check_close(logsumexp(x), {std::log(length) - 1});
  }
}

TEST_CASE("a value that is computed twice is rounded the same way") {
  using T = float;
  check_equal(softmax(0.7 * tensor<T>({1e10, 0}), 0), {1, 0});
  check_function<T>(OF_X(max(0.7 * x)), {0.1, 0.3}, {0.21}, {0, 0.7});
}

TEST_CASE("numbers reach the kernel exactly") {
  for (const double c : {0.1, 1.0 / 3, 5e-324, 1.7976931348623157e308, -inf, not_a_number}) {
    check_equal(tensor<double>({1}) * c, {c});
  }
  check_equal(1 / (tensor<float>({1}) * -0.0), {-inf});
  CHECK((indices({0}) + 9007199254740993).item() == 9007199254740993);
}

TEST_CASE("a layer norm survives a large mean") {
  const Tensor x = 10000 + tensor<float>({0, 1, 2, 3});
  const auto centred = x - mean(x);
  check_equal(mean(square(centred)), {1.25});
  check_close(centred * rsqrt(mean(square(centred)) + 1e-5),
              {-1.3416354199689269, -0.447211806656309, 0.447211806656309, 1.3416354199689269});
}

TEST_CASE("a float sum grows past 2^24" * cpu_only()) {
  constexpr int rows = 20'000'000;
  const Tensor x = tensor(std::vector<float>(std::size_t{2} * rows, 1), {rows, 2});
  check_close(sum(x), {2 * rows});
  check_close(sum(x, 0), {rows, rows});
  check_close(mean(slice(x, 1, 0, 1)), {1});
}

TEST_SUITE_END();

}  // namespace sinter::test
