// Half precision is a way to store numbers: lowering turns all arithmetic on them into float. What is left
// for kernels is to load, store, select and convert a half, and for libraries to multiply them.
#pragma once

#include <sinter/jit/lower/arrange.hpp>

#include <algorithm>

namespace sinter::jit {

/// The node of a half instruction is either *narrow*, of that type, or *wide*: a float that is not rounded.
/// Loads, casts and products are narrow. Arithmetic stays wide for all its users but those that store it, so
/// that `x == max(x)` holds somewhere even if the maximum is also a result.
class PrecisionLowering {
 public:
  PrecisionLowering(const ir::Program& program, const ir::Inference& shapes, Graph& graph, Arranger& arranger,
                    const Target& target)
      : program_(program),
        shapes_(shapes),
        graph_(graph),
        arranger_(arranger),
        target_(target),
        is_stored_(ir::Flags::filled(program.size(), false)) {
    const ir::Flags needed = ir::needed_by(program, program.outputs, true);
    for (const int id : program.outputs) is_stored_[id] = true;
    for (int id = program.size() - 1; id >= 0; --id) {
      if (!needed[id] || !ir::is_half(program[id].dtype)) continue;
      if (!is_product(id) && !stores(id) && !(is_stored_[id] && (selects(id) || assembles(id)))) continue;
      for (const int operand : program[id].read_operands()) is_stored_[operand] = true;
    }
  }

  /// Converts an instruction's operands to the type in which it works, and returns the type of its node.
  DType prepare(int id, ir::Ids& operands) {
    const ir::Instruction& instruction = program_[id];
    if (instruction.is<ir::Input>() || instruction.is<ir::Cast>()) return instruction.dtype;
    if (selects(id)) return graph_[operands[0]].dtype;
    const bool is_narrow = ir::is_half(instruction.dtype) && stays_narrow(id, operands);
    for (int i = 0; i < operands.size(); ++i) {
      const DType declared = program_[instruction.operands[i]].dtype;
      if (!ir::is_half(declared)) continue;
      int& x = operands[i];
      if (is_narrow || is_product(id)) x = cast(x, declared);
      if (!is_narrow) x = is_product(id) ? cast(x, DType::f32) : cast_as_it_lies(x, DType::f32);
    }
    return is_narrow ? instruction.dtype : ir::widened(instruction.dtype);
  }

  /// Whether the instruction is a cast to or from a half type, which `cast` must lower.
  [[nodiscard]] bool converts(int id) const {
    const ir::Instruction& instruction = program_[id];
    return (instruction.is<ir::Cast>() || instruction.is<ir::DeferredCast>()) &&
           (ir::is_half(instruction.dtype) || ir::is_half(program_[instruction.operands[0]].dtype));
  }

  /// A product is rounded on every device, as a GPU's libraries round it.
  int finish(int id, int node) { return is_product(id) ? output(id, node) : node; }

  int output(int id, int node) { return cast(node, program_[id].dtype); }

  /// Goes beneath the views that a library reads in place, so that they still share one buffer.
  int cast(int x, DType dtype) {
    const Node node = graph_[x];
    if (node.dtype == dtype) return x;
    if (node.dtype != DType::f32 && dtype != DType::f32) return cast(cast(x, DType::f32), dtype);
    if (node.kind == Node::Kind::constant && node.constant == 0)
      return graph_.filled(node.constant, dtype, {});
    if (node.operands.size() != 1 || arranger_.is_arranged(x)) return cast_as_it_lies(x, dtype);

    const int source = node.operands[0];
    const Shape whole = graph_[source].shape;
    if (node.op == ir::id_of<ir::Cast> && graph_[source].dtype == dtype && ir::is_half(dtype)) return source;
    if (node.kind == Node::Kind::reshape) return graph_.reshape(cast(source, dtype), node.shape);
    const bool is_beneath_window =
        node.kind == Node::Kind::window &&
        (node.shape.elements() > whole.elements() ||
         (whole.rank() >= 2 && node.windows[0] == ir::Window::transposition(whole)));
    return is_beneath_window ? graph_.view(cast(source, dtype), node.windows[0]) : cast_as_it_lies(x, dtype);
  }

 private:
  [[nodiscard]] bool is_product(int id) const { return ir::info(program_[id].op).is_product; }
  [[nodiscard]] bool stores(int id) const {
    return program_[id].is<ir::Commit>() || program_[id].is<ir::Put>();
  }

  [[nodiscard]] bool assembles(int id) const {
    return program_[id].is<ir::Concat>() || program_[id].is<ir::Unslice>();
  }

  /// Whether its elements are some of its first operand's, unchanged.
  [[nodiscard]] bool selects(int id) const {
    const ir::Instruction& instruction = program_[id];
    const ir::Kind kind = ir::info(instruction.op).kind;
    if (kind == ir::Kind::reduce)
      return shapes_.shape(id).elements() == shapes_.shape(instruction.operands[0]).elements();
    return kind == ir::Kind::reshape || kind == ir::Kind::window || instruction.is<ir::Gather>() ||
           instruction.is<ir::Afresh>();
  }

  [[nodiscard]] bool stays_narrow(int id, const ir::Ids& operands) const {
    if (is_product(id)) return target_.libraries_take(program_[id].dtype);
    if (stores(id) || (assembles(id) && is_stored_[id])) return true;
    return program_[id].is<ir::Concat>() &&
           std::all_of(operands.begin(), operands.end(), [&](int x) { return ir::is_half(graph_[x].dtype); });
  }

  int cast_as_it_lies(int x, DType dtype) {
    if (graph_[x].dtype == dtype) return x;
    return arranger_.elementwise(ir::id_of<ir::Cast>, dtype, Shape(graph_[x].shape), {x});
  }

  const ir::Program& program_;
  const ir::Inference& shapes_;
  Graph& graph_;
  Arranger& arranger_;
  const Target& target_;
  ir::Flags is_stored_;  // By instruction: whether its elements are on their way to memory.
};

}  // namespace sinter::jit
