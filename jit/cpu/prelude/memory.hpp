// Loads and stores. Each touches only its first n lanes, and a load fills the rest with zero.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet memory[] = {
    {"load_tail_$T", "f32 f64 i32 i64 i64h u8 bf16 f16", R"(
INLINE $Tv load_tail_$T(const $E* p, int n) {
  $Tv v = {0};
  for (int i = 0; i < n; ++i) v[i] = p[i];
  return v;
})"},
    {"store_tail_$T", "f32 f64 i32 i64 i64h u8 bf16 f16", R"(
INLINE void store_tail_$T($E* p, $Tv v, int n) {
  for (int i = 0; i < n; ++i) p[i] = v[i];
})"},
    {"load_$T", "f32 f64 i32 i64 i64h u8 bf16 f16", R"(
INLINE $Tv load_$T(const $E* p, int n) {
  if (n < $L) return load_tail_$T(p, n);
  $Tv v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
})"},
    {"store_$T", "f32 f64 i32 i64 i64h u8 bf16 f16", R"(
INLINE void store_$T($E* p, $Tv v, int n) {
  if (n < $L) store_tail_$T(p, v, n);
  else __builtin_memcpy(p, &v, sizeof v);
})"},

    // A whole vector is built from an initializer, in registers. A loop would build it on the stack, and
    // the wide load of many narrow stores stalls.
    {"STRIDED", untyped, R"(
#define STRIDED(i, p, stride) p[(i) * (stride)])"},
    {"load_strided_$T", numbers_and_halves, R"(
INLINE $Tv load_strided_$T(const $E* p, i64 stride, int n) {
  if (n == LANES) return ($Tv){EACH_LANE(STRIDED, p, stride)};
  $Tv v = {0};
  for (int i = 0; i < n; ++i) v[i] = p[i * stride];
  return v;
})"},
    {"store_strided_$T", numbers_and_halves, R"(
INLINE void store_strided_$T($E* p, i64 stride, $Tv v, int n) {
  for (int i = 0; i < n; ++i) p[i * stride] = v[i];
})"},
    {"GATHERED", untyped, R"(
#define GATHERED(i, p, offsets) p[offsets[i]])"},
    {"gather_$T", numbers_and_halves, R"(
INLINE $Tv gather_$T(const $E* p, i64v offsets, int n) {
  if (n == LANES) return ($Tv){EACH_LANE(GATHERED, p, offsets)};
  $Tv v = {0};
  for (int i = 0; i < n; ++i) v[i] = p[offsets[i]];
  return v;
})"},
    {"scatter_$T", numbers_and_halves, R"(
INLINE void scatter_$T($E* p, i64v offsets, $Tv v, int n) {
  for (int i = 0; i < n; ++i) p[offsets[i]] = v[i];
})"},
    {"scatter_add_$T", numbers, R"(
// Lane by lane, so that repeated offsets add up.
INLINE void scatter_add_$T($E* p, i64v offsets, $Tv v, int n) {
  for (int i = 0; i < n; ++i) p[offsets[i]] += v[i];
})"},

    {"load_bool", untyped, R"(
INLINE boolv load_bool(const u8* p, int n) { return cast_u8_bool(load_u8(p, n)); })"},
    {"store_bool", untyped, R"(
INLINE void store_bool(u8* p, boolv v, int n) { store_u8(p, cast_bool_u8(v), n); })"},
    {"load_strided_bool", untyped, R"(
INLINE boolv load_strided_bool(const u8* p, i64 stride, int n) {
  return cast_u8_bool(load_strided_u8(p, stride, n));
})"},
    {"store_strided_bool", untyped, R"(
INLINE void store_strided_bool(u8* p, i64 stride, boolv v, int n) {
  for (int i = 0; i < n; ++i) p[i * stride] = v[i] & 1;
})"},
    {"gather_bool", untyped, R"(
INLINE boolv gather_bool(const u8* p, i64v offsets, int n) {
  return cast_u8_bool(gather_u8(p, offsets, n));
})"},
    {"scatter_bool", untyped, R"(
INLINE void scatter_bool(u8* p, i64v offsets, boolv v, int n) {
  for (int i = 0; i < n; ++i) p[offsets[i]] = v[i] & 1;
})"},
    {"scatter_add_bool", untyped, R"(
INLINE void scatter_add_bool(u8* p, i64v offsets, boolv v, int n) {
  for (int i = 0; i < n; ++i) p[offsets[i]] |= v[i] & 1;
})"},
};

}  // namespace sinter::jit::cpu::snippets
