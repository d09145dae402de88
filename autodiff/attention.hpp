// The derivatives of attention's ops, in the form that pullbacks.hpp describes. A clue has no gradient.
#pragma once

#include <sinter/ir/builder.hpp>

#include <array>
#include <concepts>

namespace sinter::autodiff {

namespace attention = ir::attention;

constexpr auto pullback(attention::Pairs /*op*/, ir::Slot /*slot*/, auto g, auto /*y*/, auto a, auto b,
                        auto /*clue*/) {
  return std::array{ir::op<attention::Mix>(g, b, b.dtype),
                    ir::op<attention::MixTransposed>(g, a, 0, a.dtype)};
}

constexpr auto pullback(attention::Mix /*op*/, ir::Slot /*slot*/, auto g, auto y, auto weights, auto x) {
  const auto of_weights = ir::op<attention::Pairs>(g, x, y, weights.dtype);
  return std::array{of_weights, ir::op<attention::MixTransposed>(weights, g, of_weights, x.dtype)};
}

constexpr auto pullback(attention::MixTransposed /*op*/, ir::Slot /*slot*/, auto g, auto /*y*/, auto weights,
                        auto x, auto /*clue*/) {
  return std::array{ir::op<attention::Pairs>(x, g, 0, weights.dtype),
                    ir::op<attention::Mix>(weights, g, x.dtype)};
}

// Gradients reach scores only through `Weights`, and so are already zero where a score is hidden.

constexpr auto pullback(attention::Scores /*op*/, ir::Slot /*slot*/, auto g, auto /*y*/, auto /*pairs*/,
                        auto scale, auto mask) {
  return std::array{ir::op<attention::Scores>(g, scale, 0), Symbol{}, ir::op<ir::Cast>(g, mask.dtype)};
}

constexpr auto pullback(attention::Causal /*op*/, ir::Slot /*slot*/, auto g, auto /*y*/, auto /*scores*/) {
  return g;
}

constexpr auto pullback(attention::Weights /*op*/, ir::Slot last, auto g, auto y, auto scores,
                        auto statistics, auto /*dropout*/) {
  return ir::op<attention::ScoreGradient>(y, ir::op<attention::Weights>(scores, statistics, 1, last), g,
                                          last);
}

constexpr auto pullback(attention::ScoreGradient /*op*/, ir::Slot last, auto g, auto /*y*/, auto weights,
                        auto softmax, auto gradient) {
  const auto centred = g - ir::op<ir::Sum>(g * softmax, last);
  return std::array{centred * gradient, -g * ir::op<ir::Sum>(weights * gradient, last), centred * weights};
}

template <class Op>
  requires std::same_as<Op, attention::Statistics> || std::same_as<Op, attention::Dropout>
constexpr auto pullback(Op /*op*/, ir::Slot /*slot*/, auto g, auto /*y*/, auto... /*operands*/) {
  return ir::literal(0, g);
}

}  // namespace sinter::autodiff
