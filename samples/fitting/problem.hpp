// What the fit sample is asked to do, and how it answers.
#pragma once

#include <sinter/tensor.hpp>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/flags.hpp"
#include "guesses.hpp"

namespace samples::fitting {

struct Model {
  using Tensors = std::vector<sinter::Tensor<double>>;

  std::string name, equation;
  Tensors (*slopes_and_value)(const sinter::Tensor<double>& x, const Tensors& parameters);
  std::vector<Role> roles;  ///< One for each parameter.
};

struct Fit {
  NormalEquations at;
  int steps = 0;
  bool has_converged = false;
};

/// The top of --help, with a list of the models.
std::string summary_of(const std::vector<Model>& models);
Recipe fit_recipe();

class Problem {
 public:
  /// Goes downhill from `start`, with the model of this index.
  using Solver = Fit (*)(std::size_t model, const Observations& data, const Numbers& start, int most_steps);

  /// Checks the flags and reads the data.
  Problem(const Flags& flags, const std::vector<Model>& models);

  /// From --start, or else from the best of many guesses.
  [[nodiscard]] Fit solve(Solver solver) const;
  /// Prints the parameters and draws the plot. Throws if the fit is no minimum, or not a single one.
  void report(const Fit& fit) const;

 private:
  [[nodiscard]] Numbers best_guess(Solver solver) const;
  [[nodiscard]] Numbers errors_of(const Fit& fit) const;
  void plot(const Fit& fit) const;

  std::size_t index_;
  Model model_;
  std::optional<Numbers> start_;
  std::filesystem::path plot_;
  bool prints_json_;
  Observations data_;
};

}  // namespace samples::fitting
