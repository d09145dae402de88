// Lazy evaluation must be invisible: lifetimes, later writes, views, depth, size and threads.
#include "support.hpp"

#include <pthread.h>

#include <cmath>
#include <cstddef>
#include <thread>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("evaluation");

namespace {

auto expression_of_locals() {
  const Tensor a = tensor<float>({1, 2, 3});
  const float c = 0.5;
  return (a + 1) * c;
}

/// Each step triples the tree, which is cut whenever it grows large.
template <int Steps>
auto squared_plus_itself(const auto& h) {
  if constexpr (Steps == 0) {
    return h;
  } else {
    return squared_plus_itself<Steps - 1>(h * h + h);
  }
}

/// Applies `step` as often as it can be without the tree being cut.
auto largest_tree(const auto& step, const auto& x) {
  if constexpr (std::is_same_v<decltype(step(x)), Tensor<>>) {
    return x;
  } else {
    return largest_tree(step, step(x));
  }
}

void run_on_small_stack(std::function<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{256} << 10U);
  const auto run = [](void* function) -> void* {
    return (*static_cast<decltype(action)*>(function))(), nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, run, &action) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

std::int64_t kernels_loaded() { return stats().compilations + stats().disk_hits; }

}  // namespace

TEST_CASE("an expression outlives its operands, and can be read again") {
  const auto expression = expression_of_locals();
  check_equal(expression, {1, 1.5, 2});
  check_equal(expression + expression, {2, 3, 4});
}

TEST_CASE("a deferred read does not see a later write") {
  Tensor x = tensor<float>({1, 2});
  State<> state(x);
  const auto expression = x + state;
  const Tensor pending = x + state, copy = x, view = flip(state, 0);
  eval(view);
  x += 10;
  state.assign(state * 100);
  check_equal(x + state, {111, 212});
  check_equal(expression, {2, 4});
  check_equal(pending, {2, 4});
  check_equal(copy, {1, 2});
  check_equal(view, {2, 1});
}

TEST_CASE("an update may read its destination at other positions") {
  Tensor a = tensor<float>({1, 2, 3, 4}, {2, 2});
  a += transpose(a);
  check_equal(a, {2, 5, 5, 8});

  Tensor x = tensor<float>({1, 2, 3, 5});
  x *= 2;
  x += flip(x, 0);
  check_equal(x, {12, 10, 10, 12});

  Tensor y = tensor<float>({1, 2, 3, 6});
  y -= mean(y);
  y /= 2;
  check_equal(y, {-1, -0.5, 0, 1.5});
}

TEST_CASE("so may one that is shared among many blocks or threads") {
  const int size = default_device() == Device::cpu() ? 1 << 21 : 1 << 14;
  State<> x(arange<float>(size));
  x.assign(x + flip(x, 0));
  check_equal(x, Numbers(static_cast<std::size_t>(size), size - 1));
}

TEST_CASE("a statement that has run on dense input is not misled by a view") {
  const auto affine = [](const Tensor<>& x) { return 2 * x + 1; };
  const Tensor x = tensor<float>({1, 2, 3, 4, 5, 6, 7, 8}), front = slice(x, 0, 0, 4);
  check_equal(affine(front), {3, 5, 7, 9});
  check_equal(affine(flip(front, 0)), {9, 7, 5, 3});
  check_equal(affine(slice(x, 0, 1, 5)), {5, 7, 9, 11});
  check_equal(affine(slice(x, 0, 0, 8, 2)), {3, 7, 11, 15});
  check_equal(affine(broadcast_to(slice(x, 0, 2, 3), {4})), {7, 7, 7, 7});

  const auto squared = [](const Tensor<>& m) { return matmul(m, m); };
  const Tensor matrix = reshape(front, {2, 2});
  check_equal(squared(matrix), {7, 10, 15, 22});
  check_equal(squared(transpose(matrix)), {7, 15, 10, 22});
  check_equal(squared(flip(matrix, 0)), {13, 20, 5, 8});
  check_equal(squared(broadcast_to(slice(x, 0, 0, 2), {2, 2})), {3, 6, 3, 6});
}

TEST_CASE("equal leaves are merged only while they are equal") {
  const auto combine = [](const Tensor<>& a, const Tensor<>& b, int axis) {
    return sum(a, 0) - sum(b, axis);
  };
  const Tensor x = tensor<float>({1, 2, 3, 4}, {2, 2});
  check_equal(combine(x, x, 0), {0, 0});
  check_equal(combine(x, x, 1), {1, -1});
  check_equal(combine(x, x * 2, 0), {-4, -6});
}

TEST_CASE("nested expressions are cut before they explode") {
  double value = 0.03125, slope = 1;
  for (int i = 0; i < 12; ++i) {
    slope *= 2 * value + 1;
    value += value * value;
  }
  const Tensor h = tensor<double>({0.03125});
  check_close(squared_plus_itself<12>(h), {value});
  check_close(gradient_of_sum([](const Tensor<double>& x) { return squared_plus_itself<12>(x); }, h),
              {slope});
}

TEST_CASE("the largest statements are within the C++ compiler's limits") {
  const Tensor x = tensor<float>({1, 2});
  const auto longest = largest_tree([](const auto& y) { return abs(y); }, x);
  const auto heaviest = largest_tree([](const auto& y) { return prod(y, {}); }, x);
  check_equal(clip(longest, longest, longest), {1, 2});
  check_equal(clip(heaviest, heaviest, heaviest), {1, 2});
}

TEST_CASE("a sum of many tensors does not outgrow a kernel's parameters") {
  const auto total_of = [](const std::vector<Tensor<>>& terms) {
    Tensor total = zeros({2});
    for (const Tensor<>& term : terms) total += term;
    return total;
  };
  std::vector<Tensor<>> terms;
  for (int i = 1; i <= 600; ++i) terms.push_back(tensor<float>({static_cast<float>(i), 1}));
  check_equal(total_of(terms), {180300, 600});
  check_equal(compile(total_of)(terms), {180300, 600});
  check_equal(sum(stack(terms, 0), 0), {180300, 600});
}

TEST_CASE("a deep graph is run, differentiated and freed without recursion") {
  const int depth = default_device() == Device::cpu() ? 100'000 : 4'000;
  const auto chain = [](Tensor<double> y, int steps) {
    for (int i = 0; i < steps; ++i) y *= 1.00001;
    return y;
  };
  const Tensor one = tensor<double>({1});
  Numbers results;
  run_on_small_stack([&] {
    chain(one, 8'000);
    const auto [value, gradient] = value_and_grad(chain)(one, depth);
    results = {value.item(), gradient.item()};
  });
  check_numbers(results, Numbers(2, std::pow(1.00001, depth)), 1e-11);
}

TEST_CASE("sixty doublings take linear time") {
  const auto doubled = [](Tensor<double> y) {
    for (int i = 0; i < 60; ++i) y += y;
    return y;
  };
  check_equal(grad(doubled)(tensor<double>({1})), {0x1p60});
  check_equal(compile(grad(doubled))(tensor<double>({1})), {0x1p60});
}

TEST_CASE("a batch may be longer than a grid's second axis") {
  constexpr int batch = 70'000;
  const Tensor x = tensor(std::vector<float>(std::size_t{2} * batch, 1), {batch, 1, 2});
  check_equal(matmul(x, transpose(x)), Numbers(batch, 2));
  check_equal(softmax(x, -1), Numbers(std::size_t{2} * batch, 0.5));
}

TEST_CASE("a broadcast may have more than 2^31 elements" * cpu_only()) {
  const Tensor column = tensor(Numbers(65537, 1), {65537, 1}), row = tensor(Numbers(32768, 1));
  check_equal(sum(column * row), {2147516416});
}

TEST_CASE("changing shapes and growing chains need few kernels") {
  const std::int64_t before = kernels_loaded();
  Tensor b = tensor<float>({0});
  for (int n = 1; n <= 200; ++n) {
    check_equal(sum(2 * tensor(std::vector<float>(static_cast<std::size_t>(n), 1)) + 1), {3.0 * n});
    b += 1;
    check_equal(b + 0.5, {n + 0.5});
  }
  CHECK(kernels_loaded() - before <= 16);
}

TEST_CASE("threads read one pending tensor, and share one compiled function") {
  const Tensor pending = tensor<float>({1, 2, 3}) * 2 + 1;
  const auto slope = compile(grad([](const Tensor<>& x) { return sum(x * x); }));
  std::vector<Numbers> results(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Numbers& result : results) threads.emplace_back([&] { result = numbers(slope(pending) + pending); });
  }
  for (const Numbers& result : results) check_numbers(result, {9, 15, 21}, 0);
}

TEST_SUITE_END();

}  // namespace sinter::test
