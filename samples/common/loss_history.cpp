#include "loss_history.hpp"

#include <sinter/elementwise.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>

namespace samples {
namespace {

using namespace sinter;

constexpr std::int64_t bins = 256;

/// Steps in each bin, when there are this many in all.
std::int64_t width_for(std::int64_t steps) {
  std::int64_t width = 1;
  while (width * bins < steps) width *= 2;
  return width;
}

}  // namespace

LossHistory::LossHistory()
    : step(zeros<std::int64_t>({})),
      loss(full({}, std::numeric_limits<float>::quiet_NaN())),
      sums(zeros<double>({bins})) {}

void LossHistory::add(std::int64_t before, const Tensor<>& step_loss) {
  const std::int64_t width = width_for(before + 1);
  if (width > width_for(before)) {
    const std::vector<double> narrow = sums.to_vector();
    std::vector<double> wide(bins);
    for (std::size_t i = 0; i < narrow.size(); ++i) wide[i / 2] += narrow[i];
    sums.assign(tensor(wide));
  }
  sums.assign(sums + where(arange(bins) == before / width, cast<double>(step_loss), 0));
}

void LossHistory::close(std::int64_t steps, const Tensor<>& last_loss) {
  step.assign(full({}, steps));
  loss.assign(last_loss);
}

std::vector<Point> LossHistory::points() const {
  const std::int64_t steps = step.item(), width = width_for(steps);
  std::vector<Point> points;
  std::int64_t before = 0;
  for (const double sum : sums.to_vector()) {
    if (before >= steps) break;
    const auto count = static_cast<double>(std::min(width, steps - before));
    points.push_back({static_cast<double>(before) + (count + 1) / 2, sum / count});
    before += width;
  }
  return points;
}

}  // namespace samples
