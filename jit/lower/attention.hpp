// Fused attention as graph nodes: one for the pass, and one for each of its results.
#pragma once

#include <sinter/jit/lower/find_attention.hpp>
#include <sinter/jit/lower/reduction.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace sinter::jit {

class AttentionLowering {
 public:
  /// `operands` has a node for each of the note's, in the type in which the kernel will work.
  AttentionLowering(Graph& graph, const AttentionNote& note, ir::Ids operands, const Target& target)
      : graph_(graph), note_(note), operands_(std::move(operands)), target_(target) {
    if (!note.is_backward()) operands_ = operands_.part(0, Attention::forward_operands);
    for (const int part : {scale, probability}) operands_[part] = root_of(operands_[part]);
  }

  /// Nothing if the ops' definitions should run instead.
  std::optional<int> run() && {
    if (!suits_kernels()) return std::nullopt;
    keep_projection_whole();
    const Shape queries = shape_of(query), batch = ir::MatrixProduct::batch_of(queries);
    const DType dtype = graph_[operands_[query]].dtype;
    const std::int64_t shares = shares_for(batch.elements(), queries[-2]);
    const int pass =
        graph_.add({Node::Kind::attention, dtype, {shares}, operands_, {}, int{note_.is_causal}});

    ir::Ids results;
    const auto add_result = [&](DType type, const Shape& shape) {
      results.push_back(graph_.add({Node::Kind::result, type, shape, {pass}, {}, results.size()}));
    };
    if (!note_.is_backward()) {
      add_result(dtype, ir::attention::Mix::matrices(queries, queries[-2], shape_of(value)[-1]));
      add_result(ir::widened(dtype), ir::attention::Mix::matrices(queries, queries[-2], 2));
      return results[note_.result - output];
    }
    add_result(dtype, queries);
    for (const int part : {key, value}) {
      Shape terms = shares > 1 ? Shape{shares} : Shape{};
      terms.append(shape_of(part));
      add_result(dtype, terms);
    }
    const int result = results[note_.result - query_gradient];
    if (shares == 1 || note_.result == query_gradient) return result;
    return lower_reduction(graph_, ir::id_of<ir::Sum>, result, ir::AxisSet::of(0), target_);
  }

 private:
  using enum Attention::Part;

  [[nodiscard]] Shape shape_of(int part) const { return graph_[operands_[part]].shape; }

  [[nodiscard]] int root_of(int x) const {
    while (graph_[x].is_view()) x = graph_[x].operands[0];
    return x;
  }

  /// Longer rows would not fit on a thread's stack, or in a GPU's registers. A GPU's tiles also have too few
  /// blocks for a single query, whose scores are small enough to store.
  [[nodiscard]] bool suits_kernels() const {
    constexpr std::int64_t most_row_bytes = 2048;
    constexpr int most_axes = 16;
    const Shape keys = shape_of(key), values = shape_of(value);
    const DType computed = ir::widened(graph_[operands_[key]].dtype);
    const auto is_number = [&](int part) {
      const Node::Kind kind = graph_[operands_[part]].kind;
      return kind == Node::Kind::number || (kind == Node::Kind::constant && part == probability);
    };
    return keys.elements() > 0 && values.elements() > 0 && shape_of(query).elements() > 0 &&
           std::max(keys[-1], values[-1]) * ir::size_of(computed) <= most_row_bytes &&
           keys.rank() <= most_axes && is_number(scale) && is_number(probability) &&
           (target_.kind == Target::Kind::cpu || shape_of(query)[-2] > 1);
  }

  /// Operands that are slices of one projection are read where they lie in it.
  void keep_projection_whole() {
    const int root = root_of(operands_[key]);
    const std::int64_t most =
        shape_of(query).elements() + shape_of(key).elements() + shape_of(value).elements();
    if (root == root_of(operands_[value]) && graph_[root].shape.elements() <= most) graph_.pin(root);
  }

  /// A task of the CPU's backward pass is a head, unless they are too few to keep the threads busy.
  [[nodiscard]] std::int64_t shares_for(std::int64_t heads, std::int64_t queries) const {
    constexpr std::int64_t enough_tasks = 8, fewest_queries = 128;
    if (target_.kind != Target::Kind::cpu || !note_.is_backward()) return 1;
    return std::max<std::int64_t>(std::min(enough_tasks / heads, queries / fewest_queries), 1);
  }

  Graph& graph_;
  AttentionNote note_;
  ir::Ids operands_;
  const Target& target_;
};

}  // namespace sinter::jit
