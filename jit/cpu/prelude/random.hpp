// Counter-based random numbers: Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy
// as 1, 2, 3" (2011).
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet random_numbers[] = {
    {"multiply_low_$T", "i64 i64h", R"(
// The full product of the low 32 bits of each lane.
INLINE $Tv multiply_low_$T($Tv a, $Tv b) { return (a & 0xffffffff) * (b & 0xffffffff); })"},
    {"shift_right_$T", "i64 i64h", R"(
INLINE $Tv shift_right_$T($Tv x, int bits) {
  typedef u64 unsigned_lanes __attribute__((vector_size(sizeof x)));
  return ($Tv)((unsigned_lanes)x >> bits);
})"},
    {"philox_$T", "i64 i64h", R"(
// Philox4x32-10: word 1 << 32 | word 0. Each word of the state is the low half of a 64-bit lane, where
// the widening multiply wants it, and the high half is left as it falls.
INLINE $Tv philox_$T($Tv seed, $Tv draw, $Tv index) {
  $Tv key0 = seed, key1 = shift_right_$T(seed, 32);
  $Tv word0 = index, word1 = shift_right_$T(index, 32), word2 = draw, word3 = shift_right_$T(draw, 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const $Tv product0 = multiply_low_$T(word0, ($Tv){0} + 0xd2511f53);
    const $Tv product1 = multiply_low_$T(word2, ($Tv){0} + 0xcd9e8d57);
    word0 = word1 ^ key0 ^ shift_right_$T(product1, 32);
    word1 = product1;
    word2 = word3 ^ key1 ^ shift_right_$T(product0, 32);
    word3 = product0;
    key0 += 0x9e3779b9;
    key1 += 0xbb67ae85;
  }
  return word1 << 32 | (word0 & 0xffffffff);
})"},
    {"uniform_f32", untyped, R"(
INLINE f32v uniform_f32(i64v seed, i64v draw, i64v index) {
  const u32v word0 = (u32v)cast_i64_i32(philox_i64(seed, draw, index));
  return cast_i32_f32((i32v)(word0 >> 8)) * 0x1p-24f;
})"},
    {"uniform_f64", untyped, R"(
INLINE f64v uniform_f64(i64v seed, i64v draw, i64v index) {
  return cast_i64_f64(shift_right_i64(philox_i64(seed, draw, index), 11)) * 0x1p-53;
})"},
};

}  // namespace sinter::jit::cpu::snippets
