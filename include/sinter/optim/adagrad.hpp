// Adagrad (Duchi, Hazan and Singer, 2011).
#pragma once

#include <sinter/optim/terms.hpp>

namespace sinter {
namespace detail {

struct AdagradRule {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  double l1 = 0;
  bool sparse = false;
  SINTER_MODULE(AdagradRule, lr, lr_decay, weight_decay, initial_accumulator_value, eps, l1, sparse);

  [[nodiscard]] std::vector<optim::Slot> state() const {
    return {{"sum", initial_accumulator_value}, "step"};
  }

  [[nodiscard]] bool is_sparse() const { return sparse || (weight_decay == 0 && l1 == 0); }

  template <class T>
  static void update(optim::Update<T>& u) {
    const Tensor<T> gradient = with_penalties(u);
    const Tensor<T> rate =
        cast<T>(u.precise_setting("lr") / (1 + (u.step() - 1) * u.precise_setting("lr_decay")));
    u.state("sum") += square(gradient);
    descend(u, rate, normalized(u, gradient, u.state("sum")));
  }
};

}  // namespace detail

namespace optim {

/// As `torch.optim.Adagrad`: `Adagrad optimizer(model, {.lr = 0.01})`.
using Adagrad = Using<detail::AdagradRule>;

}  // namespace optim
}  // namespace sinter
