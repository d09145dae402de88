// Stochastic gradient descent.
#pragma once

#include <sinter/optim/terms.hpp>

namespace sinter {
namespace detail {

struct SgdRule {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double l1 = 0;
  bool sparse = false;
  SINTER_MODULE(SgdRule, lr, momentum, dampening, weight_decay, nesterov, l1, sparse);

  void check() const {
    if (nesterov && (momentum == 0 || dampening != 0))
      throw Error("optimizer: nesterov needs a momentum above 0, and no dampening.");
  }

  [[nodiscard]] std::vector<optim::Slot> state() const {
    if (momentum == 0) return {};
    return {"momentum_buffer", "step"};
  }

  [[nodiscard]] bool is_sparse() const { return sparse || (momentum == 0 && weight_decay == 0 && l1 == 0); }

  template <class T>
  static void update(optim::Update<T>& u) {
    Tensor<T> direction = with_penalties(u);
    if (u.has("momentum_buffer")) {
      const Tensor<T> momentum = u.setting("momentum");
      // The first gradient is taken whole.
      const Tensor<T> share = cast<T>(where(u.step() == 1, 1, 1 - u.precise_setting("dampening")));
      Tensor<T>& velocity = u.state("momentum_buffer");
      velocity = momentum * velocity + share * direction;
      direction = where(u.setting("nesterov") != 0, direction + momentum * velocity, velocity);
    }
    descend(u, u.setting("lr"), direction);
  }
};

#ifdef SINTER_COMPILED
extern template void run_rule<SgdRule, float>(const Trained&, const Group&, const Descent&);
#endif

}  // namespace detail

namespace optim {

/// As `torch.optim.SGD`: `SGD optimizer(model, {.lr = 0.1, .momentum = 0.9})`.
using SGD = Using<detail::SgdRule>;

}  // namespace optim
}  // namespace sinter
