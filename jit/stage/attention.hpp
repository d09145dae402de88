// The stage of an attention node: its description, and where its results go.
#pragma once

#include <sinter/jit/graph.hpp>
#include <sinter/jit/stage/stage.hpp>

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace sinter::jit {

/// Results lie in memory as the operands that they are shaped like do, so that undoing the operands' views,
/// which is what comes next, copies nothing.
class AttentionStaging {
 public:
  using Allocate = std::function<Access(const Shape&, DType)>;

  /// `operands` are numbers, or in memory.
  AttentionStaging(const Graph& graph, const Node& node, std::vector<Access> operands, Allocate allocate)
      : allocate_(std::move(allocate)),
        queries_(graph[node.operands[query]].shape),
        keys_(graph[node.operands[key]].shape),
        values_(graph[node.operands[value]].shape),
        parts_(std::move(operands)) {
    using Masking = Attention::Masking;
    const bool has_mask = parts_[mask].kind == Access::Kind::memory;
    attention_ = {.is_backward = node.operands.size() == Attention::backward_operands,
                  .is_causal = node.index != 0,
                  .drops = parts_[seeds].kind == Access::Kind::memory,
                  .masking = !has_mask                              ? Masking::none
                             : parts_[mask].dtype == DType::boolean ? Masking::flags
                                                                    : Masking::terms,
                  .dtype = node.dtype,
                  .batch = along_batch(queries_, 1),
                  .queries = queries_[-2],
                  .keys = keys_[-2],
                  .features = keys_[-1],
                  .outputs = values_[-1],
                  .shares = node.shape[0]};
  }

  /// `is_aligned` says whether the operands all start on 16-byte boundaries.
  Stage run(const Target& target, bool is_aligned) && {
    Stage stage;
    stage.kernel.loads = parts_;
    attention_.is_backward ? add_gradients() : add_outputs();
    if (attention_.is_backward && target.kind == Target::Kind::cuda)
      parts_.push_back(allocate_(matrices(1), ir::widened(attention_.dtype)));
    for (const Access& part : parts_) attention_.strides.push_back(strides_of(part));

    // A library's backward pass adds atomically.
    attention_.is_by_library = is_aligned && !(attention_.is_backward && target.deterministic) &&
                               target.library_attends && target.library_attends(attention_);
    if (attention_.is_by_library && attention_.is_backward) parts_.push_back(allocate_(queries_, DType::f32));
    for (std::size_t i = stage.kernel.loads.size(); i < parts_.size(); ++i)
      stage.kernel.stores.push_back({parts_[i]});
    stage.call = std::move(attention_);
    return stage;
  }

 private:
  using enum Attention::Part;

  [[nodiscard]] Shape matrices(std::int64_t columns) const {
    return ir::attention::Mix::matrices(queries_, queries_[-2], columns);
  }

  /// The entries of `list` for the leading axes whose extent is not 1, after `padding` if they are few.
  [[nodiscard]] std::vector<std::int64_t> along_batch(const ir::Ints& list, std::int64_t padding) const {
    std::vector<std::int64_t> kept;
    for (int axis = 0; axis < queries_.rank() - 2; ++axis) {
      if (queries_[axis] != 1) kept.push_back(list[list.size() - queries_.rank() + axis]);
    }
    if (kept.size() < 2) kept.insert(kept.begin(), 2 - kept.size(), padding);
    return kept;
  }

  [[nodiscard]] std::vector<std::int64_t> strides_of(const Access& part) const {
    const ir::Ints all =
        part.kind == Access::Kind::memory ? part.layout.strides : ir::Ints::filled(queries_.rank(), 0);
    std::vector<std::int64_t> strides = along_batch(all, 0);
    strides.insert(strides.end(), all.end() - 2, all.end());
    return strides;
  }

  Access allocate_like(const Shape& shape, const ir::Ints& strides) {
    Access place = allocate_(shape, attention_.dtype);
    place.layout = ir::Layout::rows_like(shape, strides);
    return place;
  }

  void add_outputs() {
    parts_.push_back(allocate_like(matrices(values_[-1]), parts_[query].layout.strides));
    const bool has_terms = attention_.masking == Attention::Masking::terms;
    parts_.push_back(allocate_(matrices(has_terms ? 2 : 1), ir::widened(attention_.dtype)));
  }

  void add_gradients() {
    if (attention_.shares > 1) {
      parts_.push_back(allocate_like(queries_, parts_[query].layout.strides));
      for (const Shape& shape : {keys_, values_})
        parts_.push_back(allocate_(stacked(attention_.shares, shape), attention_.dtype));
    } else if (follows(key, query) && follows(value, key) && gap_before(key) == gap_before(value) &&
               queries_ == keys_ && keys_ == values_) {
      add_interleaved(3);
    } else if (follows(value, key) && keys_ == values_) {
      parts_.push_back(allocate_like(queries_, parts_[query].layout.strides));
      add_interleaved(2);
    } else {
      for (const auto& [part, shape] : {std::pair(query, queries_), {key, keys_}, {value, values_}})
        parts_.push_back(allocate_like(shape, parts_[part].layout.strides));
    }
  }

  static ir::Ints stacked(std::int64_t first, const ir::Ints& rest) {
    ir::Ints all{first};
    all.append(rest);
    return all;
  }

  [[nodiscard]] std::int64_t gap_before(Attention::Part part) const {
    return parts_[part].layout.offset - parts_[part - 1U].layout.offset;
  }

  [[nodiscard]] bool follows(Attention::Part part, Attention::Part previous) const {
    return parts_[part].buffer == parts_[previous].buffer && gap_before(part) > 0 &&
           parts_[part].layout.strides == parts_[previous].layout.strides;
  }

  /// The gradients of the last `count` of query, key and value, in one buffer as they are.
  void add_interleaved(std::int64_t count) {
    Access place =
        allocate_like(stacked(count, keys_), stacked(gap_before(value), parts_[key].layout.strides));
    const ir::Ints strides = place.layout.strides;
    for (std::int64_t i = 0; i < count; ++i) {
      place.layout = {i * strides[0], strides.part(1, strides.size())};
      parts_.push_back(place);
    }
  }

  Allocate allocate_;
  Shape queries_, keys_, values_;
  std::vector<Access> parts_;
  Attention attention_;
};

}  // namespace sinter::jit
