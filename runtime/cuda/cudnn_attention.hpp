// Attention as a cuDNN graph. cuDNN knows it by its exact pattern of operations, including some that change
// nothing, and only then has a fused engine for it.
#pragma once

#include <sinter/jit/attention.hpp>
#include <sinter/runtime/cuda/cudnn_graph.hpp>
#include <sinter/runtime/cuda/data_type.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sinter::runtime::cuda::cudnn {

/// Whether it is worth asking cuDNN. Its dropout would draw other numbers than ours, and it promises nothing
/// for a row that a mask hides entirely.
inline bool may_attend(const jit::Attention& attention) {
  using enum jit::Attention::Part;
  constexpr std::int64_t unit = 8, widest = 128;  // In halves.
  if (!ir::is_half(attention.dtype) || attention.drops ||
      attention.masking != jit::Attention::Masking::none || attention.batch.size() != 2 ||
      attention.keys == 1 || attention.features % unit != 0 || attention.outputs % unit != 0 ||
      std::max(attention.features, attention.outputs) > widest)
    return false;
  const std::int64_t extents[] = {attention.batch[0], attention.batch[1], attention.queries};
  const std::int64_t packed[] = {attention.batch[1] * attention.queries, attention.queries, 1};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (extents[axis] == 1) continue;
    if (attention.strides[statistics][axis] != packed[axis]) return false;
    for (std::size_t part = 0; part < attention.strides.size(); ++part) {
      const std::int64_t stride = attention.strides[part][axis];
      if (jit::Attention::has_rows(part) && (stride <= 0 || stride % unit != 0)) return false;
    }
  }
  return true;
}

/// A tensor that is stored has the number of its part for an id.
class AttentionGraph {
 public:
  /// The ids of two more scalars.
  static constexpr std::int64_t hidden_id = 100, one_id = 101;

  AttentionGraph(const Library& cudnn, const jit::Attention& attention)
      : attention_(attention), half_(floating_type_in<DataType>(attention.dtype)), graph_(cudnn) {
    attention.is_backward ? backward() : forward();
  }

  [[nodiscard]] Descriptor finish() const { return graph_.finish(); }
  /// Those of the tensors that a launch must bind.
  [[nodiscard]] const std::vector<std::int64_t>& ids() const { return ids_; }

 private:
  using enum jit::Attention::Part;

  [[nodiscard]] GraphTensor between(std::int64_t columns, DataType type = DataType::f32) const {
    return GraphTensor::between(type,
                                {attention_.batch[0], attention_.batch[1], attention_.queries, columns});
  }

  GraphTensor bound(GraphTensor tensor, std::int64_t id, GraphTensor::Home home = GraphTensor::Home::device) {
    if (std::find(ids_.begin(), ids_.end(), id) == ids_.end()) ids_.push_back(id);
    tensor.id = id;
    tensor.home = home;
    return tensor;
  }

  GraphTensor scalar(std::int64_t id) {
    return bound(GraphTensor::between(DataType::f32, {1, 1, 1, 1}), id, GraphTensor::Home::host);
  }

  GraphTensor matrices(jit::Attention::Part part) {
    const bool has_keys = part == key || part == value || part == key_gradient || part == value_gradient;
    const bool has_features = part == query || part == key || part == query_gradient || part == key_gradient;
    GraphTensor tensor = between(has_features ? attention_.features : attention_.outputs, half_);
    if (has_keys) tensor.extents[2] = attention_.keys;
    // An axis of extent 1 has stride 0 here, and cuDNN wants one that does not overlap the others.
    std::copy_n(attention_.strides[part].begin(), 3, tensor.strides.begin());
    std::int64_t span = 0;
    for (std::size_t axis = 0; axis < 4; ++axis)
      span = std::max(span, tensor.strides[axis] * tensor.extents[axis]);
    std::replace(tensor.strides.begin(), tensor.strides.end(), std::int64_t{0}, span);
    return bound(tensor, part);
  }

  GraphTensor scaled_scores() {
    const GraphTensor pairs =
        graph_.multiply(matrices(query), matrices(key).transposed(), between(attention_.keys));
    return graph_.apply(Pointwise::multiply, {pairs, scalar(scale)});
  }

  GraphTensor masked(const GraphTensor& scores) {
    if (!attention_.is_causal) return scores;
    const GraphTensor indices = between(attention_.keys, DataType::i32);
    const GraphTensor rows = graph_.apply(Pointwise::index, {scores}, indices, 2);
    const GraphTensor columns = graph_.apply(Pointwise::index, {scores}, indices, 3);
    const GraphTensor shown =
        graph_.apply(Pointwise::at_least, {rows, columns}, between(attention_.keys, DataType::boolean));
    return graph_.apply(Pointwise::select, {scores, scalar(hidden_id), shown});
  }

  void forward() {
    const GraphTensor scores = masked(scaled_scores());
    const GraphTensor peaks = graph_.reduce(Reduction::max, scores, between(1));
    const GraphTensor powers =
        graph_.apply(Pointwise::exp, {graph_.apply(Pointwise::subtract, {scores, peaks})});
    const GraphTensor totals = graph_.reduce(Reduction::add, powers, between(1));
    graph_.apply(Pointwise::add, {peaks, graph_.apply(Pointwise::log, {totals})},
                 bound(between(1), statistics));
    const GraphTensor weights =
        graph_.apply(Pointwise::divide, {powers, totals}, between(attention_.keys, half_));
    graph_.multiply(weights, matrices(value), matrices(output));
  }

  void backward() {
    const GraphTensor upstream = matrices(output_gradient);
    const GraphTensor dots = graph_.reduce(
        Reduction::add, graph_.apply(Pointwise::multiply, {upstream, matrices(output)}), between(1));
    const GraphTensor offsets =
        graph_.apply(Pointwise::multiply, {dots, scalar(one_id)}, bound(between(1), baselines));

    const GraphTensor shifted =
        graph_.apply(Pointwise::subtract, {scaled_scores(), bound(between(1), statistics)});
    const GraphTensor weights = graph_.apply(Pointwise::exp, {masked(shifted)});
    graph_.multiply(graph_.transpose(weights, half_), upstream, matrices(value_gradient));

    GraphTensor slopes = graph_.multiply(upstream, matrices(value).transposed(), between(attention_.keys));
    slopes =
        graph_.apply(Pointwise::multiply, {graph_.apply(Pointwise::subtract, {slopes, offsets}), weights});
    slopes = graph_.apply(Pointwise::multiply, {slopes, scalar(scale)});
    graph_.multiply(graph_.transpose(slopes, half_), matrices(query), matrices(key_gradient));
    const GraphTensor sums =
        graph_.multiply(slopes, graph_.transpose(matrices(key).transposed(), DataType::f32),
                        bound(between(attention_.features), query_sums));
    graph_.apply(Pointwise::identity, {sums}, matrices(query_gradient));
  }

  const jit::Attention& attention_;
  DataType half_;
  GraphBuilder graph_;
  std::vector<std::int64_t> ids_;
};

}  // namespace sinter::runtime::cuda::cudnn
