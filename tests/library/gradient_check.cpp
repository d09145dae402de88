// The gradient checker: right rules pass, wrong ones fail, and a live model is left as it was.
#include "support.hpp"

#include <cmath>
#include <stdexcept>
#include <tuple>

namespace sinter::test {
namespace {

using X = Tensor<double>;
using Function = std::function<X(const X&)>;
using Index = std::vector<std::int64_t>;

template <class T = double>
Tensor<T> wave(const Shape& shape, double phase = 1) {
  Numbers values;
  for (std::int64_t i = 0; i < shape.elements(); ++i)
    values.push_back(std::sin(1.7 * static_cast<double>(i) + phase));
  return tensor<T>(values, shape);
}

void check_passes(const GradientReport& report, Location at = Location::here()) {
  CHECK_MESSAGE(report.passed, report, at);
  CHECK_MESSAGE(report.comparisons > 0, at);
}

/// sin, with `flaw(upstream)` added to its gradient.
Function sine_with(const Function& flaw) {
  return custom_gradient([](const X& x) { return sin(x); },
                         [flaw](const X& g, const X& x) { return g * cos(x) + flaw(g); });
}

/// `size` times element (1, 0) of a (2, 3) tensor, in that place.
Function flaw_of(double size) {
  return [size](const X& g) { return X(g * tensor<double>({0, 0, 0, size, 0, 0}, {2, 3})); };
}

/// With dropout, a kink, and a state that the loss both reads and writes.
template <class T>
struct Net {
  nn::Linear<T> hidden{3, 4}, out{4, 2};
  State<T> centre{zeros<T>({4})};
  SINTER_MODULE(Net, hidden, out, centre);

  Tensor<T> loss() {
    const Tensor<T> h = relu(hidden(wave<T>({6, 3})) - centre);
    centre.assign(mean(h, 0) / 2);
    return cross_entropy(out(dropout(h, 0.5)), indices({0, 1, 1, 0, 1, 0}));
  }

  [[nodiscard]] std::vector<Numbers> contents() const {
    return {numbers(hidden.weight), numbers(hidden.bias), numbers(out.weight), numbers(out.bias),
            numbers(centre)};
  }
};

TEST_SUITE_BEGIN("gradient_check");

TEST_CASE_TEMPLATE("the library's rules pass", T, float, double) {
  using Y = Tensor<T>;
  const Y a = wave<T>({2, 3}), b = wave<T>({2, 3}, 2);
  const GradientReport product =
      check_gradient([](const Y& p, const Y& q) { return matmul(p, transpose(q)); }, std::tie(a, b));
  check_passes(product);
  CHECK(product.comparisons == 4 * 12);
  check_passes(check_gradient([](const Y& x) { return softmax(x, -1); }, a));
  check_passes(check_gradient([](const Y& x, const auto& labels) { return cross_entropy(x, labels); },
                              std::tuple(a, indices({2, 0}))));
  check_passes(
      check_elementwise_gradient([](const Y& p, const Y& q) { return gelu(p) * exp(q); }, std::tie(a, b)));
}

TEST_CASE("the step grows with the element, and random numbers are held fixed") {
  const Tensor<> large = tensor<float>({1e6, -3e8});
  check_passes(check_elementwise_gradient([](const Tensor<>& x) { return x * x; }, large));

  const Function noisy = [](const X& x) { return X(x * uniform<double>(x.shape())); };
  const std::uint64_t draws = runtime::random_state().draws;
  check_passes(check_gradient(noisy, wave({2, 3})));
  check_passes(check_elementwise_gradient(noisy, wave({2, 3})));
  CHECK(runtime::random_state().draws == draws);
}

TEST_CASE("the analytic gradient is computed once, and the diagonal all at once") {
  int calls = 0;
  const Function counted = [&](const X& x) { return ++calls, X(sin(x)); };
  check_passes(check_gradient(counted, wave({2, 3})));
  CHECK(std::exchange(calls, 0) == 1 + 2 * 6);
  check_passes(check_elementwise_gradient(counted, wave({256})));
  CHECK(calls == 1 + 2 + 2 * 8);
}

TEST_CASE("a wrong rule or a NaN fails each mode, which says where") {
  const X x = wave({2, 3});
  const Parameter w(x);
  const double slope = std::cos(numbers(x)[3]);
  for (const double flaw : {0.0, 1e-3, not_a_number}) {
    const Function sine = sine_with(flaw_of(flaw));
    for (const GradientReport& report :
         {check_gradient(sine, x), check_elementwise_gradient(sine, x),
          check_sampled_gradient(w, [&] { return sum(sine(w)); }, {.samples = 6})}) {
      CHECK_MESSAGE(report.passed == (flaw == 0), report);
      if (flaw != 0) CHECK(report.index == Index{1, 0});
      if (flaw > 0) check_numbers({report.analytic, report.numeric}, {slope + flaw, slope}, 1e-8);
    }
  }
  CHECK_FALSE(check_gradient([](const X& v) { return sqrt(v); }, x).passed);
}

TEST_CASE("either threshold can excuse a difference") {
  const Function sine = sine_with(flaw_of(1e-3));
  const X x = wave({2, 3});
  CHECK(check_gradient(sine, x, {.absolute = 2e-3, .relative = 0}).passed);
  CHECK(check_gradient(sine, x, {.absolute = 0, .relative = 2e-3}).passed);
  CHECK_FALSE(check_gradient(sine, x, {.absolute = 4e-4, .relative = 4e-4}).passed);
}

TEST_CASE("a leak off the diagonal fails, even one that sums to zero") {
  const X x = wave({2, 3});
  const Function exchange = [](const X& v) { return X((flip(v, 1) - v) / 8); };
  const Function leaky_rule = sine_with(exchange);
  const GradientReport entry = check_gradient(leaky_rule, x),
                       backward = check_elementwise_gradient(leaky_rule, x);
  CHECK_FALSE(entry.passed);
  CHECK(entry.index != entry.result_index);
  CHECK_FALSE(backward.passed);
  CHECK(backward.off_diagonal);
  CHECK(backward.numeric == 0);

  const GradientReport forward = check_elementwise_gradient(
      [&](const X& v) { return v + stop_gradient(exchange(v)); }, ones<double>({2, 3}));
  CHECK_FALSE(forward.passed);
  CHECK(forward.off_diagonal);
  CHECK(forward.analytic == 0);
}

TEST_CASE("a report names the worst argument or parameter") {
  const GradientReport report =
      check_gradient([](const X& a, const X& b) { return a + 2 * stop_gradient(b); },
                     std::tuple(zeros<double>({1}), zeros<double>({1, 1})));
  CHECK(ir::text(report) ==
        "gradient check failed (2 comparisons): worst is argument 1 at (0, 0) for the result at (0, 0): "
        "analytic 0, numeric 2");

  Net<double> net;
  const GradientReport sampled = check_sampled_gradient(
      net, [&] { return std::pair(net.loss() + sum(stop_gradient(net.out.bias)), 7); });
  CHECK_FALSE(sampled.passed);
  CHECK(sampled.name == "out.bias");
  CHECK(sampled.comparisons == 2 * 4);
}

TEST_CASE("a kink within the step does not fail a sampled check") {
  const Parameter w(tensor<double>({1e-7, -1e-7}));
  check_passes(check_sampled_gradient(w, [&] { return sum(relu(w)); }));
}

TEST_CASE_TEMPLATE("training with checks equals training without", T, float, double) {
  const auto train = [](bool checks) {
    seed(5);
    Net<T> net;
    optim::SGD optimizer(net, {.lr = 0.1});
    const auto loss = [&] { return net.loss(); };
    for (std::uint64_t step = 0; step < 3; ++step) {
      if (checks) check_passes(check_sampled_gradient(net, loss, {.seed = step}));
      optimizer.step(value_and_grad(net, loss).second);
    }
    return net.contents();
  };
  CHECK(train(true) == train(false));
}

TEST_CASE("a loss that throws leaves the model and the generator as they were") {
  Net<double> net;
  const std::vector<Numbers> before = net.contents();
  const std::uint64_t draws = runtime::random_state().draws;
  for (const int fatal_call : {1, 2, 7}) {
    int calls = 0;
    const auto loss = [&] {
      X value = net.loss();
      if (++calls == fatal_call) throw std::domain_error("no more data");
      return value;
    };
    CHECK_THROWS_AS(static_cast<void>(check_sampled_gradient(net, loss)), std::domain_error);
    CHECK(net.contents() == before);
    CHECK(runtime::random_state().draws == draws);
  }
}

TEST_CASE("empty arguments pass, and misuse throws") {
  const Function sine = [](const X& x) { return X(sin(x)); }, total = [](const X& x) { return X(sum(x)); };
  CHECK(ir::text(check_gradient(sine, zeros<double>({0}))) == "gradient check passed (0 comparisons)");
  CHECK(check_elementwise_gradient(sine, zeros<double>({0})).passed);
  check_throws<ShapeError>([&] { static_cast<void>(check_elementwise_gradient(total, wave({2, 3}))); },
                           {"(2, 3)", "use check_gradient"});
  check_throws<Error>([&] { static_cast<void>(check_gradient(sine, wave({2}), {.step = 0})); }, {"above 0"});
  check_throws<Error>(
      [] { static_cast<void>(check_gradient([](const auto& i) { return cast<double>(i); }, indices({1}))); },
      {"no argument is a float or double tensor"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
