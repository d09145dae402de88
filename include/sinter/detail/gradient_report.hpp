// What a gradient check takes and gives, and when two derivatives agree.
#pragma once

#include <sinter/runtime/runtime.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace sinter {

/// Two derivatives agree if they differ by at most `absolute` plus `relative` times the larger. The defaults
/// for float apply if the input or the result is float.
struct GradientCheckOptions {
  std::optional<double> step{};      ///< x moves by step * max(|x|, 1/4). Float: 1e-2; double: 1e-5.
  std::optional<double> absolute{};  ///< Float: 1e-3; double: 1e-7.
  std::optional<double> relative{};  ///< Float: 1e-2; double: 1e-5.
  std::size_t samples = 2;           ///< How many weights of each parameter the sampled check probes.
  std::uint64_t seed = 0;            ///< Chooses those weights.
};

/// The outcome of a gradient check, and the derivative that came nearest to failing, or failed by most.
struct GradientReport {
  bool passed = true;
  std::int64_t comparisons = 0;
  std::string name;                        ///< "argument 1", or a parameter's name.
  std::vector<std::int64_t> index;         ///< In that argument or parameter.
  std::vector<std::int64_t> result_index;  ///< In the function's result.
  /// If set, both values should be 0: the gradient that `index` got from other elements of the result, and
  /// the slope of `result_index` in other elements of the argument.
  bool off_diagonal = false;
  double analytic = 0, numeric = 0;
  double error = 0;  ///< As a multiple of what is allowed. Infinite if a value is not finite.

  friend std::ostream& operator<<(std::ostream& out, const GradientReport& report) {
    out << "gradient check " << (report.passed ? "passed" : "failed") << " (" << report.comparisons
        << " comparisons)";
    if (report.comparisons == 0) return out;
    out << ": worst is " << report.name;
    if (!report.index.empty()) out << " at " << Shape(report.index);
    if (report.off_diagonal) {
      out << ", off the diagonal";
    } else if (!report.result_index.empty()) {
      out << " for the result at " << Shape(report.result_index);
    }
    return out << ": analytic " << report.analytic << ", numeric " << report.numeric;
  }
};

namespace detail {

inline std::vector<std::int64_t> unravel(std::size_t position, const Shape& shape) {
  std::vector<std::int64_t> index(shape.begin(), shape.end());
  auto rest = static_cast<std::int64_t>(position);
  for (std::size_t axis = index.size(); axis-- > 0;)
    index[axis] = std::exchange(rest, rest / index[axis]) % index[axis];
  return index;
}

/// Chooses the steps for one input, and enters its derivatives in a report.
class Judge {
 public:
  Judge(GradientReport& report, const GradientCheckOptions& options, std::string name, runtime::Value input,
        runtime::Value result)
      : report_(&report), name_(std::move(name)), input_(std::move(input)), result_(std::move(result)) {
    const bool is_float = input_.dtype == ir::DType::f32 || result_.dtype == ir::DType::f32;
    step_ = options.step.value_or(is_float ? 1e-2 : 1e-5);
    absolute_ = options.absolute.value_or(is_float ? 1e-3 : 1e-7);
    relative_ = options.relative.value_or(is_float ? 1e-2 : 1e-5);
    if (!(step_ > 0 && absolute_ >= 0 && relative_ >= 0 && options.samples > 0)) {
      throw Error("gradient check: step and samples must be above 0, and absolute and relative at least 0.");
    }
  }

  [[nodiscard]] double step(double x) const { return step_ * std::max(std::abs(x), 0.25); }

  /// Rounded to the input's type, so that a difference is divided by the step that was really taken.
  [[nodiscard]] double moved(double x, double steps) const {
    const double exact = x + steps * step(x);
    return input_.dtype == ir::DType::f32 ? static_cast<float>(exact) : exact;
  }

  [[nodiscard]] bool accepts(double analytic, double numeric) const { return error(analytic, numeric) <= 1; }

  void compare(std::size_t position, std::size_t result_position, double analytic, double numeric) const {
    enter(error(analytic, numeric), position, result_position, analytic, numeric, false);
  }

  void expect_zeros(std::size_t position, double analytic, double numeric) const {
    enter(std::max(error(analytic, 0), error(0, numeric)), position, position, analytic, numeric, true);
  }

 private:
  [[nodiscard]] double error(double a, double b) const {
    if (!std::isfinite(a) || !std::isfinite(b)) return std::numeric_limits<double>::infinity();
    return a == b ? 0 : std::abs(a - b) / (absolute_ + relative_ * std::max(std::abs(a), std::abs(b)));
  }

  void enter(double size, std::size_t position, std::size_t result_position, double analytic, double numeric,
             bool off_diagonal) const {
    if (report_->comparisons++ > 0 && size <= report_->error) return;
    *report_ = {.passed = size <= 1,
                .comparisons = report_->comparisons,
                .name = name_,
                .index = unravel(position, input_.shape),
                .result_index = unravel(result_position, result_.shape),
                .off_diagonal = off_diagonal,
                .analytic = analytic,
                .numeric = numeric,
                .error = size};
  }

  GradientReport* report_;
  std::string name_;
  runtime::Value input_, result_;
  double step_, absolute_, relative_;
};

}  // namespace detail
}  // namespace sinter
