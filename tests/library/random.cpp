// Random tensors.
#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

namespace sinter::test {

TEST_SUITE_BEGIN("random");

namespace {

double mean_of_products(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

}  // namespace

// The known answers that come with Random123.
static_assert(ir::philox(0, 0, 0) == std::array{0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U});

TEST_CASE_TEMPLATE("samples have the right moments", T, float, double) {
  seed(3);
  const Numbers flat = numbers(uniform<T>({4096})), bell = numbers(normal<T>({4096})), unit(4096, 1);
  CHECK(std::ranges::min(flat) >= 0);
  CHECK(std::ranges::max(flat) < 1);
  // Each bound is four standard errors.
  CHECK(std::abs(mean_of_products(flat, unit) - 0.5) < 0.018);
  CHECK(std::abs(mean_of_products(flat, flat) - 1.0 / 3) < 0.019);
  CHECK(std::abs(mean_of_products(bell, unit)) < 0.063);
  CHECK(std::abs(mean_of_products(bell, bell) - 1) < 0.089);
  CHECK(std::abs(mean_of_products({bell.begin() + 1, bell.end()}, bell)) < 0.063);
}

TEST_CASE("a seed repeats the sequence, on every device") {
  const auto draw = [](Device device, std::uint64_t value) {
    const Device usual = default_device();
    set_default_device(device);
    seed(value);
    const Tensor first = uniform({5}), second = uniform({5});
    set_default_device(usual);
    return std::pair(numbers(first), numbers(second));
  };
  const auto here = draw(default_device(), 7);
  CHECK(here.first != here.second);
  CHECK(here == draw(other_device(), 7));
  CHECK(here != draw(default_device(), 8));
}

TEST_CASE("every use of a random tensor sees one draw") {
  const Tensor noise = normal({3, 4});
  const Numbers first_use = numbers(noise * 1);
  check_equal(noise, first_use);

  const auto masked = [](const Tensor<>& x) { return transpose(x) * uniform({4, 3}); };
  const auto [value, pullback] = vjp(masked, ones({3, 4}));
  check_equal(transpose(std::get<0>(pullback(ones({4, 3})))), numbers(value));
}

TEST_CASE("a compiled function draws afresh on each call, as the plain one does") {
  const auto noisy = [](const Tensor<>& x) {
    const Tensor first = uniform({8});
    return Tensor(x + first - uniform({8}));
  };
  const auto three_calls = [](const auto& function) {
    seed(5);
    return std::set{numbers(function(ones({8}))), numbers(uniform({8})), numbers(function(ones({8})))};
  };
  const auto compiled = compile(noisy);
  const std::set<Numbers> plain = three_calls(noisy);
  CHECK(plain.size() == 3);
  CHECK(three_calls(compiled) == plain);
  CHECK(three_calls(compiled) == plain);
  check_throws<TraceError>([] { compile([] { seed(1); })(); }, {"seed()", "before"});
}

TEST_SUITE_END();

}  // namespace sinter::test
