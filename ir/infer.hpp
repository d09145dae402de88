// Runs the ops' shape rules over a program.
#pragma once

#include <sinter/ir/program.hpp>

#include <span>
#include <vector>

namespace sinter::ir {

/// The shape of every instruction of a program, and what else follows from shapes and attributes.
class Inference {
 public:
  Inference(const Program& program, std::span<const Shape> inputs, std::span<const Attribute> attributes)
      : program_(program), attributes_(attributes) {
    shapes_.reserve(static_cast<std::size_t>(program.size()));
    for (int id = 0; id < program.size(); ++id) {
      if (program[id].is<Input>()) {
        shapes_.push_back(inputs[static_cast<std::size_t>(program[id].slot)]);
      } else {
        shapes_.push_back(program[id].is<Constant>() ? Shape{} : rules(id).shape(call(id)));
      }
    }
  }

  [[nodiscard]] const Shape& shape(int id) const { return shapes_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] Window window(int id) const { return rules(id).window(call(id)); }
  [[nodiscard]] AxisSet reduced_axes(int id) const { return rules(id).axes(call(id)); }

  [[nodiscard]] Call call(int id) const {
    const Instruction& instruction = program_[id];
    Call call{info(instruction.op).name, {}, nullptr, {}};
    for (std::size_t i = 0; i < max_arity && instruction.operands[i] != none; ++i) {
      call.operands[i] = &shape(instruction.operands[i]);
    }
    if (instruction.slot != none) call.attribute = &attributes_[static_cast<std::size_t>(instruction.slot)];
    return call;
  }

 private:
  struct Rules {
    Shape (*shape)(const Call&) = nullptr;
    Window (*window)(const Call&) = nullptr;
    AxisSet (*axes)(const Call&) = nullptr;
  };

  [[nodiscard]] const Rules& rules(int id) const {
    static constexpr auto table = tabulate([]<class Op>(Op) {
      Rules rules;
      if constexpr (Op::kind != Kind::leaf) rules.shape = Op::shape;
      if constexpr (Op::kind == Kind::window) rules.window = Op::window;
      if constexpr (Op::kind == Kind::reduce) rules.axes = Op::axes;
      return rules;
    });
    return table[static_cast<std::size_t>(program_[id].op)];
  }

  const Program& program_;
  std::span<const Attribute> attributes_;
  std::vector<Shape> shapes_;
};

}  // namespace sinter::ir
