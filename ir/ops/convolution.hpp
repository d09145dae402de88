// Convolution and pooling. Each has a `Sliding` attribute, which the public function has checked.
#pragma once

#include <sinter/ir/sliding.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir {

/// A convolution ties together images x, filters w and results y. Its three ops each make one of them from
/// the other two, and so are each other's derivatives.
struct ConvolutionOp : Op<Kind::special, 2> {
  static constexpr Domain domain = Domain::floating;
  static constexpr bool is_product = true;
};

/// (x, w): the cross-correlation y. Filters are (out_channels, in_channels / groups, height, width).
struct Convolve : ConvolutionOp {
  static constexpr std::string_view name = "convolve";
  static Shape shape(const Call& call) {
    return Sliding::of(call).resized(call[0], call[1][0], &Slide::output);
  }
};

/// (y, w): the gradient of x.
struct ConvolveTransposed : ConvolutionOp {
  static constexpr std::string_view name = "convolve_transposed";

  static Shape shape(const Call& call) {
    const Sliding sliding = Sliding::of(call);
    return sliding.resized(call[0], call[1][1] * sliding.groups, &Slide::input);
  }
};

/// (x, y): the gradient of w.
struct FilterGradient : ConvolutionOp {
  static constexpr std::string_view name = "filter_gradient";

  static Shape shape(const Call& call) {
    const Sliding sliding = Sliding::of(call);
    const Shape filters = Ints::filled(sliding.rank + 2, sliding.channels(call[1]));
    return sliding.resized(filters, sliding.channels(call[0]) / sliding.groups, &Slide::size);
  }
};

/// An op that takes each channel of its first operand to a height and width of `To`.
template <Sliding::Extent To, int Arity, Kind K = Kind::special>
struct PoolingOp : Op<K, Arity> {
  static constexpr Domain domain = Domain::floating;

  static Shape shape(const Call& call) {
    const Sliding sliding = Sliding::of(call);
    return sliding.resized(call[0], sliding.channels(call[0]), To);
  }
};

/// (values, x): for each window, the value at the place of its first maximum of x, or of its first NaN.
struct PickAtMaxima : PoolingOp<&Slide::output, 2> {
  static constexpr std::string_view name = "pick_at_maxima";
};

/// (values, x): zeros shaped like x, plus each value where `PickAtMaxima` would have read it.
struct AddAtMaxima : PoolingOp<&Slide::input, 2> {
  static constexpr std::string_view name = "add_at_maxima";
};

struct MaxPool : PoolingOp<&Slide::output, 1, Kind::composite> {
  static constexpr std::string_view name = "max_pool";
  static constexpr auto define(Slot sliding, auto x) { return op<PickAtMaxima>(x, x, sliding); }
};

struct AveragePool : PoolingOp<&Slide::output, 1> {
  static constexpr std::string_view name = "avg_pool";
};

/// Shares each value out over its window.
struct AverageUnpool : PoolingOp<&Slide::input, 1> {
  static constexpr std::string_view name = "avg_unpool";
};

using ConvolutionOps = boost::hana::basic_tuple<Convolve, ConvolveTransposed, FilterGradient, PickAtMaxima,
                                                AddAtMaxima, MaxPool, AveragePool, AverageUnpool>;

}  // namespace sinter::ir
