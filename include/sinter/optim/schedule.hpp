// Schedules: numbers that depend on the step. They keep no state, so a resumed run needs only its step.
#pragma once

#include <sinter/ir/error.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <numbers>
#include <type_traits>
#include <utility>

namespace sinter {
namespace detail {

inline void require_at_least(const char* caller, const char* name, double value, int least) {
  if (value >= least && std::isfinite(value)) return;
  throw Error(ir::text(caller, ": ", name, " is ", value, ". It must be finite and at least ", least, '.'));
}

/// How far `step` is through `steps`, from 0 to 1.
inline double progress_of(std::int64_t step, std::int64_t steps) {
  return step >= steps ? 1 : static_cast<double>(step) / static_cast<double>(steps);
}

}  // namespace detail

namespace optim {

/// A number for each step, counting from 0: `optimizer.set_lr(schedule(step))`.
class Schedule {
 public:
  /// The same at every step.
  Schedule(double constant) : value_at_([constant](std::int64_t /*step*/) { return constant; }) {}

  /// Any function of the step.
  template <std::invocable<std::int64_t> Function>
    requires(!std::same_as<Function, Schedule>)
  Schedule(Function function) : value_at_(std::move(function)) {}

  [[nodiscard]] double operator()(std::int64_t step) const {
    detail::require_at_least("schedule", "the step", static_cast<double>(step), 0);
    return value_at_(step);
  }

  /// This schedule before step `start`, and from there `next`, which counts its steps from 0 again.
  [[nodiscard]] Schedule then(std::int64_t start, Schedule next) const {
    detail::require_at_least("then", "start", static_cast<double>(start), 0);
    return [first = *this, start, next = std::move(next)](std::int64_t step) {
      return step < start ? first(step) : next(step - start);
    };
  }

  /// The product at each step. Either may be a number.
  friend Schedule operator*(Schedule a, Schedule b) {
    return [a = std::move(a), b = std::move(b)](std::int64_t step) { return a(step) * b(step); };
  }

 private:
  std::function<double(std::int64_t)> value_at_;
};

/// Starts at 1, and is multiplied by `gamma` every `step_size` steps, as in PyTorch's `StepLR`.
inline Schedule step_decay(std::int64_t step_size, double gamma = 0.1) {
  detail::require_at_least("step_decay", "step_size", static_cast<double>(step_size), 1);
  detail::require_at_least("step_decay", "gamma", gamma, 0);
  return [=](std::int64_t step) {
    const std::int64_t drops = step / step_size;
    return std::pow(gamma, static_cast<double>(drops));
  };
}

/// Falls from 1 to `last` in `steps` steps along half a cosine, as in `CosineAnnealingLR`, and stays there.
inline Schedule cosine_decay(std::int64_t steps, double last = 0) {
  detail::require_at_least("cosine_decay", "steps", static_cast<double>(steps), 0);
  detail::require_at_least("cosine_decay", "last", last, 0);
  return [=](std::int64_t step) {
    return last + (1 - last) * (1 + std::cos(std::numbers::pi * detail::progress_of(step, steps))) / 2;
  };
}

/// Rises in a line from `first` to 1 in `steps` steps, as in `LinearLR`, and stays there.
inline Schedule warm_up(std::int64_t steps, double first = 0) {
  detail::require_at_least("warm_up", "steps", static_cast<double>(steps), 0);
  detail::require_at_least("warm_up", "first", first, 0);
  return [=](std::int64_t step) { return std::lerp(first, 1.0, detail::progress_of(step, steps)); };
}

}  // namespace optim
}  // namespace sinter
