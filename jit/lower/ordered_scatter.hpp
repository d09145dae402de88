// Scatter-adds whose results do not depend on the order of a GPU's atomic additions.
//
// The values are sorted by index, stably, and each run of equal indices is summed in a fixed order. Only a
// run's last element carries that sum into the scatter; the others add zero, in any order they like.
#pragma once

#include <sinter/jit/lower/scan.hpp>

#include <cstdint>
#include <utility>

namespace sinter::jit {

class OrderedScatter {
 public:
  explicit OrderedScatter(Graph& graph) : graph_(graph) {}

  int add(Node scatter) {
    const Shape table = ir::around(scatter.shape, scatter.index), shape = scatter.shape;
    const std::int64_t count = graph_[scatter.operands[1]].shape.elements();
    const int indices = graph_.reshape(scatter.operands[1], {1, count, 1});
    const int order = graph_.reshape(SortingNetwork(graph_, indices, false).order(), {count});
    const int keys = graph_.pin(gather(indices, order));
    const int totals =
        running_totals(gather(graph_.reshape(scatter.operands[0], {table[0], count, table[2]}), order), keys);

    const int is_last = graph_.apply<ir::LogicalOr>(
        graph_.apply<ir::NotEqual>(keys, pad_middle(graph_, part(keys, 1, count - 1), 0, count)),
        graph_.apply<ir::Equal>(positions_along(graph_, {1, count, 1}, 1, DType::i64),
                                graph_.number(Argument::literal(ir::to_word(count - 1)), DType::i64, {})));
    scatter.shape = table;
    scatter.index = 1;
    scatter.operands = {only_where(is_last, totals), graph_.reshape(keys, {count})};
    return graph_.reshape(graph_.add(std::move(scatter)), shape);
  }

 private:
  static constexpr std::int64_t block = 16;

  int gather(int x, int order) {
    return graph_.add({Node::Kind::gather, graph_[x].dtype, graph_[x].shape, {x, order}, {}, 1});
  }

  int part(int x, std::int64_t start, std::int64_t count, std::int64_t step = 1) {
    return graph_.view(x, ir::Window::slice(graph_[x].shape, 1, start, count, step));
  }

  int only_where(int condition, int x, const Shape& shape) {
    const DType dtype = graph_[x].dtype;
    return graph_.elementwise(ir::id_of<ir::Where>, dtype, shape,
                              {condition, x, graph_.filled(0, dtype, {})});
  }

  int only_where(int condition, int x) { return only_where(condition, x, Shape(graph_[x].shape)); }

  /// Along the middle axis of (outer, n, inner): each element plus the earlier ones that have its key. As in
  /// `lower_scan`, short blocks go by brute force, and then take in the total that reaches them.
  int running_totals(int x, int keys) {
    const Shape shape = graph_[x].shape;
    const std::int64_t outer = shape[0], n = shape[1], inner = shape[2];
    const std::int64_t width = std::min(n, block), blocks = divide_up(n, width), padded = blocks * width;
    const int all_keys = pad_middle(graph_, keys, 0, padded);

    const Shape pairs{1, blocks, width, width, 1};
    const auto keys_along = [&](std::int64_t rows, std::int64_t columns) {
      return graph_.broadcast(graph_.reshape(all_keys, {1, blocks, rows, columns, 1}), pairs);
    };
    const int counts = graph_.apply<ir::LogicalAnd>(
        graph_.apply<ir::Equal>(keys_along(width, 1), keys_along(1, width)),
        graph_.apply<ir::LessEqual>(positions_along(graph_, pairs, 3, DType::i32),
                                    positions_along(graph_, pairs, 2, DType::i32)));
    const int terms =
        only_where(counts, graph_.reshape(pad_middle(graph_, x, 0, padded), {outer, blocks, 1, width, inner}),
                   {outer, blocks, width, width, inner});
    const int within = graph_.reshape(
        lower_reduction(graph_, ir::id_of<ir::Sum>, terms, ir::AxisSet::of(3), {}), {outer, padded, inner});
    if (blocks == 1) return within;

    const int last_keys = part(all_keys, width - 1, blocks - 1, width);
    const int carried = running_totals(part(within, width - 1, blocks - 1, width), last_keys);
    const auto for_next_block = [&](int per_block) {
      const Shape own = graph_[per_block].shape;
      return graph_.reshape(pad_middle(graph_, per_block, 1, blocks), {own[0], blocks, 1, own[2]});
    };
    const Shape blocked{outer, blocks, width, inner};
    const int goes_on =
        graph_.apply<ir::Equal>(graph_.reshape(all_keys, {1, blocks, width, 1}), for_next_block(last_keys));
    const int totals = graph_.apply<ir::Add>(graph_.reshape(within, blocked),
                                             only_where(goes_on, for_next_block(carried), blocked));
    return part(graph_.reshape(totals, {outer, padded, inner}), 0, n);
  }

  Graph& graph_;
};

/// `graph` with each floating scatter of several values in a fixed order. Integers add exactly in any order.
inline Graph with_ordered_scatters(const Graph& graph) {
  Graph ordered;
  ir::Ids renamed;
  for (int id = 0; id < graph.size(); ++id) {
    Node node = graph[id];
    ordered.origin = node.origin;
    for (int& operand : node.operands) operand = renamed[operand];
    const bool depends_on_order = node.kind == Node::Kind::scatter && ir::is_floating(node.dtype) &&
                                  ordered[node.operands[1]].shape.elements() > 2;
    renamed.push_back(depends_on_order ? OrderedScatter(ordered).add(std::move(node))
                                       : ordered.add(std::move(node)));
    if (graph[id].is_pinned) ordered.pin(renamed.back());
  }
  for (const int id : graph.outputs) ordered.outputs.push_back(renamed[id]);
  return ordered;
}

}  // namespace sinter::jit
