// RMSProp (Tieleman and Hinton, 2012), and its centered form (Graves, 2013).
#pragma once

#include <sinter/optim/terms.hpp>

namespace sinter {
namespace detail {

struct RmsPropRule {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  double l1 = 0;
  SINTER_MODULE(RmsPropRule, lr, alpha, eps, weight_decay, momentum, centered, l1);

  void check() const { require_at_most_one("alpha", alpha); }

  [[nodiscard]] std::vector<optim::Slot> state() const {
    std::vector<optim::Slot> slots{"square_avg"};
    if (momentum != 0) slots.emplace_back("momentum_buffer");
    if (centered) slots.emplace_back("grad_avg");
    return slots;
  }

  template <class T>
  static void update(optim::Update<T>& u) {
    const Tensor<T> gradient = with_penalties(u);
    Tensor<T> variance = average_in<T>(u, "square_avg", square(gradient), "alpha");
    // Rounding can take the variance of a steady gradient below 0.
    if (u.has("grad_avg"))
      variance = maximum(variance - square(average_in(u, "grad_avg", gradient, "alpha")), 0);
    Tensor<T> direction = normalized(u, gradient, variance);
    if (u.has("momentum_buffer")) {
      Tensor<T>& velocity = u.state("momentum_buffer");
      direction = velocity = u.setting("momentum") * velocity + direction;
    }
    descend(u, u.setting("lr"), direction);
  }
};

}  // namespace detail

namespace optim {

/// As `torch.optim.RMSprop`: `RMSProp optimizer(model, {.lr = 0.01, .momentum = 0.9})`.
using RMSProp = Using<detail::RmsPropRule>;

}  // namespace optim
}  // namespace sinter
