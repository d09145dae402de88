// Shifts and powers of integers, defined for every operand.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet integer_functions[] = {
    {"bitwise_left_shift_$T", integers, R"(
INLINE $Tv bitwise_left_shift_$T($Tv x, $Tv count) {
  const $Tv within = count & ($B - 1);
  return where_$T(equal_$T(count, within), x << within, splat_$T(0));
})"},
    {"bitwise_right_shift_$T", integers, R"(
INLINE $Tv bitwise_right_shift_$T($Tv x, $Tv count) {
  const $Tv within = count & ($B - 1);
  return where_$T(equal_$T(count, within), x >> within, x >> ($B - 1) >> 1);
})"},
    {"integer_pow_$T", integers, R"(
INLINE $Tv integer_pow_$T($Tv base, $Tv exponent) {
  const $Tv zero = splat_$T(0), one = splat_$T(1);
  const boolv is_inverse = less_$T(exponent, zero);
  $Tv result = where_$T(is_inverse & not_equal_$T(abs_$T(base), one), zero, one);
  $Tv bits = where_$T(is_inverse, exponent & 1, exponent);
  for (; any_lane(not_equal_$T(bits, zero)); bits >>= 1, base *= base) {
    result *= where_$T(equal_$T(bits & 1, one), base, one);
  }
  return result;
})"},
};

}  // namespace sinter::jit::cpu::snippets
