// Pooling, of images that are shaped as for convolution.
#pragma once

#include <sinter/detail/compose.hpp>
#include <sinter/detail/sliding.hpp>

#include <string>
#include <utility>

namespace sinter {

/// Each size is one integer or, in two dimensions, {height, width}.
template <int Rank>
struct MaxPoolOptions {
  detail::PerAxis<Rank> window{};
  detail::PerAxis<Rank> stride{};     ///< The window, unless given.
  detail::PerAxis<Rank> padding = 0;  ///< At most half the window. It never wins.
  detail::PerAxis<Rank> dilation = 1;
  bool ceil_mode = false;  ///< Keeps a last window that overhangs the end.
  SINTER_MODULE(MaxPoolOptions, window, stride, padding, dilation, ceil_mode);
};

/// As `MaxPoolOptions`, but the padding is zeros.
template <int Rank>
struct AvgPoolOptions {
  detail::PerAxis<Rank> window{};
  detail::PerAxis<Rank> stride{};
  detail::PerAxis<Rank> padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;  ///< Whether the padding counts towards the divisor.
  SINTER_MODULE(AvgPoolOptions, window, stride, padding, ceil_mode, count_include_pad);
};

namespace detail {

template <int Rank, class X>
auto pool(const MaxPoolOptions<Rank>& options, X&& x, ir::Location at) {
  const ir::Call call = call_of(Rank == 1 ? "max_pool1d" : "max_pool2d", at);
  const Steps steps{options.window.values, options.stride.values, options.padding.values,
                    options.dilation.values};
  const ir::Attribute sliding = pooling_over(call, x.shape(), Rank, steps, options.ceil_mode, false);
  return make_with<ir::MaxPool>(sliding, at, std::forward<X>(x));
}

template <int Rank, class X>
auto pool(const AvgPoolOptions<Rank>& options, X&& x, ir::Location at) {
  const ir::Call call = call_of(Rank == 1 ? "avg_pool1d" : "avg_pool2d", at);
  const Steps steps{options.window.values, options.stride.values, options.padding.values,
                    ir::Ints::filled(Rank, 1)};
  const ir::Attribute sliding =
      pooling_over(call, x.shape(), Rank, steps, options.ceil_mode, options.count_include_pad);
  return make_with<ir::AveragePool>(sliding, at, std::forward<X>(x));
}

template <class Op, int Rank, class X>
auto pool_to(const PerAxis<Rank>& size, X&& x, ir::Location at) {
  const std::string name = ir::text("adaptive_", Op::name, Rank, 'd');
  const ir::Attribute sliding = adaptive_pooling_over(call_of(name, at), x.shape(), Rank, size.values);
  return make_with<Op>(sliding, at, std::forward<X>(x));
}

}  // namespace detail

/// The largest element of each window, or NaN if it has one. The first such element gets the gradient.
template <detail::TensorLike X>
auto max_pool1d(X&& x, const MaxPoolOptions<1>& options, ir::Location at = ir::Location::here()) {
  return detail::pool(options, std::forward<X>(x), at);
}

/// The same, for windows that lie side by side.
template <detail::TensorLike X>
auto max_pool1d(X&& x, const detail::PerAxis<1>& window, ir::Location at = ir::Location::here()) {
  return detail::pool(MaxPoolOptions<1>{.window = window}, std::forward<X>(x), at);
}

/// The largest element of each window, or NaN if it has one. The first such element gets the gradient.
template <detail::TensorLike X>
auto max_pool2d(X&& x, const MaxPoolOptions<2>& options, ir::Location at = ir::Location::here()) {
  return detail::pool(options, std::forward<X>(x), at);
}

/// The same, for windows that lie side by side.
template <detail::TensorLike X>
auto max_pool2d(X&& x, const detail::PerAxis<2>& window, ir::Location at = ir::Location::here()) {
  return detail::pool(MaxPoolOptions<2>{.window = window}, std::forward<X>(x), at);
}

/// The mean of each window.
template <detail::TensorLike X>
auto avg_pool1d(X&& x, const AvgPoolOptions<1>& options, ir::Location at = ir::Location::here()) {
  return detail::pool(options, std::forward<X>(x), at);
}

/// The same, for windows that lie side by side.
template <detail::TensorLike X>
auto avg_pool1d(X&& x, const detail::PerAxis<1>& window, ir::Location at = ir::Location::here()) {
  return detail::pool(AvgPoolOptions<1>{.window = window}, std::forward<X>(x), at);
}

/// The mean of each window.
template <detail::TensorLike X>
auto avg_pool2d(X&& x, const AvgPoolOptions<2>& options, ir::Location at = ir::Location::here()) {
  return detail::pool(options, std::forward<X>(x), at);
}

/// The same, for windows that lie side by side.
template <detail::TensorLike X>
auto avg_pool2d(X&& x, const detail::PerAxis<2>& window, ir::Location at = ir::Location::here()) {
  return detail::pool(AvgPoolOptions<2>{.window = window}, std::forward<X>(x), at);
}

/// The maxima of windows that are spread evenly over `x`, so that the result has this length.
template <detail::TensorLike X>
auto adaptive_max_pool1d(X&& x, const detail::PerAxis<1>& size, ir::Location at = ir::Location::here()) {
  return detail::pool_to<ir::MaxPool>(size, std::forward<X>(x), at);
}

/// The maxima of windows that are spread evenly over `x`, so that the result has this height and width.
template <detail::TensorLike X>
auto adaptive_max_pool2d(X&& x, const detail::PerAxis<2>& size, ir::Location at = ir::Location::here()) {
  return detail::pool_to<ir::MaxPool>(size, std::forward<X>(x), at);
}

/// The means of windows that are spread evenly over `x`, so that the result has this length.
template <detail::TensorLike X>
auto adaptive_avg_pool1d(X&& x, const detail::PerAxis<1>& size, ir::Location at = ir::Location::here()) {
  return detail::pool_to<ir::AveragePool>(size, std::forward<X>(x), at);
}

/// The means of windows that are spread evenly over `x`, so that the result has this height and width.
template <detail::TensorLike X>
auto adaptive_avg_pool2d(X&& x, const detail::PerAxis<2>& size, ir::Location at = ir::Location::here()) {
  return detail::pool_to<ir::AveragePool>(size, std::forward<X>(x), at);
}

}  // namespace sinter
