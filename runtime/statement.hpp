// Statements: the expressions that the C++ compiler has turned into programs.
#pragma once

#include <sinter/runtime/apply.hpp>

#include <algorithm>
#include <span>

namespace sinter::runtime {

SINTER_DEFINITION const RoutineRef& define_statement(const ir::ProgramView& joint) {
  return *new RoutineRef(Routine::from_joint(joint.thaw(), joint.inputs - 1));
}

/// An expression's type cannot tell that two leaves are one tensor, so `h * h` holds two copies of `h`.
/// Merging them here lets every common subexpression be computed once.
inline Application merge_equal_leaves(const RoutineRef& statement, Values leaves,
                                      std::span<const ir::Attribute> attributes) {
  Key aliases;
  auto distinct_end = leaves.begin();
  for (ValueRef& leaf : leaves) {
    const auto first = std::find(leaves.begin(), distinct_end, leaf);
    aliases.push_back(first - leaves.begin());
    if (first == distinct_end) std::swap(*distinct_end++, leaf);
  }
  const bool has_aliases = distinct_end != leaves.end();
  leaves.erase(distinct_end, leaves.end());
  for (std::size_t i = 0; has_aliases && i < attributes.size(); ++i) {
    aliases.push_back(std::find(attributes.begin(), attributes.end(), attributes[i]) - attributes.begin());
  }
  return {has_aliases ? statement->merged(aliases) : statement,
          std::move(leaves),
          {attributes.begin(), attributes.end()},
          {},
          {}};
}

SINTER_DEFINITION ValueRef run_statement(const RoutineRef& statement, Values leaves,
                                         std::span<const ir::Attribute> attributes, const Shape& shape,
                                         ir::Location at) {
  Application application = merge_equal_leaves(statement, std::move(leaves), attributes);
  application.shapes = {shape};
  application.at = at;
  return apply(std::move(application))[0];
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
  return apply({routine, std::move(parts), {along}, {shape}, at})[0];
}

}  // namespace sinter::runtime
