// The 16-bit floating types, as the host holds them.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace sinter {
namespace ir {

/// Drops the low `count` bits, rounding to nearest and ties to even. A carry moves up into the exponent.
constexpr std::uint32_t round_off(std::uint32_t bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1U)) >> count;
}

/// The upper half of a float.
struct BrainFormat {
  static constexpr int digits = 8, max_exponent = 128;

  static constexpr std::uint32_t encode(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    return x != x ? bits >> 16U | 0x40U : round_off(bits, 16);
  }

  static constexpr float decode(std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); }
};

/// IEEE 754's binary16.
struct Binary16Format {
  static constexpr int digits = 11, max_exponent = 16;

  static constexpr std::uint32_t encode(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t sign = bits >> 16U & 0x8000U, size = bits & 0x7fffffffU;
    if (x != x) return sign | 0x7e00U;
    if (size >= rebias + (1U << 23U)) return sign | std::min(round_off(size - rebias, 13), 0x7c00U);
    // Floats just above 0.5 are as far apart as subnormal halves, so the addition does the rounding.
    return sign | (std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7ffU);
  }

  static constexpr float decode(std::uint32_t bits) {
    const std::uint32_t sign = (bits & 0x8000U) << 16U, size = bits & 0x7fffU;
    if (size >= 0x400U)
      return std::bit_cast<float>(sign | ((size << 13U) + (size < 0x7c00U ? 1 : 2) * rebias));
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F));
  }

 private:
  static constexpr std::uint32_t rebias = (127U - 15U) << 23U;
};

/// Converts to and from `float` implicitly, and has no arithmetic of its own. A wider number is rounded to
/// `float` first, as it is in kernels.
template <class Format>
struct ShortFloat {
  ShortFloat() = default;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr ShortFloat(Number value)
      : bits(static_cast<std::uint16_t>(Format::encode(static_cast<float>(value)))) {}

  template <class Other>
  constexpr explicit ShortFloat(ShortFloat<Other> value) : ShortFloat(static_cast<float>(value)) {}

  constexpr operator float() const { return Format::decode(bits); }

  static constexpr ShortFloat from_bits(std::uint16_t pattern) { return std::bit_cast<ShortFloat>(pattern); }

  std::uint16_t bits;
};

}  // namespace ir

/// The range of a `float`, with 8 significant bits.
using bfloat16 = ir::ShortFloat<ir::BrainFormat>;
/// IEEE half precision: 11 significant bits, and nothing finite above 65504.
using float16 = ir::ShortFloat<ir::Binary16Format>;

namespace ir {

template <class T>
concept Half = std::same_as<T, bfloat16> || std::same_as<T, float16>;

template <class T>
concept Floating = std::floating_point<T> || Half<T>;

/// The type in which elements of type `T` are computed.
template <class T>
using Widened = std::conditional_t<Half<T>, float, T>;

}  // namespace ir
}  // namespace sinter

template <class Format>
struct std::numeric_limits<sinter::ir::ShortFloat<Format>> {  // NOLINT(bugprone-std-namespace-modification)
 private:
  using T = sinter::ir::ShortFloat<Format>;
  static constexpr unsigned unit = 1U << (Format::digits - 1);  // Of the exponent's field.
  static constexpr unsigned all_ones = 0x8000U - unit;

 public:
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false,
                        is_bounded = true, has_infinity = true, has_quiet_NaN = true;
  static constexpr std::float_round_style round_style = std::round_to_nearest;
  static constexpr int radix = 2, digits = Format::digits, digits10 = (digits - 1) * 3 / 10,
                       max_digits10 = 2 + digits * 3 / 10, max_exponent = Format::max_exponent,
                       min_exponent = 3 - max_exponent;

  static constexpr T denorm_min() { return T::from_bits(1); }
  static constexpr T min() { return T::from_bits(unit); }
  static constexpr T max() { return T::from_bits(all_ones - 1); }
  static constexpr T lowest() { return -max(); }
  static constexpr T epsilon() { return 1.0F / unit; }
  static constexpr T infinity() { return T::from_bits(all_ones); }
  // NOLINTNEXTLINE(readability-identifier-naming)
  static constexpr T quiet_NaN() { return T::from_bits(all_ones + unit / 2); }
};
