// Pooling as layers, which have no parameters.
#pragma once

#include <sinter/module.hpp>
#include <sinter/pooling.hpp>

#include <utility>

namespace sinter {
namespace detail {

template <template <int> class Options, int Rank>
class PoolingLayer {
 public:
  PoolingLayer() = default;
  explicit PoolingLayer(PerAxis<Rank> window) : options_{.window = std::move(window)} {}
  explicit PoolingLayer(Options<Rank> options) : options_(std::move(options)) {}

  template <TensorLike X>
  Tensor<ElementOf<X>> operator()(X&& x, ir::Location at = ir::Location::here()) const {
    return pool(options_, std::forward<X>(x), at);
  }

  SINTER_MODULE(PoolingLayer, options_);

 private:
  Options<Rank> options_;
};

template <class Op, int Rank>
class AdaptivePoolingLayer {
 public:
  AdaptivePoolingLayer() = default;
  explicit AdaptivePoolingLayer(PerAxis<Rank> size) : size_(std::move(size)) {}

  template <TensorLike X>
  Tensor<ElementOf<X>> operator()(X&& x, ir::Location at = ir::Location::here()) const {
    return pool_to<Op>(size_, std::forward<X>(x), at);
  }

  SINTER_MODULE(AdaptivePoolingLayer, size_);

 private:
  PerAxis<Rank> size_;
};

}  // namespace detail

namespace nn {

/// Each takes what its function does: `MaxPool2d(2)`, `MaxPool2d({.window = 3, .stride = 2, .padding = 1})`.
using MaxPool1d = detail::PoolingLayer<MaxPoolOptions, 1>;
using MaxPool2d = detail::PoolingLayer<MaxPoolOptions, 2>;
using AvgPool1d = detail::PoolingLayer<AvgPoolOptions, 1>;
using AvgPool2d = detail::PoolingLayer<AvgPoolOptions, 2>;

/// Each takes the size of its result: `AdaptiveAvgPool2d(1)`.
using AdaptiveMaxPool1d = detail::AdaptivePoolingLayer<ir::MaxPool, 1>;
using AdaptiveMaxPool2d = detail::AdaptivePoolingLayer<ir::MaxPool, 2>;
using AdaptiveAvgPool1d = detail::AdaptivePoolingLayer<ir::AveragePool, 1>;
using AdaptiveAvgPool2d = detail::AdaptivePoolingLayer<ir::AveragePool, 2>;

}  // namespace nn
}  // namespace sinter
