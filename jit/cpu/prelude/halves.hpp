// bf16 and f16. A lane holds the 16 bits as an integer, and is only ever moved, selected or converted.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet half_conversions[] = {
    {"bf16", untyped, "typedef unsigned short bf16;"},
    {"f16", untyped, "typedef unsigned short f16;"},
    {"bits_$T", halves, R"(
INLINE $Tv bits_$T($T bits) { return splat_$T(bits); })"},
    {"unpack_$T", halves, R"(
INLINE i32v unpack_$T($Tv x) { return __builtin_convertvector(x, i32v); })"},
    {"pack_$T", halves, R"(
INLINE $Tv pack_$T(i32v x) { return __builtin_convertvector(x, $Tv); })"},
    {"where_$T", halves, R"(
INLINE $Tv where_$T(boolv condition, $Tv a, $Tv b) {
  const $Tv mask = pack_$T(to_mask_i32(condition));
  return (mask & a) | (~mask & b);
})"},
    {"round_off", untyped, R"(
// Drops the low bits, rounding to nearest and ties to even.
INLINE i32v round_off(i32v bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + (bits >> count & 1)) >> count;
})"},

    {"cast_bf16_f32", untyped, R"(
INLINE f32v cast_bf16_f32(bf16v x) { return (f32v)((u32v)unpack_bf16(x) << 16); })"},
    {"cast_f32_bf16", untyped, R"(
INLINE bf16v cast_f32_bf16(f32v x) {
  return pack_bf16(select_i32((i32v)(x != x), (i32v)x >> 16 | 0x40, round_off((i32v)x, 16)));
})"},

    {"F16_REBIAS", untyped, R"(
#define F16_REBIAS ((127 - 15) << 23))"},
    {"cast_f16_f32", untyped, R"(
INLINE f32v cast_f16_f32(f16v x) {
  const i32v bits = unpack_f16(x), size = bits & 0x7fff;
  const i32v normal = (size << 13) + F16_REBIAS + ((size >= 0x7c00) & F16_REBIAS);
  const i32v subnormal = (i32v)(cast_i32_f32(size) * 0x1p-24f);
  return (f32v)(select_i32(size < 0x400, subnormal, normal) | (i32v)((u32v)(bits ^ size) << 16));
})"},
    {"cast_f32_f16", untyped, R"(
INLINE f16v cast_f32_f16(f32v x) {
  const i32v size = (i32v)x & 0x7fffffff, normal = round_off(size - F16_REBIAS, 13);
  // Floats just above 0.5 are as far apart as subnormal halves, so the addition does the rounding.
  const i32v subnormal = (i32v)((f32v)size + 0.5f) & 0x7ff;
  const i32v not_finite = ((size > 0x7f800000) & 0x200) | 0x7c00;
  const i32v result = select_i32(normal < 0x7c00, normal, not_finite);
  return pack_f16(select_i32(size < F16_REBIAS + (1 << 23), subnormal, result) | ((i32v)x >> 16 & 0x8000));
})"},
};

/// Every processor with AVX2 has F16C. Packing is spelt out because GCC 12 splits it into halves.
inline constexpr Snippet avx_halves[] = {
    {"unpack_$T", halves, R"(
INLINE i32v unpack_$T($Tv x) {
  i32v wide;
  __asm__("vpmovzxwd %1, %0" : "=v"(wide) : "v"(x));
  return wide;
})"},
    {"pack_$T", halves, R"(
INLINE $Tv pack_$T(i32v x) {
  typedef $T words __attribute__((vector_size(sizeof x)));
  return __builtin_shufflevector((words)x, (words)x, EACH_LANE(LANE_INDEX, 2));
})"},
    {"cast_$T_f32", "f16", R"(
INLINE f32v cast_f16_f32(f16v x) {
  f32v wide;
  __asm__("vcvtph2ps %1, %0" : "=v"(wide) : "v"(x));
  return wide;
})"},
    {"cast_f32_$T", "f16", R"(
INLINE f16v cast_f32_f16(f32v x) {
  f16v narrow;
  __asm__("vcvtps2ph $0, %1, %0" : "=v"(narrow) : "v"(x));
  return narrow;
})"},
};

inline constexpr Snippet neon_halves[] = {
    {"cast_f16_$T", "f32", R"(
INLINE f32v cast_f16_f32(f16v x) {
  f32v wide;
  __asm__("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(x));
  return wide;
})"},
    {"cast_$T_f16", "f32", R"(
INLINE f16v cast_f32_f16(f32v x) {
  f16v narrow;
  __asm__("fcvtn %0.4h, %1.4s" : "=w"(narrow) : "w"(x));
  return narrow;
})"},
};

}  // namespace sinter::jit::cpu::snippets
