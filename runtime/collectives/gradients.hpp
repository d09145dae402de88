// Sums gradients over the ranks, a bucket at a time.
#pragma once

#include <sinter/runtime/collectives/communicate.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Tensors that travel as one, each of which its sum then replaces.
class Bucket {
 public:
  void add(ValueRef& term) {
    terms_.push_back(&term);
    bytes_ += term->shape.elements() * ir::size_of(ir::widened(term->dtype));
  }

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  ValueRef pack() {
    // With the roundest sizes first, as few as can be lie off the boundaries that vector loads need.
    const auto roundness = [](const ValueRef* term) {
      return std::min(std::countr_zero(static_cast<std::uint64_t>((*term)->shape.elements())), 4);
    };
    for (int least = 1; least <= 4; ++least)
      jit::move_to_front(terms_.begin(), terms_.end(),
                         [&](const ValueRef* term) { return roundness(term) >= least; });

    ir::Builder builder;
    Values inputs;
    std::vector<Symbol> parts;
    for (const ValueRef* term : terms_) {
      const Symbol input = builder.input(static_cast<int>(inputs.size()), (*term)->dtype);
      parts.push_back(ir::op<ir::Reshape>(ir::op<ir::Cast>(input, ir::widened(input.dtype)), ir::Slot{1}));
      inputs.push_back(*term);
    }
    const ir::Attribute attributes[] = {ir::AlongAxes::one(0), {-1}};
    const Symbol whole = concat_tree(parts);
    return apply(shared_routine(ir::prune(builder.program(), {whole.id})), std::move(inputs), attributes)[0];
  }

  void unpack(const ValueRef& sums) const {
    ir::Builder builder;
    const Symbol whole = builder.input(0, sums->dtype);
    std::vector<ir::Attribute> attributes;
    ir::Ids outputs;
    std::int64_t begin = 0;
    for (const ValueRef* term : terms_) {
      const int slot = 2 * outputs.size();
      const std::int64_t end = begin + (*term)->shape.elements();
      attributes.insert(attributes.end(), {{0, std::exchange(begin, end), end, 1}, (*term)->shape});
      const Symbol part = ir::op<ir::Reshape>(ir::op<ir::Slice>(whole, ir::Slot{slot}), ir::Slot{slot + 1});
      outputs.push_back(ir::op<ir::Cast>(part, (*term)->dtype).id);
    }
    Values parts = apply(shared_routine(ir::prune(builder.program(), outputs)), {sums}, attributes);
    for (std::size_t i = 0; i < terms_.size(); ++i) *terms_[i] = std::move(parts[i]);
  }

 private:
  std::vector<ValueRef*> terms_;
  std::int64_t bytes_ = 0;
};

/// Replaces each term by its sum over the ranks. They should be in the order in which they become ready.
inline void sum_in_buckets(const std::vector<ValueRef*>& terms) {
  const std::int64_t capacity = membership().bucket_bytes;
  std::vector<Bucket> buckets;
  std::map<std::pair<Device, ir::DType>, Bucket> open;
  for (ValueRef* term : terms) {
    if ((*term)->shape.elements() == 0) continue;
    Bucket alone, &shared = open[{(*term)->device, ir::widened((*term)->dtype)}];
    alone.add(*term);
    if (alone.bytes() >= capacity) {  // It is sent from where it lies.
      buckets.push_back(alone);
      continue;
    }
    shared.add(*term);
    if (shared.bytes() >= capacity) buckets.push_back(std::exchange(shared, {}));
  }
  for (const auto& [kind, rest] : open) {
    if (rest.bytes() > 0) buckets.push_back(rest);
  }

  Values packed;
  for (Bucket& bucket : buckets) packed.push_back(bucket.pack());
  const Values sums = communicate_each(std::move(packed), {});
  for (std::size_t i = 0; i < buckets.size(); ++i) buckets[i].unpack(sums[i]);
}

/// This rank's part of a table's gradient, listed by the rows that any rank has looked up, each once.
///
/// These lists are then summed. Had every rank merged all the ranks' rows for itself, GPUs would add them in
/// different orders, and the copies of the table would drift apart.
inline Rows on_common_rows(Rows own, const Value& table, std::int64_t longest) {
  const Membership& member = membership();
  if (!own.values) {
    own = {filled(with_rows(table.shape, 1), table.dtype, 0, table.device),
           filled({1}, ir::DType::i64, ir::to_word(std::int64_t{-1}), table.device)};
  }
  const std::int64_t length = longest * member.ranks, first = longest * member.rank;
  const auto place = [](Symbol rows, Symbol like) { return ir::op<ir::Unslice>(rows, like, ir::Slot{0}); };
  const ValueRef values = apply_symbolic(place, {{0, first, first + own.indices->shape[0], 1}}, own.values,
                                         portable(with_rows(table.shape, length), own.values->dtype));
  return merge_rows({values, reshaped(gather_indices(own.indices, longest), {length})}, table.shape[0]);
}

SINTER_DEFINITION void sum_gradients(const std::vector<VariableRef>& parameters, std::vector<Rows>& gradients,
                                     ValueRef& loss) {
  // One rank's examples may reach a parameter that another's do not, or look up more of its rows.
  constexpr std::int64_t whole = std::numeric_limits<std::int64_t>::max();
  std::vector<std::int64_t> rows;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const auto& [values, indices] = gradients[i];
    const bool is_sent =
        values && parameters[i]->sharded_rows == 0;  // A shard has the others' parts already.
    rows.push_back(!is_sent ? 0 : indices ? indices->shape[0] : whole);
  }
  rows = largest_on_any_rank(rows);

  std::vector<ValueRef*> terms, lists;
  if (loss) terms.push_back(&loss);
  for (std::size_t i = gradients.size(); i-- > 0;) {  // The last layer's gradients come first.
    const Value& like = *parameters[i]->value;
    Rows& gradient = gradients[i];
    if (rows[i] == whole) {
      gradient = {gradient.values ? sum_rows(gradient, like.shape)
                                  : filled(like.shape, like.dtype, 0, like.device)};
      terms.push_back(&gradient.values);
    } else if (rows[i] > 0) {
      gradient = on_common_rows(gradient, like, rows[i]);
      lists.push_back(&gradient.values);
    }
  }
  terms.insert(terms.end(), lists.begin(), lists.end());
  sum_in_buckets(terms);
}

SINTER_DEFINITION ValueRef share_of_loss(const ValueRef& loss, const ValueRef& count) {
  // A count that is only a number goes to the loss's device.
  const auto placed = [](Symbol given, Symbol zero) {
    return stop_gradient(ir::op<ir::Cast>(given, zero.dtype)) + zero;
  };
  const ValueRef own = apply_symbolic(placed, {}, count, filled({}, ir::DType::f64, 0, loss->device));
  const auto weigh = [](Symbol mean, Symbol part, Symbol all) {
    return where(part > 0,
                 mean * ir::op<ir::Cast>(part / maximum(all, std::numeric_limits<double>::min()), mean.dtype),
                 0);
  };
  return apply_symbolic(weigh, {}, loss, own, communicate(own, {}));
}

}  // namespace sinter::runtime
