// Initial weights, drawn from Sinter's generator: `layer.weight.assign(nn::he_normal(layer.weight.shape()))`.
// A weight's shape is (outputs, inputs, kernel...), and each fan counts the kernel's elements, as in PyTorch.
#pragma once

#include <sinter/matmul.hpp>
#include <sinter/random.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

namespace sinter {
namespace nn {

struct GainOptions {
  double gain = 1;
};

/// `in` keeps the variance of activations, and `out` that of gradients.
enum class Fan { in, out };

struct HeOptions {
  double gain = std::numbers::sqrt2;  ///< This suits ReLU. A leaky one of slope a takes sqrt(2 / (1 + a²)).
  Fan fan = Fan::in;
};

}  // namespace nn

namespace detail {

/// One call of an initializer, with its arguments checked.
struct Initializing {
  Initializing(std::string_view function, const Shape& weight, double factor, ir::Location at)
      : call(call_of(function, at)), shape(weight), gain(factor) {
    ir::require_possible(shape, function, at);
    if (shape.rank() < 2)
      call.fail("shape ", shape, " is not (outputs, inputs, ...). For a bias, use zeros.");
    if (!std::isfinite(gain))
      throw Error(ir::text(function, ": the gain is ", gain, ". It must be finite.", at));
  }

  [[nodiscard]] double fan(nn::Fan which) const {
    return static_cast<double>(resized(shape, which == nn::Fan::in ? 0 : 1, 1).elements());
  }

  [[nodiscard]] double mean_fan() const { return (fan(nn::Fan::in) + fan(nn::Fan::out)) / 2; }

  // Both have variance gain² / fan.

  template <class T>
  [[nodiscard]] Tensor<T> uniform(double fan) const {
    return (2 * sample<ir::RandomUniform, T>(shape, call.name, call.at) - 1) * (gain * std::sqrt(3 / fan));
  }

  template <class T>
  [[nodiscard]] Tensor<T> normal(double fan) const {
    return sample<ir::RandomNormal, T>(shape, call.name, call.at) * (gain / std::sqrt(fan));
  }

  ir::Call call;
  Shape shape;
  double gain;
};

/// Gram-Schmidt on the rows of a row-major matrix.
inline void orthonormalize(std::vector<double>& matrix, std::int64_t length) {
  double* const end = matrix.data() + matrix.size();
  for (double* row = matrix.data(); row != end; row += length) {
    for (const double* earlier = matrix.data(); earlier != row; earlier += length) {
      const double overlap = std::inner_product(row, row + length, earlier, 0.0);
      for (std::int64_t i = 0; i < length; ++i) row[i] -= overlap * earlier[i];
    }
    const double norm = std::sqrt(std::inner_product(row, row + length, row, 0.0));
    for (std::int64_t i = 0; i < length; ++i) row[i] /= norm;
  }
}

/// Uniform over all matrices with orthonormal rows. It goes a block at a time, so that nearly all the work is
/// matrix products, and does each block twice, which removes what rounding left the first time.
template <class Real>
Tensor<Real> orthonormal_rows(std::int64_t rows, std::int64_t length, ir::Location at) {
  constexpr std::int64_t block_rows = 16;
  Tensor<Real> done = zeros<Real>({0, length});
  for (std::int64_t first = 0; first < rows; first += block_rows) {
    Tensor<Real> block = normal<Real>({std::min(block_rows, rows - first), length}, at);
    for (int pass = 0; pass < 2; ++pass) {
      if (first > 0) block -= matmul(matmul(block, transpose(done)), done);
      std::vector<double> elements = block.to_vector();
      orthonormalize(elements, length);
      block = upload<Real>(elements, block.shape(), at);
    }
    done = concat(std::vector{done, block}, 0);
  }
  return done;
}

}  // namespace detail

namespace nn {

/// Uniform, with variance 2 gain² / (fan in + fan out). PyTorch calls it `xavier_uniform_`.
template <ir::Floating T = float>
Tensor<T> glorot_uniform(const Shape& shape, GainOptions options = {},
                         ir::Location at = ir::Location::here()) {
  const detail::Initializing weight("glorot_uniform", shape, options.gain, at);
  return weight.uniform<T>(weight.mean_fan());
}

/// Normal, with that variance.
template <ir::Floating T = float>
Tensor<T> glorot_normal(const Shape& shape, GainOptions options = {},
                        ir::Location at = ir::Location::here()) {
  const detail::Initializing weight("glorot_normal", shape, options.gain, at);
  return weight.normal<T>(weight.mean_fan());
}

/// Uniform, with variance gain² / fan. PyTorch calls it `kaiming_uniform_`.
template <ir::Floating T = float>
Tensor<T> he_uniform(const Shape& shape, HeOptions options = {}, ir::Location at = ir::Location::here()) {
  const detail::Initializing weight("he_uniform", shape, options.gain, at);
  return weight.uniform<T>(weight.fan(options.fan));
}

/// Normal, with that variance.
template <ir::Floating T = float>
Tensor<T> he_normal(const Shape& shape, HeOptions options = {}, ir::Location at = ir::Location::here()) {
  const detail::Initializing weight("he_normal", shape, options.gain, at);
  return weight.normal<T>(weight.fan(options.fan));
}

/// `gain` times a matrix whose rows, or columns if there are fewer of those, are orthonormal. All axes but
/// the first count as one. Part of the work is done on the host, so it cannot be traced.
template <ir::Floating T = float>
Tensor<T> orthogonal(const Shape& shape, GainOptions options = {}, ir::Location at = ir::Location::here()) {
  const detail::Initializing weight("orthogonal", shape, options.gain, at);
  const std::int64_t rows = shape[0], columns = detail::resized(shape, 0, 1).elements();
  auto matrix =
      detail::orthonormal_rows<detail::DoubleFor<T>>(std::min(rows, columns), std::max(rows, columns), at);
  if (rows > columns) matrix = transpose(matrix);
  return reshape(cast<T>(matrix * weight.gain), shape, at);
}

}  // namespace nn
}  // namespace sinter
