// Recomputation, as a custom gradient that runs the function again.
#pragma once

#include <sinter/autodiff/differentiate.hpp>

namespace sinter::autodiff {

/// `y`, ready to be the bottom of a chain of `Redirect`s even if it is the top of another.
constexpr Symbol start_of_chain(Symbol y) { return op<ir::ReshapeLike>(y, y); }

/// The same function, but the gradients of its first `results` outputs keep only its inputs.
inline ir::Program recomputing(const ir::Program& program, int results, const ir::Flags& wanted) {
  ir::Builder builder;
  builder.reserve_inputs(program.inputs);
  const ir::Ids renamed =
      builder.replay(program, [&](const ir::Instruction& next, int /*id*/) { return builder.append(next); });
  ir::Ids outputs = ir::rename(program.outputs, renamed);

  for (int i = 0; i < results; ++i) {
    if (!ir::is_floating(builder[outputs[i]].dtype)) continue;
    Symbol y = start_of_chain(stop_gradient(builder.symbol(outputs[i])));
    const Symbol upstream = op<ir::Upstream>(y);
    const ir::Program joint = differentiate(ir::prune(program, {program.outputs[i]}), wanted);
    const ir::Ids again = builder.replay(joint, [&](const ir::Instruction& next, int /*id*/) {
      if (!next.is<ir::Input>()) return builder.append(next);
      return next.slot == program.inputs ? upstream : op<ir::Afresh>(builder.append(next), upstream);
    });
    for (int slot = 0; slot < program.inputs; ++slot) {
      if (joint.outputs[1 + slot] == ir::none) continue;
      const Symbol gradient = builder.symbol(again[joint.outputs[1 + slot]]);
      y = op<ir::Redirect>(y, builder.input(slot, gradient.dtype), gradient);
    }
    outputs[i] = y.id;
  }
  return ir::prune(builder.program(), outputs);
}

}  // namespace sinter::autodiff
