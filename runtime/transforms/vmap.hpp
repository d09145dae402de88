// Turns a program for one example into one for a batch, whose axis comes first.
#pragma once

#include <sinter/autodiff/differentiate.hpp>
#include <sinter/ir/infer.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Shapes are known here, so ops need a rule only for their kind. Those with a derivative rule stay whole, so
/// that the batched program has the same gradients.
class Batching {
 public:
  struct Result {
    ir::Program program;
    std::vector<ir::Attribute> attributes;
  };

  /// `shapes` are those of one example, whether or not the input `is_batched`.
  Batching(const ir::Program& program, std::span<const Shape> shapes,
           std::span<const ir::Attribute> attributes, const ir::Flags& is_batched, std::int64_t size)
      : program_(ir::expand_unless<KeepWhole>(program)),
        shapes_(program_, shapes, attributes),
        batched_inputs_(is_batched),
        size_(size),
        attributes_(attributes.begin(), attributes.end()) {}

  /// The first `results` outputs get a batch axis even if they are the same for all examples.
  Result run(int results) && {
    builder_.reserve_inputs(program_.inputs);
    for (int id = 0; id < program_.size(); ++id) {
      const ir::Instruction& instruction = program_[id];
      builder_.origin = instruction.origin;
      bool varies = instruction.is<ir::Input>()
                        ? batched_inputs_[instruction.slot]
                        : instruction.is<ir::Upstream>() || instruction.is<ir::Redirect>();
      for (const int operand : instruction.read_operands()) varies = varies || varies_[operand];
      varies_.push_back(varies);
      values_.push_back(varies && !instruction.is<ir::Input>() ? batch(id) : copy(id));
    }
    ir::Ids outputs;
    for (const int id : program_.outputs)
      outputs.push_back((outputs.size() < results ? batched(id) : value(id)).id);
    return {ir::prune(builder_.program(), outputs), std::move(attributes_)};
  }

 private:
  struct KeepWhole {
    template <class Op>
    static constexpr bool op =
        autodiff::KeepDifferentiable::op<Op> && !std::derived_from<Op, ir::Distribution>;
  };

  Symbol value(int id) { return values_[static_cast<std::size_t>(id)]; }

  ir::Slot slot(const ir::Attribute& attribute) {
    const auto place = std::find(attributes_.begin(), attributes_.end(), attribute) - attributes_.begin();
    if (place == std::ssize(attributes_)) attributes_.push_back(attribute);
    return {static_cast<int>(place)};
  }

  /// The batch axis, then ones up to `rank` more axes, then `shape`.
  [[nodiscard]] Shape with_batch(const Shape& shape, int rank = 0) const {
    Shape result{size_};
    result.append(ir::Ints::filled(std::max(rank - shape.rank(), 0), 1));
    result.append(shape);
    return result;
  }

  Symbol reshape(Symbol x, const Shape& shape) { return ir::op<ir::Reshape>(x, slot(shape)); }
  Symbol shape_only(const Shape& shape, ir::DType dtype) {
    return ir::op<ir::BroadcastTo>(builder_.constant(0, dtype), slot(shape));
  }

  /// Moves one axis of `rank`.
  Symbol move_axis(Symbol x, int rank, int from, int to) {
    ir::Ints order = ir::Window::whole(ir::Ints::filled(rank, 1)).source;
    from < to ? std::rotate(&order[from], &order[from] + 1, &order[to] + 1)
              : std::rotate(&order[to], &order[from], &order[from] + 1);
    return ir::op<ir::Permute>(x, slot(order));
  }

  /// A value with a batch axis, which one that does not vary gets by broadcasting.
  Symbol batched(int id) {
    return varies_[id] ? value(id) : ir::op<ir::BroadcastTo>(value(id), slot(with_batch(shapes_.shape(id))));
  }

  /// A value that broadcasts rightly against batched ones whose examples have `rank` axes.
  Symbol aligned(int id, int rank) {
    return varies_[id] ? reshape(value(id), with_batch(shapes_.shape(id), rank)) : value(id);
  }

  /// Instruction `id` with `change(operand)` for each operand.
  template <class Change>
  Symbol with_operands(int id, Change change, int new_slot) {
    ir::Instruction instruction = program_[id];
    for (int& operand : instruction.operands) operand = operand == ir::none ? ir::none : change(operand).id;
    instruction.slot = new_slot;
    return builder_.append(instruction);
  }

  /// An op whose data is the same for all examples. It may still take its shape from a batched value.
  Symbol copy(int id) {
    const bool needs_shapes = !program_[id].is<ir::Afresh>();
    const auto operand = [&](int x) {
      return varies_[x] && needs_shapes ? shape_only(shapes_.shape(x), program_[x].dtype) : value(x);
    };
    return with_operands(id, operand, program_[id].slot);
  }

  ir::Slot shifted_axes(ir::AxisSet axes, bool keepdims) {
    ir::Ints list;
    for (int axis = 0; axis < ir::max_rank; ++axis) {
      if (axes.contains(axis)) list.push_back(axis + 1);
    }
    return slot(ir::AlongAxes::some(list, keepdims));
  }

  Symbol batch(int id) {
    const ir::Instruction& instruction = program_[id];
    const Shape& shape = shapes_.shape(id);
    const ir::Call call = shapes_.call(id);
    const ir::Kind kind = ir::info(instruction.op).kind;
    const int x = instruction.operands[0];
    if (instruction.is<ir::Commit>()) {
      throw TraceError(
          "vmap: the function assigns a different value for each example to one Parameter or State. "
          "Return the values, and combine them outside.");
    }
    if (instruction.is<ir::Redirect>()) return redirect(instruction);
    if (instruction.is<ir::Upstream>()) return ir::op<ir::Upstream>(batched(x));
    if (instruction.is<ir::Afresh>()) return ir::op<ir::Afresh>(value(x), value(instruction.operands[1]));
    if (kind == ir::Kind::reshape) return reshape(value(x), with_batch(shape));
    if (kind == ir::Kind::window) return view(x, shapes_.window(id));
    if (kind == ir::Kind::elementwise || instruction.is<ir::MatrixProduct>()) {
      return with_operands(id, [&](int operand) { return aligned(operand, shape.rank()); }, ir::none);
    }
    if (instruction.is<ir::SumTo>()) {
      return reshape(ir::op<ir::Sum>(value(x), shifted_axes(shapes_.reduced_axes(id), true)),
                     with_batch(shape));
    }
    if (instruction.is<ir::Unslice>()) {
      ir::Attribute range = *call.attribute;
      range[0] = call.axis(range[0], shape) + 1;
      return ir::op<ir::Unslice>(value(x), shape_only(with_batch(shape), instruction.dtype), slot(range));
    }
    if (instruction.is<ir::Gather>() || instruction.is<ir::ScatterAdd>() || instruction.is<ir::Put>())
      return indexed(id);
    if (instruction.convolves()) return convolution(id);
    if (instruction.attends()) {  // Its scalars stay scalars if they can, which is how kernels take them.
      const auto operand = [&](int y) {
        return shapes_.shape(y).empty() ? aligned(y, shape.rank()) : batched(y);
      };
      return with_operands(id, operand, instruction.slot);
    }
    if (instruction.pools())
      return with_operands(id, [&](int operand) { return batched(operand); }, instruction.slot);
    // Every other op works along axes of its first operand.
    return with_operands(
        id, [&](int operand) { return batched(operand); },
        shifted_axes(call.axes(call[0]), call.keepdims()).index);
  }

  /// Examples that share their filters are just more images. Otherwise each has its own groups of channels.
  Symbol convolution(int id) {
    ir::Instruction instruction = program_[id];
    const int a = instruction.operands[0], b = instruction.operands[1];
    const bool makes_filters = instruction.is<ir::FilterGradient>();
    if (!makes_filters && !varies_[b])
      return with_operands(id, [&](int operand) { return value(operand); }, instruction.slot);
    const Shape& shape = shapes_.shape(id);
    if (size_ == 0) return shape_only(with_batch(shape), instruction.dtype);

    ir::Sliding sliding = ir::Sliding::of(shapes_.call(id));
    const int channels = sliding.channel_axis(shapes_.shape(a));
    const auto side_by_side = [&](int x, int axis) {
      Shape joined = shapes_.shape(x);
      joined[axis] *= size_;
      return reshape(move_axis(batched(x), joined.rank() + 1, 0, axis), joined).id;
    };
    sliding.groups *= size_;
    instruction.slot = slot(sliding.attribute()).index;
    instruction.operands[0] = side_by_side(a, channels);
    instruction.operands[1] = side_by_side(b, makes_filters ? channels : 0);
    const int axis = makes_filters ? 0 : channels;
    Shape apart = shape.part(0, axis);
    apart.append(with_batch(shape.part(axis, shape.rank())));
    return move_axis(reshape(builder_.append(instruction), apart), apart.rank(), axis, 0);
  }

  /// An argument that all examples share gets the sum of their gradients.
  Symbol redirect(const ir::Instruction& instruction) {
    const auto [y, x, dx] = instruction.operands;
    const Symbol gradient =
        varies_[x] ? batched(dx) : ir::op<ir::Sum>(batched(dx), slot(ir::AlongAxes::some({0}, false)));
    return ir::op<ir::Redirect>(batched(y), value(x), gradient);
  }

  /// Each window op is a broadcast, a permutation or a slice.
  Symbol view(int x, const ir::Window& window) {
    const Shape& from = shapes_.shape(x);
    if (std::find(window.source.begin(), window.source.end(), ir::none) != window.source.end()) {
      return ir::op<ir::BroadcastTo>(aligned(x, window.shape.rank()), slot(with_batch(window.shape)));
    }
    ir::Ints order{0};
    for (const std::int64_t axis : window.source) order.push_back(axis + 1);
    if (!std::is_sorted(order.begin(), order.end())) return ir::op<ir::Permute>(value(x), slot(order));
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (window.shape[axis] == from[axis] && window.step[axis] == 1) continue;
      const std::int64_t start = window.start[axis], stop = start + window.shape[axis] * window.step[axis];
      return ir::op<ir::Slice>(value(x),
                               slot({axis + 1, start, stop < 0 ? -from[axis] - 1 : stop, window.step[axis]}));
    }
    return value(x);
  }

  /// Where indices vary, the examples' tables are laid end to end along the indexed axis.
  Symbol indexed(int id) {
    const ir::Instruction& instruction = program_[id];
    const bool gathers = instruction.is<ir::Gather>();
    const int x = instruction.operands[0], indices = instruction.operands[1];
    const Shape& table = shapes_.shape(gathers ? x : id);
    const int axis = shapes_.call(id).only_axis(table),
              picked_rank = shapes_.shape(gathers ? id : x).rank() + 1;
    const bool puts = instruction.is<ir::Put>();
    const Symbol tables = gathers ? value(x)
                          : puts  ? batched(instruction.operands[2])
                                  : shape_only(with_batch(table), instruction.dtype);
    const auto write = [&](auto... operands) {
      return puts ? ir::op<ir::Put>(operands...) : ir::op<ir::ScatterAdd>(operands...);
    };
    if (!varies_[indices]) {
      const ir::Slot next = slot(ir::AlongAxes::one(axis + 1));
      return gathers ? ir::op<ir::Gather>(tables, value(indices), next)
                     : write(batched(x), value(indices), tables, next);
    }
    const ir::Slot along = slot(ir::AlongAxes::one(axis));
    if (gathers && !varies_[x])
      return move_axis(ir::op<ir::Gather>(value(x), value(indices), along), picked_rank, axis, 0);

    Shape joined = table, apart = table.part(0, axis);
    joined[axis] *= size_;
    apart.append(with_batch(table.part(axis, table.rank())));
    const Symbol example = ir::op<ir::Positions>(value(indices), slot(ir::AlongAxes::one(0)), ir::DType::i64);
    const Symbol places =
        value(indices) + example * ir::op<ir::Count>(shape_only(table, ir::DType::i64), along);
    const Symbol end_to_end = reshape(move_axis(tables, apart.rank(), 0, axis), joined);
    if (gathers) return move_axis(ir::op<ir::Gather>(end_to_end, places, along), picked_rank, axis, 0);
    const Symbol written = write(move_axis(batched(x), picked_rank, 0, axis), places, end_to_end, along);
    return move_axis(reshape(written, apart), apart.rank(), axis, 0);
  }

  const ir::Program program_;
  const ir::Inference shapes_;
  const ir::Flags& batched_inputs_;
  std::int64_t size_;
  std::vector<ir::Attribute> attributes_;
  ir::Builder builder_;
  std::vector<Symbol> values_;  // By instruction, like `varies_`.
  ir::Flags varies_;
};

}  // namespace sinter::runtime
