// Says how a statement or a compiled function would run, without compiling, running or changing anything.
#pragma once

#include <sinter/runtime/debug/explain_graph.hpp>
#include <sinter/runtime/statement.hpp>
#include <sinter/runtime/transforms/recipe_call.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::runtime {

/// Needs `lock_devices`, like `explain_statement`.
inline std::string explain(Subject subject, Medium medium) {
  const Explanation explanation(std::move(subject));
  return medium == Medium::graph ? ExplanationGraph(explanation).text() : ExplanationText(explanation).text();
}

inline Lines result_names(std::size_t count) {
  Lines names;
  names.reserve(count);
  for (std::size_t i = 0; i < count; ++i) names.push_back(count == 1 ? "y" : ir::text('y', i));
  return names;
}

inline std::string explain_statement(const Work& work, std::string_view role, Medium medium) {
  const std::size_t results = work.form->outputs.size();
  Subject subject{work, {}, result_names(results), static_cast<int>(results)};
  for (const ValueRef& input : work.inputs) subject.name_input(input, role, number_text(input));
  return explain(std::move(subject), medium);
}

SINTER_DEFINITION std::string explain(const RoutineRef& statement, Values leaves,
                                      std::span<const ir::Attribute> attributes, Medium medium) {
  const Device device = common_device(leaves, {}).value_or(default_device());
  const Work work{merge_equal_leaves(statement, leaves, attributes), leaves, device};
  const auto lock = lock_devices();
  return explain_statement(work, "", medium);
}

SINTER_DEFINITION std::string explain(const ValueRef& tensor, Medium medium) {
  const Work copy{identity_of(*tensor), {tensor}, common_device({&tensor, 1}, {}).value_or(default_device())};
  const auto lock = lock_devices();
  const Node* node = cell_of(tensor).producer();
  if (node != nullptr && std::cmp_equal(node->inputs.size(), node->routine->program.inputs))
    return explain_statement(*node, "", medium);
  if (node != nullptr) return explain_statement(copy, "the sum of a list", medium);
  return explain_statement(copy, "which has no statement waiting. Explain the expression that makes it",
                           medium);
}

inline std::string role_of(const Recipe::Input& input) {
  using enum Recipe::Input::Kind;
  if (input.kind == argument) return ir::text("tensor argument ", input.argument + 1);
  if (input.kind == variable)
    return input.address->name.empty() ? "a parameter or a state" : input.address->name;
  if (input.kind == random_seed) return "the random seed";
  return input.kind == random_draw ? "the random counter" : "a constant";
}

/// The results are y or y0, y1, ..., and the new value of x3 is new_x3.
inline Lines output_names(const Recipe& recipe, const Subject& subject) {
  const auto name_of = [&](const std::weak_ptr<Variable>& written) {
    const auto found = std::ranges::find(recipe.inputs, written.lock().get(), &Recipe::Input::address);
    return found == recipe.inputs.end()
               ? "state"
               : subject.inputs[static_cast<std::size_t>(found - recipe.inputs.begin())].name;
  };
  Lines names = result_names(recipe.result_count());
  for (const auto& written : recipe.writes) names.push_back("new_" + name_of(written));
  for (const auto& written : recipe.row_writes)
    names.insert(names.end(), {"new_rows_of_" + name_of(written), "indices_into_" + name_of(written)});
  if (recipe.communicates) names.emplace_back("last_collective");
  return names;
}

SINTER_DEFINITION std::string explain(Values arguments, const Traceable& function, Medium medium) {
  if (context.trace != nullptr)
    throw TraceError(
        "explain() of a compiled function cannot be used while a function is traced. Call it outside.");
  for (const ValueRef& argument : arguments) require_concrete(argument);
  Negotiation negotiation = Negotiation::imagined();
  const Recipe recipe = trace_function(arguments, function, Trace::Captures::refused, &negotiation);
  const Values inputs = gather_inputs(recipe, std::move(arguments), reserve_draws(0));

  Subject subject{{operation_of(recipe.routine, inputs, recipe.attributes), inputs,
                   common_device(inputs, {}).value_or(default_device())}};
  subject.results = static_cast<int>(recipe.result_count());
  const auto lock = lock_devices();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool is_constant = recipe.inputs[i].kind == Recipe::Input::Kind::constant;
    subject.name_input(inputs[i], role_of(recipe.inputs[i]),
                       is_constant ? number_text(inputs[i], /*any_scalar=*/true) : std::nullopt);
    if (is_constant) subject.inputs.back().has_gradient = false;
  }
  subject.outputs = output_names(recipe, subject);
  return explain(std::move(subject), medium);
}

}  // namespace sinter::runtime
