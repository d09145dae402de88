// Operators, comparisons and selection.
#pragma once

#include <sinter/ir/op.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace sinter::ir {

/// `eval` is the op's meaning, on doubles or on 64-bit integers.
template <int Arity, Domain D = Domain::floating>
struct Elementwise : Op<Kind::elementwise, Arity> {
  static constexpr Domain domain = D;

  static Shape shape(const Call& call) {
    Shape result = call[0];
    for (std::size_t i = 1; i < Arity; ++i) result = call.broadcast(result, call[i]);
    return result;
  }
};

/// An op that is constant between its jumps, as every op on integers is. Its slopes are 0.
template <int Arity, Domain D = Domain::floating>
struct Stepwise : Elementwise<Arity, D> {};

template <class X>
concept IntegerTensor = std::integral<typename std::remove_cvref_t<X>::Element> &&
                        !std::same_as<typename std::remove_cvref_t<X>::Element, bool>;

/// For a function that is another op on integer tensors. A definition must name the integer op itself.
template <class OnIntegers, class Otherwise, class... Xs>
using OpFor = std::conditional_t<(IntegerTensor<Xs> || ...), OnIntegers, Otherwise>;

/// Integers wrap, as they do in generated code.
constexpr double wrapping(double x) { return x; }
constexpr std::uint64_t wrapping(std::int64_t x) { return static_cast<std::uint64_t>(x); }

struct Add : Elementwise<2, Domain::numeric> {
  static constexpr std::string_view name = "add", infix = "+";
  static constexpr bool is_commutative = true;
  static constexpr auto eval(auto a, auto b) { return wrapping(a) + wrapping(b); }
};

struct Subtract : Elementwise<2, Domain::numeric> {
  static constexpr std::string_view name = "subtract", infix = "-";
  static constexpr auto eval(auto a, auto b) { return wrapping(a) - wrapping(b); }
};

struct Multiply : Elementwise<2, Domain::numeric> {
  static constexpr std::string_view name = "multiply", infix = "*";
  static constexpr bool is_commutative = true;
  static constexpr auto eval(auto a, auto b) { return wrapping(a) * wrapping(b); }
};

struct Divide : Elementwise<2> {
  static constexpr std::string_view name = "divide", infix = "/";
  static constexpr bool is_costly = true;
  static constexpr double eval(double a, double b) { return a / b; }
};

struct Negative : Elementwise<1, Domain::numeric> {
  static constexpr std::string_view name = "negative", infix = "-";
  static constexpr auto eval(auto x) { return -wrapping(x); }
};

/// An upstream gradient times a partial derivative: zero when the gradient is, whatever the partial.
struct Chain : Elementwise<2> {
  static constexpr std::string_view name = "chain";
  static constexpr double eval(double gradient, double partial) {
    return gradient == 0 ? 0 : gradient * partial;
  }
};

/// `Chain`'s own chain rule. There both factors are gradients, and a zero in either wins.
struct MutualChain : Elementwise<2> {
  static constexpr std::string_view name = "mutual_chain";
  static constexpr auto define(auto a, auto b) { return where(b == 0, 0, op<Chain>(a, b)); }
};

struct Comparison : Elementwise<2, Domain::any> {
  static constexpr bool is_predicate = true;
};

struct Less : Comparison {
  static constexpr std::string_view name = "less", infix = "<";
  static constexpr bool eval(auto a, auto b) { return a < b; }
};

struct LessEqual : Comparison {
  static constexpr std::string_view name = "less_equal", infix = "<=";
  static constexpr bool eval(auto a, auto b) { return a <= b; }
};

struct Equal : Comparison {
  static constexpr std::string_view name = "equal", infix = "==";
  static constexpr bool is_commutative = true;
  static constexpr bool eval(auto a, auto b) { return a == b; }
};

struct NotEqual : Comparison {
  static constexpr std::string_view name = "not_equal", infix = "!=";
  static constexpr bool is_commutative = true;
  static constexpr bool eval(auto a, auto b) { return a != b; }
};

struct LogicalAnd : Elementwise<2, Domain::logical> {
  static constexpr std::string_view name = "logical_and", infix = "&";
  static constexpr bool is_commutative = true;
  static constexpr bool eval(auto a, auto b) { return a != 0 && b != 0; }
};

struct LogicalOr : Elementwise<2, Domain::logical> {
  static constexpr std::string_view name = "logical_or", infix = "|";
  static constexpr bool is_commutative = true;
  static constexpr bool eval(auto a, auto b) { return a != 0 || b != 0; }
};

struct LogicalXor : Elementwise<2, Domain::logical> {
  static constexpr std::string_view name = "logical_xor", infix = "^";
  static constexpr bool is_commutative = true;
  static constexpr bool eval(auto a, auto b) { return a != b; }
};

struct LogicalNot : Elementwise<1, Domain::logical> {
  static constexpr std::string_view name = "logical_not";
  static constexpr auto define(auto x) { return op<Equal>(x, 0); }
};

struct BitwiseAnd : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "bitwise_and", infix = "&";
  static constexpr bool is_commutative = true;
  static constexpr auto eval(std::integral auto a, std::integral auto b) { return a & b; }
};

struct BitwiseOr : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "bitwise_or", infix = "|";
  static constexpr bool is_commutative = true;
  static constexpr auto eval(std::integral auto a, std::integral auto b) { return a | b; }
};

struct BitwiseXor : Stepwise<2, Domain::numeric> {
  static constexpr std::string_view name = "bitwise_xor", infix = "^";
  static constexpr bool is_commutative = true;
  static constexpr auto eval(std::integral auto a, std::integral auto b) { return a ^ b; }
};

struct BitwiseInvert : Stepwise<1, Domain::numeric> {
  static constexpr std::string_view name = "bitwise_invert";
  static constexpr auto define(auto x) { return -x - 1; }
};

struct Where : Elementwise<3, Domain::any> {
  static constexpr std::string_view name = "where";
  static constexpr int conditions = 1;
  static constexpr auto eval(auto condition, auto a, auto b) { return condition != 0 ? a : b; }
};

struct Maximum : Elementwise<2, Domain::any> {
  static constexpr std::string_view name = "maximum";
  static constexpr bool is_commutative = true;
  static auto eval(auto a, auto b) { return a > b || std::isnan(a) ? a : b; }
};

struct Minimum : Elementwise<2, Domain::any> {
  static constexpr std::string_view name = "minimum";
  static constexpr bool is_commutative = true;
  static auto eval(auto a, auto b) { return a < b || std::isnan(a) ? a : b; }
};

struct Clip : Elementwise<3, Domain::numeric> {
  static constexpr std::string_view name = "clip";
  static constexpr auto define(auto x, auto low, auto high) { return minimum(maximum(x, low), high); }
};

/// The conversion is the store into the instruction's type.
struct Cast : Elementwise<1, Domain::any> {
  static constexpr std::string_view name = "cast";
  static constexpr auto eval(auto x) { return x; }
};

/// A float as an operand among halves. Like the result of any op on them, it is not rounded until it is
/// stored.
struct DeferredCast : Elementwise<1> {
  static constexpr std::string_view name = "deferred_cast";
  static constexpr double eval(double x) { return x; }
};

struct StopGradient : Elementwise<1, Domain::any> {
  static constexpr std::string_view name = "stop_gradient";
  static constexpr auto define(auto x) { return x; }
};

using ArithmeticOps =
    boost::hana::basic_tuple<Add, Subtract, Multiply, Divide, Negative, Chain, MutualChain, Less, LessEqual,
                             Equal, NotEqual, LogicalAnd, LogicalOr, LogicalXor, LogicalNot, BitwiseAnd,
                             BitwiseOr, BitwiseXor, BitwiseInvert, Where, Maximum, Minimum, Clip, Cast,
                             DeferredCast, StopGradient>;

}  // namespace sinter::ir

// Functions are constrained templates, so that they coexist with those of `std` and of C.
#define SINTER_UNARY_FUNCTION(function, Op)                                \
  template <ir::Operand X>                                                 \
  constexpr auto function(X&& x, ir::Location at = ir::Location::here()) { \
    return ir::dispatch<ir::Op>(at, static_cast<X&&>(x));                  \
  }

#define SINTER_BINARY_FUNCTION(function, Op)                                      \
  template <class A, class B>                                                     \
    requires ir::Operands<A, B>                                                   \
  constexpr auto function(A&& a, B&& b, ir::Location at = ir::Location::here()) { \
    return ir::dispatch<ir::Op>(at, static_cast<A&&>(a), static_cast<B&&>(b));    \
  }

// An operator can have no default argument, so its errors cannot name the user's line.
#define SINTER_OPERATOR(symbol, Op, first, second)                                   \
  template <class A, class B>                                                        \
    requires ir::Operands<A, B>                                                      \
  constexpr auto operator symbol(A&& a, B&& b) {                                     \
    return ir::dispatch<ir::Op>(ir::Location{}, static_cast<decltype(first)>(first), \
                                static_cast<decltype(second)>(second));              \
  }

#define SINTER_PREFIX_OPERATOR(symbol, Op)                            \
  template <ir::Operand X>                                            \
  constexpr auto operator symbol(X&& x) {                             \
    return ir::dispatch<ir::Op>(ir::Location{}, static_cast<X&&>(x)); \
  }

#define SINTER_BITWISE_OPERATOR(symbol, OnIntegers, OnBools)                           \
  template <class A, class B>                                                          \
    requires ir::Operands<A, B>                                                        \
  constexpr auto operator symbol(A&& a, B&& b) {                                       \
    using Op = ir::OpFor<ir::OnIntegers, ir::OnBools, A, B>;                           \
    return ir::dispatch<Op>(ir::Location{}, static_cast<A&&>(a), static_cast<B&&>(b)); \
  }

namespace sinter {

SINTER_OPERATOR(+, Add, a, b)
SINTER_OPERATOR(-, Subtract, a, b)
SINTER_OPERATOR(*, Multiply, a, b)
SINTER_OPERATOR(/, Divide, a, b)
SINTER_OPERATOR(<, Less, a, b)
SINTER_OPERATOR(>, Less, b, a)
SINTER_OPERATOR(<=, LessEqual, a, b)
SINTER_OPERATOR(>=, LessEqual, b, a)
SINTER_OPERATOR(==, Equal, a, b)
SINTER_OPERATOR(!=, NotEqual, a, b)
SINTER_OPERATOR(&&, LogicalAnd, a, b)
SINTER_OPERATOR(||, LogicalOr, a, b)
SINTER_BITWISE_OPERATOR(&, BitwiseAnd, LogicalAnd)
SINTER_BITWISE_OPERATOR(|, BitwiseOr, LogicalOr)
SINTER_BITWISE_OPERATOR(^, BitwiseXor, LogicalXor)
SINTER_PREFIX_OPERATOR(+, Cast)
SINTER_PREFIX_OPERATOR(-, Negative)
SINTER_PREFIX_OPERATOR(!, LogicalNot)

/// Flips each bit of an integer. Of a bool it is `!`, as in NumPy.
template <ir::Operand X>
constexpr auto operator~(X&& x) {
  return ir::dispatch<ir::OpFor<ir::BitwiseInvert, ir::LogicalNot, X>>(ir::Location{}, static_cast<X&&>(x));
}

/// The larger of two values; NaN if either is. A tie shares the gradient equally.
SINTER_BINARY_FUNCTION(maximum, Maximum)
/// The smaller of two values; NaN if either is. A tie shares the gradient equally.
SINTER_BINARY_FUNCTION(minimum, Minimum)
/// `x`, as a constant to differentiation.
SINTER_UNARY_FUNCTION(stop_gradient, StopGradient)

/// `a` where `condition` holds and `b` elsewhere. The branch not taken cannot spoil the gradient.
template <ir::Operand C, class A, class B>
  requires ir::Operands<C, A, B>
constexpr auto where(C&& condition, A&& a, B&& b, ir::Location at = ir::Location::here()) {
  return ir::dispatch<ir::Where>(at, static_cast<C&&>(condition), static_cast<A&&>(a), static_cast<B&&>(b));
}

/// `x` limited to [low, high]. The gradient passes at the bounds too.
template <ir::Operand X, class Low, class High>
  requires ir::Operands<X, Low, High>
constexpr auto clip(X&& x, Low&& low, High&& high, ir::Location at = ir::Location::here()) {
  return ir::dispatch<ir::Clip>(at, static_cast<X&&>(x), static_cast<Low&&>(low), static_cast<High&&>(high));
}

}  // namespace sinter

#undef SINTER_OPERATOR
#undef SINTER_PREFIX_OPERATOR
#undef SINTER_BITWISE_OPERATOR
