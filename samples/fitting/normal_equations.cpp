#include "normal_equations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace samples::fitting {

NormalEquations::NormalEquations(Numbers parameters, Numbers products)
    : parameters_(std::move(parameters)), products_(std::move(products)) {}

bool NormalEquations::is_finite() const {
  return std::all_of(products_.begin(), products_.end(), [](double value) { return std::isfinite(value); });
}

// Gauss-Jordan elimination in place. The matrix is positive definite, so no rows need be exchanged.
std::optional<std::vector<Numbers>> NormalEquations::inverse(double damping) const {
  constexpr double least_pivot =
      1e-13;  // As a share of its diagonal element. Below that it is mostly rounding.
  const std::size_t count = parameters_.size();
  std::vector<Numbers> matrix(count, Numbers(count));
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < count; ++j) matrix[i][j] = product(i, j);
    matrix[i][i] += damping * (product(i, i) > 0 ? product(i, i) : 1);
  }
  for (std::size_t k = 0; k < count; ++k) {
    const double pivot = std::exchange(matrix[k][k], 1);
    if (!(pivot > least_pivot * product(k, k))) return {};
    for (double& element : matrix[k]) element /= pivot;
    for (std::size_t i = 0; i < count; ++i) {
      if (i == k) continue;
      const double factor = std::exchange(matrix[i][k], 0);
      for (std::size_t j = 0; j < count; ++j) matrix[i][j] -= factor * matrix[k][j];
    }
  }
  return matrix;
}

NormalEquations::Step NormalEquations::step(double damping) const {
  const std::size_t count = parameters_.size();
  const auto inverted = inverse(damping);
  if (!inverted) return {Numbers(count, NAN), NAN};
  Step step{parameters_, 0};
  for (std::size_t i = 0; i < count; ++i) {
    double change = 0;
    for (std::size_t j = 0; j < count; ++j) change += (*inverted)[i][j] * product(j, count);
    step.parameters[i] += change;
    step.expected_gain += change * product(i, count);
  }
  return step;
}

std::optional<Numbers> NormalEquations::standard_errors(std::size_t observations) const {
  const auto inverted = inverse(0);
  if (!inverted) return {};
  const double variance = squares() / static_cast<double>(observations - parameters_.size());
  Numbers errors(parameters_.size());
  for (std::size_t i = 0; i < errors.size(); ++i) errors[i] = std::sqrt(variance * (*inverted)[i][i]);
  return errors;
}

}  // namespace samples::fitting
