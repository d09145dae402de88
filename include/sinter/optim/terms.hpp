// The terms that Sinter's own rules share.
#pragma once

#include <sinter/optim/using.hpp>

#include <string_view>

namespace sinter::detail {

inline void require_at_most_one(std::string_view name, double value) {
  if (value > 1) throw Error(ir::text("optimizer: ", name, " is ", value, ". It must be at most 1."));
}

/// `weight * x`, where a weight of 0 gives 0 even if `x` is infinite.
template <class T>
auto weighted(const Tensor<T>& weight, const Tensor<T>& x) {
  return ir::dispatch<ir::Chain>({}, weight, x);
}

/// The gradient plus that of the L1 penalty.
template <class T>
Tensor<T> with_l1(const optim::Update<T>& u) {
  return u.gradient + weighted<T>(u.setting("l1"), sign(u.parameter));
}

/// The gradient plus those of the L1 and L2 penalties.
template <class T>
Tensor<T> with_penalties(const optim::Update<T>& u) {
  return with_l1(u) + weighted(u.setting("weight_decay"), u.parameter);
}

/// Moves the running average in `slot` towards `now`, and returns it. The setting `memory` is the share that
/// stays.
template <class T>
const Tensor<T>& average_in(optim::Update<T>& u, std::string_view slot, const Tensor<T>& now,
                            std::string_view memory) {
  return u.state(slot) = u.setting(memory) * u.state(slot) + cast<T>(1 - u.precise_setting(memory)) * now;
}

/// Moves the parameter against `direction`.
template <class T>
void descend(optim::Update<T>& u, const Tensor<T>& rate, const Tensor<T>& direction) {
  u.parameter -= rate * direction;
}

/// `x / (sqrt(variance) + eps)`.
template <class T>
Tensor<T> normalized(const optim::Update<T>& u, const Tensor<T>& x, const Tensor<T>& variance) {
  return x / (sqrt(variance) + u.setting("eps"));
}

}  // namespace sinter::detail
