// Shared by the compiler's tests, which judge the default device by the reference device.
#pragma once

#include <sinter/sinter.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace support {

using namespace sinter;

/// Numbers in [-1, 1), made on the host so that they cost no kernel.
template <class T = float>
Tensor<T> noise(const Shape& shape, unsigned seed = 1) {
  std::mt19937 generator(seed);
  std::vector<T> values(static_cast<std::size_t>(shape.elements()));
  for (T& value : values) value = static_cast<T>(static_cast<double>(generator() >> 8U) * 0x1p-23 - 1);
  return tensor<T>(values, shape);
}

/// The result of `function()` with `device` as the default.
template <class Function>
auto on(Device device, Function function) {
  const struct Restore {
    Device before = default_device();
    ~Restore() { set_default_device(before); }
  } restore;
  set_default_device(device);
  return function();
}

/// The largest difference, as a fraction of the largest expected magnitude (or of 1). NaN never passes.
template <class T>
double error_of(const Tensor<T>& got, const Tensor<T>& want) {
  REQUIRE(got.shape() == want.shape());
  const std::vector<T> a = got.to_vector(), b = want.to_vector();
  double scale = 1, worst = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(static_cast<double>(a[i]) - static_cast<double>(b[i]));
    if (std::isnan(difference)) return difference;
    scale = std::max(scale, std::abs(static_cast<double>(b[i])));
    worst = std::max(worst, difference);
  }
  return worst / scale;
}

/// Checks that `function`, which makes its own inputs, gives the same tensors here as on the reference
/// device.
template <class Function>
void check_against_reference(Function function, double tolerance) {
  const auto got = function();
  const auto want = on(Device::reference(), function);
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    CAPTURE(i);
    CHECK(error_of(got[i], want[i]) <= tolerance);
  }
}

/// How much each statistic grows while `work` runs.
template <class Work>
Stats cost_of(Work work) {
  const Stats before = stats();
  work();
  const Stats after = stats();
  return {after.launches - before.launches,         after.library_calls - before.library_calls,
          after.compilations - before.compilations, after.disk_hits - before.disk_hits,
          after.allocations - before.allocations,   after.live_bytes - before.live_bytes,
          after.peak_bytes - before.peak_bytes};
}

template <class... Xs>
std::int64_t launches_of(const Xs&... xs) {
  return cost_of([&] { eval(xs...); }).launches;
}

}  // namespace support
