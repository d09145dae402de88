// Reductions as graph nodes. Long ones become two, for parallelism and for accuracy.
#pragma once

#include <sinter/jit/graph.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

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
  // Short pieces are for parallelism. Where even they cannot fill a GPU, a team of threads shares a long one.
  constexpr std::int64_t shortest = 16, longest = 256;
  const std::int64_t piece = shape.elements() / target.busy_elements();
  if (target.kind == Target::Kind::cuda && piece < shortest / 2) return longest;
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp(piece, shortest, longest))));
}

/// A divisor of `extent` within a factor of two of `wanted`, if there is one; else `wanted`.
inline std::int64_t nearest_divisor(std::int64_t extent, std::int64_t wanted) {
  for (std::int64_t distance = 0; distance <= wanted; ++distance) {
    if (extent % (wanted + distance) == 0) return wanted + distance;
    if (2 * distance < wanted && extent % (wanted - distance) == 0) return wanted - distance;
  }
  return wanted;
}

/// Whether every reduced axis comes before every kept one, of which there are some.
inline bool reduces_columns(const Shape& shape, const Shape& result) {
  int first_kept = 0;
  while (first_kept < result.rank() && result[first_kept] == 1) ++first_kept;
  return first_kept < result.rank() &&
         shape.part(first_kept, shape.rank()) == result.part(first_kept, result.rank());
}

/// `op` over `axes` of node `x`, which stay at extent 1.
inline int lower_reduction(Graph& graph, ir::OpId op, int x, ir::AxisSet given_axes, const Target& target);

/// exp(exponent - shift), where the shift is the exponent's maximum, or else 0.
struct ShiftedExponential {
  int exponent, shift;

  static std::optional<ShiftedExponential> match(Graph& graph, int x, ir::AxisSet axes,
                                                 const Target& target) {
    const auto applies = [&](int id, ir::OpId op) {
      return graph[id].kind == Node::Kind::elementwise && graph[id].op == op;
    };
    const auto behind_views = [&](int id) {
      while (graph[id].is_view()) id = graph[id].operands[0];
      return id;
    };
    if (!applies(x, ir::id_of<ir::Exp>) || !applies(graph[x].operands[0], ir::id_of<ir::Subtract>)) return {};
    const ir::Ids terms = graph[graph[x].operands[0]].operands;
    const Shape shape = graph[x].shape, result = axes.collapse(shape);
    const int shift = behind_views(terms[1]);
    if (graph[shift].shape.elements() != result.elements()) return {};

    int peak = shift;
    if (applies(shift, ir::id_of<ir::Where>)) {
      const Node& otherwise = graph[behind_views(graph[shift].operands[1])];
      if (otherwise.kind == Node::Kind::constant && otherwise.constant == 0) peak = graph[shift].operands[2];
    }
    // Equal nodes are one node, so this only looks them up.
    if (graph.reshape(peak, result) != lower_reduction(graph, ir::id_of<ir::Max>, terms[0], axes, target) ||
        graph.broadcast(graph.reshape(shift, result), shape) != terms[1])
      return {};
    return ShiftedExponential{terms[0], graph.reshape(shift, result)};
  }

  /// The sum of each piece, made relative to that piece's own maximum so that one pass finds both.
  template <class Cut, class Join>
  int sum_pieces(Graph& graph, Cut cut, Join join, ir::AxisSet within_piece, const Target& target) const {
    const int pieces = cut(exponent);
    const DType dtype = graph[pieces].dtype;
    const int peak = lower_reduction(graph, ir::id_of<ir::Max>, pieces, within_piece, target);
    const int is_infinite =
        graph.apply<ir::Equal>(graph.apply<ir::Abs>(peak), graph.filled(ir::infinity, dtype, {}));
    const int own_shift = graph.apply<ir::Where>(is_infinite, graph.filled(0, dtype, {}), peak);
    const auto exp_of_difference = [&](int a, int b) {
      return graph.apply<ir::Exp>(graph.apply<ir::Subtract>(a, b));
    };
    const int sums = lower_reduction(graph, ir::id_of<ir::Sum>, exp_of_difference(pieces, own_shift),
                                     within_piece, target);
    return graph.apply<ir::Multiply>(join(sums), exp_of_difference(join(peak), shift));
  }
};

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

  const std::int64_t length = axes.isolate(shape).elements(), width = result.elements();
  if (chunks * chunk < shape[cut] && reduces_columns(shape, result) && target.kind == Target::Kind::cpu) {
    const int partials = graph.add({.kind = Node::Kind::reduce,
                                    .dtype = dtype,
                                    .shape = {Pieces{length, piece}.whole() + 1, width},
                                    .operands = {graph.reshape(x, {length, width})},
                                    .op = op,
                                    .index = static_cast<int>(piece),
                                    .axes = ir::AxisSet::of(0)});
    return graph.reshape(lower_reduction(graph, op, partials, ir::AxisSet::of(0), target), result);
  }

  Shape pieces = shape.part(0, cut);
  pieces.append(ir::Ints{chunks, chunk});
  pieces.append(shape.part(cut + 1, shape.rank()));
  ir::AxisSet within_piece;
  for (int axis = cut; axis < shape.rank(); ++axis) {
    if (axes.contains(axis)) within_piece.insert(axis + 1);
  }
  Shape partial_shape = shape;
  for (int axis = cut; axis < shape.rank(); ++axis) partial_shape[axis] = axis == cut ? chunks : result[axis];
  const auto part = [&](int whole, std::int64_t start, std::int64_t count) {
    return graph.view(whole, ir::Window::slice(shape, cut, start, count));
  };
  const auto in_pieces = [&](int whole) { return graph.reshape(part(whole, 0, chunks * chunk), pieces); };
  const auto side_by_side = [&](int results) { return graph.reshape(results, partial_shape); };

  // On a GPU a pass over memory costs more than an exponential.
  const auto exponential = op == ir::id_of<ir::Sum> && target.kind == Target::Kind::cuda
                               ? ShiftedExponential::match(graph, x, axes, target)
                               : std::nullopt;
  const int partials = exponential
                           ? exponential->sum_pieces(graph, in_pieces, side_by_side, within_piece, target)
                           : side_by_side(lower_reduction(graph, op, in_pieces(x), within_piece, target));
  const int total = lower_reduction(graph, op, partials, axes, target);
  if (chunks * chunk == shape[cut]) return total;
  const int rest = lower_reduction(graph, op, part(x, chunks * chunk, shape[cut] % chunk), axes, target);
  return graph.elementwise(ir::info(op).combine, dtype, result, {total, rest});
}

}  // namespace sinter::jit
