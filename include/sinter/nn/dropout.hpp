// Dropout as a layer.
#pragma once

#include <sinter/nn/mode.hpp>
#include <sinter/random.hpp>

#include <utility>

namespace sinter::nn {

/// `dropout(x, p)` in training, and `x` in evaluation. It draws no random numbers if it can drop nothing.
class Dropout {
 public:
  Dropout() = default;
  Dropout(double p, ir::Location at = ir::Location::here()) : p_(p) {
    detail::require_probability(p, "Dropout", at);
  }

  template <detail::TensorLike X>
  Tensor<detail::ElementOf<X>> operator()(X&& x, ir::Location at = ir::Location::here()) const {
    if (p_ == 0 || !mode.is_training()) return std::forward<X>(x);
    return dropout(std::forward<X>(x), p_, at);
  }

  [[nodiscard]] double p() const { return p_; }

  Mode mode;
  SINTER_MODULE(Dropout, mode, p_);

 private:
  double p_ = 0.5;
};

}  // namespace sinter::nn
