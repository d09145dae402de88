// Replacements for 64-bit Arm, for vectors that fill a register.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet neon[] = {
    {"fma_$T", floats, R"(
INLINE $Tv fma_$T($Tv a, $Tv b, $Tv c) {
  __asm__("fmla %0.$L$P, %1.$L$P, %2.$L$P" : "+w"(c) : "w"(a), "w"(b));
  return c;
})"},
    {"sqrt_$T", floats, R"(
INLINE $Tv sqrt_$T($Tv x) {
  __asm__("fsqrt %0.$L$P, %1.$L$P" : "=w"(x) : "w"(x));
  return x;
})"},
    {"floor_$T", floats, R"(
INLINE $Tv floor_$T($Tv x) {
  __asm__("frintm %0.$L$P, %1.$L$P" : "=w"(x) : "w"(x));
  return x;
})"},
};

}  // namespace sinter::jit::cpu::snippets
