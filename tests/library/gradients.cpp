// grad, value_and_grad and vjp.
#include "support.hpp"

#include <cmath>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::test {

TEST_SUITE_BEGIN("gradients");

namespace {

Tensor<> sum_of_cubes(const Tensor<>& x) { return sum(x * x * x); }

}  // namespace

TEST_CASE("grad nests to any order") {
  const Tensor x = tensor<float>({2}, {});
  check_equal(grad(sum_of_cubes)(x), {12});
  check_equal(grad(grad(sum_of_cubes))(x), {12});
  check_equal(grad(grad(grad(sum_of_cubes)))(x), {6});
  check_equal(grad(grad(grad(grad(sum_of_cubes))))(x), {0});
}

TEST_CASE("an inner gradient treats an outer variable as a constant") {
  const auto outer = [](const Tensor<>& x) { return x * grad([&](const Tensor<>& y) { return x + y; })(x); };
  check_equal(grad(outer)(full({}, 3.0F)), {1});

  const auto mixed = [](const Tensor<>& x) { return grad([&](const Tensor<>& y) { return x * y * y; })(x); };
  check_equal(grad(mixed)(full({}, 3.0F)), {12});
}

TEST_CASE("only the first argument is differentiated, however else it is reached") {
  const Tensor x = tensor<float>({1, 2});
  check_equal(grad([&](const Tensor<>& y) { return sum(x * y); })(x), {1, 2});
  check_equal(grad([](const Tensor<>& a, const Tensor<>& b, int n) { return sum(a * b) * n; })(x, x, 3),
              {3, 6});
  check_equal(grad(sum_of_cubes)(x + 1), {12, 27});
  check_equal(grad([&](const Tensor<>& /*unused*/) { return sum(x); })(x), {0, 0});
}

TEST_CASE("tuples and vectors get a gradient for each tensor") {
  const Tensor x = tensor<float>({1, 2});
  const auto loss = [](const auto& all) {
    const auto& [first, list, counts] = all;
    return sum(first * list[1] * cast<float>(counts));
  };
  const auto [value, gradients] =
      value_and_grad(loss)(std::tuple(x, std::vector<Tensor<>>{x, x + 2}, indices({1, 10})));
  const auto& [first, list, counts] = gradients;
  check_equal(value, {83});
  check_equal(first, {3, 40});
  check_equal(list[0], {0, 0});
  check_equal(list[1], {1, 20});
  check_equal(counts, {0, 0});
}

TEST_CASE("a pullback takes several results and can be called again") {
  const auto function = [](const Tensor<>& a, const Tensor<>& b) { return std::tuple(a * b, a, a); };
  const Tensor x = tensor<float>({1, 2});
  const auto [results, pullback] = vjp(function, x, x);
  check_equal(std::get<0>(results), {1, 4});
  for (const float scale : {1.0F, 2.0F}) {
    const auto [da, db] = pullback({full({2}, scale), full({2}, 10.0F), full({2}, 100.0F)});
    check_equal(da, {110 + scale, 110 + 2 * scale});
    check_equal(db, {scale, 2 * scale});
  }
}

TEST_CASE("stop_gradient and integer casts stop gradients, and other casts do not") {
  const Tensor x = tensor<float>({1.5, 2});
  check_equal(gradient_of_sum([](const Tensor<>& y) { return y * stop_gradient(y); }, x), {1.5, 2});
  check_equal(gradient_of_sum([](const Tensor<>& y) { return y * cast<float>(cast<int>(y)); }, x), {1, 2});
  check_equal(grad([](const Tensor<>& y) { return sum(square(cast<double>(y))); })(x), {3, 4});
}

TEST_CASE("backward sees the values that forward saw") {
  const auto doubled_in_place = [](Tensor<> x) {
    x = exp(x);
    eval(x);
    x *= 2;
    return x;
  };
  check_close(gradient_of_sum(doubled_in_place, tensor<float>({0, 1})), {2, 5.43656365691809});

  Parameter<> w(tensor<float>({3}));
  const auto [loss, gradients] = value_and_grad(w, [&] { return sum(w * w); });
  w.assign(w * 0);
  check_equal(gradients[w], {6});
  check_equal(loss, {9});
}

TEST_CASE("gradients return from another device") {
  const auto abroad = [](const Tensor<>& x) { return sum_of_cubes(x.to(other_device())); };
  const Tensor x = tensor<float>({2}, {});
  const auto [value, gradient] = value_and_grad(abroad)(x);
  CHECK(value.device() == other_device());
  CHECK(gradient.device() == default_device());
  check_equal(gradient, {12});
  check_equal(grad(grad(abroad))(x), {12});
}

TEST_CASE("gradients flow through compiled functions, and compile") {
  const Tensor x = tensor<float>({2}, {});
  check_equal(grad(compile(sum_of_cubes))(x), {12});
  check_equal(compile(grad(sum_of_cubes))(x), {12});
  check_equal(grad(compile(grad(compile(sum_of_cubes))))(x), {12});

  const Parameter<> w(x);
  const auto scaled = compile([&](const Tensor<>& y) { return w * w * y; });
  check_equal(value_and_grad(w, [&] { return scaled(x) + scaled(10); }).second[w], {48});
}

TEST_CASE("value_and_grad takes any collection of parameters") {
  const Parameter<> a(tensor<float>({1, 2})), unused(ones({3}));
  const Parameter<double> b(tensor<double>({3}));
  const auto [loss, gradients] =
      value_and_grad(std::tie(a, b, a, unused), [&] { return sum(a * cast<float>(b)); });
  check_equal(gradients[a], {3, 3});
  check_equal(gradients[b], {3});
  check_equal(gradients[unused], {0, 0, 0});
  CHECK(gradients.contains(a));
  CHECK_FALSE(gradients.contains(unused));
}

TEST_CASE("a gradient penalty is differentiated with respect to the parameters") {
  const Parameter<> w(tensor<float>({1, 2}));
  const auto critic = [&](const Tensor<>& x) { return sum(w * x * x); };
  const Tensor x = tensor<float>({3, 1});
  check_equal(value_and_grad(w, [&] { return sum(square(grad(critic)(x))); }).second[w], {72, 16});
}

TEST_CASE("nothing is kept for gradients outside their scope") {
  const Parameter<> w(tensor(std::vector<float>(256, 1)));
  Tensor x = w * w;
  eval(x);
  const Stats before = stats();
  for (int i = 0; i < 20; ++i) eval(x = x * w);
  CHECK(stats().live_bytes == before.live_bytes);
}

TEST_SUITE_END();

}  // namespace sinter::test
