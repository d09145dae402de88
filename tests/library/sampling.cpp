// Dropout, and the discrete distributions.
#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("sampling");

namespace {

/// Each value must come as often as its probability says, to within four standard errors, and no other may.
void check_frequencies(const Numbers& draws, const std::map<double, double>& probabilities,
                       Location at = Location::here()) {
  const auto n = static_cast<double>(draws.size());
  double total = 0;
  for (const auto& entry : probabilities) {
    const double p = entry.second, count = static_cast<double>(std::ranges::count(draws, entry.first));
    CHECK_MESSAGE(std::abs(count - n * p) <= 4 * std::sqrt(n * p * (1 - p)), entry.first, " came ", count,
                  " times", at);
    total += count;
  }
  CHECK_MESSAGE(total == n, at);
}

}  // namespace

TEST_CASE("dropout's backward pass sees the same mask, whatever the layout") {
  seed(1);
  for (const Tensor<>& x : {Tensor(tensor<float>(Numbers(4096, 1), {64, 64})),
                            Tensor(transpose(tensor<float>(Numbers(4096, 1), {64, 64})))}) {
    const auto [y, pullback] = vjp([](const Tensor<>& input) { return dropout(input, 0.5); }, x);
    check_equal(std::get<0>(pullback(ones({64, 64}))), numbers(y));
    check_frequencies(numbers(y), {{0, 0.5}, {2, 0.5}});
    for (const int axis : {0, 1})
      check_frequencies(numbers(diff(y > 0, {.axis = axis})), {{0, 0.5}, {1, 0.5}});
  }
}

TEST_CASE("dropout keeps its mask when recomputed, and has one for each example when mapped") {
  seed(7);
  const auto drop = [](const Tensor<>& x) { return dropout(x, 0.5); };
  const auto [y, pullback] = vjp(recompute(drop), ones({64}));
  check_equal(std::get<0>(pullback(ones({64}))), numbers(y));
  const Tensor masks = vmap(drop)(ones({2, 1024}));
  check_frequencies(numbers(masks[0] == masks[1]), {{0, 0.5}, {1, 0.5}});
}

TEST_CASE("dropout is one kernel, and an expression holds one draw") {
  const Tensor x = tensor<float>(Numbers(4096, 2));
  const auto dropped = dropout(x + 1, 0.25);
  const Stats before = stats();
  const Numbers first = numbers(dropped);
  CHECK(stats().launches == before.launches + 1);
  check_frequencies(first, {{0, 0.25}, {4, 0.75}});
  check_equal(dropped, first);
  check_equal(2 * dropped - dropped, first);
}

TEST_CASE("dropout of nothing and of everything") {
  const Tensor x = tensor({1, -2, inf});
  check_equal(dropout(x, 0), {1, -2, inf});
  check_equal(dropout(x, 1), {0, 0, 0});
  check_equal(gradient_of_sum([](const Tensor<>& y) { return dropout(y, 1); }, x), {0, 0, 0});
}

TEST_CASE("a compiled function draws a new mask on each call, and the same ones after reseeding") {
  const auto step = compile([](const Tensor<>& x) { return dropout(x, 0.5); });
  const auto five_masks = [&] {
    seed(2);
    std::set<Numbers> masks;
    for (int i = 0; i < 5; ++i) masks.insert(numbers(step(ones({256}))));
    return masks;
  };
  const std::set<Numbers> masks = five_masks();
  CHECK(masks.size() == 5);
  CHECK(masks == five_masks());
}

TEST_CASE("draws have the right frequencies") {
  seed(3);
  check_frequencies(numbers(bernoulli<bool>(0.2, {4096})), {{0, 0.8}, {1, 0.2}});
  check_frequencies(numbers(bernoulli(full({4096}, 0.9))), {{0, 0.1}, {1, 0.9}});
  check_equal(bernoulli(tensor<double>({0, 1})), {0, 1});
  check_frequencies(numbers(integers(-2, 2, {4096})), {{-2, 0.25}, {-1, 0.25}, {0, 0.25}, {1, 0.25}});
  check_frequencies(numbers(integers<std::uint8_t>(254, 256, {4096})), {{254, 0.5}, {255, 0.5}});
  const Tensor logits = broadcast_to(log(tensor({2, 0, 7, 1})), {2048, 4});
  check_frequencies(numbers(categorical(logits)), {{0, 0.2}, {2, 0.7}, {3, 0.1}});
  CHECK(categorical(logits, 0).shape() == Shape{4});
}

TEST_CASE("the widest range of integers is random in its highest and lowest bits") {
  seed(4);
  Numbers signs, parities;
  for (const std::int64_t draw : integers(INT64_MIN, INT64_MAX, {4096}).to_vector()) {
    signs.push_back(draw < 0 ? 1 : 0);
    parities.push_back(draw % 2 != 0 ? 1 : 0);
  }
  check_frequencies(signs, {{0, 0.5}, {1, 0.5}});
  check_frequencies(parities, {{0, 0.5}, {1, 0.5}});
}

TEST_CASE("every order is as likely as any other") {
  seed(5);
  check_equal(sort(permutation(100)), numbers(arange(100)));
  Numbers orders;
  for (int i = 0; i < 120; ++i) {
    const Numbers order = numbers(permutation(tensor({1, 2, 3})));
    orders.push_back(100 * order[0] + 10 * order[1] + order[2]);
  }
  constexpr double sixth = 1.0 / 6;
  check_frequencies(orders,
                    {{123, sixth}, {132, sixth}, {213, sixth}, {231, sixth}, {312, sixth}, {321, sixth}});
}

TEST_CASE("every device draws the same") {
  const auto draws = [](Device device) {
    const Device usual = default_device();
    set_default_device(device);
    seed(6);
    std::vector all_draws{numbers(dropout(ones({50}), 0.5)), numbers(bernoulli(0.3, {50})),
                          numbers(integers(0, INT64_MAX, {50})), numbers(permutation(50)),
                          numbers(categorical(zeros({50, 4})))};
    set_default_device(usual);
    return all_draws;
  };
  CHECK(draws(default_device()) == draws(other_device()));
}

TEST_CASE("empty draws, and bad arguments") {
  check_equal(dropout(zeros({0, 2}), 0.5), {});
  check_equal(integers(0, 5, {0}), {});
  check_equal(permutation(0), {});
  check_equal(categorical(zeros({0, 3})), {});
  check_throws<Error>([] { dropout(ones({2}), 1.5); }, {"dropout", "1.5", this_line()});
  check_throws<Error>([] { bernoulli(not_a_number, {2}); }, {"bernoulli", "0 to 1", this_line()});
  check_throws<Error>([] { integers(3, 3, {2}); }, {"integers", "[3, 3)", this_line()});
  check_throws<Error>([] { integers<std::uint8_t>(0, 257, {2}); }, {"257", "uint8", this_line()});
  check_throws<ShapeError>([] { permutation(-1); }, {"permutation", "negative", this_line()});
  check_throws<ShapeError>([] { categorical(zeros({2, 0})); }, {"categorical", "(2, 0)", this_line()});
}

TEST_SUITE_END();

}  // namespace sinter::test
