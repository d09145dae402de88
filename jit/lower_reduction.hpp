// Reductions as graph nodes. Long ones become two, for parallelism and for accuracy.
#pragma once

#include <sinter/jit/graph.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace sinter::jit {

/// How many elements to reduce into each partial result, or 0 to reduce in one go. This depends on the
/// shape alone, so that results do not change with the number of threads.
inline std::int64_t piece_length(const Shape& shape, ir::AxisSet axes, const Target& target) {
  const std::int64_t length = axes.isolate(shape).elements(), rows = shape.elements() / length;
  int innermost = shape.rank() - 1;
  while (shape[innermost] == 1) --innermost;
  // A row has an accumulator per lane and is worth keeping in one kernel, while a column has only one.
  if (axes.contains(innermost)) return length > (rows < 32 ? 1 << 16 : 1 << 18) ? 1 << 13 : 0;
  if (length <= 1024) return 0;
  const auto piece = static_cast<std::uint64_t>(
      std::clamp<std::int64_t>(shape.elements() / target.busy_elements(), 16, 256));
  return static_cast<std::int64_t>(std::bit_floor(piece));
}

/// A divisor of `extent` within a factor of two of `wanted`, if there is one; else `wanted`.
inline std::int64_t nearest_divisor(std::int64_t extent, std::int64_t wanted) {
  for (std::int64_t distance = 0; distance <= wanted; ++distance) {
    if (extent % (wanted + distance) == 0) return wanted + distance;
    if (2 * distance < wanted && extent % (wanted - distance) == 0) return wanted - distance;
  }
  return wanted;
}

/// `op` over `axes` of node `x`, which stay at extent 1.
inline int lower_reduction(Graph& graph, ir::OpId op, int x, ir::AxisSet given_axes, const Target& target) {
  const Shape shape = graph[x].shape, result = given_axes.collapse(shape);
  const DType dtype = graph[x].dtype;
  if (shape.elements() == 0) return graph.filled(ir::info(op).identity, dtype, result);
  if (shape == result) return x;

  ir::AxisSet axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != result[axis]) axes.insert(axis);
  }
  const auto reduce = [&](int operand, ir::AxisSet over) {
    const Shape kept = over.collapse(graph[operand].shape);
    return graph.add({.kind = Node::Kind::reduce,
                      .dtype = dtype,
                      .shape = kept,
                      .operands = {operand},
                      .op = op,
                      .axes = over});
  };
  const std::int64_t piece = piece_length(shape, axes, target);
  if (piece == 0) return reduce(x, axes);

  // A piece is the innermost reduced axes, and `chunk` steps of the next one, which is cut in two.
  int cut = shape.rank() - 1;
  std::int64_t inner = 1;
  for (; !axes.contains(cut) || inner * shape[cut] <= piece; --cut)
    inner *= axes.contains(cut) ? shape[cut] : 1;
  const std::int64_t chunk = nearest_divisor(shape[cut], piece / inner), chunks = shape[cut] / chunk;

  Shape pieces = shape.part(0, cut);
  pieces.append(ir::Ints{chunks, chunk});
  pieces.append(shape.part(cut + 1, shape.rank()));
  ir::AxisSet within_piece;
  for (int axis = cut; axis < shape.rank(); ++axis) {
    if (axes.contains(axis)) within_piece.insert(axis + 1);
  }
  const auto part = [&](std::int64_t start, std::int64_t count) {
    return graph.view(x, ir::Window::slice(shape, cut, start, count));
  };
  const int partials =
      lower_reduction(graph, op, graph.reshape(part(0, chunks * chunk), pieces), within_piece, target);

  Shape partial_shape = shape;
  for (int axis = cut; axis < shape.rank(); ++axis) partial_shape[axis] = axis == cut ? chunks : result[axis];
  const int total = lower_reduction(graph, op, graph.reshape(partials, partial_shape), axes, target);
  if (chunks * chunk == shape[cut]) return total;
  const int rest = lower_reduction(graph, op, part(chunks * chunk, shape[cut] % chunk), axes, target);
  return graph.elementwise(ir::info(op).combine, dtype, result, {total, rest});
}

}  // namespace sinter::jit
