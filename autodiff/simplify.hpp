// Algebraic clean-up of the programs that differentiation leaves.
#pragma once

#include <sinter/ir/builder.hpp>

namespace sinter::autodiff {

/// Rewrites that keep every value, NaN and infinity included, but for the sign of a zero. So `x * 0` stays.
/// Constants are scalars, so dropping one never changes a shape.
class Simplifier {
 public:
  constexpr explicit Simplifier(ir::Builder& builder) : builder_(builder) {}

  constexpr Symbol append(const ir::Instruction& instruction) {
    if (ir::info(instruction.op).kind != ir::Kind::elementwise) return builder_.append(instruction);
    const Symbol simpler = instruction.is<ir::Where>()           ? select(instruction)
                           : instruction.operands[1] == ir::none ? unary(instruction)
                                                                 : binary(instruction);
    return simpler.id != ir::none ? simpler : builder_.append(instruction);
  }

 private:
  /// Folding must not overflow, which is an error in a constant expression.
  static constexpr bool is_foldable(const ir::Instruction& x) {
    return x.is<ir::Constant>() && x.constant > -1e15 && x.constant < 1e15;
  }

  template <class Op>
  constexpr Symbol make(Symbol a, Symbol b = {}) {
    return append({.op = ir::id_of<Op>, .dtype = a.dtype, .operands = {a.id, b.id, ir::none}});
  }

  constexpr Symbol operand(const ir::Instruction& instruction, int i) {
    return builder_.symbol(instruction.operands[i]);
  }

  constexpr Symbol select(const ir::Instruction& instruction) {
    const ir::Instruction condition = builder_[instruction.operands[0]];
    const int taken = condition.constant != 0 ? 1 : 2;
    // Only a constant branch can be dropped: any other may be what gives the result its shape.
    const bool is_known =
        condition.is<ir::Constant>() && builder_[instruction.operands[3 - taken]].is<ir::Constant>();
    return is_known ? operand(instruction, taken) : Symbol{};
  }

  constexpr Symbol unary(const ir::Instruction& instruction) {
    if (!instruction.is<ir::Negative>()) return {};
    const ir::Instruction x = builder_[instruction.operands[0]];
    if (x.is<ir::Constant>()) return builder_.constant(-x.constant, x.dtype);
    return x.is<ir::Negative>() ? operand(x, 0) : Symbol{};
  }

  constexpr Symbol fold(const ir::Instruction& instruction, double a, double b) {
    const auto result = [&](double value) { return builder_.constant(value, instruction.dtype); };
    if (instruction.is<ir::Add>()) return result(a + b);
    if (instruction.is<ir::Subtract>()) return result(a - b);
    if (instruction.is<ir::Multiply>() || instruction.is<ir::Chain>()) return result(a * b);
    if (instruction.is<ir::Divide>() && (b > 1e-15 || b < -1e-15)) return result(a / b);
    if (instruction.is<ir::Equal>()) return result(a == b ? 1 : 0);
    return {};
  }

  constexpr Symbol binary(const ir::Instruction& instruction) {
    const Symbol a = operand(instruction, 0), b = operand(instruction, 1);
    const ir::Instruction left = builder_[a.id], right = builder_[b.id];
    if (is_foldable(left) && is_foldable(right)) return fold(instruction, left.constant, right.constant);

    if (instruction.is<ir::Add>() || instruction.is<ir::Subtract>()) {
      const bool adds = instruction.is<ir::Add>();
      if (right.is_constant(0)) return a;
      if (left.is_constant(0)) return adds ? b : make<ir::Negative>(b);
      if (adds && a.id == b.id) return make<ir::Multiply>(ir::literal(2, a), a);
      if (right.is<ir::Negative>()) {
        return adds ? make<ir::Subtract>(a, operand(right, 0)) : make<ir::Add>(a, operand(right, 0));
      }
      if (adds && left.is<ir::Negative>()) return make<ir::Subtract>(b, operand(left, 0));
    } else if (instruction.is<ir::Multiply>() || instruction.is<ir::Chain>()) {
      if (right.is_constant(1)) return a;
      if (left.is_constant(1)) return b;
      if (right.is_constant(-1)) return make<ir::Negative>(a);
      if (left.is_constant(-1)) return make<ir::Negative>(b);
      const bool needs_no_guard = is_foldable(right) || (is_foldable(left) && left.constant != 0);
      if (instruction.is<ir::Chain>() && needs_no_guard) return make<ir::Multiply>(a, b);
    } else if (instruction.is<ir::Divide>() || instruction.is<ir::Pow>()) {
      if (right.is_constant(1)) return a;
      if (instruction.is<ir::Pow>() && right.is_constant(2)) return make<ir::Multiply>(a, a);
    }
    return {};
  }

  ir::Builder& builder_;
};

/// The same function in fewer instructions, numbered from its outputs.
constexpr ir::Program simplify(const ir::Program& program) {
  ir::Builder builder;
  builder.reserve_inputs(program.inputs);
  Simplifier simplifier(builder);
  const ir::Ids renamed = builder.replay(program, [&](const ir::Instruction& instruction, int /*id*/) {
    return simplifier.append(instruction);
  });
  return ir::renumber(builder.program(), ir::rename(program.outputs, renamed));
}

}  // namespace sinter::autodiff
