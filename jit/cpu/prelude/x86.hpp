// Replacements for x86, for vectors that fill a register. Most are inline assembly: unlike the compilers'
// builtins, it is spelt the same for every register width and for both GCC and Clang.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet sse2[] = {
    {"from_mask_i64", "bool", R"(
// Hides where the mask came from: GCC 12 crashes on selecting by a comparison that SSE2 does not have.
INLINE boolv from_mask_i64(i64v mask) {
  boolv result = cast_i64_i$B(mask);
  __asm__("" : "+x"(result));
  return result;
})"},
    // The math functions make masks of their own, which must be hidden in the same way.
    {"select_$T", "f64", R"(
INLINE f64v select_f64(i64v mask, f64v a, f64v b) {
  __asm__("" : "+x"(mask));
  return (f64v)((mask & (i64v)a) | (~mask & (i64v)b));
})"},
    {"zero_where_$T", "f64", R"(
INLINE f64v zero_where_f64(i64v mask, f64v x) { return select_f64(mask, (f64v){0}, x); })"},
    {"nan_where_$T", "f64", R"(
INLINE f64v nan_where_f64(i64v mask, f64v x) { return select_f64(mask, (f64v)mask, x); })"},
    {"at_least_$T", floats, R"(
INLINE $Tv at_least_$T($Tv bound, $Tv x) {
  __asm__("maxp$P %1, %0" : "+x"(bound) : "x"(x));
  return bound;
})"},
    {"at_most_$T", floats, R"(
INLINE $Tv at_most_$T($Tv bound, $Tv x) {
  __asm__("minp$P %1, %0" : "+x"(bound) : "x"(x));
  return bound;
})"},
    {"sqrt_$T", floats, R"(
INLINE $Tv sqrt_$T($Tv x) {
  __asm__("sqrtp$P %0, %0" : "+x"(x));
  return x;
})"},
    {"multiply_low_$T", "i64 i64h", R"(
INLINE $Tv multiply_low_$T($Tv a, $Tv b) {
  __asm__("pmuludq %1, %0" : "+x"(a) : "x"(b));
  return a;
})"},
};

/// What AVX2 and AVX-512 have in common.
inline constexpr Snippet avx[] = {
    // A builtin leaves the compiler free to choose which operand the instruction overwrites.
    {"fma_$T", floats, R"(
INLINE $Tv fma_$T($Tv a, $Tv b, $Tv c) {
#if __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a, b, c);
#else
  return FMA_$R(p$P, a, b, c);
#endif
})"},
    {"FMA_128", untyped, R"(
#define FMA_128(type, a, b, c) __builtin_ia32_vfmadd##type(a, b, c))"},
    {"FMA_256", untyped, R"(
#define FMA_256(type, a, b, c) __builtin_ia32_vfmadd##type##256(a, b, c))"},
    {"FMA_512", untyped, R"(
#define FMA_512(type, a, b, c) __builtin_ia32_vfmadd##type##512_mask(a, b, c, -1, /* rounding as set */ 4))"},
    {"at_least_$T", floats, R"(
INLINE $Tv at_least_$T($Tv bound, $Tv x) {
  __asm__("vmaxp$P %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
  return x;
})"},
    {"at_most_$T", floats, R"(
INLINE $Tv at_most_$T($Tv bound, $Tv x) {
  __asm__("vminp$P %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
  return x;
})"},
    {"sqrt_$T", floats, R"(
INLINE $Tv sqrt_$T($Tv x) {
  __asm__("vsqrtp$P %1, %0" : "=v"(x) : "v"(x));
  return x;
})"},
    {"multiply_low_$T", "i64 i64h", R"(
INLINE $Tv multiply_low_$T($Tv a, $Tv b) {
  __asm__("vpmuludq %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
  return a;
})"},
};

/// Conversions that GCC 12 splits into halves or single lanes. Clang needs no help.
inline constexpr Snippet avx_conversions[] = {
    {"cast_u8_$T", "i32", R"(
INLINE i32v cast_u8_i32(u8v x) {
  i32v wide;
  __asm__("vpmovzxbd %x1, %0" : "=v"(wide) : "v"(x));
  return wide;
})"},
    {"cast_i32_$T", "i64", R"(
INLINE i64v cast_i32_i64(i32v x) {
  i64v wide;
  __asm__("vpmovsxdq %1, %0" : "=v"(wide) : "v"(x));
  return wide;
})"},
    {"cast_f32_$T", "f64", R"(
INLINE f64v cast_f32_f64(f32v x) {
  f64v wide;
  __asm__("vcvtps2pd %1, %0" : "=v"(wide) : "v"(x));
  return wide;
})"},
};

inline constexpr Snippet avx2[] = {
    {"load_tail_$T", "f32 f64 i32 i64 i64h", R"(
INLINE $Tv load_tail_$T(const $E* p, int n) {
  $Tv v;
  __asm__("vmaskmovp$P %1, %2, %0" : "=x"(v) : "m"(*(const $E(*)[$L])p), "x"(tail_mask_$T(n)));
  return v;
})"},
    {"store_tail_$T", "f32 f64 i32 i64 i64h", R"(
INLINE void store_tail_$T($E* p, $Tv v, int n) {
  __asm__("vmaskmovp$P %2, %1, %0" : "+m"(*($E(*)[$L])p) : "x"(tail_mask_$T(n)), "x"(v));
})"},
    {"tail_mask_$T", "f32 f64 i32 i64 i64h", R"(
INLINE $Tv tail_mask_$T(int n) {
  static const i$B window[2 * $L] = {[0 ... $L - 1] = -1};
  $Tv mask;
  __builtin_memcpy(&mask, window + $L - n, sizeof mask);
  return mask;
})"},
    {"cast_$T_u8", "i32", R"(
INLINE u8v cast_i32_u8(i32v x) {
  typedef u8 bytes __attribute__((vector_size(sizeof x)));
  return __builtin_shufflevector((bytes)x, (bytes)x, EACH_LANE(LANE_INDEX, 4));
})"},
    {"any_lane", "bool", R"(
INLINE int any_lane(boolv x) {
  int signs;
  __asm__("vmovmskps %1, %0" : "=r"(signs) : "x"(x));
  return signs != 0;
})"},
    {"floor_$T", floats, R"(
INLINE $Tv floor_$T($Tv x) {
  __asm__("vroundp$P $9, %1, %0" : "=x"(x) : "x"(x));
  return x;
})"},
};

inline constexpr Snippet avx512[] = {
    {"load_tail_$T", "f32 f64 i32 i64 i64h u8 bf16 f16", R"(
INLINE $Tv load_tail_$T(const $E* p, int n) {
  $Tv v;
  __asm__("vmovdqu$B %1, %0%{%2%}%{z%}" : "=v"(v) : "m"(*(const $E(*)[$L])p), "Yk"((1 << n) - 1));
  return v;
})"},
    {"store_tail_$T", "f32 f64 i32 i64 i64h u8 bf16 f16", R"(
INLINE void store_tail_$T($E* p, $Tv v, int n) {
  __asm__("vmovdqu$B %2, %0%{%1%}" : "+m"(*($E(*)[$L])p) : "Yk"((1 << n) - 1), "v"(v));
})"},
    {"cast_$T_u8", "i32", R"(
INLINE u8v cast_i32_u8(i32v x) {
  u8 __attribute__((vector_size(16))) bytes;
  __asm__("vpmovdb %1, %0" : "=v"(bytes) : "v"(x));
  return __builtin_shufflevector(bytes, bytes, EACH_LANE(LANE_INDEX, 1));
})"},
    {"any_lane", "bool", R"(
INLINE int any_lane(boolv x) {
  unsigned short signs;
  __asm__("vpmovd2m %1, %0" : "=k"(signs) : "v"(x));
  return signs != 0;
})"},
    {"floor_$T", floats, R"(
INLINE $Tv floor_$T($Tv x) {
  __asm__("vrndscalep$P $9, %1, %0" : "=v"(x) : "v"(x));
  return x;
})"},
    {"maximum_$T", floats, R"(
// Where b is NaN it stays. A running maximum, which is a, then waits for one instruction only.
INLINE $Tv maximum_$T($Tv a, $Tv b) {
  unsigned short is_number;
  __asm__("vcmpordp$P %1, %1, %0" : "=k"(is_number) : "v"(b));
  __asm__("vmaxp$P %1, %0, %0%{%2%}" : "+v"(b) : "v"(a), "Yk"(is_number));
  return b;
})"},
    {"chain_$T", floats, R"(
// The chain rule's product. A zero gradient stays zero, even against an infinite or NaN partial.
INLINE $Tv chain_$T($Tv gradient, $Tv partial) {
  unsigned short flows;
  __asm__("vcmpneqp$P %2, %1, %0" : "=k"(flows) : "v"(gradient), "v"(splat_$T(0)));
  __asm__("vmulp$P %2, %1, %0%{%3%}%{z%}" : "=v"(partial) : "v"(gradient), "v"(partial), "Yk"(flows));
  return partial;
})"},
    {"exp_$T", floats, R"(
// exp(x) = 2^n exp(r), where x = n ln 2 + r.
INLINE $Tv exp_$T($Tv x) {
  x = at_most_$T(splat_$T(EXP_OVERFLOW_$T), x);
  const $Tv n = fma_$T(x, splat_$T(LOG2_E), splat_$T(ROUNDER_$T)) - ROUNDER_$T;
  const $Tv r = minus_ln2_times_$T(x, n);
  $Tv y = fma_$T(exp_polynomial_$T(r), r, splat_$T(1));
  // Lanes that vanish are masked off: some processors take a microcode assist to underflow.
  unsigned short live;
  __asm__("vcmpnltp$P %2, %1, %0" : "=k"(live) : "v"(x), "v"(splat_$T(EXP_UNDERFLOW_$T)));
  __asm__("vscalefp$P %2, %1, %0%{%3%}%{z%}" : "=v"(y) : "v"(y), "v"(n), "Yk"(live));
  return y;
})"},
    {"look_up_$T", "f32", R"(
// Entries of a table of 16, chosen by the low four bits of each lane.
INLINE f32v look_up_f32(const f32* table, f32v index) {
  f32v y = load_f32(table, LANES);
  if (LANES == 16) __asm__("vpermps %2, %1, %0" : "=v"(y) : "v"(index), "v"(y));
  else __asm__("vpermt2ps %2, %1, %0" : "+v"(y) : "v"(index), "v"(load_f32(table + 8, LANES)));
  return y;
})"},
    {"erf_$T", "f32", R"(
// One polynomial for each of 16 pieces. At the centre of the last, it is exactly 1.
INLINE f32v erf_f32(f32v x) {
  const f32v a = at_most_f32(splat_f32(15 * ERF_STEP), abs_f32(x));
  const f32v piece = fma_f32(a, splat_f32(1 / ERF_STEP), splat_f32(ROUNDER_f32));
  const f32v r = fma_f32(piece - ROUNDER_f32, splat_f32(-ERF_STEP), a);
  f32v y = look_up_f32(ERF_PIECES[5], piece);
#pragma GCC unroll 5
  for (int power = 4; power >= 0; --power) y = fma_f32(y, r, look_up_f32(ERF_PIECES[power], piece));
  return times_sign_f32(y, x);
})"},
    {"decompose_$T", floats, R"(
// Returns m in [0.75, 1.5), or NaN if x is negative, with x = m 2^exponent.
INLINE $Tv decompose_$T($Tv x, $Tv* exponent) {
  $Tv mantissa, of_x, of_mantissa;
  __asm__("vgetmantp$P $15, %1, %0" : "=v"(mantissa) : "v"(x));
  __asm__("vgetexpp$P %1, %0" : "=v"(of_x) : "v"(x));
  __asm__("vgetexpp$P %1, %0" : "=v"(of_mantissa) : "v"(mantissa));
  *exponent = of_x - of_mantissa;
  return mantissa;
})"},
};

}  // namespace sinter::jit::cpu::snippets
