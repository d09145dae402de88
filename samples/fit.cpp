// Fits a curve to two columns of a CSV file by least squares, with derivatives made by the C++ compiler.
#include <sinter/sinter.hpp>

#include "fitting/problem.hpp"

using namespace sinter;
using namespace samples;
using namespace samples::fitting;

constexpr auto decay = formula([](auto x, auto b1, auto b2, auto b3) { return b1 * exp(-b2 * x) + b3; });
constexpr auto saturation = formula([](auto x, auto b1, auto b2) { return -b1 * expm1(-b2 * x); });
constexpr auto logistic =
    formula([](auto x, auto b1, auto b2, auto b3) { return b1 * sigmoid(b3 * x - b2); });
constexpr auto bell = formula([](auto x, auto at, auto width) { return exp(-square((x - at) / width)); });
constexpr auto peak =
    formula([](auto x, auto b1, auto b2, auto b3) { return b1 / b2 * exp(-square((x - b3) / b2) / 2); });
constexpr auto two_peaks =
    formula([](auto x, auto b1, auto b2, auto b3, auto b4, auto b5, auto b6, auto b7, auto b8) {
      return b1 * exp(-b2 * x) + b3 * bell(x, b4, b5) + b6 * bell(x, b7, b8);
    });

/// A formula's slope in each of its parameters `b`, and then its value, at each `x`.
template <auto f>
std::vector<Tensor<double>> slopes_and_value(const Tensor<double>& x, const std::vector<Tensor<double>>& b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    const auto at = [&](auto g) { return Tensor<double>(g(x, b[I]...)); };
    return std::vector{at(derivative<I + 1>(f))..., at(f)};
  }(std::make_integer_sequence<int, f.arity - 1>{});
}

const std::vector<Model> models = {
    {"decay", "b1 exp(-b2 x) + b3", slopes_and_value<decay>, {Role::height, Role::rate, Role::height}},
    {"saturation", "b1 (1 - exp(-b2 x))", slopes_and_value<saturation>, {Role::height, Role::rate}},
    {"logistic",
     "b1 / (1 + exp(b2 - b3 x))",
     slopes_and_value<logistic>,
     {Role::height, Role::phase, Role::rate}},
    {"peak",
     "b1 / b2 exp(-((x - b3) / b2)^2 / 2)",
     slopes_and_value<peak>,
     {Role::area, Role::width, Role::place}},
    {"two-peaks",
     "b1 exp(-b2 x) + b3 exp(-((x - b4) / b5)^2) + b6 exp(-((x - b7) / b8)^2)",
     slopes_and_value<two_peaks>,
     {Role::height, Role::rate, Role::height, Role::place, Role::width, Role::height, Role::place,
      Role::width}},
};

/// With J the Jacobian and r the residuals, the product of [J r] with itself holds J'J, J'r and r'r.
const auto products =
    compile([](std::size_t model, const Tensor<double>& x, const Tensor<double>& y, const Tensor<double>& b) {
      std::vector<Tensor<double>> rows = models[model].slopes_and_value(x, unstack(b));
      rows.back() = y - rows.back();
      const Tensor<double> all = stack(rows);
      return matmul(all, transpose(all));
    });

/// Levenberg-Marquardt: Gauss-Newton steps, damped more after each failure and less after each success.
Fit descend(std::size_t model, const Observations& data, const Numbers& start, int most_steps) {
  const Tensor<double> x = tensor(data.x), y = tensor(data.y);
  const auto linearise = [&](const Numbers& b) {
    return NormalEquations(b, products(model, x, y, tensor(b)).to_vector());
  };
  Fit fit{linearise(start)};
  for (double damping = 1; fit.at.is_finite() && fit.steps < most_steps; ++fit.steps) {
    const auto [b, expected_gain] = fit.at.step(damping);
    fit.has_converged = expected_gain <= 1e-18 * fit.at.squares();
    if (fit.has_converged) break;
    const NormalEquations there = linearise(b);
    const bool is_better = there.is_finite() && there.squares() < fit.at.squares();
    if (is_better) fit.at = there;
    damping *= is_better ? 1 / 3.0 : 4;
  }
  return fit;
}

void fit_curve(const Flags& flags) {
  const Problem problem(flags, models);
  problem.report(problem.solve(descend));
}

int main(int argc, char** argv) { return run(argc, argv, summary_of(models), fit_recipe(), fit_curve); }
