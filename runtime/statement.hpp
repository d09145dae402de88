// Statements: the expressions that the C++ compiler has turned into programs.
#pragma once

#include <sinter/runtime/apply.hpp>

#include <algorithm>
#include <numeric>
#include <span>

namespace sinter::runtime {

SINTER_DEFINITION const RoutineRef& define_statement(const ir::ProgramView& joint) {
  return *new RoutineRef(Routine::from_joint(joint.thaw(), joint.inputs - 1));
}

/// An expression's type cannot tell that two leaves are one tensor, so `h * h` holds two copies of `h`.
/// Merging them here lets every common subexpression be computed once.
inline Operation merge_equal_leaves(const RoutineRef& statement, Values& leaves,
                                    std::span<const ir::Attribute> attributes) {
  ShortKey aliases;
  auto distinct_end = leaves.begin();
  for (ValueRef& leaf : leaves) {
    const auto first = std::find(leaves.begin(), distinct_end, leaf);
    aliases.push_back(first - leaves.begin());
    if (first == distinct_end) std::swap(*distinct_end++, leaf);
  }
  if (distinct_end == leaves.end()) return operation_of(statement, leaves, attributes);
  leaves.erase(distinct_end, leaves.end());
  for (const ir::Attribute& attribute : attributes)
    aliases.push_back(std::find(attributes.begin(), attributes.end(), attribute) - attributes.begin());
  return operation_of(statement->merged({aliases.begin(), aliases.end()}), leaves, attributes);
}

SINTER_DEFINITION ValueRef run_statement(const RoutineRef& statement, Values leaves,
                                         std::span<const ir::Attribute> attributes, ir::Location at) {
  Operation operation = merge_equal_leaves(statement, leaves, attributes);
  return std::move(apply(std::move(operation), std::move(leaves), at, context.tape)[0]);
}

/// A balanced tree, which the compiler flattens: each part is written straight to its place.
inline Symbol concat_tree(std::span<const Symbol> parts) {
  if (parts.size() == 1) return parts[0];
  const Symbol left = concat_tree(parts.first(parts.size() / 2));
  return ir::op<ir::Concat>(left, concat_tree(parts.subspan(parts.size() / 2)), ir::Slot{0});
}

SINTER_DEFINITION ValueRef concatenate(Values parts, std::int64_t axis, ir::Location at) {
  if (parts.empty()) throw ShapeError(ir::text("concat: the list is empty. Give at least one tensor.", at));
  const ir::Attribute along = ir::AlongAxes::one(axis);
  Shape shape = parts[0]->shape;
  shape[ir::Call{"concat", {}, &along, at}.only_axis(shape)] = 0;
  for (const ValueRef& part : parts) {
    static_cast<void>(ir::Concat::shape({"concat", {&parts[0]->shape, &part->shape}, &along, at}));
    shape = ir::Concat::shape({"concat", {&shape, &part->shape}, &along, at});
    ir::require_possible(shape, "concat", at);
  }
  const RoutineRef routine =
      builtin_routine(parts[0]->dtype, static_cast<int>(parts.size()), [](auto x) { return concat_tree(x); });
  return apply(routine, std::move(parts), {&along, 1}, at)[0];
}

SINTER_DEFINITION ValueRef add_all(Values terms, ir::Location at) {
  if (terms.empty()) throw ShapeError(ir::text("sum: the list is empty. Give at least one tensor.", at));
  for (const ValueRef& term : terms) {
    if (term->shape == terms[0]->shape) continue;
    throw ShapeError(ir::text("sum: the list has tensors of shapes ", terms[0]->shape, " and ", term->shape,
                              ". They must have one shape; use + to broadcast.", at));
  }
  const CalledFrom called_from(at);
  const std::optional<Device> device = common_device(terms, at);
  const Operation identity = identity_of(*terms[0]);
  const bool is_nested =
      context.trace != nullptr || (context.tape != nullptr && context.tape->outer != nullptr);
  if (is_nested || !Modes().batches || identity.form->outputs[0].elements() > most_elements_to_batch) {
    return std::accumulate(terms.begin() + 1, terms.end(), terms[0], add);
  }
  ir::Ids numbers;
  for (const ValueRef& term : terms) {
    require_concrete(term, at);
    const int number = context.tape != nullptr ? context.tape->number_of(term) : ir::none;
    if (number != ir::none) numbers.push_back(number);
  }
  ValueRef total = defer_sum(identity, std::move(terms), device ? *device : default_device());
  if (const auto count = static_cast<std::size_t>(numbers.size()); count > 0) {
    context.tape->record(numbers, {total},
                         [count](const Values& upstream) { return Values(count, upstream[0]); });
  }
  return total;
}

}  // namespace sinter::runtime
