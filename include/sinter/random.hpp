// Random tensors. Each takes its key when it is made, so every use of it, its backward pass and every
// device see the same numbers. `seed` restarts the sequence.
#pragma once

#include <sinter/creation.hpp>

#include <concepts>
#include <string_view>

namespace sinter {
namespace detail {

template <class Distribution, std::floating_point T>
auto sample(const Shape& shape, std::string_view caller, ir::Location at) {
  const Tensor<T> like = filled(shape, T{0}, caller, at);
  const runtime::RandomKey key = runtime::next_random_key();
  const ir::Attribute all = ir::AlongAxes::all(true);
  return make<With<Distribution>, T>(at, &all, Scalar<std::int64_t>{key.seed}, Scalar<std::int64_t>{key.draw},
                                     like);
}

}  // namespace detail

/// Uniform on [0, 1).
template <std::floating_point T = float>
Tensor<T> uniform(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::sample<ir::RandomUniform, T>(shape, "uniform", at);
}

/// Normal, with mean 0 and variance 1.
template <std::floating_point T = float>
Tensor<T> normal(const Shape& shape, ir::Location at = ir::Location::here()) {
  return detail::sample<ir::RandomNormal, T>(shape, "normal", at);
}

}  // namespace sinter
