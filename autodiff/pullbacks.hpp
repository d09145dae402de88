// The derivatives of the ops that are not elementwise.
//
// `pullback(op, slot, g, y, operands...)` gives the gradient of the first operand, or an array with those of
// the first few, where y is the op's result and g its gradient. Each has exactly its operand's shape.
// A composite op with no rule here is differentiated through its definition.
#pragma once

#include <sinter/ir/builder.hpp>

#include <array>
#include <concepts>

namespace sinter::autodiff {

using ir::op;
using ir::Slot;

constexpr auto zeros_like(auto x) { return op<ir::BroadcastLike>(ir::literal(0, x), x); }

// clang-format off
constexpr auto pullback(ir::Permute,       Slot s, auto g, auto, auto)           { return op<ir::Unpermute>(g, s); }
constexpr auto pullback(ir::Unpermute,     Slot s, auto g, auto, auto)           { return op<ir::Permute>(g, s); }
constexpr auto pullback(ir::Transpose,     Slot,   auto g, auto, auto)           { return op<ir::Transpose>(g); }
constexpr auto pullback(ir::Flip,          Slot s, auto g, auto, auto)           { return op<ir::Flip>(g, s); }
constexpr auto pullback(ir::Slice,         Slot s, auto g, auto, auto x)         { return op<ir::Unslice>(g, x, s); }
constexpr auto pullback(ir::Unslice,       Slot s, auto g, auto, auto, auto)     { return op<ir::Slice>(g, s); }
constexpr auto pullback(ir::BroadcastTo,   Slot,   auto g, auto, auto x)         { return op<ir::SumTo>(g, x); }
constexpr auto pullback(ir::BroadcastLike, Slot,   auto g, auto, auto x, auto)   { return op<ir::SumTo>(g, x); }
constexpr auto pullback(ir::SumTo,         Slot,   auto g, auto, auto x, auto)   { return op<ir::BroadcastLike>(g, x); }
constexpr auto pullback(ir::Sum,           Slot s, auto g, auto, auto x)         { return op<ir::BroadcastLike>(op<ir::KeepDims>(g, x, s), x); }
constexpr auto pullback(ir::Gather,        Slot s, auto g, auto, auto x, auto i) { return op<ir::ScatterAdd>(g, i, x, s); }
constexpr auto pullback(ir::ScatterAdd,    Slot s, auto g, auto, auto, auto i, auto) { return op<ir::Gather>(g, i, s); }
constexpr auto pullback(ir::Concat,        Slot s, auto g, auto, auto a, auto)   { return std::array{op<ir::Head>(g, a, s), op<ir::Tail>(g, a, s)}; }
constexpr auto pullback(ir::Head,          Slot s, auto g, auto, auto x, auto a) { return op<ir::Concat>(g, zeros_like(op<ir::Tail>(x, a, s)), s); }
constexpr auto pullback(ir::Tail,          Slot s, auto g, auto, auto, auto a)   { return op<ir::Concat>(zeros_like(a), g, s); }
constexpr auto pullback(ir::Afresh,        Slot,   auto g, auto, auto, auto)     { return g; }

constexpr auto pullback(ir::Convolve,           Slot s, auto g, auto, auto x, auto w) { return std::array{op<ir::ConvolveTransposed>(g, w, s), op<ir::FilterGradient>(x, g, s)}; }
constexpr auto pullback(ir::ConvolveTransposed, Slot s, auto g, auto, auto y, auto w) { return std::array{op<ir::Convolve>(g, w, s), op<ir::FilterGradient>(g, y, s)}; }
constexpr auto pullback(ir::FilterGradient,     Slot s, auto g, auto, auto x, auto y) { return std::array{op<ir::ConvolveTransposed>(y, g, s), op<ir::Convolve>(x, g, s)}; }
constexpr auto pullback(ir::PickAtMaxima,       Slot s, auto g, auto, auto, auto x)   { return op<ir::AddAtMaxima>(g, x, s); }
constexpr auto pullback(ir::AddAtMaxima,        Slot s, auto g, auto, auto, auto x)   { return op<ir::PickAtMaxima>(g, x, s); }
constexpr auto pullback(ir::AveragePool,        Slot s, auto g, auto, auto)           { return op<ir::AverageUnpool>(g, s); }
constexpr auto pullback(ir::AverageUnpool,      Slot s, auto g, auto, auto)           { return op<ir::AveragePool>(g, s); }

constexpr auto pullback(ir::Communicate,     Slot s, auto g, auto, auto, auto) { return op<ir::CommunicateBack>(g, g, s); }
constexpr auto pullback(ir::CommunicateBack, Slot s, auto g, auto, auto, auto) { return op<ir::Communicate>(g, g, s); }
// clang-format on

template <class Op>
  requires(Op::kind == ir::Kind::reshape)
constexpr auto pullback(Op /*op*/, Slot /*slot*/, auto g, auto /*y*/, auto x, auto... /*shapes*/) {
  return op<ir::ReshapeLike>(g, x);
}

constexpr auto pullback(ir::Put /*op*/, Slot axis, auto g, auto /*y*/, auto values, auto indices,
                        auto /*x*/) {
  return std::array{op<ir::Gather>(g, indices, axis), Symbol{},
                    op<ir::Put>(zeros_like(values), indices, g, axis)};
}

/// No gradient flows through a write to a variable.
constexpr auto pullback(ir::Commit /*op*/, Slot /*slot*/, auto g, auto /*y*/, auto /*now*/, auto /*old*/) {
  return ir::literal(0, g);
}

constexpr auto pullback(ir::MatrixProduct /*op*/, Slot /*slot*/, auto g, auto /*y*/, auto a, auto b) {
  return std::array{op<ir::SumTo>(op<ir::MatrixProduct>(g, op<ir::Transpose>(b)), a),
                    op<ir::SumTo>(op<ir::MatrixProduct>(op<ir::Transpose>(a), g), b)};
}

/// Tied winners share the gradient equally. A NaN is a winner.
template <class Op>
  requires std::same_as<Op, ir::Max> || std::same_as<Op, ir::Min>
constexpr auto pullback(Op /*op*/, Slot axes, auto g, auto y, auto x) {
  const auto wins = (x == op<ir::KeepDims>(y, x, axes)) | op<ir::NotEqual>(x, x);
  const auto winners = op<ir::Sum>(op<ir::Cast>(wins, x.dtype), axes);
  return where(wins, op<ir::KeepDims>(g / winners, x, axes), 0);
}

/// The product of the other elements. Zeros are factored out, so that nothing is divided by one.
constexpr auto pullback(ir::Prod /*op*/, Slot axes, auto g, auto /*y*/, auto x) {
  const auto is_zero = x == 0;
  const auto nonzero = where(is_zero, 1, x), zero = where(is_zero, x, 0),
             flag = op<ir::Cast>(is_zero, x.dtype);
  const auto other_zeros = ir::along<ir::Sum>(axes, flag) - flag;
  // A lone other zero is kept as a factor, though its value is known, for the second derivative's sake.
  const auto zero_factor =
      where(other_zeros == 0, 1, where(other_zeros == 1, ir::along<ir::Sum>(axes, zero) - zero, 0));
  return op<ir::Chain>(op<ir::KeepDims>(g, x, axes),
                       ir::along<ir::Prod>(axes, nonzero) / nonzero * zero_factor);
}

/// Each element plus all after it.
constexpr auto sum_onwards(Slot axis, auto x) {
  return op<ir::Flip>(op<ir::Cumsum>(op<ir::Flip>(x, axis), axis), axis);
}

constexpr auto pullback(ir::Cumsum /*op*/, Slot axis, auto g, auto /*y*/, auto /*x*/) {
  return sum_onwards(axis, g);
}

/// A row's first zero is factored out, so that nothing is divided by it. Past it, only a second derivative is
/// not 0.
constexpr auto pullback(ir::Cumprod /*op*/, Slot axis, auto g, auto /*y*/, auto x) {
  const auto zeros_so_far = op<ir::Cumsum>(op<ir::Cast>(x == 0, x.dtype), axis);
  const auto is_first_zero = (x == 0) & (zeros_so_far == 1);
  const auto rest = where(is_first_zero, 1, x), zero = ir::along<ir::Sum>(axis, where(is_first_zero, x, 0));
  const auto terms = op<ir::Chain>(g, op<ir::Cumprod>(rest, axis));
  const auto others =
      sum_onwards(axis, where(zeros_so_far == 0, terms, terms * zero)) / where(rest == 0, 1, rest);
  return where(is_first_zero, sum_onwards(axis, terms), others);
}

constexpr auto pullback(ir::LogSumExp /*op*/, Slot axes, auto g, auto y, auto x) {
  const auto total = op<ir::KeepDims>(y, x, axes);
  return where(total == -ir::infinity, 0,
               op<ir::Chain>(op<ir::KeepDims>(g, x, axes), op<ir::Softmax>(x, axes)));
}

constexpr auto pullback(ir::Softmax /*op*/, Slot axis, auto g, auto y, auto /*x*/) {
  return op<ir::Chain>(g - ir::along<ir::Sum>(axis, op<ir::Chain>(g, y)), y);
}

constexpr auto pullback(ir::LogSoftmax /*op*/, Slot axis, auto g, auto y, auto /*x*/) {
  return g - op<ir::Chain>(ir::along<ir::Sum>(axis, g), exp(y));
}

constexpr auto pullback(ir::CrossEntropy /*op*/, Slot axis, auto g, auto /*y*/, auto logits, auto labels) {
  const auto target = op<ir::Cast>(ir::CrossEntropy::is_label(axis, logits, labels), logits.dtype);
  return op<ir::Chain>(g, op<ir::Softmax>(logits, axis) - target);
}

}  // namespace sinter::autodiff
