// The three gradient checks, on values of any floating type. All their arithmetic is on the host, in double.
#pragma once

#include <sinter/detail/gradient_subject.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <random>
#include <set>
#include <vector>

namespace sinter::detail {

SINTER_DEFINITION GradientReport check_jacobian(const Subject& subject, const GradientCheckOptions& options) {
  std::vector<std::vector<Doubles>> rows;
  for (std::size_t row = 0; row < count_of(subject.result); ++row) {
    Doubles upstream(count_of(subject.result));
    upstream[row] = 1;
    rows.push_back(subject.pull_back(upstream));
  }

  GradientReport report;
  for (std::size_t input = 0; input < subject.inputs.size(); ++input) {
    const Judge judge(report, options, subject.names[input], *subject.inputs[input], *subject.result);
    Doubles x = doubles_of(subject.inputs[input]);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double centre = x[i], high = judge.moved(centre, 1), low = judge.moved(centre, -1);
      x[i] = high;
      const Doubles above = subject.result_with(input, x);
      x[i] = low;
      const Doubles below = subject.result_with(input, x);
      x[i] = centre;
      for (std::size_t row = 0; row < rows.size(); ++row)
        judge.compare(i, row, rows[row][input][i], (above[row] - below[row]) / (high - low));
    }
  }
  return report;
}

/// Moves the elements that have a weight, and pulls those weights back. No other element may be affected.
inline void check_isolation(const Subject& subject, const std::vector<Judge>& judges,
                            const Doubles& weights) {
  const std::vector<Doubles> gradients = subject.pull_back(weights);
  const Doubles before = doubles_of(subject.result);
  for (std::size_t input = 0; input < judges.size(); ++input) {
    const Judge& judge = judges[input];
    Doubles x = doubles_of(subject.inputs[input]);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = judge.moved(x[i], weights[i]);
    const Doubles after = subject.result_with(input, x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (weights[i] == 0) judge.expect_zeros(i, gradients[input][i], (after[i] - before[i]) / judge.step(0));
    }
  }
}

SINTER_DEFINITION GradientReport check_diagonal(const Subject& subject, const GradientCheckOptions& options) {
  const std::size_t count = count_of(subject.result);
  const std::vector<Doubles> diagonals = subject.pull_back(Doubles(count, 1));
  GradientReport report;
  std::vector<Judge> judges;
  for (std::size_t input = 0; input < subject.inputs.size(); ++input) {
    const Judge& judge =
        judges.emplace_back(report, options, subject.names[input], *subject.inputs[input], *subject.result);
    Doubles high = doubles_of(subject.inputs[input]), low = high;
    for (double& x : high) x = judge.moved(x, 1);
    for (double& x : low) x = judge.moved(x, -1);
    const Doubles above = subject.result_with(input, high), below = subject.result_with(input, low);
    for (std::size_t i = 0; i < count; ++i)
      judge.compare(i, i, diagonals[input][i], (above[i] - below[i]) / (high[i] - low[i]));
  }

  // Any two positions differ in some bit, so one of these halvings parts them. The weights are uneven so
  // that two leaks cannot cancel.
  std::mt19937_64 generator(options.seed);
  std::uniform_real_distribution<double> uneven(0.5, 1);
  for (std::size_t bit = 1; bit < count; bit *= 2) {
    for (const std::size_t half : {std::size_t{0}, bit}) {
      Doubles weights(count);
      for (std::size_t i = 0; i < count; ++i) weights[i] = (i & bit) == half ? uneven(generator) : 0;
      check_isolation(subject, judges, weights);
    }
  }
  return report;
}

/// `wanted` different positions below `count`, or all of them.
inline std::set<std::size_t> some_positions(std::size_t count, std::size_t wanted,
                                            std::mt19937_64& generator) {
  std::set<std::size_t> positions;
  while (positions.size() < std::min(wanted, count)) positions.insert(generator() % count);
  return positions;
}

SINTER_DEFINITION GradientReport check_weights(const std::vector<NamedVariable>& parameters,
                                               const runtime::Values& gradients,
                                               const runtime::ValueRef& value,
                                               const std::function<runtime::ValueRef()>& loss,
                                               const Snapshot& start, const GradientCheckOptions& options) {
  GradientReport report;
  std::mt19937_64 generator(options.seed);
  const double level = doubles_of(value)[0];
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    const runtime::ValueRef original = parameters[p].variable->value;
    const Judge judge(report, options, parameters[p].name, *original, *value);
    const Doubles weights = doubles_of(original), gradient = gradient_for(original, gradients[p]);
    for (const std::size_t i : some_positions(weights.size(), options.samples, generator)) {
      const auto loss_at = [&](double weight) {
        Doubles changed = weights;
        changed[i] = weight;
        return start.undoing([&] {
          runtime::write(parameters[p].variable, uploaded_like(original, changed));
          return doubles_of(loss())[0];
        });
      };
      const double high = judge.moved(weights[i], 1), low = judge.moved(weights[i], -1);
      const double above = loss_at(high), below = loss_at(low);
      // Nobody chose these weights, so a kink may lie within the step. The other side is then still right.
      double numeric = (above - below) / (high - low);
      for (const double side :
           {(above - level) / (high - weights[i]), (level - below) / (weights[i] - low)}) {
        if (!judge.accepts(gradient[i], numeric) && judge.accepts(gradient[i], side)) numeric = side;
      }
      judge.compare(i, 0, gradient[i], numeric);
    }
  }
  return report;
}

}  // namespace sinter::detail
