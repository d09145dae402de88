// Replacements for where an i64v spans two registers. GCC compares such a vector one lane at a time, so
// these work on its halves, of type i64hv.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet wide[] = {
    {"i64_halves", untyped, "typedef union { i64v whole; struct { i64hv low, high; }; } i64_halves;"},
    {"LOW", untyped, R"(
#define LOW(x) ((i64_halves){x}.low))"},
    {"HIGH", untyped, R"(
#define HIGH(x) ((i64_halves){x}.high))"},
    {"JOIN", untyped, R"(
#define JOIN(first, second) ((i64_halves){.low = first, .high = second}.whole))"},
    {"NARROW", untyped, R"(
// The low 32 bits of each lane of two halves.
#define NARROW(low, high) __builtin_shufflevector((i32v)(low), (i32v)(high), EACH_LANE(LANE_INDEX, 2)))"},

    {"less_i64", untyped, R"(
INLINE boolv less_i64(i64v a, i64v b) { return NARROW(LOW(a) < LOW(b), HIGH(a) < HIGH(b)); })"},
    {"less_equal_i64", untyped, R"(
INLINE boolv less_equal_i64(i64v a, i64v b) { return ~less_i64(b, a); })"},
    {"equal_i64", untyped, R"(
INLINE boolv equal_i64(i64v a, i64v b) { return NARROW(LOW(a) == LOW(b), HIGH(a) == HIGH(b)); })"},

    {"splat_i64", untyped, R"(
INLINE i64v splat_i64(i64 x) { return JOIN(x - (i64hv){0}, x - (i64hv){0}); })"},
    {"load_i64", untyped, R"(
INLINE i64v load_i64(const i64* p, int n) {
  return JOIN(load_i64h(p, n), n > LANES / 2 ? load_i64h(p + LANES / 2, n - LANES / 2) : (i64hv){0});
})"},
    {"store_i64", untyped, R"(
INLINE void store_i64(i64* p, i64v v, int n) {
  store_i64h(p, LOW(v), n);
  if (n > LANES / 2) store_i64h(p + LANES / 2, HIGH(v), n - LANES / 2);
})"},
    {"philox_i64", untyped, R"(
INLINE i64v philox_i64(i64v seed, i64v draw, i64v index) {
  return JOIN(philox_i64h(LOW(seed), LOW(draw), LOW(index)),
              philox_i64h(HIGH(seed), HIGH(draw), HIGH(index)));
})"},
};

}  // namespace sinter::jit::cpu::snippets
