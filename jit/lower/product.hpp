// Matrix products as graph nodes: as few library calls as the shapes allow, or a generated kernel.
#pragma once

#include <sinter/jit/lower/reduction.hpp>

#include <algorithm>

namespace sinter::jit {

/// Nodes of shape (..., m, k) and (..., k, n), multiplied into `shape`.
inline int lower_product(Graph& graph, int a, int b, const Shape& shape, const Target& target) {
  const DType dtype = graph[a].dtype;
  const Shape batch = ir::MatrixProduct::batch_of(shape);
  const std::int64_t k = graph[a].shape.back(), n = shape.back();
  std::int64_t count = batch.elements(), m = shape[shape.rank() - 2];
  if (k == 0) return graph.filled(0, dtype, shape);

  if (n == 1 && count > 1 && graph[a].shape.elements() == m * k) {  // One matrix times many vectors.
    const int turned = graph.view(graph.reshape(a, {m, k}), ir::Window::permutation({m, k}, {1, 0}));
    return graph.reshape(lower_product(graph, graph.reshape(b, {count, k}), turned, {count, m}, target),
                         shape);
  }
  if (graph[b].shape.elements() == k * n) {  // One weight for the whole batch: a single, taller product.
    m *= std::exchange(count, 1);
  } else {
    const auto spread = [&](int x, std::int64_t rows, std::int64_t columns) {
      Shape full = batch;
      full.append(ir::Ints{rows, columns});
      return graph.broadcast(x, full);
    };
    a = spread(a, m, k);
    b = spread(b, k, n);
  }

  // With a vector there is no reuse for a GPU's library to exploit, and a kernel fuses with its neighbours.
  const bool is_thin = target.kind == Target::Kind::cuda && std::min({m, n, k}) == 1;
  if (target.kind == Target::Kind::cpu ? ir::is_floating(dtype) : !is_thin && target.has_gemm(dtype)) {
    const ir::Ids operands{graph.reshape(a, {count, m, k}), graph.reshape(b, {count, k, n})};
    return graph.reshape(graph.add({Node::Kind::product, dtype, {count, m, n}, operands}), shape);
  }
  const DType wide = ir::widened(dtype);
  const ir::Ids factors{graph.cast(graph.reshape(a, {count, m, k, 1}), wide),
                        graph.cast(graph.reshape(b, {count, 1, k, n}), wide)};
  const int terms = graph.elementwise(ir::id_of<ir::Multiply>, wide, {count, m, k, n}, factors);
  const int sums = lower_reduction(graph, ir::id_of<ir::Sum>, terms, ir::AxisSet::of(2), target);
  return graph.reshape(graph.cast(sums, dtype), shape);
}

/// The sum of a batch of products, as a shared weight's gradient is: one product with a longer inner axis.
/// Both nodes must have the whole batch.
inline int lower_summed_product(Graph& graph, int a, int b, const Target& target) {
  const Shape left = graph[a].shape;
  const std::int64_t count = ir::MatrixProduct::batch_of(left).elements();
  const std::int64_t m = left[left.rank() - 2], k = left.back(), n = graph[b].shape.back();
  const int rows_first =
      graph.view(graph.reshape(a, {count, m, k}), ir::Window::permutation({count, m, k}, {1, 0, 2}));
  return lower_product(graph, graph.reshape(rows_first, {m, count * k}), graph.reshape(b, {count * k, n}),
                       {m, n}, target);
}

}  // namespace sinter::jit
