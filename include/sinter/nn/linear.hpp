// The fully connected layer.
#pragma once

#include <sinter/matmul.hpp>
#include <sinter/module.hpp>
#include <sinter/random.hpp>
#include <sinter/views.hpp>

#include <cmath>
#include <cstdint>

namespace sinter::nn {

struct LinearOptions {
  bool bias = true;
};

/// x Wᵀ + b over the last axis of x. As in PyTorch, both start uniform within ±1/sqrt(inputs).
template <class T = float>
struct Linear {
  /// A layer with no parameters yet, to be assigned to.
  Linear() = default;

  Linear(std::int64_t inputs, std::int64_t outputs, LinearOptions options = {},
         ir::Location at = ir::Location::here()) {
    const double bound = inputs > 0 ? 1 / std::sqrt(static_cast<double>(inputs)) : 0;
    const auto initial = [&](const Shape& shape) {
      return Parameter<T>((2 * detail::sample<ir::RandomUniform, T>(shape, "Linear", at) - 1) * bound);
    };
    weight = initial({outputs, inputs});
    if (options.bias) bias = initial({outputs});
  }

  Tensor<T> operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    if (x.rank() == 0 || x.shape().back() != weight.shape().back()) {
      throw ShapeError(ir::text("Linear: the last axis of shape ", x.shape(), " must have size ",
                                weight.shape().back(),
                                ". Flatten the input with reshape, or change the layer's size.", at));
    }
    if (!bias.has_value()) return matmul(x, transpose(weight), at);
    return matmul(x, transpose(weight), at) + bias;
  }

  Parameter<T> weight;  ///< (outputs, inputs)
  Parameter<T> bias;    ///< (outputs), or absent.
  SINTER_MODULE(Linear, weight, bias);
};

}  // namespace sinter::nn
