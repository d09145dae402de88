// Convolutions and their gradients, checked against the definition.
#pragma once

#include <sinter/runtime/devices/backend.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "device.hpp"

namespace platform {

using sinter::jit::Convolution;

/// Operands on a device, and the result that a plain loop gives for them.
template <class T>
class ConvolutionCase {
 public:
  /// Fills in the type and the output size. `offset` elements before each tensor spoil its alignment.
  ConvolutionCase(sinter::runtime::Backend& backend, Convolution c, Convolution::Pass pass,
                  std::size_t offset = 0)
      : backend_(backend),
        c_(completed(c, pass)),
        offset_(offset),
        x_(filled(c_.batch * c_.input[0] * c_.input[1] * c_.in_channels, pass == Pass::input_gradient)),
        w_(filled(c_.out_channels * c_.filter[0] * c_.filter[1] * c_.in_channels / c_.groups,
                  pass == Pass::weight_gradient)),
        y_(filled(c_.batch * c_.output[0] * c_.output[1] * c_.out_channels, pass == Pass::forward)),
        a_(backend, pass == Pass::input_gradient ? y_ : x_),
        b_(backend, pass == Pass::weight_gradient ? y_ : w_),
        result_(backend, std::vector<T>(expected().size(), std::numeric_limits<T>::quiet_NaN())) {
    for (std::int64_t i = 0; i < std::ssize(y_) - static_cast<std::int64_t>(offset); ++i)
      add_terms_of_output(i);
  }

  void run() const {
    backend_.convolve(c_, a_.data() + offset_, b_.data() + offset_, result_.data() + offset_);
  }

  /// The largest error, as a share of the largest value. NaN if an element was not written.
  [[nodiscard]] double error() const {
    const std::vector<T> actual = result_.read();
    double largest = 0, worst = 0;
    for (std::size_t i = offset_; i < actual.size(); ++i) {
      if (std::isnan(actual[i])) return actual[i];
      largest = std::max<double>(largest, std::abs(expected()[i]));
      worst = std::max<double>(worst, std::abs(actual[i] - expected()[i]));
    }
    return worst / largest;
  }

 private:
  using Pass = Convolution::Pass;

  static Convolution completed(Convolution c, Pass pass) {
    c.pass = pass;
    c.dtype = sinter::ir::dtype_of<T>;
    for (const std::size_t i : {0U, 1U}) {
      c.output[i] = (c.input[i] + 2 * c.padding[i] - c.dilation[i] * (c.filter[i] - 1) - 1) / c.stride[i] + 1;
    }
    return c;
  }

  /// Values between -1 and 1 that need all the bits of a float; zeros for a result.
  [[nodiscard]] std::vector<T> filled(std::int64_t count, bool is_result) {
    std::vector<T> values(offset_ + static_cast<std::size_t>(count));
    for (T& value : values) {
      random_ = random_ * 1664525 + 1013904223;
      value = is_result ? 0 : static_cast<T>(random_ >> 8) / (1 << 23) - 1;
    }
    return values;
  }

  [[nodiscard]] const std::vector<T>& expected() const {
    return c_.pass == Pass::forward ? y_ : c_.pass == Pass::input_gradient ? x_ : w_;
  }

  void add_terms_of_output(std::int64_t i) {
    const auto at = [&](std::vector<T>& values, std::int64_t index) -> T& {
      return values[offset_ + static_cast<std::size_t>(index)];
    };
    const std::int64_t depth = c_.in_channels / c_.groups, terms = c_.filter[0] * c_.filter[1] * depth;
    const std::int64_t k = i % c_.out_channels, pixel = i / c_.out_channels;
    const std::int64_t n = pixel / c_.output[1] / c_.output[0], group = k / (c_.out_channels / c_.groups);
    for (std::int64_t j = 0; j < terms; ++j) {
      const std::int64_t row = pixel / c_.output[1] % c_.output[0] * c_.stride[0] - c_.padding[0] +
                               j / depth / c_.filter[1] * c_.dilation[0];
      const std::int64_t column =
          pixel % c_.output[1] * c_.stride[1] - c_.padding[1] + j / depth % c_.filter[1] * c_.dilation[1];
      if (row < 0 || row >= c_.input[0] || column < 0 || column >= c_.input[1]) continue;
      T& x = at(
          x_, ((n * c_.input[0] + row) * c_.input[1] + column) * c_.in_channels + group * depth + j % depth);
      T &w = at(w_, k * terms + j), &y = at(y_, i);
      if (c_.pass == Pass::forward) y += x * w;
      if (c_.pass == Pass::input_gradient) x += y * w;
      if (c_.pass == Pass::weight_gradient) w += x * y;
    }
  }

  sinter::runtime::Backend& backend_;
  Convolution c_;
  std::size_t offset_;
  std::uint32_t random_ = 1;
  std::vector<T> x_, w_, y_;
  DeviceArray<T> a_, b_, result_;
};

}  // namespace platform
