// Making, reading and printing tensors, and those that hold integers or bools.
#include "support.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("tensors");

using std::int32_t, std::int64_t, std::uint8_t;

// `if (x > 0)` would have to wait for the device, and to guess between any and all.
static_assert(!std::is_constructible_v<bool, Tensor<bool>>);
static_assert(!std::is_constructible_v<bool, decltype(Tensor<>() > 0)>);
static_assert(!std::is_constructible_v<Tensor<double>, Tensor<float>>);

TEST_CASE("tensors are made from lists, ranges and numbers") {
  const std::array<double, 4> values{1, 2.5, 3, 4};
  static_assert(std::is_same_v<decltype(tensor(values)), Tensor<double>>);
  check_equal(tensor(std::span(values), {2, 2}), {1, 2.5, 3, 4});
  check_equal(tensor<int32_t>(values), {1, 2, 3, 4});
  check_equal(tensor(std::vector{true, false}), {1, 0});
  check_equal(zeros({2}), {0, 0});
  check_equal(ones<uint8_t>({1, 2}), {1, 1});
  check_equal(full({2}, -7), {-7, -7});
  check_equal(arange<float>(4), {0, 1, 2, 3});
  check_equal(arange(1), {0});
  CHECK(arange(-3).shape() == Shape{0});
  CHECK(tensor<float>({}).shape() == Shape{0});
  CHECK(tensor<float>({5}, {}).item() == 5);
  CHECK(zeros({2, 0, 3}).rank() == 3);
  CHECK(zeros({2, 3}).size() == 6);
}

TEST_CASE("casts from floats truncate") {
  const Numbers reals{-2.75, -0.5, 0, 3.5, 2e9};
  check_equal(cast<int32_t>(tensor<float>(reals)), {-2, 0, 0, 3, 2e9});
  check_equal(cast<int64_t>(tensor(reals) * 1e9), {-2.75e9, -0.5e9, 0, 3.5e9, 2e18});
  check_equal(cast<uint8_t>(tensor<float>({-0.5, 3.5, 255.5})), {0, 3, 255});
  check_equal(cast<bool>(tensor<float>(Numbers{-0.5, -0.0, inf, not_a_number})), {1, 0, 1, 1});
  check_equal(cast<float>(tensor<double>({0.1, 1e300})), {0.1F, inf});
}

TEST_CASE("C++ numbers that are out of an integer tensor's range saturate") {
  check_equal(tensor<int32_t>(Numbers{1e30, -inf, not_a_number}), {0x1p31 - 1, -0x1p31, 0});
  check_equal(full<uint8_t>({}, 300.0), {255});
}

TEST_CASE("casts between integers keep the low bits") {
  const Tensor wide = indices({-1, 256, (int64_t{1} << 32) + 5});
  check_equal(cast<int32_t>(wide), {-1, 256, 5});
  check_equal(cast<uint8_t>(wide), {255, 0, 5});
  check_equal(cast<bool>(wide), {1, 1, 1});
  check_equal(cast<float>(tensor<uint8_t>({0, 128, 255})), {0, 128, 255});
  check_equal(cast<double>(tensor<bool>({true, false})), {1, 0});
}

TEST_CASE_TEMPLATE("integer arithmetic", T, int32_t, int64_t) {
  const Tensor a = tensor<T>({-7, 0, 3, 5}), b = tensor<T>({2, -2, 3, 9});
  check_equal(a * b - a + 1, {-6, 1, 7, 41});
  check_equal(abs(a) + square(-b) + relu(a), {11, 4, 15, 91});
  check_equal(maximum(a, b) * 10 + minimum(a, b), {13, -2, 33, 95});
  check_equal(clip(a, -1, 4), {-1, 0, 3, 4});
  check_equal(matmul(reshape(a, {2, 2}), reshape(b, {2, 2})), {-14, 14, 21, 39});
  check_equal(prod(b), {-108});
  check_equal(max(a - 10) * 100 + min(b + 10), {-492});

  constexpr T largest = std::numeric_limits<T>::max();
  CHECK((tensor<T>({largest}) + 1).item() == std::numeric_limits<T>::min());
  CHECK((tensor<T>({largest}) - 2).item() == largest - 2);
}

TEST_CASE("bytes wrap, but are summed in 64 bits") {
  const Tensor bytes = tensor<uint8_t>({200, 100, 0, 255});
  check_equal(bytes + 100, {44, 200, 100, 99});
  check_equal(bytes + 100 < 100, {1, 0, 0, 1});
  check_equal(-bytes, {56, 156, 0, 1});
  check_equal(sum(bytes), {555});
  check_equal(max(bytes), {255});
  check_equal(argmin(bytes), {2});
  check_equal(take(bytes, tensor<uint8_t>({3, 0}), 0), {255, 200});
  check_equal(concat({bytes, flip(bytes, 0)}, 0), {200, 100, 0, 255, 255, 0, 100, 200});
}

TEST_CASE("comparisons and logic") {
  const Tensor a = tensor<double>({1, 2, 3, not_a_number});
  check_equal(a < 2, {1, 0, 0, 0});
  check_equal(a <= 2, {1, 1, 0, 0});
  check_equal(a > 2, {0, 0, 1, 0});
  check_equal(a >= 2, {0, 1, 1, 0});
  check_equal(a == 2, {0, 1, 0, 0});
  check_equal(a != 2, {1, 0, 1, 1});

  const Tensor p = tensor<bool>({false, false, true, true}), q = tensor<bool>({false, true, false, true});
  check_equal(p && q, {0, 0, 0, 1});
  check_equal(p || !q, {1, 0, 1, 1});
  check_equal((p & true) != (q | false), {0, 1, 1, 0});
  check_equal(where(p, 5, -5), {-5, -5, 5, 5});
  check_equal(sum(p), {2});
  check_equal(max(stack({p, q}, 0), {0}), {0, 1, 1, 1});
  check_equal(min(stack({p, q}, 0), {0}), {0, 0, 0, 1});
  check_equal(argmax(p), {2});
}

TEST_CASE("argmax and argmin give the first logical position") {
  const Tensor x = tensor<float>({3, 9, 9, 1, 1, 8}, {2, 3});
  check_equal(argmax(x), {1});
  check_equal(argmax(x, 0), {0, 0, 0});
  check_equal(argmin(x, -1), {0, 0});
  CHECK(argmin(x, -1, keepdims).shape() == Shape{2, 1});
  Tensor turned = transpose(x);
  turned += 1;
  check_equal(argmin(turned), {1});
  check_equal(argmax(flip(x, 1), {0, 1}), {0});
}

TEST_CASE("axes may come from a vector") {
  const Tensor x = zeros({2, 3, 4});
  CHECK(sum(x, std::vector{0, 2}).shape() == Shape{3});
  CHECK(max(x, std::vector<int>{}).shape() == x.shape());
  CHECK(permute(x, std::vector<std::size_t>{2, 0, 1}).shape() == Shape{4, 2, 3});
}

TEST_CASE("slices clamp even the most extreme bounds") {
  constexpr int64_t lowest = std::numeric_limits<int64_t>::min(),
                    highest = std::numeric_limits<int64_t>::max();
  const Tensor x = indices({0, 1, 2});
  check_equal(slice(x, 0, lowest, highest, highest), {0});
  check_equal(slice(x, 0, highest, lowest, lowest), {2});
  check_equal(slice(x, 0, 1, std::numeric_limits<std::size_t>::max()), {1, 2});
}

TEST_CASE("axes count from the end in a shape, and go without saying where NumPy lets them") {
  const Tensor x = tensor<float>({{1, 2, 3}, {4, 5, 6}}), v = tensor<float>({1, 2, 3});
  CHECK(x.shape()[-1] == 3);
  check_throws<ShapeError>([&] { static_cast<void>(x.shape()[2]); }, {"(2, 3)", "no axis 2"});
  check_equal(max(x, -1, keepdims), {3, 6});
  check_equal(flip(x), {6, 5, 4, 3, 2, 1});
  check_equal(flip(x, {0}), {4, 5, 6, 1, 2, 3});
  CHECK(concat({x, x}).shape() == Shape{4, 3});
  CHECK(stack({x, x}).shape() == Shape{2, 2, 3});
  check_equal(take(cumsum(v) + cumprod(v), indices({2, 1})), {12, 5});
  check_throws<ShapeError>([&] { cumsum(x); }, {"cumsum", "Give an axis", this_line()});
  Tensor mask = v > 2;
  mask |= v < 2;
  check_equal(mask, {1, 0, 1});
}

TEST_CASE("printing") {
  CHECK(ir::text(tensor<float>({1, -2.5, 30, 4}, {2, 2})) == "[[ 1. , -2.5],\n [30. ,  4. ]]");
  CHECK(ir::text(tensor<uint8_t>({65})) == "[65]");
  CHECK(ir::text(tensor<bool>({true}, {})) == "true");
  CHECK(ir::text(zeros({2, 0})) == "[]");
  CHECK(ir::text(arange(2000)) == "[   0,    1,    2, ..., 1997, 1998, 1999]");
  CHECK(ir::text(Shape{3}, Shape{}, Shape{1, 2}) == "(3,)()(1, 2)");
}

TEST_SUITE_END();

}  // namespace sinter::test

TEST_CASE("Sinter's functions and the standard library's can both be in scope" *
          doctest::test_suite("tensors")) {
  using namespace sinter;
  using namespace std;
  const Tensor x = tensor<float>({-4, 1});
  test::check_equal(sqrt(abs(x)) + pow(x, 2) + floor(max(x, {})) + max(x) + min(x, {0}), {11, 0});
  CHECK(sqrt(abs(-4.0)) + pow(-4.0, 2) + floor(-4.0) + max(-4, 1) + min({-4, 1}) == 11);
}

namespace {

// Sinter has internal functions of these names, which would be the better match.
int settle(const sinter::Tensor<>& /*x*/) { return 1; }
int weighted(const auto& /*a*/, const auto& /*b*/) { return 2; }
int text(std::string_view /*label*/, const sinter::Shape& /*shape*/) { return 3; }

TEST_CASE("Sinter's internals do not take the place of a user's functions" * doctest::test_suite("tensors")) {
  sinter::Tensor<> x = sinter::ones({2});
  sinter::Parameter<> w(x);
  CHECK(settle(x) == 1);
  CHECK(settle(w) == 1);
  CHECK(weighted(x, x) == 2);
  CHECK(text("x", x.shape()) == 3);
}

}  // namespace
