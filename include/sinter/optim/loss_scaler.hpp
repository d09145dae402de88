// Dynamic loss scaling, which keeps small gradients from vanishing in float16.
#pragma once

#include <sinter/optim/clip.hpp>
#include <sinter/optim/optimizer.hpp>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

namespace sinter {
namespace optim {

struct LossScalerOptions {
  double initial_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;  ///< The scale grows after so many steps in a row without overflow.
  bool enabled = true;                  ///< If not, the scale is 1, and no step is checked or skipped.
};

/// Follows PyTorch's `GradScaler`. Its state is on the device, so nothing waits for the host, and it works
/// inside `compile`. Give it to `save`, `load` and `move_to` along with the optimizer.
template <std::floating_point T = float>
class LossScaler {
  using Count = detail::Int64For<T>;

 public:
  explicit LossScaler(const LossScalerOptions& options = {})
      : options_(checked(options)),
        scale_(full<T>({}, options.enabled ? options.initial_scale : 1)),
        streak_(zeros<Count>({})),
        skipped_(zeros<Count>({})) {}

  /// As `sinter::value_and_grad`, with the backward pass run on the scaled loss. The result and the gradients
  /// are not scaled. What has overflowed is NaN, which no clipping or averaging can then hide from `step`.
  template <class Module, std::invocable Loss>
  auto value_and_grad(const Module& module, Loss&& loss, ir::Location at = ir::Location::here()) const {
    const runtime::CalledFrom called_from(at);
    if (!options_.enabled) return sinter::value_and_grad(module, std::forward<Loss>(loss), at);
    const auto scaled_loss = [&] {
      auto result = detail::settle(std::forward<Loss>(loss)());
      return std::pair(Tensor<T>(cast<T>(detail::loss_in(result)) * scale_), result);
    };
    auto [results, gradients] = sinter::value_and_grad(module, scaled_loss, at);
    return std::pair(std::move(results.second), unscaled(std::move(gradients)));
  }

  /// Takes the optimizer's step if every gradient is finite. Otherwise the parameters and the optimizer's
  /// state stay as they are, and the scale shrinks.
  void step(Optimizer& optimizer, const Gradients& gradients, ir::Location at = ir::Location::here()) {
    const runtime::CalledFrom called_from(at);
    if (!options_.enabled) return optimizer.step(gradients, at);
    const Tensor<bool> is_finite(detail::fused(gradients, detail::number_of<T>(0), all_finite)[0]);
    optimizer.step_if(is_finite, gradients, at);

    const Tensor<Count> streak = where(is_finite, streak_ + 1, 0);
    const auto grown = scale_ * options_.growth_factor;
    const auto grows = streak >= options_.growth_interval;
    // A scale of 0 or infinity could never recover.
    const auto shrunk = maximum(scale_ * options_.backoff_factor, std::numeric_limits<T>::min());
    scale_.assign(where(is_finite, where(grows && isfinite(grown), grown, scale_), shrunk));
    streak_.assign(where(grows, 0, streak));
    skipped_.assign(skipped_ + cast<Count>(!is_finite));
  }

  [[nodiscard]] Tensor<T> scale() const { return scale_; }
  /// How many steps have been skipped in all.
  [[nodiscard]] Tensor<Count> skipped_steps() const { return skipped_; }

  // For Sinter's own use.

  static constexpr std::string_view sinter_section = "scaler";

  [[nodiscard]] std::vector<detail::NamedVariable> sinter_variables() const {
    return {{"scale", detail::identity_of(scale_)},
            {"growth_tracker", detail::identity_of(streak_)},
            {"skipped_steps", detail::identity_of(skipped_)}};
  }

 private:
  static LossScalerOptions checked(const LossScalerOptions& options) {
    const auto require = [](bool holds, const char* name, auto value, const char* rule) {
      if (!holds) throw Error(ir::text("LossScaler: ", name, " is ", value, ". It must be ", rule, '.'));
    };
    const auto& [initial, growth, backoff, interval, enabled] = options;
    require(initial >= std::numeric_limits<T>::min() && initial <= std::numeric_limits<T>::max(),
            "initial_scale", initial, "finite and above 0");
    require(growth >= 1 && std::isfinite(growth), "growth_factor", growth, "finite and at least 1");
    require(backoff > 0 && backoff <= 1, "backoff_factor", backoff, "above 0 and at most 1");
    require(interval > 0, "growth_interval", interval, "at least 1");
    return options;
  }

  [[nodiscard]] Gradients unscaled(Gradients gradients) const {
    return detail::changed(
        std::move(gradients), detail::handle_of(scale_),
        [](const Gradients& /*traced*/, const runtime::ValueRef& scale) {
          return Tensor<T>(1 / Tensor<T>(scale));
        },
        [](const auto& gradient, const auto& factor) {
          return where(isfinite(gradient), gradient * factor, std::numeric_limits<double>::quiet_NaN());
        });
  }

  /// Zero times a number is NaN just where that is not finite, and a sum of zeros cannot overflow.
  static runtime::Values all_finite(const Gradients& gradients, const runtime::ValueRef& zero) {
    Tensor<T> total(zero);
    for (const detail::GradientEntry& entry : gradients.entries()) {
      if (!entry.gradient) continue;
      total += detail::as_typed(entry.gradient->value, [&](const auto& gradient) {
        return detail::over_all_shards<T>(entry, cast<T>(sum(gradient * 0)));
      });
    }
    return {detail::handle_of(total == 0)};
  }

  LossScalerOptions options_;
  State<T> scale_;
  State<Count> streak_, skipped_;
};

}  // namespace optim
}  // namespace sinter
