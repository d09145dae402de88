// Convolution. Images are (batch, channels, height, width), or (batch, channels, length) in one dimension,
// and the batch may be left out.
#pragma once

#include <sinter/detail/compose.hpp>
#include <sinter/detail/sliding.hpp>

#include <cstdint>
#include <utility>

namespace sinter {

/// Each option but `groups` is one integer or, in two dimensions, {height, width}.
template <int Rank>
struct ConvOptions {
  detail::PerAxis<Rank> stride = 1;
  detail::PerAxis<Rank> padding = 0;   ///< Zeros at both ends.
  detail::PerAxis<Rank> dilation = 1;  ///< The distance between a filter's taps.
  std::int64_t groups = 1;             ///< Runs of channels that are convolved apart.
};

/// The options of the convolution that is transposed.
template <int Rank>
struct ConvTransposeOptions {
  detail::PerAxis<Rank> stride = 1;
  detail::PerAxis<Rank> padding = 0;         ///< Taken off both ends of the result.
  detail::PerAxis<Rank> output_padding = 0;  ///< Given back to its far end.
  detail::PerAxis<Rank> dilation = 1;
  std::int64_t groups = 1;
};

namespace detail {

template <int Rank, class Options, class X, class W>
auto convolve(const ir::Call& call, const Options& options, X&& x, W&& weight) {
  static_cast<void>(common_element<X, W>());
  const Steps steps{{}, options.stride.values, options.padding.values, options.dilation.values};
  if constexpr (requires { options.output_padding; }) {
    const ir::Attribute sliding = convolution_onto(call, x.shape(), weight.shape(), Rank, steps,
                                                   options.groups, options.output_padding.values);
    return make_with<ir::ConvolveTransposed>(sliding, call.at, std::forward<X>(x), std::forward<W>(weight));
  } else {
    const ir::Attribute sliding =
        convolution_over(call, x.shape(), weight.shape(), Rank, steps, options.groups);
    return make_with<ir::Convolve>(sliding, call.at, std::forward<X>(x), std::forward<W>(weight));
  }
}

template <int Rank, class Options, class X, class W, class B>
auto convolve(const ir::Call& call, const Options& options, X&& x, W&& weight, B&& bias) {
  auto result = convolve<Rank>(call, options, std::forward<X>(x), std::forward<W>(weight));
  const Shape shape = bias_shape(call, bias.shape(), result.shape(), Rank);
  return std::move(result) + reshape(std::forward<B>(bias), shape, call.at);
}

}  // namespace detail

/// Cross-correlates `x` with a weight of shape (out_channels, in_channels / groups, length).
template <detail::TensorLike X, detail::TensorLike W>
auto conv1d(X&& x, W&& weight, const ConvOptions<1>& options = {}, ir::Location at = ir::Location::here()) {
  return detail::convolve<1>(detail::call_of("conv1d", at), options, std::forward<X>(x),
                             std::forward<W>(weight));
}

/// The same, plus a bias for each output channel.
template <detail::TensorLike X, detail::TensorLike W, detail::TensorLike B>
auto conv1d(X&& x, W&& weight, B&& bias, const ConvOptions<1>& options = {},
            ir::Location at = ir::Location::here()) {
  return detail::convolve<1>(detail::call_of("conv1d", at), options, std::forward<X>(x),
                             std::forward<W>(weight), std::forward<B>(bias));
}

/// Cross-correlates `x` with a weight of shape (out_channels, in_channels / groups, height, width).
template <detail::TensorLike X, detail::TensorLike W>
auto conv2d(X&& x, W&& weight, const ConvOptions<2>& options = {}, ir::Location at = ir::Location::here()) {
  return detail::convolve<2>(detail::call_of("conv2d", at), options, std::forward<X>(x),
                             std::forward<W>(weight));
}

/// The same, plus a bias for each output channel.
template <detail::TensorLike X, detail::TensorLike W, detail::TensorLike B>
auto conv2d(X&& x, W&& weight, B&& bias, const ConvOptions<2>& options = {},
            ir::Location at = ir::Location::here()) {
  return detail::convolve<2>(detail::call_of("conv2d", at), options, std::forward<X>(x),
                             std::forward<W>(weight), std::forward<B>(bias));
}

/// The input gradient of `conv1d`, for a weight of shape (in_channels, out_channels / groups, length).
template <detail::TensorLike X, detail::TensorLike W>
auto conv_transpose1d(X&& x, W&& weight, const ConvTransposeOptions<1>& options = {},
                      ir::Location at = ir::Location::here()) {
  return detail::convolve<1>(detail::call_of("conv_transpose1d", at), options, std::forward<X>(x),
                             std::forward<W>(weight));
}

/// The same, plus a bias for each output channel.
template <detail::TensorLike X, detail::TensorLike W, detail::TensorLike B>
auto conv_transpose1d(X&& x, W&& weight, B&& bias, const ConvTransposeOptions<1>& options = {},
                      ir::Location at = ir::Location::here()) {
  return detail::convolve<1>(detail::call_of("conv_transpose1d", at), options, std::forward<X>(x),
                             std::forward<W>(weight), std::forward<B>(bias));
}

/// The input gradient of `conv2d`, for a weight of shape (in_channels, out_channels / groups, height, width).
template <detail::TensorLike X, detail::TensorLike W>
auto conv_transpose2d(X&& x, W&& weight, const ConvTransposeOptions<2>& options = {},
                      ir::Location at = ir::Location::here()) {
  return detail::convolve<2>(detail::call_of("conv_transpose2d", at), options, std::forward<X>(x),
                             std::forward<W>(weight));
}

/// The same, plus a bias for each output channel.
template <detail::TensorLike X, detail::TensorLike W, detail::TensorLike B>
auto conv_transpose2d(X&& x, W&& weight, B&& bias, const ConvTransposeOptions<2>& options = {},
                      ir::Location at = ir::Location::here()) {
  return detail::convolve<2>(detail::call_of("conv_transpose2d", at), options, std::forward<X>(x),
                             std::forward<W>(weight), std::forward<B>(bias));
}

}  // namespace sinter
