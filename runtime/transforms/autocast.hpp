// Mixed precision rewrites statements. The casts are then part of the program, so that gradients, transforms
// and compiled functions need to know nothing of it.
#pragma once

#include <sinter/autodiff/differentiate.hpp>
#include <sinter/runtime/api/autocast.hpp>
#include <sinter/runtime/symbolic.hpp>

#include <utility>

namespace sinter::runtime {

inline constinit thread_local Precision current_precision = Precision::float32;

SINTER_DEFINITION AutocastScope::AutocastScope(Precision precision)
    : outside_(std::exchange(current_precision, precision)) {}

SINTER_DEFINITION AutocastScope::~AutocastScope() { current_precision = outside_; }

inline ir::Program with_products_in(ir::DType half, const ir::Program& program) {
  ir::Builder builder;
  builder.reserve_inputs(program.inputs);
  const ir::Ids renamed = builder.replay(program, [&](ir::Instruction instruction, int /*id*/) {
    if (!is_autocast(instruction)) return builder.append(instruction);
    for (int i = 0; i < ir::info(instruction.op).reads; ++i) {
      const Symbol operand = builder.symbol(instruction.operands[i]);
      if (operand.dtype == ir::DType::f32) instruction.operands[i] = ir::op<ir::Cast>(operand, half).id;
    }
    instruction.dtype = half;
    return ir::op<ir::Cast>(builder.append(instruction), ir::DType::f32);
  });
  return ir::prune(builder.program(), ir::rename(program.outputs, renamed));
}

SINTER_DEFINITION const RoutineRef& define_autocast_statement(const ir::ProgramView& joint, ir::DType half) {
  ir::Program forward = ir::prune(joint.thaw(), {joint.outputs[0]});
  forward.inputs = joint.inputs - 1;
  ir::Flags wanted;
  for (int input = 0; input < forward.inputs; ++input) wanted.push_back(joint.outputs[1 + input] != ir::none);
  const ir::Program mixed = autodiff::differentiate(with_products_in(half, forward), wanted);
  return define_statement(
      {mixed.instructions.begin(), mixed.size(), mixed.outputs.begin(), mixed.outputs.size(), mixed.inputs});
}

SINTER_DEFINITION ValueRef convert(const ValueRef& value, ir::DType dtype) {
  if (value->dtype == dtype) return value;
  return apply_symbolic([&](Symbol x) { return ir::op<ir::Cast>(x, dtype); }, {}, value);
}

}  // namespace sinter::runtime

namespace sinter {

SINTER_DEFINITION Precision autocast_precision() { return runtime::current_precision; }

}  // namespace sinter
