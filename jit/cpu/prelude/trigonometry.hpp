// sin and cos.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet trigonometry[] = {
    {"HALF_PI_f32", untyped,
     "static const f32 HALF_PI_f32[] = {0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};"},
    {"HALF_PI_f64", untyped,
     "static const f64 HALF_PI_f64[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, "
     "-0x1.f1976b7ed8fbcp-110};"},
    {"TRIG_LIMIT_$T", floats, R"(
// How far three parts of pi/2 reduce an argument accurately. Without FMA, only 0, 1 and 2 times are exact.
#define TRIG_LIMIT_$T (HAS_FMA ? ($T)(1ll << ($B / 2 + 1)) : 3.5f))"},
    {"shifted_sine_$T", floats, R"(
// sin(a + quarters pi/2), by way of a = n pi/2 + r.
INLINE $Tv shifted_sine_$T($Tv a, int quarters) {
  const $Tv shifted_n = fma_$T(a, splat_$T(0.6366197723675814), splat_$T(ROUNDER_$T));
  const $Tv n = shifted_n - ROUNDER_$T;
  $Tv r = fma_$T(n, splat_$T(-HALF_PI_$T[0]), a);
  r = fma_$T(n, splat_$T(-HALF_PI_$T[1]), r);
  r = fma_$T(n, splat_$T(-HALF_PI_$T[2]), r);
  const $Tv square = r * r;
  const $Tv sine = fma_$T(sin_polynomial_$T(square), square * r, r);
  const $Tv cosine = fma_$T(cos_polynomial_$T(square), square, splat_$T(1));
  const u$Bv quadrant = (u$Bv)shifted_n + (u$B)quarters;
  return times_sign_$T(select_$T(-(i$Bv)(quadrant & 1), cosine, sine), ($Tv)(quadrant << ($B - 2)));
})"},
    {"redo_huge_$T", floats, R"(
// Replaces the lanes of y whose x is out of range. The others keep their value, whatever their neighbours.
INLINE $Tv redo_huge_$T($Tv y, $Tv x, $T (*exact)($T)) {
  const boolv huge = less_$T(splat_$T(TRIG_LIMIT_$T), abs_$T(x));
  if (__builtin_expect(!any_lane(huge), 1)) return y;
  return where_$T(huge, map_lanes_$T(exact, x), y);
})"},
    {"sin_$T", floats, R"(
$T sin$F($T);
INLINE $Tv sin_$T($Tv x) {
  return redo_huge_$T(times_sign_$T(shifted_sine_$T(abs_$T(x), 0), x), x, sin$F);
})"},
    {"cos_$T", floats, R"(
$T cos$F($T);
INLINE $Tv cos_$T($Tv x) { return redo_huge_$T(shifted_sine_$T(abs_$T(x), 1), x, cos$F); })"},
};

}  // namespace sinter::jit::cpu::snippets
