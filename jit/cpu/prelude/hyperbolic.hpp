// sinh, cosh and the inverse hyperbolic functions, from exp and log in forms that do not cancel.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet hyperbolic[] = {
    {"redo_near_overflow_$T", floats, R"(
// Half of exp(x) is still finite for a while after exp(x) has overflowed.
INLINE $Tv redo_near_overflow_$T($Tv y, $Tv x, $T (*exact)($T)) {
  const boolv near = less_$T(splat_$T(EXP_OVERFLOW_$T - 1), abs_$T(x));
  if (__builtin_expect(!any_lane(near), 1)) return y;
  return where_$T(near, map_lanes_$T(exact, x), y);
})"},
    {"sinh_$T", floats, R"(
$T sinh$F($T);
INLINE $Tv sinh_$T($Tv x) {
  const $Tv u = expm1_$T(abs_$T(x));
  return redo_near_overflow_$T(times_sign_$T(0.5f * (u + u / (u + 1)), x), x, sinh$F);
})"},
    {"cosh_$T", floats, R"(
$T cosh$F($T);
INLINE $Tv cosh_$T($Tv x) {
  const $Tv e = exp_$T(abs_$T(x));
  return redo_near_overflow_$T(0.5f * e + 0.5f / e, x, cosh$F);
})"},
    {"log1p_or_log_twice_$T", floats, R"(
// log1p(t), or log(2a) where a is so large that asinh and acosh both equal it, and t may have overflowed.
INLINE $Tv log1p_or_log_twice_$T($Tv t, $Tv a) {
  const i$Bv is_large = (i$Bv)(a > 0x1p60f);
  const $Tv y = log1p_$T(select_$T(is_large, a, t));
  return select_$T(is_large, y + ($T)LN2, y);
})"},
    {"asinh_$T", floats, R"(
INLINE $Tv asinh_$T($Tv x) {
  const $Tv a = abs_$T(x), root = sqrt_$T(fma_$T(a, a, splat_$T(1)));
  return times_sign_$T(log1p_or_log_twice_$T(fma_$T(a, a / (1 + root), a), a), x);
})"},
    {"acosh_$T", floats, R"(
INLINE $Tv acosh_$T($Tv x) {
  const $Tv t = x - 1;
  return nan_where_$T((i$Bv)(x < 1), log1p_or_log_twice_$T(t + sqrt_$T(fma_$T(t, t, t + t)), x));
})"},
    {"atanh_$T", floats, R"(
INLINE $Tv atanh_$T($Tv x) {
  const $Tv a = abs_$T(x);
  return nan_where_$T((i$Bv)(a > 1), times_sign_$T(0.5f * log1p_$T((a + a) / (1 - a)), x));
})"},
};

}  // namespace sinter::jit::cpu::snippets
