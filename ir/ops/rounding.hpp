// Rounding, signs, and the other functions that look at how a float is represented.
#pragma once

#include <sinter/ir/ops/arithmetic.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <cmath>

namespace sinter::ir {

struct Copysign : Elementwise<2> {
  static constexpr std::string_view name = "copysign";
  static double eval(double magnitude, double sign) { return std::copysign(magnitude, sign); }
};

struct Floor : Stepwise<1> {
  static constexpr std::string_view name = "floor";
  static double eval(double x) { return std::floor(x); }
};

struct Ceil : Stepwise<1> {
  static constexpr std::string_view name = "ceil";
  static constexpr auto define(auto x) { return -floor(-x); }
};

struct Trunc : Stepwise<1> {
  static constexpr std::string_view name = "trunc";
  static constexpr auto define(auto x) { return copysign(floor(abs(x)), x); }
};

struct Round : Stepwise<1> {
  static constexpr std::string_view name = "round";

  static constexpr auto define(auto x) {
    const auto whole = floor(abs(x)), fraction = abs(x) - whole;
    const auto is_odd = 2 * floor(0.5 * whole) != whole;
    return copysign(where((fraction > 0.5) | ((fraction == 0.5) & is_odd), whole + 1, whole), x);
  }
};

struct Sign : Stepwise<1, Domain::numeric> {
  static constexpr std::string_view name = "sign";
  static constexpr auto define(auto x) { return where(x > 0, 1, where(x < 0, -1, abs(x))); }
};

template <Domain D = Domain::numeric>
struct Classification : Elementwise<1, D> {
  static constexpr bool is_predicate = true;
};

struct Signbit : Classification<Domain::floating> {
  static constexpr std::string_view name = "signbit";
  static constexpr auto define(auto x) { return copysign(1, x) < 0; }
};

struct IsNan : Classification<> {
  static constexpr std::string_view name = "isnan";
  static constexpr auto define(auto x) { return op<NotEqual>(x, x); }
};

// No literal stands for infinity among integers, so these two ask whether x * 0 is a number.
struct IsFinite : Classification<> {
  static constexpr std::string_view name = "isfinite";
  static constexpr auto define(auto x) { return x * 0 == 0; }
};

struct IsInf : Classification<> {
  static constexpr std::string_view name = "isinf";
  static constexpr auto define(auto x) { return isnan(x * 0) ^ isnan(x); }
};

/// (x, toward, bytes): `nextafter` among floats of that size, which `eval` could not otherwise know.
struct Neighbour : Stepwise<3> {
  static constexpr std::string_view name = "neighbour";

  static double eval(double x, double toward, double bytes) {
    if (bytes == sizeof(double)) return std::nextafter(x, toward);
    return std::nextafter(static_cast<float>(x), static_cast<float>(toward));
  }
};

struct NextAfter : Elementwise<2> {
  static constexpr std::string_view name = "nextafter";

  static constexpr auto define(auto x, auto toward) {
    if (x.dtype == DType::bf16) return among<bfloat16>(x, toward);
    if (x.dtype == DType::f16) return among<float16>(x, toward);
    return op<Neighbour>(x, toward, size_of(x.dtype));
  }

  /// A step of a little more than half the gap to the next half is rounded to the whole of it.
  template <Half T>
  static constexpr auto among(auto x, auto toward) {
    using Limits = std::numeric_limits<T>;
    constexpr double gap = Limits::epsilon(), most = Limits::max(), least = Limits::denorm_min();
    const auto rounded = [](auto wide) { return op<Cast>(wide, dtype_of<T>); };
    const auto exact = [&](auto half) { return op<Cast>(rounded(op<Cast>(half, DType::f32)), DType::f32); };
    const auto from = exact(x), to = exact(toward);
    const auto step = maximum(op<Copysign>(from, 1) * (gap / 2 * (1 + gap)), least);
    const auto next = where(op<IsInf>(from), clip(from, -most, most), from + op<Copysign>(step, to - from));
    const auto with_sign = where(next == 0, op<Copysign>(next, from), next);
    return rounded(stop_gradient(where((from == to) | op<IsNan>(to), to, with_sign)));
  }
};

using RoundingOps = boost::hana::basic_tuple<Copysign, Floor, Ceil, Trunc, Round, Sign, Signbit, IsNan,
                                             IsFinite, IsInf, Neighbour, NextAfter>;

}  // namespace sinter::ir

// Integers are whole already, and pass through a cast to their own type.
#define SINTER_ROUNDING_FUNCTION(function, Op)                                                \
  template <ir::Operand X>                                                                    \
  constexpr auto function(X&& x) {                                                            \
    return ir::dispatch<ir::OpFor<ir::Cast, ir::Op, X>>(ir::Location{}, static_cast<X&&>(x)); \
  }

namespace sinter {

/// Rounds down, keeping the element type.
SINTER_ROUNDING_FUNCTION(floor, Floor)
/// Rounds up, keeping the element type.
SINTER_ROUNDING_FUNCTION(ceil, Ceil)
/// Rounds towards zero, keeping the element type.
SINTER_ROUNDING_FUNCTION(trunc, Trunc)
/// The nearest integer. As in NumPy and PyTorch, and unlike `std::round`, a tie goes to the even one.
SINTER_ROUNDING_FUNCTION(round, Round)
/// -1, 0 or 1; NaN for NaN.
SINTER_UNARY_FUNCTION(sign, Sign)
/// Whether the sign bit is set, as it is in -0.
SINTER_UNARY_FUNCTION(signbit, Signbit)
/// The magnitude of `a` with the sign of `b`.
SINTER_BINARY_FUNCTION(copysign, Copysign)
/// The float next to `a` in the direction of `b`.
SINTER_BINARY_FUNCTION(nextafter, NextAfter)
/// Whether each element is NaN.
SINTER_UNARY_FUNCTION(isnan, IsNan)
/// Whether each element is infinite, with either sign.
SINTER_UNARY_FUNCTION(isinf, IsInf)
/// Whether each element is neither infinite nor NaN.
SINTER_UNARY_FUNCTION(isfinite, IsFinite)

}  // namespace sinter

#undef SINTER_ROUNDING_FUNCTION
