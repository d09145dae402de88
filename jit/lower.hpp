// Program to Graph: fixes the shapes, and spells out broadcasts and views.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/jit/lower_product.hpp>
#include <sinter/jit/lower_scan.hpp>

#include <span>
#include <vector>

namespace sinter::jit {

class Lowering {
 public:
  /// `program` must have its definitions expanded.
  Lowering(const ir::Program& program, const ir::Inference& shapes, std::span<const InputSpec> inputs,
           const Target& target)
      : program_(program), shapes_(shapes), inputs_(inputs), target_(target) {}

  Graph run() && {
    const ir::Flags needed = ir::needed_by(program_, program_.outputs, true);
    for (int id = 0; id < program_.size(); ++id) nodes_.push_back(needed[id] ? lower(id) : none);
    for (const int id : program_.outputs) graph_.outputs.push_back(nodes_[id]);
    return std::move(graph_);
  }

 private:
  int lower(int id) {
    const ir::Instruction& instruction = program_[id];
    const Shape& shape = shapes_.shape(id);
    if (shape.elements() == 0) return graph_.filled(0, instruction.dtype, shape);

    ir::Ids operands;
    for (const int operand : instruction.read_operands()) operands.push_back(nodes_[operand]);
    switch (ir::info(instruction.op).kind) {
      case ir::Kind::leaf:
        return leaf(instruction, shape);
      case ir::Kind::elementwise:
        return elementwise(instruction, shape, operands);
      case ir::Kind::reshape:
        return graph_.reshape(operands[0], shape);
      case ir::Kind::window:
        return graph_.view(operands[0], shapes_.window(id));
      case ir::Kind::reduce:
        return graph_.reshape(reduction(id), shape);
      default:
        return special(id, operands);
    }
  }

  int leaf(const ir::Instruction& instruction, const Shape& shape) {
    if (instruction.is<ir::Constant>()) return graph_.filled(instruction.constant, instruction.dtype, {});
    if (inputs_[static_cast<std::size_t>(instruction.slot)].is_number) {
      return graph_.number({Argument::Kind::input_number, instruction.slot}, instruction.dtype, shape);
    }
    return graph_.add(
        {.kind = Node::Kind::input, .dtype = instruction.dtype, .shape = shape, .index = instruction.slot});
  }

  int elementwise(const ir::Instruction& instruction, const Shape& shape, const ir::Ids& operands) {
    // The gradients of disjoint slices are written side by side rather than padded and added.
    if (instruction.is<ir::Add>() && are_disjoint(graph_[operands[0]], graph_[operands[1]])) {
      Node both = graph_[operands[0]];
      include(both, operands[1], ir::Window::whole(shape));
      return graph_.add(both);
    }
    return graph_.elementwise(instruction.op, instruction.dtype, shape, operands);
  }

  int reduction(int id) {
    const int operand = program_[id].operands[0];
    if (!program_[id].is<ir::SumTo>()) {
      return lower_reduction(graph_, program_[id].op, nodes_[operand], shapes_.reduced_axes(id), target_);
    }
    if (sums_whole_batch(id)) {
      const int* factors = program_[operand].operands;
      return lower_summed_product(graph_, nodes_[factors[0]], nodes_[factors[1]], target_);
    }
    return lower_reduction(graph_, ir::id_of<ir::Sum>, nodes_[operand], shapes_.reduced_axes(id), target_);
  }

  [[nodiscard]] bool sums_whole_batch(int id) const {
    const int product = program_[id].operands[0];
    if (!program_[product].is<ir::MatrixProduct>()) return false;
    const auto batch = [&](int x) { return ir::MatrixProduct::batch_of(shapes_.shape(x)).elements(); };
    const int* factors = program_[product].operands;
    return batch(id) == 1 && batch(product) > 1 && batch(factors[0]) == batch(product) &&
           batch(factors[1]) == batch(product);
  }

  int special(int id, const ir::Ids& operands) {
    const ir::Instruction& instruction = program_[id];
    const Shape& shape = shapes_.shape(id);
    const DType dtype = instruction.dtype;
    const ir::Call call = shapes_.call(id);
    if (instruction.is<ir::MatrixProduct>())
      return lower_product(graph_, operands[0], operands[1], shape, target_);
    if (instruction.is<ir::Commit>()) return graph_.add({Node::Kind::commit, dtype, shape, operands});
    if (instruction.is<ir::Afresh>()) return graph_.add({Node::Kind::afresh, dtype, shape, operands, {}, id});
    if (instruction.is<ir::Cumsum>() || instruction.is<ir::Cumprod>()) {
      const ir::OpId reduction = instruction.is<ir::Cumsum>() ? ir::id_of<ir::Sum> : ir::id_of<ir::Prod>;
      return graph_.reshape(lower_scan(graph_, reduction, around_axis(operands[0], call), target_), shape);
    }
    if (instruction.is<ir::ArgSort>() || instruction.is<ir::ArgSortDescending>()) {
      SortingNetwork network(graph_, around_axis(operands[0], call), instruction.is<ir::ArgSortDescending>());
      return graph_.reshape(std::move(network).order(), shape);
    }
    if (instruction.is<ir::Positions>()) return graph_.add({Node::Kind::positions, dtype, shape});
    if (instruction.is<ir::Count>()) {
      const auto count = static_cast<double>(call.axes(call[0]).isolate(call[0]).elements());
      // Equal counts of different tensors stay apart, so that a kernel's source does not depend on that.
      return graph_.add({.kind = Node::Kind::number,
                         .dtype = dtype,
                         .shape = {},
                         .index = id,
                         .number = Argument::literal(ir::literal_word(dtype, count))});
    }
    if (instruction.is<ir::Gather>()) {
      return graph_.add({Node::Kind::gather, dtype, shape, operands, {}, call.only_axis(call[0])});
    }
    if (instruction.is<ir::ScatterAdd>()) {
      if (call[0].elements() == 0) return graph_.filled(0, dtype, shape);
      return graph_.add({Node::Kind::scatter, dtype, shape, operands, {}, call.only_axis(shape)});
    }

    Node whole{Node::Kind::assemble, dtype, shape};
    if (instruction.is<ir::Unslice>()) {
      whole.index = call.axis((*call.attribute)[0], shape);
      include(whole, operands[0], ir::Slice::window_of(shape, call));
    } else {
      const int axis = whole.index = call.only_axis(shape);
      include(whole, operands[0], ir::Window::slice(shape, axis, 0, call[0][axis]));
      include(whole, operands[1], ir::Window::slice(shape, axis, call[0][axis], call[1][axis]));
    }
    return graph_.add(whole);
  }

  /// Node `x` with three axes: all before the call's axis, that one, and all after it.
  int around_axis(int x, const ir::Call& call) {
    return graph_.reshape(x, ir::around(call[0], call.only_axis(call[0])));
  }

  /// Puts `piece` in its place. Pieces that are assembled themselves are written there directly.
  void include(Node& whole, int piece, const ir::Window& place) const {
    const Node& node = graph_[piece];
    const int axis = whole.index;
    if (node.shape.elements() == 0) return;
    if (node.kind != Node::Kind::assemble || node.index != axis || place.step[axis] != 1) {
      whole.operands.push_back(piece);
      whole.windows.push_back(place);
      return;
    }
    whole.operands.append(node.operands);
    for (ir::Window window : node.windows) {
      window.start[axis] += place.start[axis];
      whole.windows.push_back(std::move(window));
    }
  }

  static bool are_disjoint(const Node& a, const Node& b) {
    if (a.kind != Node::Kind::assemble || b.kind != a.kind || a.index != b.index || a.shape != b.shape)
      return false;
    const int axis = a.index;
    for (const ir::Window& x : a.windows) {
      for (const ir::Window& y : b.windows) {
        if (x.step[axis] != 1 || y.step[axis] != 1) return false;
        if (x.start[axis] < y.start[axis] + y.shape[axis] && y.start[axis] < x.start[axis] + x.shape[axis])
          return false;
      }
    }
    return true;
  }

  const ir::Program& program_;
  const ir::Inference& shapes_;
  std::span<const InputSpec> inputs_;
  const Target& target_;
  Graph graph_;
  ir::Ids nodes_;  // By instruction.
};

}  // namespace sinter::jit
