// Division to a whole number, its remainders, shifts and integer powers. None of them can trap.
#pragma once

#include <sinter/ir/ops/indexing.hpp>
#include <sinter/ir/ops/rounding.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <cmath>
#include <concepts>
#include <cstdint>

namespace sinter::ir {

/// The errors in data other than a bad index. A device records one in place of an index's bound, which
/// is never negative.
enum class Fault : std::int8_t { division_by_zero = -1 };

/// Records `fault` wherever `condition` is false. Something must use the result, which is false there too.
constexpr auto expect(auto condition, Fault fault) {
  const int bound = static_cast<int>(fault), only_index = bound - 1;
  return op<CheckIndex>(op<Cast>(condition, DType::i64) * only_index, only_index, bound) != 0;
}

/// The machine's division, which traps on a divisor of 0 and may on -1. `TruncDivide` passes it neither.
struct IntegerDivide : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "integer_divide", infix = "/";
  static constexpr bool is_costly = true;
  static constexpr auto eval(auto a, auto b) { return a / b; }
};

/// C's `fmod`, which is exact.
struct FloatRemainder : Stepwise<2> {
  static constexpr std::string_view name = "float_remainder";
  static constexpr bool is_costly = true;
  static double eval(double a, double b) { return std::fmod(a, b); }
};

struct TruncDivide : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "trunc_divide";

  static constexpr auto define(auto a, auto b) {
    if (is_floating(a.dtype)) return trunc(a / b);
    // Spare vector lanes hold zeros. They record no fault, and divide by 1 as well.
    const auto is_safe = expect(b != 0, Fault::division_by_zero) & (b != -1);
    return where(is_safe, op<IntegerDivide>(a, where(is_safe, b, 1)), -a);
  }
};

struct Fmod : Elementwise<2, Domain::numeric> {
  static constexpr std::string_view name = "fmod";

  static constexpr auto define(auto a, auto b) {
    return is_floating(a.dtype) ? op<FloatRemainder>(a, b) : a - trunc_divide(a, b) * b;
  }
};

/// Whether truncation rounded a quotient up, given what it left over.
constexpr auto was_rounded_up(auto rest, auto divisor) { return (rest != 0) & ((rest < 0) ^ (divisor < 0)); }

struct Remainder : Elementwise<2, Domain::numeric> {
  static constexpr std::string_view name = "remainder";

  static constexpr auto define(auto a, auto b) {
    const auto rest = fmod(a, b);
    return where(was_rounded_up(rest, b), rest + b, rest);
  }
};

struct FloorDivide : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "floor_divide";

  static constexpr auto define(auto a, auto b) {
    const auto rest = fmod(a, b), excess = op<Cast>(was_rounded_up(rest, b), a.dtype);
    if (!is_floating(a.dtype)) return trunc_divide(a, b) - excess;
    // floor(a / b) would disagree with the remainder where the quotient rounds up to a whole number.
    const auto nearly = (a - rest) / b - excess, below = floor(nearly);
    return where(b == 0, a / b, copysign(where(nearly - below > 0.5, below + 1, below), a / b));
  }
};

// A narrower type's `eval` is that of int64, cut to size.
struct ShiftLeft : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "bitwise_left_shift";

  static constexpr auto eval(std::integral auto x, std::integral auto count) {
    return wrapping(count) < 64 ? wrapping(x) << count : 0;
  }
};

struct ShiftRight : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "bitwise_right_shift";

  static constexpr auto eval(std::integral auto x, std::integral auto count) {
    return x >> (wrapping(count) < 64 ? count : 63);
  }
};

/// A negative exponent gives the true power, truncated: 0 unless the base is 1 or -1.
struct IntegerPow : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "integer_pow";
  static constexpr bool is_costly = true;

  static constexpr std::uint64_t eval(std::integral auto base, std::integral auto exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    std::uint64_t result = 1, power = wrapping(base);
    for (std::uint64_t bits = wrapping(exponent); bits != 0; bits >>= 1U, power *= power) {
      if ((bits & 1U) != 0) result *= power;
    }
    return result;
  }
};

using IntegerOps = boost::hana::basic_tuple<IntegerDivide, FloatRemainder, TruncDivide, Fmod, Remainder,
                                            FloorDivide, ShiftLeft, ShiftRight, IntegerPow>;

template <class Op, class A, class B>
constexpr auto shift(A&& x, B&& count) {
  static_assert(IntegerTensor<A> || IntegerTensor<B>,
                "sinter: << and >> shift integer tensors. Use cast<int>(x) first.");
  return dispatch<Op>(Location{}, static_cast<A&&>(x), static_cast<B&&>(count));
}

}  // namespace sinter::ir

namespace sinter {

// For all four, an integer divisor of 0 throws an `Error` at the next read, and the lowest integer
// divided by -1 wraps to itself.

/// `a / b` rounded down, as Python's `//`. It pairs with `remainder`.
SINTER_BINARY_FUNCTION(floor_divide, FloorDivide)
/// What `floor_divide` leaves, with the sign of `b`: Python's `%`, and not `std::remainder`.
SINTER_BINARY_FUNCTION(remainder, Remainder)
/// `a / b` rounded towards zero, as C++ divides integers. It pairs with `fmod`.
SINTER_BINARY_FUNCTION(trunc_divide, TruncDivide)
/// What `trunc_divide` leaves, with the sign of `a`: C++'s `%`.
SINTER_BINARY_FUNCTION(fmod, Fmod)

/// A count that is negative, or the type's width or more, shifts every bit out and gives 0.
template <class A, class B>
  requires ir::Operands<A, B>
constexpr auto operator<<(A&& x, B&& count) {
  return ir::shift<ir::ShiftLeft>(static_cast<A&&>(x), static_cast<B&&>(count));
}

/// Copies the sign bit. A count that is negative, or the type's width or more, gives 0 or -1.
template <class A, class B>
  requires ir::Operands<A, B>
constexpr auto operator>>(A&& x, B&& count) {
  return ir::shift<ir::ShiftRight>(static_cast<A&&>(x), static_cast<B&&>(count));
}

}  // namespace sinter
