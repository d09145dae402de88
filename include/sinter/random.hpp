// Random tensors. Each takes its key when it is made, so every use of it, its backward pass and every
// device see the same numbers. `seed` restarts the sequence.
#pragma once

#include <sinter/creation.hpp>
#include <sinter/cumulative.hpp>

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

namespace sinter {
namespace detail {

/// A sample for each element of `like`, of its type.
template <class Distribution, class Like>
auto sample_like(const Like& like, ir::Location at) {
  const runtime::RandomKey key = runtime::next_random_key();
  const ir::Attribute all = ir::AlongAxes::all(true);
  return make<With<Distribution>, ElementOf<Like>>(at, &all, Scalar<std::int64_t>{key.seed},
                                                   Scalar<std::int64_t>{key.draw}, like);
}

/// Halves get the numbers that floats would.
template <class Distribution, ir::Floating T>
auto sample(const Shape& shape, std::string_view caller, ir::Location at) {
  if constexpr (ir::Half<T>) {
    return make<ir::DeferredCast, T>(at, nullptr, sample<Distribution, float>(shape, caller, at));
  } else {
    return sample_like<Distribution>(filled(shape, T{0}, caller, at), at);
  }
}

/// Uniform numbers for the elements of `x`, on whichever device that is.
template <class T, class X>
auto noise_for(const X& x, ir::Location at) {
  return sample_like<ir::RandomUniform>(outline<T>(x.shape(), at), at);
}

inline void require_probability(double p, std::string_view caller, ir::Location at) {
  if (!(p >= 0 && p <= 1)) throw Error(ir::text(caller, ": the probability is ", p, ". Use 0 to 1.", at));
}

/// floor(r * span), for r in [0, 1) made of 32 bits from `coarse` and the rest from `fine`. The span comes in
/// halves of 32 bits, since a double cannot hold all of it.
struct Scaled {
  static constexpr auto define(auto coarse, auto fine, auto span_high, auto span_low) {
    const auto whole = [](auto x) { return ir::op<ir::Cast>(x, ir::DType::i64); };
    const auto top = floor(coarse * 0x1p32);
    const auto offset =
        whole(top) * whole(span_high) + whole(fine * span_high + (top + fine) * 0x1p-32 * span_low);
    // Rounding can carry r up to 1.
    return where(offset == whole(span_high) * 0x1p32 + whole(span_low), 0, offset);
  }
};

}  // namespace detail

/// Uniform on [0, 1).
template <ir::Floating T = float>
Tensor<T> uniform(const Shape& shape, ir::Location at = ir::Location::here()) {
  auto sample = detail::sample<ir::RandomUniform, T>(shape, "uniform", at);
  if constexpr (ir::Half<T>) {
    constexpr int levels = 1 << std::numeric_limits<T>::digits;  // Rounding to nearest could give 1.
    return floor(std::move(sample) * levels) / levels;
  } else {
    return sample;
  }
}

/// Normal, with mean 0 and variance 1.
template <ir::Floating T = float>
Tensor<T> normal(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::sample<ir::RandomNormal, T>(shape, "normal", at);
}

/// 1 with probability `p`, and otherwise 0.
template <class T = float>
Tensor<T> bernoulli(double p, const Shape& shape, ir::Location at = ir::Location::here()) {
  detail::require_probability(p, "bernoulli", at);
  return cast<T>(detail::sample<ir::RandomUniform, std::common_type_t<ir::Widened<T>, float>>(
                     shape, "bernoulli", at) < p);
}

/// The same, with a probability for each element. Those outside [0, 1] count as the nearer bound.
template <detail::TensorLike P>
Tensor<detail::ElementOf<P>> bernoulli(const P& probabilities, ir::Location at = ir::Location::here()) {
  using T = detail::ElementOf<P>;
  static_assert(ir::Floating<T>, "sinter::bernoulli: the probabilities must be of a floating type.");
  using Real = ir::Widened<T>;
  return cast<T>(detail::noise_for<Real>(probabilities, at) < cast<Real>(probabilities));
}

/// Uniform on the integers from `low` up to but not including `high`.
template <detail::Integer T = std::int64_t>
Tensor<T> integers(detail::Integer auto low, detail::Integer auto high, const Shape& shape,
                   ir::Location at = ir::Location::here()) {
  if (std::cmp_greater_equal(+low, +high) || !std::in_range<T>(+low) || !std::in_range<T>(high - 1)) {
    throw Error(ir::text("integers: [", +low, ", ", +high, ") is not a range of ",
                         ir::name_of(ir::dtype_of<T>),
                         ". The low end must be below the high one, and both must fit.", at));
  }
  using Real = std::common_type_t<T, double>;
  const std::uint64_t last = static_cast<std::uint64_t>(high - 1) - static_cast<std::uint64_t>(low);
  auto coarse = detail::sample<ir::RandomUniform, Real>(shape, "integers", at);
  auto fine = detail::sample<ir::RandomUniform, Real>(shape, "integers", at);
  return cast<T>(low + detail::compose<detail::Scaled, std::int64_t>(
                           detail::call_of("integers", at), std::move(coarse), std::move(fine),
                           detail::scalar<Real>(last >> 32U), detail::scalar<Real>((last & UINT32_MAX) + 1)));
}

/// 0, 1, ..., n - 1 in a random order.
template <detail::Integer N>
Tensor<std::int64_t> permutation(N n, ir::Location at = ir::Location::here()) {
  return argsort(detail::sample<ir::RandomUniform, std::common_type_t<N, double>>({n}, "permutation", at), 0,
                 {}, at);
}

/// `x` with the entries along an axis in a random order.
template <detail::TensorLike X>
auto permutation(const X& x, detail::Axis axis = 0, ir::Location at = ir::Location::here()) {
  const Shape row{x.shape()[detail::call_of("permutation", at).axis(axis.index, x.shape())]};
  const auto keys = detail::sample_like<ir::RandomUniform>(detail::filled_on(x.device(), row, 0.0), at);
  return take(x, argsort(keys, 0, {}, at), axis, at);
}

/// For each row along `axis`, a position drawn with the probabilities `softmax(logits, axis)`.
template <detail::TensorLike X>
Tensor<std::int64_t> categorical(const X& logits, detail::Axis axis = -1,
                                 ir::Location at = ir::Location::here()) {
  static_assert(ir::Floating<detail::ElementOf<X>>,
                "sinter::categorical: the logits must be of a floating type.");
  const ir::Call call = detail::call_of("categorical", at);
  if (logits.shape()[call.axis(axis.index, logits.shape())] == 0) {
    call.fail("axis ", axis.index, " of shape ", logits.shape(),
              " has no class to draw. Test for empty input first.");
  }
  // The Gumbel-max trick. In float, the devices' logarithms would now and then pick different winners.
  return argmax(cast<double>(logits) - log(-log(detail::noise_for<double>(logits, at))), axis.index,
                detail::drop_axes, at);
}

/// Zeroes each element with probability `p`, and divides the rest by 1 - p. The backward pass draws the same
/// mask again rather than storing it.
template <detail::TensorLike X>
auto dropout(X&& x, double p, ir::Location at = ir::Location::here()) {
  static_assert(ir::Floating<detail::ElementOf<X>>,
                "sinter::dropout: the tensor must be of a floating type.");
  detail::require_probability(p, "dropout", at);
  auto is_dropped = detail::noise_for<float>(x, at) < p;
  return where(std::move(is_dropped), 0, std::forward<X>(x) * (p < 1 ? 1 / (1 - p) : 0), at);
}

}  // namespace sinter
