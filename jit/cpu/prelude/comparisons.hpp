// Comparisons, and the choices made from them.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet comparisons[] = {
    {"less_$T", large_numbers, R"(
INLINE boolv less_$T($Tv a, $Tv b) { return from_mask_i$B((i$Bv)(a < b)); })"},
    {"less_equal_$T", large_numbers, R"(
INLINE boolv less_equal_$T($Tv a, $Tv b) { return from_mask_i$B((i$Bv)(a <= b)); })"},
    {"equal_$T", large_numbers, R"(
INLINE boolv equal_$T($Tv a, $Tv b) { return from_mask_i$B((i$Bv)(a == b)); })"},
    {"not_equal_$T", all_types, R"(
INLINE boolv not_equal_$T($Tv a, $Tv b) { return ~equal_$T(a, b); })"},

    {"less_u8", untyped, R"(
INLINE boolv less_u8(u8v a, u8v b) { return less_i32(cast_u8_i32(a), cast_u8_i32(b)); })"},
    {"equal_u8", untyped, R"(
INLINE boolv equal_u8(u8v a, u8v b) { return equal_i32(cast_u8_i32(a), cast_u8_i32(b)); })"},
    {"less_bool", untyped, R"(
INLINE boolv less_bool(boolv a, boolv b) { return ~a & b; })"},
    {"equal_bool", untyped, R"(
INLINE boolv equal_bool(boolv a, boolv b) { return ~(a ^ b); })"},
    {"less_equal_$T", "u8 bool", R"(
INLINE boolv less_equal_$T($Tv a, $Tv b) { return ~less_$T(b, a); })"},

    {"select_$T", "f32 f64 i32 i64 bool", R"(
INLINE $Tv select_$T(i$Bv mask, $Tv a, $Tv b) { return ($Tv)((mask & (i$Bv)a) | (~mask & (i$Bv)b)); })"},
    {"where_$T", "f32 f64 i32 i64 bool", R"(
INLINE $Tv where_$T(boolv condition, $Tv a, $Tv b) { return select_$T(to_mask_i$B(condition), a, b); })"},
    {"where_u8", untyped, R"(
INLINE u8v where_u8(boolv condition, u8v a, u8v b) {
  const u8v mask = cast_i32_u8(to_mask_i32(condition));
  return (mask & a) | (~mask & b);
})"},
    {"any_lane", "bool", R"(
INLINE int any_lane(boolv x) {
  i$B any = 0;
  for (int i = 0; i < LANES; ++i) any |= x[i];
  return any != 0;
})"},

    // Both give x where either operand is NaN, as the single x86 instructions do.
    {"at_least_$T", floats, R"(
INLINE $Tv at_least_$T($Tv bound, $Tv x) { return select_$T((i$Bv)(bound > x), bound, x); })"},
    {"at_most_$T", floats, R"(
INLINE $Tv at_most_$T($Tv bound, $Tv x) { return select_$T((i$Bv)(bound < x), bound, x); })"},
    {"nan_where_$T", floats, R"(
// A lane of all ones is a NaN.
INLINE $Tv nan_where_$T(i$Bv mask, $Tv x) { return ($Tv)(mask | (i$Bv)x); })"},
    {"zero_where_$T", floats, R"(
INLINE $Tv zero_where_$T(i$Bv mask, $Tv x) { return ($Tv)(~mask & (i$Bv)x); })"},

    {"maximum_$T", floats, R"(
INLINE $Tv maximum_$T($Tv a, $Tv b) { return nan_where_$T((i$Bv)(b != b), at_least_$T(b, a)); })"},
    {"minimum_$T", floats, R"(
INLINE $Tv minimum_$T($Tv a, $Tv b) { return nan_where_$T((i$Bv)(b != b), at_most_$T(b, a)); })"},
    {"maximum_$T", "i32 i64 u8 bool", R"(
INLINE $Tv maximum_$T($Tv a, $Tv b) { return where_$T(less_$T(a, b), b, a); })"},
    {"minimum_$T", "i32 i64 u8 bool", R"(
INLINE $Tv minimum_$T($Tv a, $Tv b) { return where_$T(less_$T(b, a), b, a); })"},
};

}  // namespace sinter::jit::cpu::snippets
