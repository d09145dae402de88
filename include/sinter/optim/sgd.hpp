// Stochastic gradient descent.
#pragma once

#include <sinter/optim/optimizer.hpp>

namespace sinter {
namespace detail {

struct SgdRule {
  struct Options {
    double lr = 1e-3;
    double momentum = 0;
    double weight_decay = 0;
    bool nesterov = false;
  };

  template <class T>
  struct Slots {
    State<T> momentum_buffer;  ///< Absent without momentum.
    SINTER_MODULE(Slots, momentum_buffer);
  };

  SgdRule(const Options& options, Device device)
      : lr(setting("lr", options.lr, device)),
        momentum(setting("momentum", options.momentum, device)),
        weight_decay(setting("weight_decay", options.weight_decay, device)),
        nesterov(Tensor<bool>(runtime::filled({}, ir::DType::boolean, options.nesterov ? 1 : 0, device))),
        has_momentum(options.momentum != 0) {
    if (options.nesterov && !has_momentum)
      throw Error("SGD: nesterov needs a momentum. Set .momentum above 0.");
  }

  template <class T>
  [[nodiscard]] Slots<T> slots_for(const Parameter<T>& parameter) const {
    return {has_momentum ? zero_state<T>(parameter.shape(), parameter) : State<T>()};
  }

  template <class T>
  void update(Parameter<T>& parameter, const Tensor<T>& gradient, Slots<T>& slots) const {
    Tensor<T> direction = decayed(gradient, parameter, weight_decay);
    if (has_momentum) {
      const Tensor<T> velocity = cast<T>(momentum) * slots.momentum_buffer + direction;
      slots.momentum_buffer.assign(velocity);
      direction = where(nesterov, direction + cast<T>(momentum) * velocity, velocity);
    }
    parameter.assign(parameter - cast<T>(lr) * direction);
  }

  State<double> lr, momentum, weight_decay;
  State<bool> nesterov;
  bool has_momentum;
  SINTER_MODULE(SgdRule, lr, momentum, weight_decay, nesterov);
};

}  // namespace detail

namespace optim {

/// As `torch.optim.SGD`: `SGD optimizer(model, {.lr = 0.1, .momentum = 0.9})`.
using SGD = detail::Optimizer<detail::SgdRule>;

}  // namespace optim
}  // namespace sinter
