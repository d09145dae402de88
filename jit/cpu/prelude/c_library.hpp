// Every other function of the C math library, called lane by lane.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet lane_loops[] = {
    {"map_lanes_$T", floats, R"(
static __attribute__((noinline)) $Tv map_lanes_$T($T (*function)($T), $Tv x) {
  for (int i = 0; i < LANES; ++i) x[i] = function(x[i]);
  return x;
})"},
    {"zip_lanes_$T", floats, R"(
static __attribute__((noinline)) $Tv zip_lanes_$T($T (*function)($T, $T), $Tv a, $Tv b) {
  for (int i = 0; i < LANES; ++i) a[i] = function(a[i], b[i]);
  return a;
})"},
};

/// The definition of `NAME_f32` and `NAME_f64` for each of some names, with `$N` standing for NAME.
struct LibraryCall {
  std::string_view names;  ///< Separated by spaces.
  std::string_view code;
};

inline constexpr LibraryCall library_calls[] = {
    {"acos asin atan cbrt ceil exp2 fabs lgamma log10 logb nearbyint rint round tan tgamma trunc", R"(
$T $N$F($T);
INLINE $Tv $N_$T($Tv x) { return map_lanes_$T($N$F, x); })"},
    {"atan2 fdim fmax fmin fmod hypot nextafter pow remainder", R"(
$T $N$F($T, $T);
INLINE $Tv $N_$T($Tv a, $Tv b) { return zip_lanes_$T($N$F, a, b); })"},
};

}  // namespace sinter::jit::cpu::snippets
