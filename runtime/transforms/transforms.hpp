// The transforms that rewrite a function's program: vmap, recomputation and custom gradients. Each traces
// the function at every call, so it may capture tensors, and shares plans with the calls that traced alike.
#pragma once

#include <sinter/autodiff/recompute.hpp>
#include <sinter/runtime/symbolic.hpp>
#include <sinter/runtime/transforms/recipe_call.hpp>
#include <sinter/runtime/transforms/vmap.hpp>

#include <utility>

namespace sinter::runtime {

/// A seed for each example. Philox makes unrelated numbers from any two keys, so the seeds need only differ,
/// also from those that an enclosing or a nested vmap makes.
inline ValueRef seeds_for(std::int64_t size, const ValueRef& seed, Device device) {
  const auto spread = [](Symbol base, Symbol multiplier, Symbol like) {
    return (base + 1) * multiplier + ir::op<ir::Positions>(like, ir::Slot{0});
  };
  return apply_symbolic(spread, {ir::AlongAxes::all(true)}, seed, number(ir::DType::i64, 0x9e3779b97f4a7c15U),
                        filled({size}, ir::DType::i64, 0, device));
}

SINTER_DEFINITION Outcome map_over_batch(Values arguments, const Traceable& function) {
  const std::int64_t size = arguments[0]->shape[0];
  Values examples;
  for (const ValueRef& argument : arguments) {
    examples.push_back(
        computed(argument->shape.part(1, argument->shape.rank()), argument->dtype, argument->device, {}));
  }
  Recipe recipe = trace_function(examples, function, Trace::Captures::allowed);
  Values inputs = gather_inputs(recipe, std::move(arguments));

  std::vector<Shape> shapes = shapes_of(inputs);
  ir::Flags is_batched;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Recipe::Input& input = recipe.inputs[i];
    const bool is_argument = input.kind == Recipe::Input::Kind::argument,
               is_seed = input.kind == Recipe::Input::Kind::random_seed;
    if (is_argument) shapes[i] = examples[input.argument]->shape;
    if (is_seed) inputs[i] = seeds_for(size, inputs[i], *recipe.device);
    is_batched.push_back(is_argument || is_seed);
  }
  auto [program, attributes] = Batching(recipe.routine->program, shapes, recipe.attributes, is_batched, size)
                                   .run(static_cast<int>(recipe.result_count()));
  recipe.routine = shared_routine(std::move(program));
  recipe.attributes = std::move(attributes);
  for (std::size_t i = 0; i < recipe.result_count(); ++i) {
    Shape shape{size};
    shape.append(recipe.shapes[i]);
    ir::require_possible(shape, "vmap");
    recipe.shapes[i] = shape;
  }
  return call_recipe(recipe, std::move(inputs));
}

SINTER_DEFINITION Outcome run_recomputed(const Traceable& function) {
  Recipe recipe = trace_function({}, function, Trace::Captures::allowed);
  Values inputs = gather_inputs(recipe, {});
  ir::Flags wanted;
  for (const ValueRef& input : inputs)
    wanted.push_back(!cell_of(input).is_portable || cell_of(input).trace != 0);
  recipe.routine = shared_routine(
      autodiff::recomputing(recipe.routine->program, static_cast<int>(recipe.result_count()), wanted));
  return call_recipe(recipe, std::move(inputs));
}

SINTER_DEFINITION ValueRef
run_with_gradient(Values arguments, const std::function<ValueRef(Values)>& forward,
                  const std::function<Values(const ValueRef&, const Values&)>& backward) {
  const auto both = [&](const Values& xs) {
    Values stopped;
    for (const ValueRef& x : xs)
      stopped.push_back(apply_symbolic([](Symbol s) { return stop_gradient(s); }, {}, x));
    ValueRef y = forward(std::move(stopped));
    y = apply_symbolic(autodiff::start_of_chain, {}, y);
    const int writes = context.trace->writes_made();
    const Values gradients = backward(apply_symbolic(ir::op<ir::Upstream, Symbol>, {}, y), xs);
    if (context.trace->writes_made() != writes) {
      throw TraceError(
          "custom_gradient: the backward function cannot assign a Parameter or a State. Assign it outside.");
    }
    for (std::size_t i = 0; i < xs.size(); ++i) {
      if (gradients[i])
        y = apply_symbolic(ir::op<ir::Redirect, Symbol, Symbol, Symbol>, {}, y, xs[i], gradients[i]);
    }
    return Outcome{{y}, nullptr};
  };
  Recipe recipe = trace_function(arguments, both, Trace::Captures::allowed);
  recipe.routine = shared_routine(recipe.routine->program);
  return call_recipe(recipe, gather_inputs(recipe, std::move(arguments))).results[0];
}

}  // namespace sinter::runtime
