// For the kernels that are written by hand, and keep blocks of vectors in registers.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet blocks[] = {
    {"UNROLLED", untyped, R"(
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); ++i))"},
    {"WAYS", untyped, R"(
// How many vectors a loop takes in step: as many as there are registers for.
#if __AVX512F__ || __aarch64__
#define WAYS 4
#else
#define WAYS 2
#endif)"},
    {"EACH_WAY", untyped, R"(
#define EACH_WAY UNROLLED(way, WAYS))"},
    {"least", untyped, R"(
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; })"},
    {"greatest", untyped, R"(
INLINE i64 greatest(i64 a, i64 b) { return a > b ? a : b; })"},
    {"SWAPPED", untyped, R"(
// Of two vectors cut into runs of `size` lanes: the even or the odd runs of both, taken in turn.
#define SWAPPED(i, size, odd) (((i) & (size) ? LANES - (size) + (i) : (i)) + (odd) * (size)) % (2 * LANES))"},
    {"RUNS", untyped, R"(
#define RUNS(a, b, size, odd) __builtin_shufflevector(a, b, EACH_LANE(SWAPPED, size, odd)))"},
    {"SWAP_RUNS", untyped, R"(
#define SWAP_RUNS(square, size) \
  UNROLLED(i, LANES) if (size < LANES && !(i & size)) { \
    const __auto_type a = square[i]; \
    square[i] = RUNS(a, square[i + size], size, 0), square[i + size] = RUNS(a, square[i + size], size, 1); \
  })"},
    {"transpose_$T", floats, R"(
INLINE void transpose_$T($Tv square[LANES]) {
  SWAP_RUNS(square, 8) SWAP_RUNS(square, 4) SWAP_RUNS(square, 2) SWAP_RUNS(square, 1)
})"},
    {"SIDE", untyped, "#define SIDE (4 * LANES)"},
    {"turn_$T", floats, R"(
// Copies a matrix whose columns are contiguous, and `spacing` apart. Columns past the last repeat it.
static void turn_$T($Tv to[SIDE][SIDE / LANES], const $T* from, i64 spacing, i64 rows, i64 columns) {
  for (i64 j = 0; j < columns; j += LANES) {
    for (i64 i = 0; i < rows; i += LANES) {
      $Tv square[LANES];
      UNROLLED(k, LANES) square[k] = load_tail_$T(from + least(j + k, columns - 1) * spacing + i, least(rows - i, LANES));
      transpose_$T(square);
      UNROLLED(k, LANES) to[i + k][j / LANES] = square[k];
    }
  }
})"},
    {"ADD_RUNS", untyped, R"(
#define ADD_RUNS(to, from, size) \
  UNROLLED(i, size) if (size < LANES) { \
    const __auto_type source = 2 * size == LANES ? from : to; \
    to[i] = RUNS(source[i], source[i + size], size, 0) + RUNS(source[i], source[i + size], size, 1); \
  })"},
    {"sum_each_$T", floats, R"(
// Lane i is the sum of vector i.
INLINE $Tv sum_each_$T($Tv square[LANES]) {
  $Tv sums[LANES];
  ADD_RUNS(sums, square, 8) ADD_RUNS(sums, square, 4) ADD_RUNS(sums, square, 2) ADD_RUNS(sums, square, 1)
  return sums[0];
})"},
};

}  // namespace sinter::jit::cpu::snippets
