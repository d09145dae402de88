// The 16-bit floating formats, worked out from their definitions so as to share nothing with Sinter's own.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace sim {

template <int Fraction>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - Fraction)) - 1, infinity = (2 * bias + 1) << Fraction;

  /// Rounds to nearest, and ties to even. NaN becomes the GPU's canonical one.
  explicit ShortFloat(float x) : bits(0x7fff) {
    if (std::isnan(x)) return;
    const int exponent = std::clamp(std::ilogb(x), 1 - bias, bias + 1);
    const double steps = std::nearbyint(std::ldexp(double{std::abs(x)}, Fraction - exponent));
    const double code = std::min<double>(((exponent + bias - 1) << Fraction) + steps, infinity);
    bits = static_cast<std::uint16_t>(static_cast<int>(code) | (std::signbit(x) ? 0x8000 : 0));
  }

  explicit operator float() const {
    const int code = bits & 0x7fff, field = std::max(code >> Fraction, 1);
    const float size = code > infinity    ? NAN
                       : code == infinity ? INFINITY
                                          : std::ldexp(static_cast<float>(code - ((field - 1) << Fraction)),
                                                       field - bias - Fraction);
    return bits == code ? size : -size;
  }

  std::uint16_t bits;
};

using Float16 = ShortFloat<10>;
using Bfloat16 = ShortFloat<7>;

/// The types of the libraries' tensors.
enum class Element { f32, f64, f16, bf16 };

/// Calls `visit` with a zero of the type that is stored, and one of the type that is computed in.
template <class Visit>
auto with_element(Element element, Visit visit) {
  if (element == Element::f16) return visit(Float16(0), 0.0F);
  if (element == Element::bf16) return visit(Bfloat16(0), 0.0F);
  return element == Element::f32 ? visit(0.0F, 0.0F) : visit(0.0, 0.0);
}

inline std::size_t bytes_of(Element element) {
  return with_element(element, [](auto stored, auto) { return sizeof stored; });
}

}  // namespace sim
