// The partial derivatives of the elementwise ops.
//
// `slope(op, y, operands...)` gives dy/d(operand) for each operand, where y is the op's result. Multiplying
// by the upstream gradient and undoing broadcasting happen once, in differentiate.hpp. A literal 0, alone or
// as a branch of `where`, stops even an infinite gradient. Ties and kinks follow PyTorch.
#pragma once

#include <sinter/ir/builder.hpp>

#include <array>
#include <limits>
#include <numbers>

namespace sinter::autodiff {

/// `value` where `condition` holds, and 0 elsewhere.
constexpr auto only_if(auto condition, double value, auto like) {
  return where(condition, ir::literal(value, like), 0);
}

/// The slope of maximum or minimum in one operand: all if it wins, half in a tie.
constexpr auto share(auto loses, auto ties, auto y) {
  return where(loses, 0, where(ties, ir::literal(0.5, y), 1));
}

// clang-format off
constexpr auto slope(ir::Add,          auto y, auto, auto)     { return std::array{ir::literal(1, y), ir::literal(1, y)}; }
constexpr auto slope(ir::Subtract,     auto y, auto, auto)     { return std::array{ir::literal(1, y), ir::literal(-1, y)}; }
constexpr auto slope(ir::Multiply,     auto,   auto a, auto b) { return std::array{b, a}; }
constexpr auto slope(ir::Chain,        auto,   auto a, auto b) { return std::array{b, a}; }
constexpr auto slope(ir::MutualChain,  auto,   auto a, auto b) { return std::array{b, a}; }
constexpr auto slope(ir::Divide,       auto y, auto,   auto b) { return std::array{1 / b, -y / b}; }
constexpr auto slope(ir::Maximum,      auto y, auto a, auto b) { return std::array{share(a < b, a == b, y), share(b < a, a == b, y)}; }
constexpr auto slope(ir::Minimum,      auto y, auto a, auto b) { return std::array{share(b < a, a == b, y), share(a < b, a == b, y)}; }
constexpr auto slope(ir::Copysign,     auto y, auto a, auto b) { return std::array{sign(a) * copysign(1, b), ir::literal(0, y)}; }
constexpr auto slope(ir::NextAfter,    auto y, auto a, auto b) { return std::array{only_if(a != b, 1, y), ir::literal(0, y)}; }
constexpr auto slope(ir::Fmod,         auto y, auto a, auto b) { return std::array{ir::literal(1, y), -trunc_divide(a, b)}; }
constexpr auto slope(ir::Remainder,    auto y, auto a, auto b) { return std::array{ir::literal(1, y), -floor_divide(a, b)}; }
constexpr auto slope(ir::Hypot,        auto y, auto a, auto b) { return std::array{where(y == 0, 0, a / y), where(y == 0, 0, b / y)}; }
constexpr auto slope(ir::Negative,     auto y, auto)   { return ir::literal(-1, y); }
constexpr auto slope(ir::Cast,         auto y, auto)   { return ir::literal(1, y); }
constexpr auto slope(ir::DeferredCast, auto y, auto)   { return ir::literal(1, y); }
constexpr auto slope(ir::StopGradient, auto y, auto)   { return ir::literal(0, y); }
constexpr auto slope(ir::Abs,          auto y, auto x) { return where(x == 0, 0, where(x < 0, ir::literal(-1, y), 1)); }
constexpr auto slope(ir::Exp,          auto y, auto)   { return y; }
constexpr auto slope(ir::Expm1,        auto,   auto x) { return exp(x); }
constexpr auto slope(ir::Log,          auto,   auto x) { return 1 / x; }
constexpr auto slope(ir::Log1p,        auto,   auto x) { return 1 / (1 + x); }
constexpr auto slope(ir::Log2,         auto,   auto x) { return std::numbers::log2e / x; }
constexpr auto slope(ir::Log10,        auto,   auto x) { return std::numbers::log10e / x; }
constexpr auto slope(ir::Sqrt,         auto y, auto)   { return 0.5 / y; }
constexpr auto slope(ir::Rsqrt,        auto y, auto)   { return -0.5 * y * y * y; }
constexpr auto slope(ir::Square,       auto,   auto x) { return 2 * x; }
constexpr auto slope(ir::Sin,          auto,   auto x) { return cos(x); }
constexpr auto slope(ir::Cos,          auto,   auto x) { return -sin(x); }
constexpr auto slope(ir::Tan,          auto y, auto)   { return 1 + y * y; }
constexpr auto slope(ir::Asin,         auto,   auto x) { return rsqrt((1 - x) * (1 + x)); }
constexpr auto slope(ir::Acos,         auto,   auto x) { return -rsqrt((1 - x) * (1 + x)); }
constexpr auto slope(ir::Atan,         auto,   auto x) { return 1 / (1 + x * x); }
constexpr auto slope(ir::Sinh,         auto,   auto x) { return cosh(x); }
constexpr auto slope(ir::Cosh,         auto,   auto x) { return sinh(x); }
constexpr auto slope(ir::Tanh,         auto y, auto)   { return 1 - y * y; }
constexpr auto slope(ir::Asinh,        auto,   auto x) { return rsqrt(1 + x * x); }
constexpr auto slope(ir::Acosh,        auto,   auto x) { return rsqrt((x - 1) * (x + 1)); }
constexpr auto slope(ir::Atanh,        auto,   auto x) { return 1 / ((1 - x) * (1 + x)); }
constexpr auto slope(ir::Erf,          auto,   auto x) { return 2 * std::numbers::inv_sqrtpi * exp(-(x * x)); }
constexpr auto slope(ir::Erfc,         auto,   auto x) { return -2 * std::numbers::inv_sqrtpi * exp(-(x * x)); }
constexpr auto slope(ir::Sigmoid,      auto y, auto)   { return y * (1 - y); }
constexpr auto slope(ir::Softplus,     auto,   auto x) { return sigmoid(x); }
constexpr auto slope(ir::Relu,         auto y, auto)   { return where(y <= 0, 0, ir::literal(1, y)); }
constexpr auto slope(ir::Silu,         auto y, auto x) { return sigmoid(x) + y * (1 - sigmoid(x)); }
// clang-format on

template <int Arity, ir::Domain D>
constexpr auto slope(ir::Stepwise<Arity, D> /*op*/, auto /*y*/, auto... operands) {
  return std::array{ir::literal(0, operands)...};
}

constexpr auto slope(ir::Gelu /*op*/, auto /*y*/, auto x) {
  return ir::Gelu::gate(x) + x * (std::numbers::inv_sqrtpi / std::numbers::sqrt2 * exp(-0.5 * (x * x)));
}

constexpr auto slope(ir::GeluTanh /*op*/, auto y, auto x) {
  const auto gate = ir::GeluTanh::gate(x);
  // Where the gate has saturated, x * x may have overflowed.
  return gate + ir::op<ir::Chain>(y * (1 - gate), ir::GeluTanh::linear + 3 * ir::GeluTanh::cubic * (x * x));
}

constexpr auto slope(ir::Pow /*op*/, auto y, auto base, auto exponent) {
  return std::array{where(exponent == 0, 0, exponent * pow(base, exponent - 1)),
                    where((base == 0) & (exponent >= 0), 0, y * log(base))};
}

constexpr auto slope(ir::Atan2 /*op*/, auto /*y*/, auto a, auto b) {
  const auto squares = a * a + b * b;
  return std::array{where(squares == 0, 0, b / squares), where(squares == 0, 0, -a / squares)};
}

constexpr auto slope(ir::LogAddExp /*op*/, auto y, auto a, auto b) {
  const auto is_empty = y == -std::numeric_limits<double>::infinity();
  return std::array{where(is_empty, 0, sigmoid(a - b)), where(is_empty, 0, sigmoid(b - a))};
}

constexpr auto slope(ir::WithSlope /*op*/, auto y, auto /*value*/, auto /*x*/, auto given) {
  return std::array{ir::literal(1, y), given, ir::literal(0, y)};
}

constexpr auto slope(ir::Where /*op*/, auto y, auto condition, auto /*a*/, auto /*b*/) {
  return std::array{ir::literal(0, y), only_if(condition, 1, y), where(condition, 0, ir::literal(1, y))};
}

constexpr auto slope(ir::Clip /*op*/, auto y, auto x, auto low, auto high) {
  return std::array{only_if((x >= low) & (x <= high), 1, y), only_if((x < low) & (low < high), 1, y),
                    only_if((x > high) | (high < low), 1, y)};
}

}  // namespace sinter::autodiff
