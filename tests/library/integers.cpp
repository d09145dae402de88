// Integer and bool tensors: division, bits and powers. The operands are in make_expected_elementwise.py.
#include <cstdint>
#include <limits>
#include <vector>

#include "expected.hpp"

namespace sinter::test {

TEST_SUITE_BEGIN("integers");

namespace {

template <class T>
void check_integers(const std::string& spelling, Tensor<T> (*operation)(const Tensor<T>&, const Tensor<T>&)) {
  const std::string heading = ir::text(spelling, " in ", ir::name_of(ir::dtype_of<T>));
  INFO(heading);
  const Example& example = examples_of(heading).front();
  const Tensor<T> b = example.contains("b") ? example.at("b").as<T>() : Tensor<T>();
  check_equal(operation(example.at("a").as<T>(), b), example.at("value").elements);
}

void check_division_by_zero(const std::function<Tensor<int>()>& divide, Location at = Location::here()) {
  const Tensor<int> result = divide();
  check_throws<Error>([&] { numbers(result); }, {"sinter::Error: integer division by zero"}, at);
}

}  // namespace

/// Compares an expression in `a` and `b`, tensors of `T`, with PyTorch.
#define CHECK_INTEGERS(...)                                                                                  \
  check_integers<T>(#__VA_ARGS__, [](const Tensor<T>& a, [[maybe_unused]] const Tensor<T>& b) -> Tensor<T> { \
    return __VA_ARGS__;                                                                                      \
  })

TEST_CASE_TEMPLATE("each op agrees with PyTorch", T, std::uint8_t, std::int32_t, std::int64_t) {
  CHECK_INTEGERS(floor_divide(a, b));
  CHECK_INTEGERS(remainder(a, b));
  CHECK_INTEGERS(trunc_divide(a, b));
  CHECK_INTEGERS(fmod(a, b));
  CHECK_INTEGERS(a & b);
  CHECK_INTEGERS(a | b);
  CHECK_INTEGERS(a ^ b);
  CHECK_INTEGERS(~a);
  CHECK_INTEGERS(a << b);
  CHECK_INTEGERS(a >> b);
  CHECK_INTEGERS(pow(a, b));
  CHECK_INTEGERS(sign(a));
}

TEST_CASE("each quotient pairs with its remainder, for tensors and for numbers") {
  const Tensor a = tensor<int>({-7, 7, -7, 7}), b = tensor<int>({2, -2, -2, 2});
  check_equal(floor_divide(a, b), {-4, -4, 3, 3});
  check_equal(remainder(a, b), {1, -1, -1, 1});
  check_equal(trunc_divide(a, b), {-3, -3, 3, 3});
  check_equal(fmod(a, b), {-1, 1, -1, 1});
  check_equal(floor_divide(a, -2), {3, -4, 3, -4});
  check_equal(remainder(-7, b), {1, -1, -1, 1});
  check_equal(trunc_divide(-7, b), {-3, 3, 3, -3});
  check_equal(fmod(a, -2), {-1, 1, -1, 1});
}

TEST_CASE_TEMPLATE("the lowest integer divided by -1 wraps", T, std::int32_t, std::int64_t) {
  constexpr T lowest = std::numeric_limits<T>::min(), highest = std::numeric_limits<T>::max();
  const Tensor a = tensor(std::vector<T>{lowest, highest, highest}), b = tensor<T>({-1, -1, 2});
  CHECK(floor_divide(a, b).to_vector() == std::vector<T>{lowest, -highest, highest / 2});
  CHECK(trunc_divide(a, b).to_vector() == std::vector<T>{lowest, -highest, highest / 2});
  check_equal(remainder(a, b), {0, 0, 1});
  check_equal(fmod(a, b), {0, 0, 1});
}

TEST_CASE("division by zero is an error at the next read, and the program carries on") {
  const Tensor a = tensor<int>({7, 7, 7}), b = tensor<int>({1, 2, 0});
  check_division_by_zero([&] { return floor_divide(a, b); });
  check_division_by_zero([&] { return remainder(a, b); });
  check_division_by_zero([&] { return trunc_divide(a, b); });
  check_division_by_zero([&] { return fmod(a, 0); });
  check_division_by_zero([&] { return max(floor_divide(a, b)); });
  check_equal(floor_divide(a, where(b == 0, 1, b)), {7, 3, 7});
}

TEST_CASE("division by zero leaves state as it was") {
  State<int> count(tensor<int>({7, 7}));
  const auto divide_by = [&](const Tensor<int>& divisor) {
    count.assign(floor_divide(count, divisor));
    return numbers(count);
  };
  check_throws<Error>([&] { divide_by(tensor<int>({2, 0})); }, {"division by zero"});
  CHECK(divide_by(tensor<int>({2, 3})) == Numbers{3, 2});
}

TEST_CASE("the zeros in spare vector lanes are not divisors") {
  for (const int length : {0, 1, 3, 9, 17, 33}) {
    CAPTURE(length);
    const Tensor threes = tensor(std::vector<int>(static_cast<std::size_t>(length), 3));
    check_equal(sum(floor_divide(7, threes)), {2.0 * length});
  }
}

TEST_CASE("integers are whole and finite") {
  const std::vector<std::int64_t> values{-3, (std::int64_t{1} << 53) + 1,
                                         std::numeric_limits<std::int64_t>::max()};
  const Tensor x = tensor(values);
  CHECK(floor(ceil(round(trunc(+x)))).to_vector() == values);
  check_equal(isfinite(x), {1, 1, 1});
  check_equal(isinf(x) || isnan(x), {0, 0, 0});
}

TEST_CASE("logic on bools") {
  const Tensor a = tensor<bool>({false, false, true, true}), b = tensor<bool>({false, true, false, true});
  check_equal(a && b, {0, 0, 0, 1});
  check_equal(a & b, {0, 0, 0, 1});
  check_equal(a || b, {0, 1, 1, 1});
  check_equal(a | b, {0, 1, 1, 1});
  check_equal(a ^ b, {0, 1, 1, 0});
  check_equal(!a, {1, 1, 0, 0});
  check_equal(~a, {1, 1, 0, 0});
}

TEST_CASE("<< shifts a tensor, and prints one to a stream") {
  CHECK(ir::text(1 << tensor<int>({1, 3}), ' ', tensor<int>({1, 3}) << 1) == "[2, 8] [2, 6]");
}

TEST_SUITE_END();

}  // namespace sinter::test
