// Floating-point arithmetic and conversions.
//
// Rounding modes, .ftz and .sat become steps around the plain operation. Approximate instructions are
// computed as accurately as the host can, so their last bits may differ from a GPU's.
#include "half.hpp"
#include "ptx/statement.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

namespace sim::ptx {
namespace {

template <class T>
T flushed(T a) {
  return std::abs(a) < std::numeric_limits<T>::min() ? std::copysign(T{0}, a) : a;
}

/// Ignores one NaN, and takes -0 to be less than +0.
template <class T>
T minimum(T a, T b) {
  return b < a || std::isnan(a) || (a == b && std::signbit(b)) ? b : a;
}

template <class T>
T maximum(T a, T b) {
  return b > a || std::isnan(a) || (a == b && std::signbit(a)) ? b : a;
}

/// The double forms of `approx.ftz` read and write only the high word: they seed a Newton iteration.
double high_word(double a) {
  return std::isnan(a) ? a : std::bit_cast<double>(std::bit_cast<Word>(a) >> 32 << 32);
}

template <class Integer, class T>
Integer saturating_cast(T whole) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(whole)) {
    constexpr bool gives_zero = sizeof(T) == 4 && sizeof(Integer) < 8;
    return gives_zero ? 0 : static_cast<Integer>(Word{1} << (8 * sizeof(Integer) - 1));
  }
  if (whole <= static_cast<T>(Limits::min())) return Limits::min();
  return whole >= static_cast<T>(Limits::max()) ? Limits::max() : static_cast<Integer>(whole);
}

Operation flush_operation(Type type) {
  return with_floating(type, []<class T>(T) { return lanewise([](T a) { return flushed(a); }); });
}

void set_rounding(Statement& s, int mode) {
  const Handler run = [](Warp&, const Instruction& self) {
    std::fesetround(static_cast<int>(self.immediate));
  };
  s.builder.emit(Flow::next, run, {}).immediate = mode;
}

/// Emits `operand 0 = operation(inputs)`, honouring the modifiers that apply to a floating result.
void compute_rounded(Statement& s, Type type, Operation operation, const std::vector<Slot>& inputs,
                     bool ftz) {
  const std::string_view mode = s.take_one_of({"rn", "rz", "rm", "rp"});
  const bool directed = !mode.empty() && mode != "rn";
  if (directed) set_rounding(s, mode == "rz" ? FE_TOWARDZERO : mode == "rm" ? FE_DOWNWARD : FE_UPWARD);
  const Slot result = s.slot(0);
  s.compute(result, operation, inputs);
  if (directed) set_rounding(s, FE_TONEAREST);
  if (ftz) s.compute(result, flush_operation(type), {result});
  if (s.take("sat")) {
    const auto clamp = []<class T>(T) { return lanewise([](T a) { return a > 1 ? 1 : a > 0 ? a : T{0}; }); };
    s.compute(result, with_floating(type, clamp), {result});
  }
}

Operation approximation(std::string_view opcode) {
  if (opcode == "ex2") return lanewise([](float a) { return std::exp2(a); });
  if (opcode == "lg2") return lanewise([](float a) { return std::log2(a); });
  if (opcode == "sin") return lanewise([](float a) { return std::sin(a); });
  if (opcode == "cos") return lanewise([](float a) { return std::cos(a); });
  if (opcode == "tanh") return lanewise([](float a) { return std::tanh(a); });
  throw UnknownForm{};
}

template <class T>
Operation arithmetic(Statement& s, bool ftz) {
  const std::string_view opcode = s.opcode();
  if (opcode == "add") return lanewise([](T a, T b) { return a + b; });
  if (opcode == "sub") return lanewise([](T a, T b) { return a - b; });
  if (opcode == "mul") return lanewise([](T a, T b) { return a * b; });
  if (opcode == "fma" || opcode == "mad") return lanewise([](T a, T b, T c) { return std::fma(a, b, c); });
  if (opcode == "neg") return lanewise([](T a) { return -a; });
  if (opcode == "abs") return lanewise([](T a) { return std::abs(a); });
  if (opcode == "copysign") return lanewise([](T sign, T a) { return std::copysign(a, sign); });
  if (opcode == "min" || opcode == "max") {
    if (s.take("NaN")) {
      if (opcode == "min")
        return lanewise([](T a, T b) { return std::isunordered(a, b) ? a + b : minimum(a, b); });
      return lanewise([](T a, T b) { return std::isunordered(a, b) ? a + b : maximum(a, b); });
    }
    if (opcode == "min") return lanewise([](T a, T b) { return minimum(a, b); });
    return lanewise([](T a, T b) { return maximum(a, b); });
  }

  const bool approximate = !s.take_one_of({"approx", "full"}).empty();
  if (approximate && ftz && sizeof(T) == 8) {
    if (opcode == "rcp") return lanewise([](double a) { return high_word(1 / high_word(a)); });
    if (opcode == "rsqrt") return lanewise([](double a) { return high_word(1 / std::sqrt(high_word(a))); });
  }
  if (opcode == "div") return lanewise([](T a, T b) { return a / b; });
  if (opcode == "rcp") return lanewise([](T a) { return 1 / a; });
  if (opcode == "sqrt") return lanewise([](T a) { return std::sqrt(a); });
  if (opcode == "rsqrt") return lanewise([](T a) { return static_cast<T>(1 / std::sqrt(double{a})); });
  if (!approximate || sizeof(T) != 4) throw UnknownForm{};
  return approximation(opcode);
}

template <class T>
Operation rounding_to_whole(std::string_view mode) {
  if (mode == "rni") return lanewise([](T a) { return std::nearbyint(a); });
  if (mode == "rzi") return lanewise([](T a) { return std::trunc(a); });
  if (mode == "rmi") return lanewise([](T a) { return std::floor(a); });
  return lanewise([](T a) { return std::ceil(a); });
}

template <class From>
Operation cast_to_floating(Type to) {
  return with_floating(to, []<class To>(To) { return lanewise([](From a) { return static_cast<To>(a); }); });
}

template <class From>
Operation cast_to_integer(Type to) {
  return with_integer_or_byte(
      to, []<class To>(To) { return lanewise([](From a) { return saturating_cast<To>(a); }); });
}

void convert(Statement& s, bool ftz) {
  s.expect_operands(2);
  const Type to = s.take_type();
  const Type from = s.take_type();
  Slot value = s.slot(1);
  const auto cast = [&]<class From>(From) { return cast_to_floating<From>(to); };
  if (!from.is_floating()) return compute_rounded(s, to, with_integer_or_byte(from, cast), {value}, false);

  if (ftz && from.bytes == 4) value = s.step(flush_operation(from), {value});
  const std::string_view mode = s.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (!mode.empty()) {
    value = s.step(with_floating(from, [&]<class T>(T) { return rounding_to_whole<T>(mode); }), {value});
  }
  if (to.is_floating())
    return compute_rounded(s, to, with_floating(from, cast), {value}, ftz && to.bytes == 4);
  if (mode.empty()) throw UnknownForm{};
  s.compute(s.slot(0), with_floating(from, [&]<class From>(From) { return cast_to_integer<From>(to); }),
            {value});
}

/// `cvt.rn.f16.f32` and `cvt.f32.f16`, or the same for bf16. No other instruction on halves is simulated.
template <class Half>
bool convert_half(Statement& s, std::string_view name) {
  const auto is = [&](std::initializer_list<std::string_view> form) {
    return std::ranges::equal(s.modifiers_left(), form) &&
           std::ranges::all_of(form, [&](auto part) { return s.take(part); });
  };
  if (is({"rn", name, "f32"})) {
    s.compute(lanewise([](float a) { return Half(a).bits; }));
  } else if (is({"f32", name})) {
    s.compute(lanewise([](std::uint16_t a) { return static_cast<float>(std::bit_cast<Half>(a)); }));
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool decode_floating(Statement& s) {
  if (!s.is_floating()) return false;
  if (s.opcode() == "cvt" && (convert_half<Float16>(s, "f16") || convert_half<Bfloat16>(s, "bf16")))
    return true;
  const bool ftz = s.take("ftz");
  if (s.opcode() == "cvt") {
    convert(s, ftz);
    return true;
  }
  const Type type = s.take_type();
  std::vector<Slot> inputs = s.inputs();
  if (ftz) {
    for (Slot& input : inputs) input = s.step(flush_operation(type), {input});
  }
  compute_rounded(s, type, with_floating(type, [&]<class T>(T) { return arithmetic<T>(s, ftz); }), inputs,
                  ftz);
  return true;
}

}  // namespace sim::ptx
