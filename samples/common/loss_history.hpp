// The losses of a whole run, in a form that a checkpoint can hold.
#pragma once

#include <sinter/module.hpp>

#include <cstdint>
#include <vector>

#include "pictures.hpp"

namespace samples {

/// Sums the losses in a fixed number of bins, whose width doubles whenever they are full. The sums are kept
/// on the device, so a step does not wait for its loss.
struct LossHistory {
  LossHistory();

  /// Adds the loss of the step that has `before` steps before it.
  void add(std::int64_t before, const sinter::Tensor<>& step_loss);
  /// Notes where the run has ended.
  void close(std::int64_t steps, const sinter::Tensor<>& last_loss);
  /// The mean loss in each bin, at its middle step.
  [[nodiscard]] std::vector<Point> points() const;

  sinter::State<std::int64_t> step;
  sinter::State<> loss;  ///< The last.
  sinter::State<double> sums;
  SINTER_MODULE(LossHistory, step, loss, sums);
};

}  // namespace samples
