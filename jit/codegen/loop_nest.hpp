// Gives a kernel its loops: the order of the axes, the axis to vectorise, and the passes over each row.
#pragma once

#include <sinter/jit/kernel.hpp>

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

namespace sinter::jit {

/// The axis along which the most memory is contiguous; the innermost, in a tie.
inline int choose_vector_axis(const Kernel& kernel) {
  int best = 0;
  double best_score = -1e300;
  for (int axis = 0; axis < kernel.domain.rank(); ++axis) {
    double score = 0;
    kernel.for_each_access([&](const Access& access) {
      const std::int64_t stride = access.kind == Access::Kind::memory ? access.layout.strides[axis] : 0;
      const auto elements = static_cast<double>(access.layout.footprint(kernel.domain));
      score += stride == 0 ? 0 : std::abs(stride) == 1 ? elements : -elements;
    });
    if (score >= best_score) std::tie(best, best_score) = std::pair(axis, score);
  }
  return best;
}

/// A kernel whose kept axes come before its reduced ones. A *row* is one point of the kept axes.
///
/// Vector lanes run along the last reduced axis or, `across_rows`, along the last kept one. A kernel
/// with no reduction is all rows, and no passes.
struct LoopNest {
  /// What a value changes with.
  struct Value {
    bool per_row = false;
    bool per_element = false;  ///< Within a row.
    bool per_lane = false;
    bool reads_row = false;             ///< Depends on memory that is different for each element of each row.
    bool is_costly = false;             ///< To recompute from loads and from what the row has in hand.
    int phase = 0;                      ///< How many passes over the row must come first.
    int exponent = none, shift = none;  ///< Of an online sum of exp(exponent - shift).
  };

  explicit LoopNest(Kernel source) : kernel(std::move(source)) {
    order_axes();
    count_passes(false);
  }

  /// Moves each sum of exp(x - max(x)) into the pass that finds the maximum. It is kept relative to the
  /// largest x so far, and rescaled once the maximum is known.
  void sum_exponentials_online() { count_passes(true); }

  /// For a kernel with no passes.
  void put_before_vector_axis(int axis) {
    ir::Ints order = ir::Window::whole(kernel.domain).source;
    std::rotate(&order[axis], &order[axis + 1], &order[vector_axis]);
    kernel.view(ir::Window::permutation(kernel.domain, order));
  }

  /// Lets lanes cover the axis before the vector axis too.
  void fold_into_lanes() {
    lane_axes_ = 2;
    count_passes(false);
  }

  [[nodiscard]] const Value& value(int id) const { return values_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] int rank() const { return kernel.domain.rank(); }

  [[nodiscard]] std::int64_t row_length() const {
    return Shape(kernel.domain.part(kept_rank, rank())).elements();
  }
  /// The leading axes whose points may run in parallel. With column sums, a run of rows goes in order.
  [[nodiscard]] int parallel_rank() const { return kept_rank - (kernel.sums_columns() ? 1 : 0); }
  [[nodiscard]] std::int64_t parallel_points() const {
    return Shape(kernel.domain.part(0, parallel_rank())).elements();
  }
  [[nodiscard]] int store_count() const { return static_cast<int>(kernel.stores.size()); }
  [[nodiscard]] const Store& store(int i) const { return kernel.stores[static_cast<std::size_t>(i)]; }
  [[nodiscard]] bool is_reduction(int id) const {
    return ir::info(kernel.body[id].op).kind == ir::Kind::reduce;
  }

  [[nodiscard]] bool is_online(int id) const { return value(id).exponent != none; }
  /// What a reduction's pass needs of each element.
  [[nodiscard]] int term_of(int id) const {
    return is_online(id) ? value(id).exponent : kernel.body[id].operands[0];
  }

  [[nodiscard]] bool stores_per_element(int i) const {
    return moves(store(i).access, kept_rank, rank()) || (kernel.scatters() && kept_rank < rank());
  }

  Kernel kernel;
  int kept_rank = 0;
  int vector_axis = 0;
  bool across_rows = true;
  int passes = 0;

 private:
  static bool moves(const Access& access, int first_axis, int last_axis) {
    return std::any_of(access.layout.strides.begin() + first_axis, access.layout.strides.begin() + last_axis,
                       [](std::int64_t stride) { return stride != 0; });
  }

  void order_axes() {
    if (kernel.domain.empty()) {
      kernel.reshape({1});
      kept_rank = 1;
      return;
    }
    const int vectorised = kernel.sums_columns() ? rank() - 1 : choose_vector_axis(kernel);
    across_rows = !kernel.reduced.contains(vectorised);
    ir::Ints order = ir::Window::whole(kernel.domain).source;
    const auto depth = [&](std::int64_t axis) {
      return std::tuple(kernel.reduced.contains(static_cast<int>(axis)), axis == vectorised, axis);
    };
    std::sort(order.begin(), order.end(),
              [&](std::int64_t a, std::int64_t b) { return depth(a) < depth(b); });

    const int kept = kernel.reduced.remove(kernel.domain).rank();
    kernel.view(ir::Window::permutation(kernel.domain, order));
    kernel.reduced = {};
    for (int axis = kept; axis < rank(); ++axis) kernel.reduced.insert(axis);
    kernel.coalesce();
    kept_rank = kernel.reduced.remove(kernel.domain).rank();
    vector_axis = (across_rows ? kept_rank : rank()) - 1;
  }

  void count_passes(bool online) {
    values_.clear();
    passes = 0;
    for (const ir::Instruction& instruction : kernel.body.instructions) {
      values_.push_back(classify(instruction));
      if (online && instruction.is<ir::Sum>())
        find_shift(kernel.body[instruction.operands[0]], values_.back());
      passes = std::max(passes, values_.back().phase);
    }
    for (int i = 0; i < store_count(); ++i) {
      if (stores_per_element(i)) passes = std::max(passes, value(kernel.body.outputs[i]).phase + 1);
    }
  }

  /// The shift may also be 0 in the maximum's place, as in `logsumexp` of infinities. With
  /// any other, the two orders could disagree on NaN.
  void find_shift(const ir::Instruction& term, Value& sum) const {
    const ir::Program& body = kernel.body;
    if (!term.is<ir::Exp>() || !body[term.operands[0]].is<ir::Subtract>()) return;
    const int x = body[term.operands[0]].operands[0], shift = body[term.operands[0]].operands[1];
    const int* choices = body[shift].operands;
    const bool is_guarded = body[shift].is<ir::Where>() && body[choices[1]].is_constant(0);
    const int peak = is_guarded ? choices[2] : shift;
    if (!body[peak].is<ir::Max>() || body[peak].operands[0] != x || value(shift).per_element ||
        value(shift).phase != value(peak).phase)
      return;
    sum.phase = value(peak).phase;
    sum.exponent = x;
    sum.shift = shift;
  }

  [[nodiscard]] Value classify(const ir::Instruction& instruction) const {
    Value result;
    if (is_load(instruction)) {
      const Access& load = kernel.load_of(instruction);
      result.per_row = moves(load, 0, kept_rank);
      result.per_element = moves(load, kept_rank, rank());
      result.per_lane = moves(load, vector_axis + 1 - lane_axes_, vector_axis + 1);
      result.reads_row =
          load.kind == Access::Kind::memory && result.per_element && (result.per_row || kept_rank == 0);
    }
    result.is_costly = ir::info(instruction.op).is_costly;
    for (const int id : instruction.operands) {
      if (id == none) continue;
      result.per_row |= value(id).per_row;
      result.per_element |= value(id).per_element;
      result.per_lane |= value(id).per_lane;
      result.reads_row |= value(id).reads_row;
      result.is_costly |= value(id).is_costly && value(id).per_element;
      result.phase = std::max(result.phase, value(id).phase);
    }
    if (ir::info(instruction.op).kind != ir::Kind::reduce) return result;
    return {.per_row = true, .per_lane = across_rows, .phase = result.phase + 1};
  }

  std::vector<Value> values_;
  int lane_axes_ = 1;
};

}  // namespace sinter::jit
