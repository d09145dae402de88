// Compiled functions: traces kept by signature.
#pragma once

#include <sinter/ir/print.hpp>
#include <sinter/runtime/transforms/autocast.hpp>
#include <sinter/runtime/transforms/recipe_call.hpp>
#include <sinter/runtime/transforms/retracing.hpp>

#include <algorithm>
#include <memory>
#include <mutex>

namespace sinter::runtime {

struct TraceCache::Entries {
  bool checks = false;
  CacheMutex mutex;
  LruCache<std::vector<Ref<const Recipe>>> recipes{64};  ///< They differ in their guards.
  RetraceWatch watch;
};

inline bool guards_hold(const Ref<const Recipe>& recipe) {
  return std::all_of(recipe->guards.begin(), recipe->guards.end(), [](const Recipe::Guard& guard) {
    const SwitchRef which = guard.which.lock();
    return which && which->position == guard.position;
  });
}

/// False once a variable that the recipe uses has been destroyed, replaced, or moved to another device.
inline bool is_current(const Recipe& recipe) {
  const auto is_in_place = [&](const Variable* variable) {
    return variable != nullptr && variable->value->device == recipe.device;
  };
  return std::all_of(
             recipe.writes.begin(), recipe.writes.end(),
             [&](const std::weak_ptr<Variable>& written) { return is_in_place(written.lock().get()); }) &&
         std::all_of(recipe.inputs.begin(), recipe.inputs.end(), [&](const Recipe::Input& input) {
           if (input.kind != Recipe::Input::Kind::variable) return true;
           return !input.variable.expired() && is_in_place(input.address) &&
                  input.address->rebindings == input.rebindings;
         });
}

/// The one of these that was traced for the sizes which the other ranks have now, if any was.
inline Ref<const Recipe> agreed_among(const std::vector<Ref<const Recipe>>& recipes,
                                      Negotiation& negotiation) {
  const auto found = std::find_if(recipes.begin(), recipes.end(), [&](const Ref<const Recipe>& recipe) {
    return guards_hold(recipe) && is_current(*recipe) && negotiation.confirms(recipe->agreements);
  });
  return found == recipes.end() ? nullptr : *found;
}

inline void require_same_trace(const Recipe& kept, const Recipe& fresh) {
  const auto fail = [](const auto&... what) {
    throw TraceError(ir::text("compile: ", what...,
                              ", but the arguments are alike, so the old trace would have run. Pass "
                              "whatever has changed as an argument, or keep it in a State."));
  };
  if (key_of(kept.routine->program) != key_of(fresh.routine->program) ||
      kept.attributes != fresh.attributes) {
    fail("the function now does different operations");
  }
  for (std::size_t i = 0; i < kept.inputs.size(); ++i) {
    const Recipe::Input &before = kept.inputs[i], &now = fresh.inputs[i];
    if (before.kind != now.kind || before.variable.lock() != now.variable.lock())
      fail("the function now reads other variables");
    if (!before.value) continue;
    const std::vector<std::byte> old_bytes = elements_of(before.value), new_bytes = elements_of(now.value);
    if (old_bytes == new_bytes && before.value->shape == now.value->shape) continue;
    if (!before.value->shape.empty() || !now.value->shape.empty())
      fail("a constant of shape ", before.value->shape, " has changed");
    const auto spell = [&](const std::vector<std::byte>& bytes) {
      ir::Word word = 0;
      std::memcpy(&word, bytes.data(), bytes.size());
      return ir::shortest(now.value->dtype, word);
    };
    fail("a number in the function was ", spell(old_bytes), " and is now ", spell(new_bytes));
  }
}

SINTER_DEFINITION TraceCache::TraceCache(bool checks) : entries_(std::make_shared<Entries>()) {
  entries_->checks = checks;
}

SINTER_DEFINITION Outcome TraceCache::call(Signature signature, Values arguments, const Traceable& function) {
  if (context.trace != nullptr) return function(std::move(arguments));

  const auto plain_words = std::ssize(signature);
  const auto sign = [&](Device device) {
    signature.push_back(4 * std::int64_t{device.index()} + static_cast<int>(device.kind()));
  };
  sign(default_device());
  signature.push_back(static_cast<int>(current_precision));
  // A trace holds its rank's place in the job. This number is negative, as no device's sign is.
  if (job != nullptr) signature.push_back(-(std::int64_t{job->member.ranks} << 32) + job->member.rank);
  for (const ValueRef& argument : arguments) {
    require_concrete(argument);
    sign(argument->device);
    signature.push_back(512 * argument->shape.rank() + 2 * static_cast<int>(argument->dtype) +
                        int{cell_of(argument).is_portable});
    for (const std::int64_t extent : argument->shape) signature.push_back(extent);
  }

  std::unique_lock lock(entries_->mutex);
  const auto& known = entries_->recipes[signature];
  const auto found = std::find_if(known.begin(), known.end(), guards_hold);
  Ref<const Recipe> recipe = found == known.end() ? nullptr : *found;
  using enum RetraceWatch::Miss;
  const RetraceWatch::Miss miss = recipe ? stale_variable : known.empty() ? no_trace : other_switches;
  Negotiation negotiation;
  if (recipe && !recipe->agreements.empty()) {
    const std::vector candidates(known.begin(), known.end());
    lock.unlock();  // The other ranks may keep this one waiting.
    recipe = agreed_among(candidates, negotiation);
    lock.lock();
  }
  const bool is_reused = recipe && is_current(*recipe);
  if (is_reused) entries_->watch.note_reuse();
  lock.unlock();  // Tracing runs the user's code.
  if (!is_reused) {
    constexpr std::size_t most_variants = 4;
    Recipe fresh = trace_function(arguments, function, Trace::Captures::refused, &negotiation);
    fresh.call_form = operation_of(fresh.routine, fresh.input_shapes, fresh.attributes).form;
    recipe = make_ref<const Recipe>(std::move(fresh));
    const std::size_t plain = ir::IntsHash()(Key(signature.begin(), signature.begin() + plain_words));
    const std::size_t identity = ir::IntsHash()(signature) ^ ir::IntsHash()(key_of(recipe->routine->program));
    constexpr std::int64_t elements_to_repay_an_op = 1 << 13;
    const bool is_repaid =
        recipe->call_form->widest >= elements_to_repay_an_op * recipe->routine->program.size();
    lock.lock();
    entries_->watch.note_trace(miss, plain, arguments, identity, is_repaid);
    auto& variants = entries_->recipes[signature];
    std::erase_if(variants,
                  [&](const auto& old) { return guards_hold(old) && old->agreements == recipe->agreements; });
    if (variants.size() == most_variants) variants.erase(variants.begin());
    variants.push_back(recipe);
    lock.unlock();
  } else if (entries_->checks) {
    require_same_trace(*recipe, trace_function(arguments, function, Trace::Captures::refused, &negotiation));
  }
  return call_recipe(*recipe, gather_inputs(*recipe, std::move(arguments)));
}

}  // namespace sinter::runtime
