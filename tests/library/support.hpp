// Checks on tensors and on errors. A failure names the caller's line.
#pragma once

#include <sinter/sinter.hpp>

#include <doctest/doctest.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sinter::test {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using Numbers = std::vector<double>;
using ir::Location;

template <class X>
Numbers numbers(const X& x) {
  const auto elements = x.to_vector();
  return {elements.begin(), elements.end()};
}

/// Each number must be within `tolerance * (|want| + 1/8)`. Infinities and NaN must match exactly.
void check_numbers(const Numbers& got, const Numbers& want, double tolerance, Location at = Location::here());

template <class X>
void check_equal(const X& x, const Numbers& want, Location at = Location::here()) {
  check_numbers(numbers(x), want, 0, at);
}

/// Equal but for the rounding errors of a few operations in the tensor's type.
template <class X>
void check_close(const X& x, const Numbers& want, Location at = Location::here()) {
  check_numbers(numbers(x), want, std::is_same_v<typename X::Element, float> ? 2e-5 : 1e-12, at);
}

/// The gradient of the sum of the function's results.
template <class T>
Tensor<T> gradient_of_sum(const std::type_identity_t<std::function<Tensor<T>(const Tensor<T>&)>>& function,
                          const Tensor<T>& x) {
  return grad([&](const Tensor<T>& y) { return sum(function(y)); })(x);
}

void check_mentions(const std::string& text, std::initializer_list<std::string_view> parts,
                    Location at = Location::here());

/// `action` must throw an `Exception` whose message holds each of `parts`.
template <class Exception>
void check_throws(const std::function<void()>& action, std::initializer_list<std::string_view> parts,
                  Location at = Location::here()) {
  std::string message = "nothing was thrown";
  try {
    action();
  } catch (const Exception& error) {
    message = error.what();
    check_mentions(message, parts, at);
  }
  check_mentions(message, {"sinter::"}, at);
}

/// The caller's file and line, as an error gives them.
inline std::string this_line(Location at = Location::here()) { return ir::text(at); }

Tensor<std::int64_t> indices(std::initializer_list<std::int64_t> values);
Tensor<std::int64_t> indices(std::initializer_list<std::int64_t> values, const Shape& shape);

/// A device that every machine has, and that is not the default one.
inline Device other_device() {
  return default_device() == Device::cpu() ? Device::reference() : Device::cpu();
}

/// Skips a test that would take too long on the simulated GPU or the reference device.
inline doctest::skip cpu_only() { return doctest::skip(default_device() != Device::cpu()); }

}  // namespace sinter::test
