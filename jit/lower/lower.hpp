// Program to Graph: fixes the shapes, and spells out broadcasts and views.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/jit/lower/arrange.hpp>
#include <sinter/jit/lower/attention.hpp>
#include <sinter/jit/lower/convolution.hpp>
#include <sinter/jit/lower/pooling.hpp>
#include <sinter/jit/lower/precision.hpp>
#include <sinter/jit/lower/product.hpp>
#include <sinter/jit/lower/scan.hpp>

#include <optional>
#include <span>
#include <vector>

namespace sinter::jit {

class Lowering {
 public:
  /// `program` must have its definitions expanded.
  Lowering(const ir::Program& program, const ir::Inference& shapes, std::span<const InputSpec> inputs,
           const Target& target)
      : program_(program),
        shapes_(shapes),
        inputs_(inputs),
        target_(target),
        is_update_(find_updates(program, shapes)),
        precision_(program, shapes, graph_, arranger_, target) {}

  Graph run() && {
    const ir::Flags needed = ir::needed_by(program_, program_.outputs, true);
    for (int id = 0; id < program_.size(); ++id)
      nodes_.push_back(needed[id] ? precision_.finish(id, lower(id)) : none);
    for (const int id : program_.outputs) graph_.outputs.push_back(precision_.output(id, nodes_[id]));
    return std::move(graph_);
  }

 private:
  int lower(int id) {
    const ir::Instruction& instruction = program_[id];
    const Shape& shape = shapes_.shape(id);
    graph_.origin = instruction.origin;
    if (shape.elements() == 0) return graph_.filled(0, instruction.dtype, shape);
    if (const std::optional<int> fused = attention(id)) return *fused;

    ir::Ids operands;
    for (const int operand : instruction.read_operands()) operands.push_back(nodes_[operand]);
    program_.instructions[id].dtype = precision_.prepare(id, operands);
    if (precision_.converts(id)) return precision_.cast(operands[0], instruction.dtype);
    switch (ir::info(instruction.op).kind) {
      case ir::Kind::leaf:
        return leaf(instruction, shape);
      case ir::Kind::elementwise:
        return elementwise(id, operands);
      case ir::Kind::reshape:
        return arranger_.reshape(operands[0], shape);
      case ir::Kind::window:
        return arranger_.view(operands[0], shapes_.window(id));
      case ir::Kind::reduce:
        return arranger_.reshape(reduction(id, operands[0]), shape);
      default:
        return special(id, operands);
    }
  }

  int leaf(const ir::Instruction& instruction, const Shape& shape) {
    if (instruction.is<ir::Constant>()) return graph_.filled(instruction.constant, instruction.dtype, {});
    if (inputs_[static_cast<std::size_t>(instruction.slot)].is_number) {
      return graph_.number({Argument::Kind::input_number, instruction.slot}, instruction.dtype, shape);
    }
    const int input = graph_.add(
        {.kind = Node::Kind::input, .dtype = instruction.dtype, .shape = shape, .index = instruction.slot});
    return arranger_.input(input, inputs_[static_cast<std::size_t>(instruction.slot)].strides);
  }

  int elementwise(int id, const ir::Ids& operands) {
    const ir::Instruction& instruction = program_[id];
    const Shape& shape = shapes_.shape(id);
    // The gradients of disjoint slices are written side by side rather than padded and added.
    if (instruction.is<ir::Add>() &&
        are_disjoint(arranger_.plain_form(operands[0]), arranger_.plain_form(operands[1]))) {
      Node both = arranger_.plain_form(operands[0]);
      include(both, operands[1], ir::Window::whole(shape));
      return arranger_.assemble(both);
    }
    if (is_update_[id]) return graph_.elementwise(instruction.op, instruction.dtype, shape, operands);
    return arranger_.elementwise(instruction.op, instruction.dtype, shape, operands);
  }

  int reduction(int id, int x) {
    if (!program_[id].is<ir::SumTo>()) {
      return arranger_.reduce(program_[id].op, x, shapes_.reduced_axes(id), target_);
    }
    if (sums_whole_batch(id)) {
      const int product = program_[id].operands[0];
      ir::Ids factors{nodes_[program_[product].operands[0]], nodes_[program_[product].operands[1]]};
      precision_.prepare(product, factors);
      return lower_summed_product(graph_, factors[0], factors[1], target_);
    }
    return arranger_.reduce(ir::id_of<ir::Sum>, x, shapes_.reduced_axes(id), target_);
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
    if (instruction.convolves()) return convolution(instruction, call, shape, operands);
    if (instruction.pools()) return pooling(instruction, ir::Sliding::of(call), shape, operands);
    if (instruction.communicates()) {
      return graph_.add(
          {.kind = Node::Kind::collective,
           .dtype = dtype,
           .shape = shape,
           .operands = {operands[0]},
           .index = id,
           .collective = ir::Collective::of(call, dtype, instruction.is<ir::CommunicateBack>())});
    }
    if (instruction.is<ir::Commit>()) return graph_.add({Node::Kind::commit, dtype, shape, operands});
    if (instruction.is<ir::Afresh>()) return arranger_.afresh(operands[0], id);
    if (instruction.is<ir::Cumsum>() || instruction.is<ir::Cumprod>()) {
      const ir::OpId reduction = instruction.is<ir::Cumsum>() ? ir::id_of<ir::Sum> : ir::id_of<ir::Prod>;
      return graph_.reshape(lower_scan(graph_, reduction, around_axis(operands[0], call), target_), shape);
    }
    if (instruction.is<ir::ArgSort>() || instruction.is<ir::ArgSortDescending>()) {
      SortingNetwork network(graph_, around_axis(operands[0], call), instruction.is<ir::ArgSortDescending>());
      return graph_.reshape(std::move(network).order(), shape);
    }
    if (instruction.is<ir::Positions>()) return graph_.add({Node::Kind::positions, dtype, shape});
    if (instruction.is<ir::StridedPositions>()) {
      // Every axis walks along one line of positions, which is not in memory and so has no ends.
      const int line = graph_.add({Node::Kind::positions, dtype, {2}});
      return graph_.view(line, {shape, ir::Ints::filled(shape.rank(), 0), *call.attribute, {0}});
    }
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
    if (instruction.is<ir::Put>())
      return graph_.add({Node::Kind::put, dtype, shape, operands, {}, call.only_axis(shape)});

    Node whole{Node::Kind::assemble, dtype, shape};
    if (instruction.is<ir::Unslice>()) {
      whole.index = call.axis((*call.attribute)[0], shape);
      include(whole, operands[0], ir::Slice::window_of(shape, call));
    } else {
      const int axis = whole.index = call.only_axis(shape);
      include(whole, operands[0], ir::Window::slice(shape, axis, 0, call[0][axis]));
      include(whole, operands[1], ir::Window::slice(shape, axis, call[0][axis], call[1][axis]));
    }
    return arranger_.assemble(whole);
  }

  int convolution(const ir::Instruction& op, const ir::Call& call, const Shape& shape,
                  const ir::Ids& operands) {
    using Pass = Convolution::Pass;
    if (call[0].elements() == 0) return graph_.filled(0, op.dtype, shape);
    const ir::Sliding sliding = ir::Sliding::of(call);
    const bool makes_filters = op.is<ir::FilterGradient>();
    ConvolutionLowering lowering(graph_, sliding, op.dtype, call[0], makes_filters ? shape : call[1],
                                 target_);
    const int images = arranger_.channels_last(operands[0], sliding);
    if (makes_filters) {
      const int gradients = arranger_.channels_last(operands[1], sliding);
      return graph_.reshape(std::move(lowering).run(Pass::weight_gradient, images, gradients), shape);
    }
    const Pass pass = op.is<ir::Convolve>() ? Pass::forward : Pass::input_gradient;
    return arranger_.channels_first(std::move(lowering).run(pass, images, operands[1]), shape, sliding);
  }

  /// The result of a fused kernel, if the instruction is a note that one can make it.
  std::optional<int> attention(int id) {
    const std::optional<AttentionNote> note = AttentionNote::at(program_, id);
    if (!note) return std::nullopt;
    // Only a GPU's kernels convert halves as they load them.
    const DType dtype = target_.kind == Target::Kind::cpu ? ir::widened(note->dtype) : note->dtype;
    ir::Ids operands;
    for (const int operand : note->operands) {
      const int x = nodes_[operand];
      const bool has_dtype = ir::is_floating(graph_[x].dtype) && !graph_[x].shape.empty() &&
                             operands.size() != Attention::statistics;
      operands.push_back(has_dtype ? precision_.cast(x, dtype) : x);
    }
    const std::optional<int> result = AttentionLowering(graph_, *note, operands, target_).run();
    if (!result) return std::nullopt;
    return precision_.cast(graph_.reshape(*result, shapes_.shape(id)), program_[id].dtype);
  }

  int pooling(const ir::Instruction& op, const ir::Sliding& sliding, const Shape& shape, ir::Ids operands) {
    for (int& operand : operands) operand = arranger_.channels_last(operand, sliding);
    Pooling pool(graph_, sliding, target_);
    const int result = op.is<ir::PickAtMaxima>()  ? pool.pick(operands[0], operands[1])
                       : op.is<ir::AddAtMaxima>() ? pool.add_at_maxima(operands[0], operands[1])
                       : op.is<ir::AveragePool>() ? pool.average(operands[0])
                                                  : pool.share_out(operands[0]);
    return arranger_.channels_first(result, shape, sliding);
  }

  /// Node `x` with three axes: all before the call's axis, that one, and all after it.
  int around_axis(int x, const ir::Call& call) {
    return graph_.reshape(x, ir::around(call[0], call.only_axis(call[0])));
  }

  /// Puts `piece` in its place. Pieces that are assembled themselves are written there directly.
  void include(Node& whole, int piece, const ir::Window& place) const {
    const Node& node = arranger_.plain_form(piece);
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

  ir::Program program_;  // Each instruction gets the type of its node as it is lowered.
  const ir::Inference& shapes_;
  std::span<const InputSpec> inputs_;
  const Target& target_;
  ir::Flags is_update_;
  Graph graph_;
  Arranger arranger_{graph_};
  PrecisionLowering precision_;
  ir::Ids nodes_;  // By instruction.
};

}  // namespace sinter::jit
