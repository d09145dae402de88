// Mathematical functions and activations.
//
// To add one, declare it here and give it a `slope` in autodiff/slopes.hpp. Either `define` it from other
// ops, or name it after a C math function and say what it means in `eval`.
#pragma once

#include <sinter/ir/ops/arithmetic.hpp>
#include <sinter/ir/ops/integer.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <cmath>
#include <numbers>

namespace sinter::ir {

template <int Arity = 1>
struct Transcendental : Elementwise<Arity> {
  static constexpr bool is_costly = true;
};

struct Abs : Elementwise<1, Domain::numeric> {
  static constexpr std::string_view name = "abs";
  static double eval(double x) { return std::fabs(x); }
  static auto eval(std::int64_t x) { return x < 0 ? -wrapping(x) : wrapping(x); }
};

struct Exp : Transcendental<> {
  static constexpr std::string_view name = "exp";
  static double eval(double x) { return std::exp(x); }
};

struct Expm1 : Transcendental<> {
  static constexpr std::string_view name = "expm1";
  static double eval(double x) { return std::expm1(x); }
};

struct Log : Transcendental<> {
  static constexpr std::string_view name = "log";
  static double eval(double x) { return std::log(x); }
};

struct Log1p : Transcendental<> {
  static constexpr std::string_view name = "log1p";
  static double eval(double x) { return std::log1p(x); }
};

struct Log2 : Transcendental<> {
  static constexpr std::string_view name = "log2";
  static double eval(double x) { return std::log2(x); }
};

struct Log10 : Transcendental<> {
  static constexpr std::string_view name = "log10";
  static double eval(double x) { return std::log10(x); }
};

struct Sqrt : Transcendental<> {
  static constexpr std::string_view name = "sqrt";
  static double eval(double x) { return std::sqrt(x); }
};

struct Sin : Transcendental<> {
  static constexpr std::string_view name = "sin";
  static double eval(double x) { return std::sin(x); }
};

struct Cos : Transcendental<> {
  static constexpr std::string_view name = "cos";
  static double eval(double x) { return std::cos(x); }
};

struct Tanh : Transcendental<> {
  static constexpr std::string_view name = "tanh";
  static double eval(double x) { return std::tanh(x); }
};

struct Erf : Transcendental<> {
  static constexpr std::string_view name = "erf";
  static double eval(double x) { return std::erf(x); }
};

struct Erfc : Transcendental<> {
  static constexpr std::string_view name = "erfc";
  static double eval(double x) { return std::erfc(x); }
};

struct Pow : Transcendental<2> {
  static constexpr std::string_view name = "pow";
  static double eval(double base, double exponent) { return std::pow(base, exponent); }
};

struct Square : Elementwise<1, Domain::numeric> {
  static constexpr std::string_view name = "square";
  static constexpr auto define(auto x) { return x * x; }
};

struct Rsqrt : Elementwise<1> {
  static constexpr std::string_view name = "rsqrt";
  static constexpr auto define(auto x) { return 1 / sqrt(x); }
};

struct Reciprocal : Elementwise<1> {
  static constexpr std::string_view name = "reciprocal";
  static constexpr auto define(auto x) { return 1 / x; }
};

struct LogAddExp : Elementwise<2> {
  static constexpr std::string_view name = "logaddexp";

  /// Equal infinities have no difference.
  static constexpr auto define(auto a, auto b) {
    return maximum(a, b) + log1p(exp(where(a == b, 0, -abs(a - b))));
  }
};

struct Sigmoid : Elementwise<1> {
  static constexpr std::string_view name = "sigmoid";

  /// `exp(-x)` would overflow while the result is still a denormal.
  static constexpr auto define(auto x) {
    const auto small = exp(-abs(x));
    return where(x < 0, small, 1) / (1 + small);
  }
};

struct Softplus : Elementwise<1> {
  static constexpr std::string_view name = "softplus";
  static constexpr auto define(auto x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
};

struct Relu : Elementwise<1, Domain::numeric> {
  static constexpr std::string_view name = "relu";
  static constexpr auto define(auto x) { return maximum(x, 0); }
};

struct Elu : Elementwise<2> {
  static constexpr std::string_view name = "elu";
  static constexpr auto define(auto x, auto alpha) { return where(x > 0, x, alpha * expm1(x)); }
};

struct Silu : Elementwise<1> {
  static constexpr std::string_view name = "silu";
  static constexpr auto define(auto x) { return x * sigmoid(x); }
};

struct Gelu : Elementwise<1> {
  static constexpr std::string_view name = "gelu";
  /// The normal distribution function. `1 + erf` would lose the negative tail.
  static constexpr auto gate(auto x) { return 0.5 * op<Erfc>(x * (-1 / std::numbers::sqrt2)); }
  static constexpr auto define(auto x) { return x * gate(x); }
};

struct GeluTanh : Elementwise<1> {
  static constexpr std::string_view name = "gelu_tanh";
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715 * linear;
  /// (1 + tanh(u)) / 2 is sigmoid(2u), which is both cheaper and accurate in the negative tail.
  static constexpr auto gate(auto x) { return sigmoid(x * (linear + cubic * (x * x))); }
  static constexpr auto define(auto x) { return x * gate(x); }
};

using MathOps = boost::hana::basic_tuple<Abs, Exp, Expm1, Log, Log1p, Log2, Log10, Sqrt, Sin, Cos, Tanh, Erf,
                                         Erfc, Pow, Square, Rsqrt, Reciprocal, LogAddExp, Sigmoid, Softplus,
                                         Relu, Elu, Silu, Gelu, GeluTanh>;

}  // namespace sinter::ir

namespace sinter {

/// The magnitude. Its gradient at 0 is 0.
SINTER_UNARY_FUNCTION(abs, Abs)
/// e to the power of `x`.
SINTER_UNARY_FUNCTION(exp, Exp)
/// `exp(x) - 1`, accurate near 0.
SINTER_UNARY_FUNCTION(expm1, Expm1)
/// The natural logarithm.
SINTER_UNARY_FUNCTION(log, Log)
/// `log(1 + x)`, accurate near 0.
SINTER_UNARY_FUNCTION(log1p, Log1p)
/// The logarithm to base 2.
SINTER_UNARY_FUNCTION(log2, Log2)
/// The logarithm to base 10.
SINTER_UNARY_FUNCTION(log10, Log10)
/// `1 / x`.
SINTER_UNARY_FUNCTION(reciprocal, Reciprocal)
/// The square root; NaN below 0.
SINTER_UNARY_FUNCTION(sqrt, Sqrt)
/// `1 / sqrt(x)`.
SINTER_UNARY_FUNCTION(rsqrt, Rsqrt)
/// `x * x`.
SINTER_UNARY_FUNCTION(square, Square)
/// The sine of an angle in radians.
SINTER_UNARY_FUNCTION(sin, Sin)
/// The cosine of an angle in radians.
SINTER_UNARY_FUNCTION(cos, Cos)
/// The hyperbolic tangent.
SINTER_UNARY_FUNCTION(tanh, Tanh)
/// The error function.
SINTER_UNARY_FUNCTION(erf, Erf)
/// `1 / (1 + exp(-x))` without overflow.
SINTER_UNARY_FUNCTION(sigmoid, Sigmoid)
/// `log(1 + exp(x))` without overflow.
SINTER_UNARY_FUNCTION(softplus, Softplus)
/// `maximum(x, 0)`, but its gradient at 0 is 0.
SINTER_UNARY_FUNCTION(relu, Relu)
/// `x * sigmoid(x)`, also known as swish.
SINTER_UNARY_FUNCTION(silu, Silu)
/// The exact GELU, through the error function.
SINTER_UNARY_FUNCTION(gelu, Gelu)
/// The tanh approximation of GELU, as in GPT-2.
SINTER_UNARY_FUNCTION(gelu_tanh, GeluTanh)
/// `log(exp(a) + exp(b))` without overflow. Where both are -inf, the gradient is 0.
SINTER_BINARY_FUNCTION(logaddexp, LogAddExp)

/// `x` where it is positive, and `alpha * expm1(x)` elsewhere.
template <ir::Operand X, class Alpha = int>
  requires ir::Operands<X, Alpha>
constexpr auto elu(X&& x, Alpha&& alpha = 1, ir::Location at = ir::Location::here()) {
  return ir::dispatch<ir::Elu>(at, static_cast<X&&>(x), static_cast<Alpha&&>(alpha));
}

/// Powers of integers wrap, and a negative one is truncated: 0, unless the base is 1 or -1.
template <class A, class B>
  requires ir::Operands<A, B>
constexpr auto pow(A&& base, B&& exponent, ir::Location at = ir::Location::here()) {
  using Power = ir::OpFor<ir::IntegerPow, ir::Pow, A, B>;
  return ir::dispatch<Power>(at, static_cast<A&&>(base), static_cast<B&&>(exponent));
}

}  // namespace sinter
