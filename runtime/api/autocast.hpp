// The runtime's face for mixed precision.
#pragma once

#include <sinter/runtime/api.hpp>

#include <cstdint>

namespace sinter {

/// The type in which products take their float operands.
enum class Precision : std::uint8_t { float32, bfloat16, float16 };

/// That of the innermost `autocast` that this thread is in, or else `float32`.
Precision autocast_precision();

}  // namespace sinter

namespace sinter::runtime {

class AutocastScope {
 public:
  explicit AutocastScope(Precision precision);
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope();

 private:
  Precision outside_;
};

constexpr bool is_autocast(const ir::Instruction& instruction) {
  return ir::info(instruction.op).is_product && instruction.dtype == ir::DType::f32;
}

constexpr bool is_autocast(const ir::ProgramView& program) {
  for (int id = 0; id < program.size; ++id) {
    if (is_autocast(program.instructions[id])) return true;
  }
  return false;
}

/// As `define_statement`, with the float products done in the type `half`.
const RoutineRef& define_autocast_statement(const ir::ProgramView& joint, ir::DType half);

/// `cast`, for a type that is known only at run time. It gives `value` itself if that has the type.
ValueRef convert(const ValueRef& value, ir::DType dtype);

}  // namespace sinter::runtime
