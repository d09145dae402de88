// Turns a long run of additions, as `loss += ...` makes, into one node.
#pragma once

#include <sinter/runtime/batch/run.hpp>

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

inline bool adds_its_inputs(const Node& node) {
  const bool is_plain_sum = node.sums && node.routine->program.size() == 1;
  return node.modes.batches && (is_plain_sum || node.form->is_addition) &&
         node.form->outputs[0].elements() <= most_elements_to_batch;
}

/// Takes over the terms of the additions that only `node` needs, and takes those off the agenda. A few
/// additions are left as they are, since they can run in a batch with others. Needs `lock_devices`.
inline void fold_additions(Node& node) {
  constexpr std::size_t fewest_terms = 8;
  const auto is_part = [](const ValueRef& input) {
    const Node* producer = cell_of(input).producer();
    return producer != nullptr && input.use_count() == 1 && adds_its_inputs(*producer);
  };
  if (!adds_its_inputs(node) || std::none_of(node.inputs.begin(), node.inputs.end(), is_part)) return;

  std::vector<Node*> parts{&node};
  std::vector<ValueRef*> terms;
  for (std::size_t next = 0; next < parts.size(); ++next) {
    for (ValueRef& input : parts[next]->inputs)
      is_part(input) ? parts.push_back(cell_of(input).producer()) : terms.push_back(&input);
  }
  if (terms.size() < fewest_terms) return;

  Operation identity = identity_of(**terms[0]);
  Values inputs;
  inputs.reserve(terms.size());
  for (ValueRef* term : terms) inputs.push_back(*term);
  for (Node* part : std::span(parts).subspan(1)) part->last_visit = 0;
  static_cast<Operation&>(node) = std::move(identity);
  node.inputs.swap(inputs);
  node.sums = true;
}

}  // namespace sinter::runtime
