// Adam (Kingma and Ba, 2015), and its form with decoupled weight decay (Loshchilov and Hutter, 2019).
#pragma once

#include <sinter/optim/terms.hpp>

#include <array>

namespace sinter {
namespace detail {

enum class Decay { in_gradient, decoupled };

template <Decay Kind>
struct AdamRule {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = Kind == Decay::decoupled ? 1e-2 : 0;
  bool amsgrad = false;
  double l1 = 0;
  bool sparse = false;

  /// As `SINTER_MODULE`, but with a name for each of `betas`.
  auto sinter_members() {
    return reflect("lr, beta1, beta2, eps, weight_decay, amsgrad, l1, sparse", lr, betas[0], betas[1], eps,
                   weight_decay, amsgrad, l1, sparse);
  }

  void check() const {
    for (const std::size_t i : {0U, 1U}) {
      if (betas[i] < 1) continue;
      throw Error(ir::text("optimizer: beta", i + 1, " is ", betas[i], ". It must be less than 1."));
    }
  }

  [[nodiscard]] std::vector<optim::Slot> state() const {
    if (amsgrad) return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step"};
    return {"exp_avg", "exp_avg_sq", "step"};
  }

  [[nodiscard]] bool is_sparse() const { return sparse; }

  template <class T>
  static void update(optim::Update<T>& u) {
    const Tensor<T> gradient = Kind == Decay::decoupled ? with_l1(u) : with_penalties(u);
    const Tensor<T> first = average_in(u, "exp_avg", gradient, "beta1");
    Tensor<T> second = average_in<T>(u, "exp_avg_sq", square(gradient), "beta2");
    if (u.has("max_exp_avg_sq"))
      second = u.state("max_exp_avg_sq") = maximum(u.state("max_exp_avg_sq"), second);
    if constexpr (Kind == Decay::decoupled)
      descend<T>(u, u.setting("lr"), weighted(u.setting("weight_decay"), u.parameter));

    const auto correction = [&](std::string_view beta) {
      return -expm1(u.step() * log(u.precise_setting(beta)));
    };
    const Tensor<T> rate = cast<T>(u.precise_setting("lr") / correction("beta1"));
    descend<T>(u, rate, first / (sqrt(second) * cast<T>(rsqrt(correction("beta2"))) + u.setting("eps")));
  }
};

#ifdef SINTER_COMPILED
extern template void run_rule<AdamRule<Decay::in_gradient>, float>(const Trained&, const Group&,
                                                                   const Descent&);
extern template void run_rule<AdamRule<Decay::decoupled>, float>(const Trained&, const Group&,
                                                                 const Descent&);
#endif

}  // namespace detail

namespace optim {

/// As `torch.optim.Adam`: `Adam optimizer(model, {.lr = 1e-3, .betas = {0.9, 0.999}})`.
using Adam = Using<detail::AdamRule<detail::Decay::in_gradient>>;

/// As `torch.optim.AdamW`: `AdamW optimizer(model, {.lr = 1e-3, .weight_decay = 0.01})`.
using AdamW = Using<detail::AdamRule<detail::Decay::decoupled>>;

}  // namespace optim
}  // namespace sinter
