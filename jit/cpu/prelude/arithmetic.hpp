// Exactly rounded arithmetic, and reductions across lanes.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet arithmetic[] = {
    {"HAS_FMA", untyped, R"(
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif)"},
    {"fma_$T", floats, R"(
// Rounds twice on a machine with no fused multiply-add, where emulating one would be many times slower.
INLINE $Tv fma_$T($Tv a, $Tv b, $Tv c) {
  if (!HAS_FMA) return a * b + c;
  for (int i = 0; i < LANES; ++i) c[i] = __builtin_fma$F(a[i], b[i], c[i]);
  return c;
})"},
    {"sqrt_$T", floats, R"(
INLINE $Tv sqrt_$T($Tv x) {
  for (int i = 0; i < LANES; ++i) x[i] = __builtin_sqrt$F(x[i]);
  return x;
})"},
    {"floor_$T", floats, R"(
INLINE $Tv floor_$T($Tv x) {
  const $Tv whole = splat_$T(1ll << MANTISSA_BITS_$T);  // From here up, every value is an integer.
  const $Tv nearest = times_sign_$T((abs_$T(x) + whole) - whole, x);
  const $Tv below = select_$T((i$Bv)(nearest > x), nearest - 1, nearest);
  return select_$T((i$Bv)(abs_$T(x) < whole), below, x);
})"},
    {"chain_$T", floats, R"(
// The chain rule's product. A zero gradient stays zero, even against an infinite or NaN partial.
INLINE $Tv chain_$T($Tv gradient, $Tv partial) {
  return zero_where_$T((i$Bv)(gradient == 0), gradient * partial);
})"},

    {"abs_$T", floats, R"(
INLINE $Tv abs_$T($Tv x) { return ($Tv)((i$Bv)x & ~(i$Bv)splat_$T(-0.0)); })"},
    {"abs_$T", "i32 i64", R"(
INLINE $Tv abs_$T($Tv x) {
  const $Tv negative = x >> ($B - 1);
  return (x ^ negative) - negative;
})"},
    {"abs_$T", "u8 bool", R"(
INLINE $Tv abs_$T($Tv x) { return x; })"},
    {"times_sign_$T", floats, R"(
INLINE $Tv times_sign_$T($Tv x, $Tv sign) { return ($Tv)((i$Bv)x ^ ((i$Bv)sign & (i$Bv)splat_$T(-0.0))); })"},
    {"copysign_$T", floats, R"(
INLINE $Tv copysign_$T($Tv x, $Tv sign) { return times_sign_$T(abs_$T(x), sign); })"},
    {"float_remainder_$T", floats, R"(
INLINE $Tv float_remainder_$T($Tv a, $Tv b) { return fmod_$T(a, b); })"},
    {"neighbour_$T", floats, R"(
INLINE $Tv neighbour_$T($Tv x, $Tv toward, $Tv bytes) { return nextafter_$T(x, toward); })"},

    {"MANTISSA_BITS_f32", untyped, "#define MANTISSA_BITS_f32 23"},
    {"MANTISSA_BITS_f64", untyped, "#define MANTISSA_BITS_f64 52"},
    {"BIAS_f32", untyped, "#define BIAS_f32 127"},
    {"BIAS_f64", untyped, "#define BIAS_f64 1023"},
    {"ROUNDER_$T", floats, R"(
// Adding this rounds a small number to an integer, which is left in the low bits of the sum.
#define ROUNDER_$T (($T)(3ll << (MANTISSA_BITS_$T - 1))))"},

    {"PARTNER", untyped, R"(
#define PARTNER(i, distance) (((i) ^ (distance)) % LANES))"},
    {"FOLD", untyped, R"(
#define FOLD(combine, v, distance) \
  if (distance < LANES) v = combine(v, __builtin_shufflevector(v, v, EACH_LANE(PARTNER, distance))))"},
    {"REDUCE", untyped, R"(
// Leaves in v[0] the lanes combined in a fixed order, half against half.
#define REDUCE(combine, v) \
  FOLD(combine, v, 8); FOLD(combine, v, 4); FOLD(combine, v, 2); FOLD(combine, v, 1))"},
    {"ADD", untyped, R"(
#define ADD(a, b) ((a) + (b)))"},
    {"MULTIPLY", untyped, R"(
#define MULTIPLY(a, b) ((a) * (b)))"},
    {"reduce_add_$T", numbers, R"(
INLINE $Tv reduce_add_$T($Tv v) {
  REDUCE(ADD, v);
  return splat_$T(v[0]);
})"},
    {"reduce_multiply_$T", numbers, R"(
INLINE $Tv reduce_multiply_$T($Tv v) {
  REDUCE(MULTIPLY, v);
  return splat_$T(v[0]);
})"},
    {"reduce_maximum_$T", numbers, R"(
INLINE $Tv reduce_maximum_$T($Tv v) {
  REDUCE(maximum_$T, v);
  return splat_$T(v[0]);
})"},
    {"reduce_minimum_$T", numbers, R"(
INLINE $Tv reduce_minimum_$T($Tv v) {
  REDUCE(minimum_$T, v);
  return splat_$T(v[0]);
})"},
    {"reduce_maximum_bool", untyped, R"(
INLINE boolv reduce_maximum_bool(boolv v) { return splat_bool(any_lane(v)); })"},
    {"reduce_minimum_bool", untyped, R"(
INLINE boolv reduce_minimum_bool(boolv v) { return splat_bool(!any_lane(~v)); })"},
    {"reduce_add_bool", untyped, R"(
INLINE boolv reduce_add_bool(boolv v) { return reduce_maximum_bool(v); })"},
    {"reduce_multiply_bool", untyped, R"(
INLINE boolv reduce_multiply_bool(boolv v) { return reduce_minimum_bool(v); })"},
};

}  // namespace sinter::jit::cpu::snippets
