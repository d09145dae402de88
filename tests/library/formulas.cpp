// Formulas, which the C++ compiler differentiates and simplifies.
#include "support.hpp"

#include <cmath>

namespace sinter::test {

TEST_SUITE_BEGIN("formulas");

#define FORMULA_OF_X(...) formula([]([[maybe_unused]] auto x) { return __VA_ARGS__; })
#define FORMULA_OF_XY(...) \
  formula([]([[maybe_unused]] auto x, [[maybe_unused]] auto y) { return __VA_ARGS__; })

namespace {

// Identities vanish, but only those that hold for infinities and NaN too.
static_assert(FORMULA_OF_X((x + 0) * 1 / 1 - 0) == FORMULA_OF_X(x));
static_assert(FORMULA_OF_X(-(-x)) == FORMULA_OF_X(x));
static_assert(FORMULA_OF_X(pow(x, 2)) == FORMULA_OF_X(x * x));
static_assert(FORMULA_OF_XY(x + -y) == FORMULA_OF_XY(x - y));
static_assert(FORMULA_OF_XY(x * y + 1) == FORMULA_OF_XY(1 + y * x));
static_assert(FORMULA_OF_XY(x - y) != FORMULA_OF_XY(y - x));
static_assert(FORMULA_OF_X(x * 0) != FORMULA_OF_X(0));
static_assert(FORMULA_OF_X(x - x) != FORMULA_OF_X(0));
static_assert(FORMULA_OF_X(x) != FORMULA_OF_XY(x));

// Derivatives come out as a textbook writes them.
static_assert(derivative(FORMULA_OF_X(7)) == FORMULA_OF_X(0));
static_assert(derivative(FORMULA_OF_X(3 * x + 2)) == FORMULA_OF_X(3));
static_assert(derivative(FORMULA_OF_X(x * x)) == FORMULA_OF_X(2 * x));
static_assert(derivative(FORMULA_OF_X(pow(x, 3))) == FORMULA_OF_X(3 * (x * x)));
static_assert(derivative(FORMULA_OF_X(log(x))) == FORMULA_OF_X(1 / x));
static_assert(derivative(FORMULA_OF_X(exp(sin(x)))) == FORMULA_OF_X(exp(sin(x)) * cos(x)));
static_assert(derivative(FORMULA_OF_X(stop_gradient(x))) == FORMULA_OF_X(0));
static_assert(derivative(derivative(FORMULA_OF_X(sin(x)))) == FORMULA_OF_X(-sin(x)));
static_assert(derivative(derivative(FORMULA_OF_X(x * x))) == FORMULA_OF_X(2));
static_assert(derivative<0>(FORMULA_OF_XY(x * sin(y))) == FORMULA_OF_XY(sin(y)));
static_assert(derivative<1>(FORMULA_OF_XY(x * sin(y))) == FORMULA_OF_XY(x * cos(y)));
static_assert(derivative<1>(derivative<0>(FORMULA_OF_XY(x * sin(y)))) == FORMULA_OF_XY(cos(y)));

constexpr auto wave = FORMULA_OF_XY(x * sin(y));
static_assert(FORMULA_OF_X(wave(2, x) + derivative<1>(wave)(x, x)) == FORMULA_OF_X(2 * sin(x) + x * cos(x)));

}  // namespace

TEST_CASE("formulas print as they would be written") {
  CHECK(ir::text(wave) == "x * sin(y)");
  CHECK(ir::text(FORMULA_OF_XY((x + y) * (x - (y - 0.1)))) == "(x + y) * (x - (y - 0.1))");
  CHECK(ir::text(FORMULA_OF_XY(x / (y * 2))) == "x / (y * 2)");
  CHECK(ir::text(derivative(FORMULA_OF_X(tanh(x)))) == "t0 = tanh(x); 1 - t0 * t0");
  CHECK(ir::text(formula([](auto a, auto b, auto c, auto d) { return a * b - c / d; })) ==
        "x0 * x1 - x2 / x3");
}

TEST_CASE_TEMPLATE("formulas apply to tensors and numbers", T, float, double) {
  const Tensor column = tensor<T>({2, 3}, {2, 1}), row = tensor<T>({0, 1});
  const double sine = std::sin(1.0), cosine = std::cos(1.0);
  check_close(wave(column, row), {0, 2 * sine, 0, 3 * sine});
  check_close(derivative<1>(wave)(2, row) + 1, {3, 2 * cosine + 1});
  check_equal(FORMULA_OF_X(x > 0)(row), {0, 1});
  check_equal(FORMULA_OF_X(where(x > 0, 5, -1))(row), {-1, 5});

  INFO("a derivative that has lost a variable keeps the shape");
  check_close(derivative<0>(wave)(column, row), {0, sine, 0, sine});
  check_equal(derivative(FORMULA_OF_X(3 * x))(row), {3, 3});
}

TEST_CASE("numbers and truth values convert as in C++") {
  const Tensor input = tensor<float>({-1, 0, 0.5, 3});
  check_equal(FORMULA_OF_X((x > 0) * 0.5 * x - (x < 0))(input), {-1, 0, 0.25, 1.5});
  check_equal(derivative(FORMULA_OF_X(x * (x > 0)))(input), {0, 0, 1, 1});
  check_equal(FORMULA_OF_X(where(x, x > 1, -0.5) + !x + (x && -2))(input), {1, 0.5, 1, 2});
  check_close(FORMULA_OF_X(wave(x > 0, 0.5))(input), {0, 0, std::sin(0.5), std::sin(0.5)});
}

TEST_CASE("gradients flow through formulas") {
  const Tensor column = tensor<double>({2, 3}, {2, 1}), row = tensor<double>({0, 1});
  const auto [dx, dy] = vjp(wave, column, row).second(ones<double>({2, 2}));
  check_close(dx, {std::sin(1.0), std::sin(1.0)});
  check_close(dy, {5, 5 * std::cos(1.0)});

  const auto [dx_of_slope, dy_of_slope] = vjp(derivative<0>(wave), column, row).second(ones<double>({2, 2}));
  check_equal(dx_of_slope, {0, 0});
  check_close(dy_of_slope, {2, 2 * std::cos(1.0)});
}

TEST_CASE("a formula's literals reach the kernel exactly") {
  const Tensor one = tensor<double>({1});
  check_equal(FORMULA_OF_X(x * 0.12345678901234568)(one), {0.12345678901234568});
  check_equal(FORMULA_OF_X(x * 5e-324)(one), {5e-324});
  check_equal(FORMULA_OF_X(x * -inf)(one), {-inf});
  check_equal(FORMULA_OF_X(x + not_a_number)(one), {not_a_number});
  check_equal(FORMULA_OF_X(x * 1e300)(tensor<float>({1})), {inf});
}

TEST_CASE("the branch not taken does not spoil a derivative") {
  check_equal(derivative(FORMULA_OF_X(where(x > 0, sqrt(x), x)))(tensor<float>({-1, 0, 4})), {1, 1, 0.25});
}

TEST_SUITE_END();

}  // namespace sinter::test
