// Adam (Kingma and Ba, 2015).
#pragma once

#include <sinter/optim/optimizer.hpp>

#include <array>
#include <cstdint>

namespace sinter {
namespace detail {

struct AdamRule {
  struct Options {
    double lr = 1e-3;
    std::array<double, 2> betas = {0.9, 0.999};
    double eps = 1e-8;
    double weight_decay = 0;
  };

  template <class T>
  struct Slots {
    State<T> exp_avg, exp_avg_sq;
    State<std::int64_t> step;
    SINTER_MODULE(Slots, exp_avg, exp_avg_sq, step);
  };

  AdamRule(const Options& options, Device device)
      : lr(setting("lr", options.lr, device)),
        beta1(setting("betas[0]", options.betas[0], device, 1)),
        beta2(setting("betas[1]", options.betas[1], device, 1)),
        eps(setting("eps", options.eps, device)),
        weight_decay(setting("weight_decay", options.weight_decay, device)) {}

  template <class T>
  [[nodiscard]] static Slots<T> slots_for(const Parameter<T>& parameter) {
    return {zero_state<T>(parameter.shape(), parameter), zero_state<T>(parameter.shape(), parameter),
            zero_state<std::int64_t>({}, parameter)};
  }

  template <class T>
  void update(Parameter<T>& parameter, const Tensor<T>& raw_gradient, Slots<T>& slots) const {
    const Tensor<std::int64_t> step = slots.step + 1;
    const auto correction = [&](const State<double>& beta) {
      return Tensor<double>(-expm1(cast<double>(step) * log(beta)));
    };
    const auto average = [](const State<T>& old, const Tensor<T>& now, const State<double>& beta) {
      return Tensor<T>(cast<T>(beta) * old + cast<T>(1 - beta) * now);
    };
    const Tensor<T> gradient = decayed(raw_gradient, parameter, weight_decay);
    const Tensor<T> first = average(slots.exp_avg, gradient, beta1);
    const Tensor<T> second = average(slots.exp_avg_sq, square(gradient), beta2);

    const auto deviation = sqrt(second) * cast<T>(rsqrt(correction(beta2))) + cast<T>(eps);
    parameter.assign(parameter - cast<T>(lr / correction(beta1)) * (first / deviation));
    slots.exp_avg.assign(first);
    slots.exp_avg_sq.assign(second);
    slots.step.assign(step);
  }

  State<double> lr, beta1, beta2, eps, weight_decay;
  SINTER_MODULE(AdamRule, lr, beta1, beta2, eps, weight_decay);
};

}  // namespace detail

namespace optim {

/// As `torch.optim.Adam`: `Adam optimizer(model, {.lr = 1e-3, .betas = {0.9, 0.999}})`.
using Adam = detail::Optimizer<detail::AdamRule>;

}  // namespace optim
}  // namespace sinter
