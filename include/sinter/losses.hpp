// Loss functions.
#pragma once

#include <sinter/reductions.hpp>

namespace sinter {

/// The mean of -log softmax(logits) at the labels. As in PyTorch, logits are (N, classes, ...) with labels
/// (N, ...), or (classes) with a scalar label. A label out of range makes the next read throw an
/// `IndexError`.
template <detail::TensorLike Logits, detail::TensorLike Labels>
auto cross_entropy(Logits&& logits, Labels&& labels, ir::Location at = ir::Location::here()) {
  static_assert(std::floating_point<detail::ElementOf<Logits>>,
                "sinter::cross_entropy: the logits must be float or double.");
  static_assert(detail::Integer<detail::ElementOf<Labels>>,
                "sinter::cross_entropy: the labels must be an integer tensor.");
  const ir::Attribute classes = ir::AlongAxes::one(logits.rank() > 1 ? 1 : 0);
  return mean(detail::make_with<ir::CrossEntropy>(classes, at, std::forward<Logits>(logits),
                                                  std::forward<Labels>(labels)),
              detail::drop_axes, at);
}

}  // namespace sinter
