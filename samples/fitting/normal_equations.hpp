// The few equations that a least-squares problem comes down to near one point. They are solved on the host.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace samples::fitting {

using Numbers = std::vector<double>;

class NormalEquations {
 public:
  struct Step {
    Numbers parameters;
    double expected_gain;  ///< About how much the sum of squares should fall.
  };

  /// `products` is the square matrix [J r]'[J r], of the Jacobian and the residuals at `parameters`.
  NormalEquations(Numbers parameters, Numbers products);

  [[nodiscard]] const Numbers& parameters() const { return parameters_; }
  /// The sum of the squared residuals.
  [[nodiscard]] double squares() const { return products_.back(); }
  [[nodiscard]] bool is_finite() const;

  /// Solves (J'J + damping diag(J'J)) step = J'r. All is NaN if that matrix is singular.
  [[nodiscard]] Step step(double damping) const;
  /// Nothing if the data do not tell the parameters apart.
  [[nodiscard]] std::optional<Numbers> standard_errors(std::size_t observations) const;

 private:
  [[nodiscard]] double product(std::size_t i, std::size_t j) const {
    return products_[i * (parameters_.size() + 1) + j];
  }
  [[nodiscard]] std::optional<std::vector<Numbers>> inverse(double damping) const;

  Numbers parameters_, products_;
};

}  // namespace samples::fitting
