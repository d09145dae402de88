// Reverse-mode differentiation, Program to Program. The C++ compiler runs it for every statement and
// formula; the runtime runs the same code for higher orders and for compiled functions.
#pragma once

#include <sinter/autodiff/attention.hpp>
#include <sinter/autodiff/pullbacks.hpp>
#include <sinter/autodiff/simplify.hpp>
#include <sinter/autodiff/slopes.hpp>
#include <sinter/ir/expand.hpp>

#include <array>
#include <concepts>

namespace sinter::autodiff {

template <class Op, class... Xs>
concept HasRuleFor = requires(Symbol y, Xs... operands) { slope(Op{}, y, operands...); } ||
                     requires(Symbol y, Xs... operands) { pullback(Op{}, Slot{}, y, y, operands...); };

template <class Op>
concept HasRule =
    (Op::arity == 1 && HasRuleFor<Op, Symbol>) || (Op::arity == 2 && HasRuleFor<Op, Symbol, Symbol>) ||
    (Op::arity == 3 && HasRuleFor<Op, Symbol, Symbol, Symbol>);

/// An op that no gradient can reach or leave: it gives or takes only bools and integers, or reads no data.
template <class Op>
concept Discrete =
    Op::reads == 0 || Op::is_predicate || Op::domain == ir::Domain::logical ||
    std::same_as<Op, ir::CheckIndex> || std::same_as<Op, ir::Uniform> ||
    std::derived_from<Op, ir::Distribution> || std::same_as<Op, ir::ArgMax> || std::same_as<Op, ir::ArgMin> ||
    std::same_as<Op, ir::ArgSort> || std::same_as<Op, ir::ArgSortDescending>;

/// Whether broadcasting can occur. In a formula every value is, in effect, a scalar.
enum class Values { tensors, scalars };

/// The gradient of each operand of one instruction; `id` is `none` where there is none.
using Gradients = std::array<Symbol, ir::max_arity>;

constexpr Gradients as_gradients(Symbol first) { return {first}; }

template <std::size_t N>
constexpr Gradients as_gradients(const std::array<Symbol, N>& some) {
  Gradients all;
  for (std::size_t i = 0; i < N; ++i) all[i] = some[i];
  return all;
}

/// The chain rule for one factor. A literal zero in `partial` becomes a selection, not a product.
constexpr Symbol times(Symbol gradient, Symbol partial) {
  ir::Builder& builder = *gradient.builder;
  const ir::Instruction factor = builder[partial.id];
  if (factor.is_constant(0)) return partial;
  if (factor.is_constant(1)) return gradient;
  if (factor.is<ir::Where>() &&
      (builder[factor.operands[1]].is_constant(0) || builder[factor.operands[2]].is_constant(0))) {
    const Symbol taken = times(gradient, builder.symbol(factor.operands[1]));
    return where(builder.symbol(factor.operands[0]), taken,
                 times(gradient, builder.symbol(factor.operands[2])));
  }
  return op<ir::Chain>(gradient, partial);
}

/// Applies an op's rule. For an elementwise op the result is still only the slopes.
template <class Op>
constexpr Gradients apply_rule(Symbol y, Symbol gradient) {
  static_assert(
      HasRule<Op> || Discrete<Op> || ir::Defined<Op>,
      "This op has no derivative. Add a slope to autodiff/slopes.hpp or a rule to autodiff/pullbacks.hpp.");
  if constexpr (HasRule<Op>) {
    const ir::Instruction instruction = (*y.builder)[y.id];
    return ir::with_operands<Op>(*y.builder, instruction, [&](auto... operands) {
      if constexpr (Op::kind == ir::Kind::elementwise) {
        return as_gradients(slope(Op{}, y, operands...));
      } else {
        return as_gradients(pullback(Op{}, Slot{instruction.slot}, gradient, y, operands...));
      }
    });
  }
  return {};
}

inline constexpr auto rules = ir::tabulate([]<class Op>(Op) { return &apply_rule<Op>; });

struct KeepDifferentiable {
  template <class Op>
  static constexpr bool op = HasRule<Op> || Discrete<Op>;
};

/// One backward sweep over the instructions that a builder holds so far.
class Sweep {
 public:
  constexpr Sweep(ir::Builder& builder, const ir::Flags& wanted_inputs, Values values)
      : builder_(builder), values_(values), gradients_(ir::Ids::filled(builder.program().size(), ir::none)) {
    for (const ir::Instruction& instruction : builder.program().instructions) {
      bool active = instruction.is<ir::Input>() && wanted_inputs[instruction.slot];
      for (const int operand : instruction.read_operands()) active = active || active_[operand];
      if (instruction.is<ir::Redirect>()) active = active || active_[instruction.operands[1]];
      active_.push_back(active && ir::is_floating(instruction.dtype));
    }
  }

  constexpr void accumulate(int id, Symbol gradient) {
    if (!active_[id]) return;
    gradients_[id] =
        gradients_[id] == ir::none ? gradient.id : (builder_.symbol(gradients_[id]) + gradient).id;
  }

  /// Returns the gradient of each of the first `inputs` inputs, or `none`.
  constexpr ir::Ids run(int inputs) {
    ir::Ids result = ir::Ids::filled(inputs, ir::none);
    for (int id = gradients_.size() - 1; id >= 0; --id) {
      if (gradients_[id] == ir::none) continue;
      if (builder_[id].is<ir::Input>()) {
        result[builder_[id].slot] = gradients_[id];
      } else {
        propagate(builder_.symbol(id), builder_.symbol(gradients_[id]));
      }
    }
    return result;
  }

 private:
  constexpr void propagate(Symbol y, Symbol upstream) {
    const ir::Instruction instruction = builder_[y.id];
    builder_.origin = instruction.origin > 0 ? -instruction.origin : instruction.origin;
    if (instruction.is<ir::Redirect>()) return redirect(instruction, upstream);
    const ir::OpInfo& about = ir::info(instruction.op);
    const Gradients results = rules[static_cast<std::size_t>(instruction.op)](y, upstream);
    for (int i = 0; i < about.reads; ++i) {
      const Symbol x = builder_.symbol(instruction.operands[i]);
      Symbol gradient = results[static_cast<std::size_t>(i)];
      if (!active_[x.id] || gradient.id == ir::none || builder_[gradient.id].is_constant(0)) continue;
      if (about.kind == ir::Kind::elementwise) {
        const bool is_gradient = instruction.is<ir::MutualChain>() || (instruction.is<ir::Chain>() && i == 1);
        gradient = is_gradient && values_ == Values::tensors
                       ? op<ir::MutualChain>(upstream, gradient)
                       : op<ir::Cast>(times(upstream, gradient), x.dtype);
        if (about.arity > 1 && values_ == Values::tensors) gradient = op<ir::SumTo>(gradient, x);
      }
      accumulate(x.id, gradient);
    }
  }

  /// Copies the instructions that lead from the placeholder to the custom gradient, starting from `upstream`.
  constexpr void redirect(const ir::Instruction& link, Symbol upstream) {
    const int x = link.operands[1], dx = link.operands[2];
    accumulate(link.operands[0], upstream);
    if (!active_[x]) return;
    int bottom = link.operands[0];
    while (builder_[bottom].is<ir::Redirect>()) bottom = builder_[bottom].operands[0];

    const ir::Flags needed = ir::needed_by(builder_.program(), {dx}, false);
    ir::Ids copies = ir::Ids::filled(dx + 1, ir::none);
    for (int id = bottom + 1; id <= dx; ++id) {
      if (!needed[id]) continue;
      ir::Instruction instruction = builder_[id];
      for (int& operand : instruction.operands) {
        if (operand != ir::none && copies[operand] != ir::none) operand = copies[operand];
      }
      const bool is_placeholder = instruction.is<ir::Upstream>() && instruction.operands[0] == bottom;
      copies[id] = is_placeholder ? upstream.id : builder_.append(instruction).id;
    }
    accumulate(x, builder_.symbol(copies[dx] == ir::none ? dx : copies[dx]));
  }

  ir::Builder& builder_;
  Values values_;
  ir::Ids gradients_;
  ir::Flags active_;  // Floating values that depend on a wanted input.
};

/// A program that computes `program` and its vector-Jacobian product.
///
/// Inputs: those of `program`, then one upstream gradient per output (with `Values::scalars`, the constant
/// 1). Outputs: those of `program`, then one gradient per input: `none` where it is zero or not `wanted`.
constexpr ir::Program differentiate(const ir::Program& program, const ir::Flags& wanted,
                                    Values values = Values::tensors) {
  const ir::Program forward = ir::expand_unless<KeepDifferentiable>(program);
  ir::Builder builder;
  ir::Ids outputs = ir::rename(
      forward.outputs,
      builder.replay(forward, [&](const ir::Instruction& next, int) { return builder.append(next); }));
  builder.reserve_inputs(forward.inputs + (values == Values::tensors ? outputs.size() : 0));

  Sweep sweep(builder, wanted, values);
  for (int i = 0; i < outputs.size(); ++i) {
    const ir::DType dtype = builder[outputs[i]].dtype;
    sweep.accumulate(outputs[i], values == Values::tensors ? builder.input(forward.inputs + i, dtype)
                                                           : builder.constant(1, dtype));
  }
  outputs.append(sweep.run(forward.inputs));
  return simplify(ir::prune(builder.program(), outputs));
}

}  // namespace sinter::autodiff
