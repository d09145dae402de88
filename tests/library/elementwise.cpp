// Elementwise functions of floats, inside their domains and at the edges. The operands are in
// make_expected_elementwise.py.
#include <cmath>
#include <cstddef>
#include <limits>

#include "expected.hpp"

namespace sinter::test {

TEST_SUITE_BEGIN("elementwise");

namespace {

/// Also compares the signs of zeros.
template <class T>
void check_signed(const Tensor<T>& x, const Numbers& want, Location at = Location::here()) {
  const Numbers got = numbers(x);
  check_close(x, want, at);
  for (std::size_t i = 0; i < got.size() && i < want.size(); ++i) {
    if (want[i] == 0) CHECK_MESSAGE(std::signbit(got[i]) == std::signbit(want[i]), "element ", i, at);
  }
}

template <class T>
void check_edges_in(const std::string& spelling, Operation<T> operation) {
  INFO(spelling, " in ", ir::name_of(ir::dtype_of<T>));
  const Example& example = examples_of("edges of " + spelling).front();
  const Tensor<T> b = example.contains("b") ? example.at("b").as<T>() : Tensor<T>();
  check_signed(operation(example.at("a").as<T>(), b, {}), example.at("value").elements);
}

template <class Generic>
void check_edges(const std::string& spelling, Generic operation) {
  check_edges_in<float>(spelling, operation);
  check_edges_in<double>(spelling, operation);
}

/// Checks the gradient of the sum in each of two operands.
template <class Function>
void check_slopes(Function function, const Numbers& a, const Numbers& b, const Numbers& da, const Numbers& db,
                  Location at = Location::here()) {
  const auto [value, pullback] = vjp(function, tensor<float>(a), tensor<float>(b));
  const auto [in_a, in_b] = pullback(ones(value.shape()));
  check_close(in_a, da, at);
  check_close(in_b, db, at);
}

}  // namespace

/// Compares an expression in `a` and `b` with PyTorch at infinities, NaN, signed zeros and ties.
#define CHECK_EDGES(...)                                                           \
  check_edges(#__VA_ARGS__,                                                        \
              []<class T>(const Tensor<T>& a, [[maybe_unused]] const Tensor<T>& b, \
                          const Tensor<T>&) -> Tensor<T> { return __VA_ARGS__; })

#define CHECK_OP_AND_EDGES(...) \
  CHECK_OP(__VA_ARGS__);        \
  CHECK_EDGES(__VA_ARGS__)

#define OF_A_AND_B(...) [](const Tensor<>& a, const Tensor<>& b) -> Tensor<> { return __VA_ARGS__; }

TEST_CASE("circular functions") {
  CHECK_OP_AND_EDGES(tan(a));
  CHECK_OP_AND_EDGES(asin(a));
  CHECK_OP_AND_EDGES(acos(a));
  CHECK_OP_AND_EDGES(atan(a));
  CHECK_OP_AND_EDGES(atan2(a, b));
  CHECK_OP_AND_EDGES(hypot(a, b));
}

TEST_CASE("hyperbolic functions") {
  CHECK_OP_AND_EDGES(sinh(a));
  CHECK_OP_AND_EDGES(cosh(a));
  CHECK_OP_AND_EDGES(asinh(a));
  CHECK_OP_AND_EDGES(acosh(a));
  CHECK_OP_AND_EDGES(atanh(a));
}

TEST_CASE("logarithms, reciprocals and ELU") {
  CHECK_OP_AND_EDGES(log2(a));
  CHECK_OP_AND_EDGES(log10(a));
  CHECK_OP_AND_EDGES(logaddexp(a, b));
  CHECK_OP_AND_EDGES(reciprocal(a));
  CHECK_OP_AND_EDGES(elu(a));
  CHECK_OP(elu(a, 0.5));
  CHECK_OP(+a);
}

TEST_CASE("rounding and signs") {
  CHECK_OP_AND_EDGES(ceil(a));
  CHECK_OP_AND_EDGES(trunc(a));
  CHECK_OP_AND_EDGES(round(a));
  CHECK_OP_AND_EDGES(copysign(a, b));
  CHECK_OP(sign(a));
  CHECK_EDGES(cast<T>(signbit(a)));
  CHECK_EDGES(cast<T>(isnan(a)));
  CHECK_EDGES(cast<T>(isinf(a)));
  CHECK_EDGES(cast<T>(isfinite(a)));
}

TEST_CASE("quotients and remainders") {
  CHECK_OP_AND_EDGES(floor_divide(a, b));
  CHECK_OP_AND_EDGES(remainder(a, b));
  CHECK_OP_AND_EDGES(trunc_divide(a, b));
  CHECK_OP_AND_EDGES(fmod(a, b));

  INFO("1 / 0.1 rounds to 10, though 0.1 is a little more than a tenth");
  check_equal(floor_divide(tensor<double>({1}), 0.1), {9});
  check_close(remainder(tensor<double>({1}), 0.1), {0.1});
}

TEST_CASE_TEMPLATE("the float just below a half rounds down", T, float, double) {
  const double nearly_half = std::nextafter(T{0.5}, T{0});
  check_signed<T>(round(tensor<T>(Numbers{nearly_half, -nearly_half})), {0.0, -0.0});
}

TEST_CASE_TEMPLATE("nextafter steps by one float of the tensor's type", T, float, double) {
  using Limits = std::numeric_limits<T>;
  const double least = Limits::denorm_min(), most = Limits::max(), step = Limits::epsilon();
  const Tensor from = tensor<T>(Numbers{1, 1, 1, 0, least, most, -inf, not_a_number, 1});
  const Tensor toward = tensor<T>(Numbers{2, 0, 1, -1, 0, inf, 0, 1, not_a_number});
  check_equal(nextafter(from, toward),
              {1 + step, 1 - step / 2, 1, -least, 0, inf, -most, not_a_number, not_a_number});
}

TEST_CASE_TEMPLATE("denormals are not flushed", T, float, double) {
  const double least = std::numeric_limits<T>::denorm_min();
  const Numbers tiny{4 * least, -4 * least};
  const Tensor x = tensor<T>(tiny);
  for (const Tensor<T>& y : {Tensor<T>(tan(x)), {asin(x)}, {atan(x)}, {sinh(x)}, {asinh(x)}, {atanh(x)}}) {
    check_equal(y, tiny);
  }
  check_equal(hypot(x, 3 * least), {5 * least, 5 * least});
  check_equal(remainder(x, 3 * least), {least, 2 * least});
  check_equal(log2(x), {std::log2(4 * least), not_a_number});
  check_equal(ceil(x), {1, 0});
  check_equal(sign(x), {1, -1});
}

TEST_CASE_TEMPLATE("ELU saturates without overflow", T, float, double) {
  Numbers x, value, gradient;
  for (int copy = 0; copy < 5; ++copy) {  // Whole vectors and a tail.
    x.insert(x.end(), {-1000, -100, 100, 1000});
    value.insert(value.end(), {-1, -1, 100, 1000});
    gradient.insert(gradient.end(), {0, 0, 1, 1});
  }
  const auto function = [](const Tensor<T>& y) -> Tensor<T> { return elu(y); };
  check_equal(function(tensor<T>(x)), value);
  check_close(gradient_of_sum<T>(function, tensor<T>(x)), gradient);
  if constexpr (std::is_same_v<T, double>) {
    check_close(gradient_of_sum<T>(function, tensor<T>({-100})) / std::exp(-100.0), {1});
  }
}

TEST_CASE("NaN is never swallowed") {
  check_signed<float>(sign(tensor<float>(Numbers{not_a_number, -0.0, -inf})), {not_a_number, 0.0, -1});
  check_equal(maximum(1, tensor<float>(Numbers{not_a_number})), {not_a_number});
}

TEST_CASE("gradients where the formula is 0 / 0") {
  check_slopes(OF_A_AND_B(hypot(a, b)), {0, 3}, {0, 4}, {0, 0.6}, {0, 0.8});
  check_slopes(OF_A_AND_B(atan2(a, b)), {0, 1}, {0, 2}, {0, 0.4}, {0, -0.2});
  check_slopes(OF_A_AND_B(copysign(a, b)), {0, 2}, {-1, -0.0}, {0, -1}, {0, 0});
  check_slopes(OF_A_AND_B(logaddexp(a, b)), {-inf, -inf, 1000}, {-inf, 1, 1000}, {0, 0, 0.5}, {0, 1, 0.5});
  check_slopes(OF_A_AND_B(nextafter(a, b)), {1, 1}, {2, 1}, {1, 0}, {0, 0});
}

TEST_SUITE_END();

}  // namespace sinter::test
