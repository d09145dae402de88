// Ops that a user defines, with derivatives written by hand.
#include <sinter/custom_op.hpp>

#include "expected.hpp"

namespace sinter::test {

TEST_SUITE_BEGIN("elementwise_custom");

namespace {

constexpr auto softsign_slope = formula([](auto x) { return 1 / square(1 + abs(x)); });
constexpr auto softsign = custom_op([](auto x) { return x / (1 + abs(x)); }, softsign_slope);

constexpr auto xlogy = custom_op([](auto x, auto y) { return where(x == 0, 0, x * log(y)); },
                                 [](auto, auto y) { return log(y); }, [](auto x, auto y) { return x / y; });

// These two have derivatives that their values do not, which shows whose are used.
constexpr auto straight_through =
    custom_op([](auto x) { return round(x); }, [](auto x) { return (x > -2) & (x < 2); });
constexpr auto scale_gradient = custom_op(
    [](auto x, auto) { return x; }, [](auto, auto scale) { return scale; }, [](auto, auto) { return 0; });

}  // namespace

TEST_CASE("values, gradients and second derivatives") {
  CHECK_OP(softsign(a));
  CHECK_OP(xlogy(a, b));
}

TEST_CASE("the given derivative replaces the value's own") {
  const Tensor x = tensor<float>({0.75, -1.25, 2.75});
  const auto function = [](const Tensor<>& y) -> Tensor<> { return square(straight_through(y)); };
  check_equal(function(x), {1, 1, 9});
  check_equal(gradient_of_sum<float>(function, x), {2, -2, 0});
}

TEST_CASE("a variable that only a derivative uses still broadcasts") {
  const Tensor x = tensor<float>({1, 2}), scales = tensor<float>({10, -3, 1}, {3, 1});
  const auto function = [&](const Tensor<>& y) -> Tensor<> { return scale_gradient(y, scales); };
  check_equal(function(x), {1, 2, 1, 2, 1, 2});
  check_equal(gradient_of_sum<float>(function, x), {8, 8});
}

TEST_CASE("it is a formula") {
  static_assert(derivative(softsign) == softsign_slope);
  static_assert(derivative(derivative(softsign)) == derivative(softsign_slope));
  static_assert(derivative<1>(xlogy) == formula([](auto x, auto y) { return x / y; }));

  constexpr auto reversed_cube = formula([](auto x) { return scale_gradient(x * x * x, -1); });
  const Tensor x = tensor<float>({1, 2});
  check_equal(reversed_cube(x), {1, 8});
  check_equal(derivative(reversed_cube)(x), {-3, -12});
}

TEST_CASE("it fuses with its neighbours" * doctest::skip(default_device() == Device::reference())) {
  const Tensor x = tensor<float>({1, -3});
  const auto before = stats().launches;
  check_close(2 * softsign(x + 1) - 1, {1.0 / 3, -7.0 / 3});
  CHECK(stats().launches - before == 1);
}

TEST_SUITE_END();

}  // namespace sinter::test
