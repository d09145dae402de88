// New tensors, on the default device or on that of the tensor that they are like.
#pragma once

#include <sinter/detail/compose.hpp>
#include <sinter/detail/nested.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

template <class Range>
using ValueOf = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>;

/// `T`, or `Otherwise` if the caller named no type.
template <class T, class Otherwise>
using Chosen = std::conditional_t<std::is_void_v<T>, Otherwise, T>;

template <class T, class Range>
Tensor<T> upload(const Range& values, const Shape& shape, ir::Location at) {
  ir::require_possible(shape, "tensor", at);
  if (std::ssize(values) != shape.elements()) {
    throw ShapeError(ir::text("tensor: shape ", shape, " needs ", shape.elements(), " values, not ",
                              std::size(values), '.', at));
  }
  if constexpr (requires { static_cast<const T*>(std::data(values)); }) {
    return Tensor<T>(runtime::upload(shape, ir::dtype_of<T>, std::data(values), default_device()));
  } else {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>> converted;
    converted.reserve(std::size(values));
    for (const ValueOf<Range> value : values) converted.push_back(ir::convert<T>(value));
    return Tensor<T>(runtime::upload(shape, ir::dtype_of<T>, converted.data(), default_device()));
  }
}

/// `caller` is the name that an error gives.
template <class T>
Tensor<T> filled(const Shape& shape, T value, std::string_view caller, ir::Location at) {
  ir::require_possible(shape, caller, at);
  return filled_on(default_device(), shape, value);
}

/// 0, 1, 2, ... in row-major order, on the default device.
template <class T>
auto counting(const Shape& shape, std::string_view caller, ir::Location at) {
  return cast<T>(
      make_with<ir::Positions>(ir::AlongAxes::all(true), at, filled(shape, Int64For<T>{0}, caller, at)));
}

/// How many of start, start + step, ... come before `stop`. `N` is int64 or double.
template <class N>
std::int64_t steps_before(N start, N stop, N step, ir::Location at) {
  const auto refuse = [&](const char* remedy) {
    call_of("arange", at)
        .fail("cannot count from ", start, " to ", stop, " in steps of ", step, ". ", remedy);
  };
  if (step == 0 || !std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step)) {
    refuse("Use finite numbers, and a step that is not 0.");
  }
  if (step > 0 ? start >= stop : start <= stop) return 0;
  const auto span = ir::wrapping(std::max(start, stop)) - ir::wrapping(std::min(start, stop));
  const auto stride = step > 0 ? ir::wrapping(step) : -ir::wrapping(step);
  if (span / stride >= std::uint64_t{1} << 62U) refuse("That is too many elements.");
  if constexpr (std::integral<N>) {
    return static_cast<std::int64_t>((span - 1) / stride + 1);
  } else {
    return static_cast<std::int64_t>(std::ceil(span / stride));
  }
}

/// Counts from whichever end is nearer, so that both are exact.
struct Spaced {
  static constexpr auto define(auto i, auto intervals, auto start, auto stop) {
    const auto step = (stop - start) / intervals;
    return where(2 * i < intervals, start + i * step, stop - (intervals - i) * step);
  }
};

}  // namespace detail

/// A copy of `values`, which are in row-major order.
template <class T = float>
Tensor<T> tensor(std::initializer_list<std::type_identity_t<T>> values, const Shape& shape,
                 ir::Location at = ir::Location::here()) {
  return detail::upload<T>(values, shape, at);
}

/// From a number, or from braces nested to any depth: `tensor<float>({{1, 2}, {3, 4}})`.
template <class T = float>
Tensor<T> tensor(const detail::Nested<std::type_identity_t<T>>& values) {
  return detail::upload<T>(values.elements, values.shape, {});
}

/// From a vector, a span or an array, converted to `T` if that is given.
template <class T = void, class Range>
  requires ir::Number<detail::ValueOf<Range>>
auto tensor(const Range& values, const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::upload<detail::Chosen<T, detail::ValueOf<Range>>>(values, shape, at);
}

template <class T = void, class Range>
  requires ir::Number<detail::ValueOf<Range>>
auto tensor(const Range& values) {
  return tensor<detail::Chosen<T, detail::ValueOf<Range>>>(values, {std::size(values)});
}

/// `value` in every element, as `T` if that is given. It takes no memory until it is written to a variable.
template <class T = void, ir::Number N>
auto full(const Shape& shape, N value, ir::Location at = ir::Location::here()) {
  return detail::filled(shape, ir::convert<detail::Chosen<T, N>>(value), "full", at);
}

/// `full<T>(shape, 0)`.
template <class T = float>
Tensor<T> zeros(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::filled(shape, T{0}, "zeros", at);
}

/// `full<T>(shape, 1)`.
template <class T = float>
Tensor<T> ones(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::filled(shape, T{1}, "ones", at);
}

/// 0, 1, ..., n - 1.
template <class T = std::int64_t>
Tensor<T> arange(std::integral auto n, ir::Location at = ir::Location::here()) {
  const Shape shape{std::max<std::int64_t>(static_cast<std::int64_t>(n), 0)};
  return detail::counting<T>(shape, "arange", at);
}

/// `start`, `start + step`, ... up to but not including `stop`: as `T` if that is given, as int64 if all
/// three are integers, and otherwise as float.
template <class T = void, ir::Number Start, ir::Number Stop, ir::Number Step = int>
auto arange(Start start, Stop stop, Step step = 1, ir::Location at = ir::Location::here()) {
  constexpr bool is_whole = std::integral<std::common_type_t<Start, Stop, Step>>;
  using N = std::conditional_t<is_whole, std::int64_t, double>;
  using Result = detail::Chosen<T, std::conditional_t<is_whole, std::int64_t, float>>;
  const Shape shape{
      detail::steps_before(static_cast<N>(start), static_cast<N>(stop), static_cast<N>(step), at)};
  return Tensor<Result>(cast<Result>(start + detail::counting<N>(shape, "arange", at) * step));
}

struct LinspaceOptions {
  bool endpoint = true;
};

/// `count` evenly spaced numbers from `start` to `stop`, which `{.endpoint = false}` leaves out.
template <class T = float>
Tensor<T> linspace(ir::Number auto start, ir::Number auto stop, detail::Axis count,
                   LinspaceOptions options = {}, ir::Location at = ir::Location::here()) {
  using Real = detail::DoubleFor<T>;
  auto i = detail::counting<Real>({count.index}, "linspace", at);
  const std::int64_t intervals = std::max<std::int64_t>(count.index - (options.endpoint ? 1 : 0), 1);
  return cast<T>(detail::compose<detail::Spaced, Real>(
      detail::call_of("linspace", at), std::move(i), detail::scalar<Real>(intervals),
      detail::scalar<Real>(start), detail::scalar<Real>(stop)));
}

struct EyeOptions {
  detail::Axis k = 0;  ///< Which diagonal, counting upwards from the main one.
};

/// A matrix with ones on the main diagonal, or on another as in `eye(3, 4, {.k = 1})`.
template <class T = float>
Tensor<T> eye(std::integral auto rows, std::integral auto columns, EyeOptions options = {},
              ir::Location at = ir::Location::here()) {
  using Position = detail::Int64For<T>;
  ir::require_possible({rows, columns}, "eye", at);
  const auto column = detail::counting<Position>({columns}, "eye", at);
  return cast<T>(column - detail::positions<Position>({rows, 1}, at) == options.k.index);
}

/// The identity matrix.
template <class T = float>
Tensor<T> eye(std::integral auto n, ir::Location at = ir::Location::here()) {
  return eye<T>(n, n, {}, at);
}

/// `value` in every element, with the shape and device of `x`, and its element type unless `T` is given.
template <class T = void, detail::TensorLike X>
auto full_like(const X& x, ir::Number auto value) {
  return detail::filled_on(x.device(), x.shape(),
                           ir::convert<detail::Chosen<T, detail::ElementOf<X>>>(value));
}

/// `full_like(x, 0)`.
template <class T = void, detail::TensorLike X>
auto zeros_like(const X& x) {
  return full_like<T>(x, 0);
}

/// `full_like(x, 1)`.
template <class T = void, detail::TensorLike X>
auto ones_like(const X& x) {
  return full_like<T>(x, 1);
}

}  // namespace sinter
