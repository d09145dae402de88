// Times the gradient checker against the naive form, which differentiates again for each element it probes.
#include <sinter/sinter.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

using namespace sinter;

namespace {

using X = Tensor<double>;
using Function = std::function<X(const X&)>;

bool check_naively(const Function& function, const X& x) {
  constexpr double step = 1e-5;
  const std::vector<double> elements = x.to_vector();
  bool passed = true;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const auto moved = [&](double by) {
      std::vector<double> changed = elements;
      changed[i] += by;
      return function(tensor(changed, x.shape())).to_vector();
    };
    const std::vector<double> above = moved(step), below = moved(-step);
    const auto [y, pullback] = vjp(function, x);
    for (std::size_t row = 0; row < above.size(); ++row) {
      std::vector<double> upstream(above.size());
      upstream[row] = 1;
      const double analytic = std::get<0>(pullback(tensor(upstream, y.shape()))).to_vector()[i];
      passed = passed && std::abs(analytic - (above[row] - below[row]) / (2 * step)) < 1e-6;
    }
  }
  return passed;
}

struct Form {
  std::string name;
  std::function<bool()> check;
  std::vector<double> milliseconds{};
};

/// Runs the forms in turn, so that a busy machine slows all alike, and prints their medians.
void compare(const char* title, std::vector<Form> forms) {
  constexpr std::size_t rounds = 9;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (Form& form : forms) {
      const auto start = std::chrono::steady_clock::now();
      if (!form.check()) throw Error("the " + form.name + " check failed.");
      const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
      form.milliseconds.push_back(time.count());
    }
  }
  std::printf("%s\n", title);
  for (Form& form : forms) {
    std::ranges::sort(form.milliseconds);
    const double median = form.milliseconds[rounds / 2];
    std::printf("  %-12s %9.2f ms %8.1fx\n", form.name.c_str(), median,
                forms[0].milliseconds[rounds / 2] / median);
  }
}

}  // namespace

int main() {
  const X x = normal<double>({8, 16}), w = normal<double>({16, 16});
  const Function loss = [&](const X& v) { return X(logsumexp(tanh(matmul(v, w)))); };
  compare("logsumexp(tanh(matmul(x, w))), 128 elements",
          {{"naive", [&] { return check_naively(loss, x); }},
           {"exhaustive", [&] { return check_gradient(loss, x).passed; }}});

  const Function activation = [](const X& v) { return X(gelu(v)); };
  compare("gelu(x), 128 elements",
          {{"naive", [&] { return check_naively(activation, x); }},
           {"exhaustive", [&] { return check_gradient(activation, x).passed; }},
           {"elementwise", [&] { return check_elementwise_gradient(activation, x).passed; }}});
}
