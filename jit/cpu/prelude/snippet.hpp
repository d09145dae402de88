// The form in which the CPU prelude keeps its C definitions.
#pragma once

#include <string_view>

namespace sinter::jit::cpu::snippets {

/// The C definition of one name, written once for several element types. These placeholders stand in
/// `code`, and `$T` also in `name`:
///
///     $T  the type's name                  f32   f64   i32   i64   u8    bool
///     $E  one element in memory            f32   f64   i32   i64   u8    u8
///     $B  the bits of one lane             32    64    32    64    8     32 or 64
///     $P  the precision in assembly        s     d     s     d
///     $F  the C library's suffix           f
///     $L  the number of lanes
///     $R  the bits of the whole vector
///
/// So `$Tv` is the vector, and `i$Bv` a mask of 0 and -1 with lanes as wide. One more type, `i64h`, has
/// half as many lanes as the others: see wide.hpp.
struct Snippet {
  std::string_view name;
  std::string_view types;  ///< Separated by spaces.
  std::string_view code;   ///< Starts with a newline, which sets it apart in the generated file.
};

inline constexpr std::string_view untyped;
inline constexpr std::string_view floats = "f32 f64";
inline constexpr std::string_view integers = "i32 i64 u8";
inline constexpr std::string_view large_numbers = "f32 f64 i32 i64";
inline constexpr std::string_view numbers = "f32 f64 i32 i64 u8";
inline constexpr std::string_view halves = "bf16 f16";
inline constexpr std::string_view numbers_and_halves = "f32 f64 i32 i64 u8 bf16 f16";
inline constexpr std::string_view all_types = "f32 f64 i32 i64 u8 bool";

}  // namespace sinter::jit::cpu::snippets
