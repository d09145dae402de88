// New tensors, on the default device.
#pragma once

#include <sinter/elementwise.hpp>

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <string_view>
#include <type_traits>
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
  return Tensor<T>(runtime::filled(shape, ir::dtype_of<T>, ir::to_word(value), default_device()));
}

}  // namespace detail

/// A copy of `values`, which are in row-major order.
template <class T = float>
Tensor<T> tensor(std::initializer_list<std::type_identity_t<T>> values, const Shape& shape,
                 ir::Location at = ir::Location::here()) {
  return detail::upload<T>(values, shape, at);
}

template <class T = float>
Tensor<T> tensor(std::initializer_list<std::type_identity_t<T>> values) {
  return tensor<T>(values, {values.size()});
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

template <class T = float>
Tensor<T> zeros(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::filled(shape, T{0}, "zeros", at);
}

template <class T = float>
Tensor<T> ones(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::filled(shape, T{1}, "ones", at);
}

/// 0, 1, ..., n - 1.
template <class T = std::int64_t>
Tensor<T> arange(std::integral auto n, ir::Location at = ir::Location::here()) {
  const Shape shape{std::max<std::int64_t>(static_cast<std::int64_t>(n), 0)};
  return cast<T>(detail::make_with<ir::Positions>(ir::AlongAxes::all(true), at,
                                                  detail::filled(shape, std::int64_t{0}, "arange", at)));
}

}  // namespace sinter
