// Running totals and sorting, as reductions and elementwise steps that every back end already has.
#pragma once

#include <sinter/jit/lower/reduction.hpp>

#include <bit>
#include <cstdint>
#include <utility>

namespace sinter::jit {

/// Node `x`, of shape (outer, n, inner), at `start` in a longer middle axis that is otherwise zero.
inline int pad_middle(Graph& graph, int x, std::int64_t start, std::int64_t length) {
  const Shape shape = graph[x].shape, padded{shape[0], length, shape[2]};
  if (shape == padded) return x;
  return graph.add({.kind = Node::Kind::assemble,
                    .dtype = graph[x].dtype,
                    .shape = padded,
                    .operands = {x},
                    .index = 1,
                    .windows = {ir::Window::slice(padded, 1, start, shape[1])}});
}

/// Each element's position along one axis of `shape`.
inline int positions_along(Graph& graph, const Shape& shape, int axis, DType dtype) {
  return graph.broadcast(graph.add({Node::Kind::positions, dtype, ir::AxisSet::of(axis).isolate(shape)}),
                         shape);
}

/// The running `reduction` along the middle axis of (outer, n, inner). Short blocks are done by brute force,
/// and joined by a scan of their totals; so rounding errors grow only with the logarithm of n.
inline int lower_scan(Graph& graph, ir::OpId reduction, int x, const Target& target) {
  constexpr std::int64_t block = 16;
  const Shape shape = graph[x].shape;
  const DType dtype = graph[x].dtype;
  const std::int64_t outer = shape[0], n = shape[1], inner = shape[2];
  const int identity = graph.filled(ir::info(reduction).identity, dtype, {});
  if (n <= block) {
    const Shape pairs{outer, n, n, inner};
    const int is_earlier = graph.apply<ir::LessEqual>(positions_along(graph, pairs, 2, DType::i32),
                                                      positions_along(graph, pairs, 1, DType::i32));
    const int terms = graph.apply<ir::Where>(is_earlier, graph.reshape(x, {outer, 1, n, inner}), identity);
    return graph.reshape(lower_reduction(graph, reduction, terms, ir::AxisSet::of(2), target), shape);
  }

  const std::int64_t blocks = divide_up(n, block);
  const Shape blocked{outer, blocks, block, inner}, per_block{outer, blocks, inner};
  const int rows = graph.reshape(pad_middle(graph, x, 0, blocks * block), {outer * blocks, block, inner});
  const int within = graph.reshape(lower_scan(graph, reduction, rows, target), blocked);
  ir::Window last_of_each = ir::Window::slice(blocked, 2, block - 1, 1);
  last_of_each.shape[1] = blocks - 1;
  const int totals = graph.reshape(graph.view(within, last_of_each), {outer, blocks - 1, inner});
  const int is_first = graph.apply<ir::Equal>(positions_along(graph, per_block, 1, DType::i64),
                                              graph.filled(0, DType::i64, {}));
  const int before = graph.apply<ir::Where>(
      is_first, identity, pad_middle(graph, lower_scan(graph, reduction, totals, target), 1, blocks));
  const int all = graph.elementwise(ir::info(reduction).combine, dtype, blocked,
                                    {graph.reshape(before, {outer, blocks, 1, inner}), within});
  const Shape padded{outer, blocks * block, inner};
  return graph.view(graph.reshape(all, padded), ir::Window::slice(padded, 1, 0, n));
}

/// A bitonic network along the middle axis of (outer, n, inner). Partners are views, so its log²(n) / 2 steps
/// are launches of the same few kernels.
class SortingNetwork {
 public:
  SortingNetwork(Graph& graph, int x, bool descending)
      : graph_(graph), descending_(descending), length_(graph[x].shape[1]), shape_(graph[x].shape) {
    shape_[1] = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length_)));
    keys_ = pad_middle(graph, x, 0, shape_[1]);
    order_ = positions_along(graph, shape_, 1, index_type_);
  }

  int order() && {
    for (std::int64_t run = 1; run < shape_[1]; run *= 2) {
      for (std::int64_t distance = run; distance > 0; distance /= 2) exchange(distance, distance == run);
    }
    const int kept = graph_.view(graph_.reshape(order_, shape_), ir::Window::slice(shape_, 1, 0, length_));
    return index_type_ == DType::i64
               ? kept
               : graph_.elementwise(ir::id_of<ir::Cast>, DType::i64, graph_[kept].shape, {kept});
  }

 private:
  /// Orders the elements that are `distance` apart or, if `mirrored`, those that face each other in two runs.
  void exchange(std::int64_t distance, bool mirrored) {
    const Shape pairs{shape_[0] * shape_[1] / distance / 2, 2, distance, shape_[2]};
    ir::Window partner = ir::Window::slice(pairs, 1, 1, 2, -1);
    if (mirrored) std::tie(partner.start[2], partner.step[2]) = std::pair(distance - 1, -1);
    const int key = graph_.reshape(keys_, pairs), other_key = graph_.view(key, partner);
    const int place = graph_.reshape(order_, pairs), other_place = graph_.view(place, partner);

    const int is_upper = graph_.elementwise(ir::id_of<ir::Cast>, DType::boolean, pairs,
                                            {positions_along(graph_, pairs, 1, DType::i32)});
    const int stays = graph_.apply<ir::NotEqual>(is_upper, comes_first(key, place, other_key, other_place));
    keys_ = graph_.pin(graph_.apply<ir::Where>(stays, key, other_key));
    order_ = graph_.pin(graph_.apply<ir::Where>(stays, place, other_place));
  }

  /// A total order: by key, then by place, with the padding last.
  int comes_first(int key, int place, int other_key, int other_place) {
    if (descending_) std::swap(key, other_key);
    const int smaller = is_less(key, other_key),
              differ = graph_.apply<ir::LogicalOr>(smaller, is_less(other_key, key));
    const int length = graph_.number(Argument::literal(ir::to_word(length_)), index_type_, {});
    const int are_real = graph_.apply<ir::Less>(graph_.apply<ir::Maximum>(place, other_place), length);
    return graph_.apply<ir::Where>(graph_.apply<ir::LogicalAnd>(differ, are_real), smaller,
                                   graph_.apply<ir::Less>(place, other_place));
  }

  int is_less(int a, int b) {
    const int less = graph_.apply<ir::Less>(a, b);
    if (!ir::is_floating(graph_[a].dtype)) return less;
    return graph_.apply<ir::LogicalOr>(
        less, graph_.apply<ir::LogicalAnd>(graph_.apply<ir::Equal>(a, a), graph_.apply<ir::NotEqual>(b, b)));
  }

  Graph& graph_;
  bool descending_;
  std::int64_t length_;
  DType index_type_ = length_ <= 1 << 30 ? DType::i32 : DType::i64;
  Shape shape_;  // With the middle axis padded to a power of two.
  int keys_, order_;
};

}  // namespace sinter::jit
