// Types, constants and conversions between types.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet types[] = {
    {"INLINE", untyped, R"(
#define INLINE static inline __attribute__((always_inline)))"},
    {"f32", untyped, "typedef float f32;"},
    {"f64", untyped, "typedef double f64;"},
    {"i32", untyped, "typedef int i32;"},
    {"i64", untyped, "typedef long long i64;"},
    {"u8", untyped, "typedef unsigned char u8;"},
    {"u32", untyped, "typedef unsigned u32;"},
    {"u64", untyped, "typedef unsigned long long u64;"},
    {"$Tv", "f32 f64 i32 i64 i64h u8 bf16 f16",
     "typedef $E $Tv __attribute__((vector_size($L * sizeof($E))));"},
    {"u32v", untyped, "typedef u32 u32v __attribute__((vector_size(LANES * sizeof(u32))));"},
    {"u64v", untyped, "typedef u64 u64v __attribute__((vector_size(LANES * sizeof(u64))));"},
    {"$Tv", "bool", "typedef i$Bv boolv;  // Each lane is 0 or -1."},
    {"word", untyped,
     "typedef union { void* pointer; f32 f32; f64 f64; i32 i32; i64 i64; u8 u8; bf16 bf16; f16 f16; } word;"},

    // Subtracting zero broadcasts a scalar. Adding it would turn -0 into +0.
    {"splat_$T", numbers_and_halves, R"(
INLINE $Tv splat_$T($T x) { return x - ($Tv){0}; })"},
    {"splat_$T", "bool", R"(
INLINE boolv splat_bool(u8 x) { return splat_i$B(x ? -1 : 0); })"},
    {"bits_$T", floats, R"(
INLINE $Tv bits_$T(u$B bits) { return ($Tv)splat_i$B((i$B)bits); })"},
    {"LANE_INDEX", untyped, R"(
#define LANE_INDEX(i, step) ((i) * (step)))"},
    {"iota_$T", "i32 i64", R"(
INLINE $Tv iota_$T(void) { return ($Tv){EACH_LANE(LANE_INDEX, 1)}; })"},
    {"first_lanes", "bool", R"(
INLINE boolv first_lanes(int n) { return (boolv)(iota_i$B() < splat_i$B(n)); })"},

    {"cast_$T_bool", numbers, R"(
INLINE boolv cast_$T_bool($Tv x) { return not_equal_$T(x, splat_$T(0)); })"},
    {"cast_bool_$T", "bool", R"(
INLINE boolv cast_bool_bool(boolv x) { return x; })"},
    {"cast_bool_$T", large_numbers, R"(
INLINE $Tv cast_bool_$T(boolv x) { return ($Tv)(to_mask_i$B(x) & (i$Bv)splat_$T(1)); })"},
    {"cast_bool_$T", "u8", R"(
INLINE u8v cast_bool_u8(boolv x) { return cast_i32_u8(cast_bool_i32(x)); })"},

    // Bytes go by way of i32, the one step for which every machine has an instruction.
    {"cast_u8_$T", "f32 f64 i64", R"(
INLINE $Tv cast_u8_$T(u8v x) { return cast_i32_$T(cast_u8_i32(x)); })"},
    {"cast_$T_u8", "f32 f64 i64", R"(
INLINE u8v cast_$T_u8($Tv x) { return cast_i32_u8(cast_$T_i32(x)); })"},
    {"cast_u8_$T", "i32 u8", R"(
INLINE $Tv cast_u8_$T(u8v x) { return __builtin_convertvector(x, $Tv); })"},
    {"cast_i32_$T", numbers, R"(
INLINE $Tv cast_i32_$T(i32v x) { return __builtin_convertvector(x, $Tv); })"},
    {"cast_i64_$T", large_numbers, R"(
INLINE $Tv cast_i64_$T(i64v x) { return __builtin_convertvector(x, $Tv); })"},
    {"cast_f32_$T", large_numbers, R"(
INLINE $Tv cast_f32_$T(f32v x) { return __builtin_convertvector(x, $Tv); })"},
    {"cast_f64_$T", large_numbers, R"(
INLINE $Tv cast_f64_$T(f64v x) { return __builtin_convertvector(x, $Tv); })"},

    // Between boolv and a mask as wide as the lanes that it selects.
    {"to_mask_i32", "bool", R"(
INLINE i32v to_mask_i32(boolv x) { return cast_i$B_i32(x); })"},
    {"to_mask_i64", "bool", R"(
INLINE i64v to_mask_i64(boolv x) { return cast_i$B_i64(x); })"},
    {"from_mask_i32", "bool", R"(
INLINE boolv from_mask_i32(i32v mask) { return cast_i32_i$B(mask); })"},
    {"from_mask_i64", "bool", R"(
INLINE boolv from_mask_i64(i64v mask) { return cast_i64_i$B(mask); })"},
};

}  // namespace sinter::jit::cpu::snippets
