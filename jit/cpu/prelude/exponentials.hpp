// exp and the functions built on it: expm1, tanh, erf and erfc.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet exponentials[] = {
    {"LOG2_E", untyped, "#define LOG2_E 1.4426950408889634"},
    {"LN2", untyped, "#define LN2 0.6931471805599453"},
    {"LN2_HIGH_f32", untyped, "#define LN2_HIGH_f32 0x1.62e4p-1f"},
    {"LN2_HIGH_f64", untyped, "#define LN2_HIGH_f64 0x1.62e42feep-1"},
    {"LN2_LOW_f32", untyped, "#define LN2_LOW_f32 1.42860682e-6f"},
    {"LN2_LOW_f64", untyped, "#define LN2_LOW_f64 1.9082149292705877e-10"},
    {"EXP_OVERFLOW_f32", untyped, "#define EXP_OVERFLOW_f32 89"},
    {"EXP_OVERFLOW_f64", untyped, "#define EXP_OVERFLOW_f64 710"},
    {"EXP_UNDERFLOW_f32", untyped, "#define EXP_UNDERFLOW_f32 -104"},
    {"EXP_UNDERFLOW_f64", untyped, "#define EXP_UNDERFLOW_f64 -745.2"},
    {"ERFC_UNDERFLOW_f32", untyped, "#define ERFC_UNDERFLOW_f32 10.1f"},
    {"ERFC_UNDERFLOW_f64", untyped, "#define ERFC_UNDERFLOW_f64 27.3"},

    {"minus_ln2_times_$T", floats, R"(
// x - n ln 2, accurate where the two nearly cancel: multiples of the short high part are exact.
INLINE $Tv minus_ln2_times_$T($Tv x, $Tv n) {
  return fma_$T(n, splat_$T(-LN2_LOW_$T), fma_$T(n, splat_$T(-LN2_HIGH_$T), x));
})"},
    {"SCALER_$T", floats, R"(
#define SCALER_$T (ROUNDER_$T + 2 * BIAS_$T))"},
    {"scale_$T", floats, R"(
// x 2^n, given n + SCALER_$T. Two factors reach the denormals and infinity, which one could not.
INLINE $Tv scale_$T($Tv x, $Tv shifted_n) {
  const u$Bv first = ((u$Bv)shifted_n >> 1) << MANTISSA_BITS_$T;
  const u$Bv second = ((u$Bv)shifted_n << MANTISSA_BITS_$T) - first;
  return x * ($Tv)first * ($Tv)second;
})"},
    {"exp_$T", floats, R"(
// exp(x) = 2^n exp(r), where x = n ln 2 + r.
INLINE $Tv exp_$T($Tv x) {
  // Lanes that vanish compute exp(0) instead: some processors take a microcode assist to underflow.
  const i$Bv vanishes = (i$Bv)(x < EXP_UNDERFLOW_$T);
  x = zero_where_$T(vanishes, at_most_$T(splat_$T(EXP_OVERFLOW_$T), x));
  const $Tv shifted_n = fma_$T(x, splat_$T(LOG2_E), splat_$T(SCALER_$T));
  const $Tv r = minus_ln2_times_$T(x, shifted_n - SCALER_$T);
  return zero_where_$T(vanishes, scale_$T(fma_$T(exp_polynomial_$T(r), r, splat_$T(1)), shifted_n));
})"},
    {"expm1_$T", floats, R"(
// expm1(x) = 2^n expm1(r) + (2^n - 1), where x = n ln 2 + r. Halved until the end, as 2^n may overflow.
INLINE $Tv expm1_$T($Tv x) {
  const $Tv bounded = at_least_$T(splat_$T(-40), at_most_$T(splat_$T(EXP_OVERFLOW_$T), x));
  const $Tv rounder = splat_$T(ROUNDER_$T + (BIAS_$T - 1));
  const $Tv shifted_n = fma_$T(bounded, splat_$T(LOG2_E), rounder);
  const $Tv r = minus_ln2_times_$T(bounded, shifted_n - rounder);
  const $Tv half_power = ($Tv)((u$Bv)shifted_n << MANTISSA_BITS_$T);
  const $Tv half = fma_$T(half_power, fma_$T(expm1_polynomial_$T(r), r * r, r), half_power - 0.5f);
  return select_$T((i$Bv)(abs_$T(x) < 0x1p-60f), x, half + half);
})"},
    {"tanh_$T", floats, R"(
// tanh(a) = u / (u + 1), where u = expm1(2a) / 2 and a = n ln 2 / 2 + r. The quotient damps errors in a
// large u, so one step of argument reduction is enough.
INLINE $Tv tanh_$T($Tv x) {
  const $Tv a = at_most_$T(splat_$T(20), abs_$T(x));
  const $Tv rounder = splat_$T(ROUNDER_$T + BIAS_$T);
  const $Tv shifted_n = fma_$T(a, splat_$T(2 * LOG2_E), rounder);
  const $Tv r = fma_$T(shifted_n - rounder, splat_$T(-LN2 / 2), a);
  const $Tv power = ($Tv)((u$Bv)shifted_n << MANTISSA_BITS_$T);
  const $Tv offset = fma_$T(power, splat_$T(0.5), splat_$T(-0.5));
  const $Tv u = fma_$T(power, fma_$T(tanh_polynomial_$T(r), r * r, r), offset);
  return times_sign_$T(u / (u + 1), x);
})"},

    {"erfc_of_positive_$T", floats, R"(
// erfc(a) = exp(-a^2) (1 + p) / (1 + 2a), where p is small and smooth, and -a^2 = n ln 2 + r.
INLINE $Tv erfc_of_positive_$T($Tv a) {
  const i$Bv vanishes = (i$Bv)(a > ERFC_UNDERFLOW_$T);
  a = zero_where_$T(vanishes, a);
  const $Tv q = a / (a + 2.5f), p = q * erfc_polynomial_$T(q - 0.5f);
  // exp would magnify the rounding error of a^2, so square the upper half of the bits, exactly.
  const $Tv high = ($Tv)((i$Bv)a & -(1 << (MANTISSA_BITS_$T / 2 + 1)));
  const $Tv shifted_n = fma_$T(a * a, splat_$T(-LOG2_E), splat_$T(SCALER_$T));
  const $Tv r = fma_$T(high - a, high + a, minus_ln2_times_$T(-high * high, shifted_n - SCALER_$T));
  const $Tv e = fma_$T(expm1_polynomial_$T(r), r * r, r);
  const $Tv scaled = (fma_$T(e, p, e + p) + 1) / (a + a + 1);
  return zero_where_$T(vanishes, scale_$T(scaled, shifted_n));
})"},
    {"erfc_$T", floats, R"(
INLINE $Tv erfc_$T($Tv x) {
  const $Tv tail = erfc_of_positive_$T(abs_$T(x));
  return select_$T((i$Bv)(x < 0), 2 - tail, tail);
})"},
    {"erf_f32", untyped, R"(
// From 1 up, the eighth root of erfc is close to a short polynomial, which spares an exp.
INLINE f32v erf_f32(f32v x) {
  const f32v a = at_most_f32(splat_f32(4), abs_f32(x));
  const f32v near = fma_f32(erf_polynomial_f32(a * a), a, a);
  const f32v root8 = erfc_root_polynomial_f32(a - 1), root4 = root8 * root8, root2 = root4 * root4;
  const f32v far = fma_f32(-root2, root2, splat_f32(1));
  return times_sign_f32(select_f32((i32v)(a < 1), near, far), x);
})"},
    {"erf_f64", untyped, R"(
INLINE f64v erf_f64(f64v x) {
  const f64v a = at_most_f64(splat_f64(6), abs_f64(x));
  const f64v near = fma_f64(erf_polynomial_f64(a * a), a, a);
  return times_sign_f64(select_f64((i64v)(a < 1), near, 1 - erfc_of_positive_f64(a)), x);
})"},
};

}  // namespace sinter::jit::cpu::snippets
