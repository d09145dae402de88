// Convolution layers.
#pragma once

#include <sinter/convolution.hpp>
#include <sinter/module.hpp>
#include <sinter/nn/pooling.hpp>
#include <sinter/parameter.hpp>
#include <sinter/random.hpp>

#include <cmath>
#include <cstdint>
#include <utility>

namespace sinter {
namespace nn {

/// As `sinter::ConvOptions`. Without a bias, none is stored.
template <int Rank>
struct ConvLayerOptions {
  detail::PerAxis<Rank> stride = 1, padding = 0, dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  SINTER_MODULE(ConvLayerOptions, stride, padding, dilation, groups, bias);
};

/// As `sinter::ConvTransposeOptions`. Without a bias, none is stored.
template <int Rank>
struct ConvTransposeLayerOptions {
  detail::PerAxis<Rank> stride = 1, padding = 0, output_padding = 0, dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  SINTER_MODULE(ConvTransposeLayerOptions, stride, padding, output_padding, dilation, groups, bias);
};

}  // namespace nn

namespace detail {

/// As in PyTorch, the weight and the bias start uniform within ±1/sqrt(elements of `weight[0]`).
template <class T, int Rank, class Options>
class ConvolutionLayer {
 public:
  Tensor<T> operator()(const Tensor<T>& x, ir::Location at = ir::Location::here()) const {
    if (!bias.has_value()) return convolve<Rank>(call_of(name, at), options_, x, weight);
    return convolve<Rank>(call_of(name, at), options_, x, weight, bias);
  }

  Parameter<T> weight;
  Parameter<T> bias;  ///< (out_channels), or absent.
  SINTER_MODULE(ConvolutionLayer, weight, bias, options_);

 protected:
  ConvolutionLayer() = default;
  ConvolutionLayer(std::int64_t in_channels, std::int64_t out_channels, const PerAxis<Rank>& window,
                   Options options, ir::Location at)
      : options_(std::move(options)) {
    const ir::Call call = call_of(name, at);
    require_steps(call,
                  {window.values, options_.stride.values, options_.padding.values, options_.dilation.values});
    for (const std::int64_t channels : {in_channels, out_channels}) {
      require_option(call, "number of channels", {channels}, 0);
      require_even_groups(call, options_.groups, channels);
    }
    Shape shape{is_transposed ? in_channels : out_channels,
                (is_transposed ? out_channels : in_channels) / options_.groups};
    shape.append(window.values);
    ir::require_possible(shape, name, at);
    const std::int64_t fan_in = Shape(shape.part(1, shape.rank())).elements();
    const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
    const auto draw = [&](const Shape& size) {
      return Parameter<T>((2 * sample<ir::RandomUniform, T>(size, name, at) - 1) * bound);
    };
    weight = draw(shape);
    if (options_.bias) bias = draw({out_channels});
  }

 private:
  static constexpr bool is_transposed = requires { &Options::output_padding; };
  static constexpr const char* name =
      is_transposed ? (Rank == 1 ? "ConvTranspose1d" : "ConvTranspose2d") : (Rank == 1 ? "Conv1d" : "Conv2d");

  Options options_;
};

}  // namespace detail

namespace nn {

/// `conv1d` with a learned weight and bias.
template <class T = float>
struct Conv1d : detail::ConvolutionLayer<T, 1, ConvLayerOptions<1>> {
  Conv1d() = default;
  Conv1d(std::int64_t in_channels, std::int64_t out_channels, const detail::PerAxis<1>& window,
         const ConvLayerOptions<1>& options = {}, ir::Location at = ir::Location::here())
      : Conv1d::ConvolutionLayer(in_channels, out_channels, window, options, at) {}
};

/// `conv2d` with a learned weight and bias.
template <class T = float>
struct Conv2d : detail::ConvolutionLayer<T, 2, ConvLayerOptions<2>> {
  Conv2d() = default;
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, const detail::PerAxis<2>& window,
         const ConvLayerOptions<2>& options = {}, ir::Location at = ir::Location::here())
      : Conv2d::ConvolutionLayer(in_channels, out_channels, window, options, at) {}
};

/// `conv_transpose1d` with a learned weight and bias.
template <class T = float>
struct ConvTranspose1d : detail::ConvolutionLayer<T, 1, ConvTransposeLayerOptions<1>> {
  ConvTranspose1d() = default;
  ConvTranspose1d(std::int64_t in_channels, std::int64_t out_channels, const detail::PerAxis<1>& window,
                  const ConvTransposeLayerOptions<1>& options = {}, ir::Location at = ir::Location::here())
      : ConvTranspose1d::ConvolutionLayer(in_channels, out_channels, window, options, at) {}
};

/// `conv_transpose2d` with a learned weight and bias.
template <class T = float>
struct ConvTranspose2d : detail::ConvolutionLayer<T, 2, ConvTransposeLayerOptions<2>> {
  ConvTranspose2d() = default;
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, const detail::PerAxis<2>& window,
                  const ConvTransposeLayerOptions<2>& options = {}, ir::Location at = ir::Location::here())
      : ConvTranspose2d::ConvolutionLayer(in_channels, out_channels, window, options, at) {}
};

}  // namespace nn
}  // namespace sinter
