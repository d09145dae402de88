// log, log2 and log1p.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet logarithms[] = {
    {"decompose_$T", floats, R"(
// Returns m in [0.75, 1.5) with x = m 2^exponent. The exponent is -inf at zero and inf at infinity, and
// one of the two results is NaN if x is negative or NaN, so that log needs no special cases.
INLINE $Tv decompose_$T($Tv x, $Tv* exponent) {
  const i$Bv tiny = (i$Bv)(x < 0x1p-100f);  // Covers the denormals, which a factor makes normal.
  const u$Bv bits = (u$Bv)(x * select_$T(tiny, splat_$T(0x1p64), splat_$T(1)));
  const u$Bv biased = (bits + ((u$B)1 << (MANTISSA_BITS_$T - 1))) >> MANTISSA_BITS_$T;
  const $Tv shifted = ($Tv)(biased | (u$Bv)splat_$T(ROUNDER_$T));
  const $Tv offset = splat_$T(ROUNDER_$T + BIAS_$T);
  const $Tv finite = shifted - select_$T(tiny, offset + 64, offset);
  const $Tv infinity = splat_$T(__builtin_inf());
  *exponent = select_$T((i$Bv)(x == 0), -infinity, select_$T((i$Bv)(x < infinity), finite, x));
  return nan_where_$T((i$Bv)(x < 0), ($Tv)(bits - ((biased - BIAS_$T) << MANTISSA_BITS_$T)));
})"},
    {"log1p_reduced_f32", untyped, R"(
INLINE f32v log1p_reduced_f32(f32v f) { return fma_f32(log_polynomial_f32(f), f * f, f); })"},
    {"log1p_reduced_f64", untyped, R"(
// log1p(f) = 2 atanh(s), where s = f / (2 + f). Writing 2s as f - s f keeps the leading term exact.
INLINE f64v log1p_reduced_f64(f64v f) {
  const f64v s = f / (2 + f);
  return fma_f64(s, fma_f64(log_polynomial_f64(s * s), s * s, -f), f);
})"},
    {"log_$T", floats, R"(
INLINE $Tv log_$T($Tv x) {
  $Tv exponent;
  const $Tv mantissa = decompose_$T(x, &exponent);
  return fma_$T(exponent, splat_$T(LN2), log1p_reduced_$T(mantissa - 1));
})"},
    {"log2_$T", floats, R"(
INLINE $Tv log2_$T($Tv x) {
  $Tv exponent;
  const $Tv mantissa = decompose_$T(x, &exponent);
  return fma_$T(log1p_reduced_$T(mantissa - 1), splat_$T(LOG2_E), exponent);
})"},
    {"log1p_$T", floats, R"(
// The log of the rounded sum, corrected to first order for what rounding lost.
INLINE $Tv log1p_$T($Tv x) {
  const $Tv sum = 1 + x, kept = sum - 1;
  const $Tv correction = zero_where_$T((i$Bv)(kept == x), (x - kept) / sum);
  return select_$T((i$Bv)(sum == 1), x, log_$T(sum) + correction);
})"},
};

}  // namespace sinter::jit::cpu::snippets
