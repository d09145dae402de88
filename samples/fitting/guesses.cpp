#include "guesses.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace samples::fitting {

std::vector<Numbers> guesses(const std::vector<Role>& roles, const Observations& data, std::size_t count) {
  std::mt19937 engine;  // NOLINT(bugprone-random-generator-seed): a file should always give the same fit.
  const auto fraction = [&] { return std::ldexp(static_cast<double>(engine()), -32); };
  const auto [left, right] = std::minmax_element(data.x.begin(), data.x.end());
  const double span = *right - *left;

  // A narrow peak is found only from close by, so tall points are drawn more often.
  Numbers weights(data.y.size());
  std::transform(data.y.begin(), data.y.end(), weights.begin(), [](double y) { return y * y; });
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  const auto any_point = [&] {
    if (fraction() < 0.5) return engine() % data.x.size();
    const auto drawn = std::lower_bound(weights.begin(), weights.end() - 1, fraction() * weights.back());
    return static_cast<std::size_t>(drawn - weights.begin());
  };

  std::vector<Numbers> starts(count);
  for (Numbers& start : starts) {
    const double width = span / 2 * std::pow(0.02, fraction());
    const double rate = (fraction() < 0.7 ? 0.2 : -0.2) / span * std::pow(100, fraction());
    std::vector<std::size_t> points(
        static_cast<std::size_t>(std::count(roles.begin(), roles.end(), Role::place)));
    std::generate(points.begin(), points.end(), any_point);
    std::sort(points.begin(), points.end(),
              [&](std::size_t a, std::size_t b) { return data.x[a] < data.x[b]; });
    auto next_place = points.begin();
    const auto draw = [&](Role role) {
      switch (role) {
        case Role::height:
          return data.y[any_point()];
        case Role::place:
          return data.x[*next_place++];
        case Role::width:
          return width;
        case Role::area:
          return data.y[any_point()] * width;
        case Role::rate:
          return rate;
        case Role::phase:
          break;
      }
      return rate * data.x[any_point()];
    };
    start.resize(roles.size());
    std::transform(roles.begin(), roles.end(), start.begin(), draw);
  }
  return starts;
}

}  // namespace samples::fitting
