// Adadelta (Zeiler, 2012).
#pragma once

#include <sinter/optim/terms.hpp>

namespace sinter {
namespace detail {

struct AdadeltaRule {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
  double l1 = 0;
  SINTER_MODULE(AdadeltaRule, lr, rho, eps, weight_decay, l1);

  void check() const { require_at_most_one("rho", rho); }

  static std::vector<optim::Slot> state() { return {"square_avg", "acc_delta"}; }

  template <class T>
  static void update(optim::Update<T>& u) {
    const Tensor<T> gradient = with_penalties(u), eps = u.setting("eps");
    const Tensor<T> variance = average_in<T>(u, "square_avg", square(gradient), "rho");
    const Tensor<T> delta = sqrt(u.state("acc_delta") + eps) / sqrt(variance + eps) * gradient;
    average_in<T>(u, "acc_delta", square(delta), "rho");
    descend(u, u.setting("lr"), delta);
  }
};

}  // namespace detail

namespace optim {

/// As `torch.optim.Adadelta`: `Adadelta optimizer(model, {.lr = 1, .rho = 0.9})`.
using Adadelta = Using<detail::AdadeltaRule>;

}  // namespace optim
}  // namespace sinter
