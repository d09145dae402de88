// Taking a function's backward pass into one's own hands.
#pragma once

#include <sinter/compile.hpp>
#include <sinter/grad.hpp>

#include <tuple>
#include <type_traits>
#include <utility>

namespace sinter {

/// A function that computes `forward(xs...)`, one tensor, and whose gradient is `backward(upstream, xs...)`:
/// a tensor for a single argument, and otherwise a tuple with one for each floating tensor among the
/// arguments. What `forward` captures gets its ordinary gradient. Both are traced, so neither can read a
/// tensor's elements.
template <class Forward, class Backward>
auto custom_gradient(Forward forward, Backward backward, ir::Location at = ir::Location::here()) {
  return [forward = std::move(forward), backward = std::move(backward), at](const auto&... arguments) {
    const auto held = std::make_tuple(detail::settle(arguments)...);
    detail::require_visible(held);
    const auto with = [&](const runtime::Values& values) {
      auto copy = held;
      detail::change_tensors(copy, [next = values.begin()](const auto& /*old*/) mutable { return *next++; });
      return copy;
    };
    using Result = decltype(detail::settle(std::apply(forward, held)));
    static_assert(detail::is_a<Result, Tensor>,
                  "sinter::custom_gradient: the function must return one tensor.");

    const auto gradients = [&](const runtime::ValueRef& upstream, const runtime::Values& xs) {
      const auto call = [&](const auto&... all) {
        return detail::settle(backward(Result(upstream), all...));
      };
      const runtime::Values given = detail::tensors_in(std::apply(call, with(xs)));
      runtime::Values floating = xs, result;
      std::erase_if(floating, [](const runtime::ValueRef& x) { return !ir::is_floating(x->dtype); });
      detail::require_alike("custom_gradient", "gradient", given, "floating argument", floating, at);
      auto next = given.begin();
      for (const runtime::ValueRef& x : xs) result.push_back(ir::is_floating(x->dtype) ? *next++ : nullptr);
      return result;
    };
    const auto value = [&](const runtime::Values& xs) {
      return detail::handle_of(Result(std::apply(forward, with(xs))));
    };
    return Result(runtime::run_with_gradient(detail::tensors_in(held), value, gradients));
  };
}

/// A function that does what `function` does, but keeps none of its intermediate values for the backward
/// pass, which computes them again. Random numbers are the same both times, and a `State` is written once.
/// `function` is traced, so it cannot read a tensor's elements.
template <class Function>
auto recompute(Function function) {
  return [function = std::move(function)](const auto&... arguments) {
    const auto call = [&] { return detail::settle(function(arguments...)); };
    return detail::result_of<decltype(call())>(
        runtime::run_recomputed([&](const runtime::Values& /*none*/) { return detail::outcome_of(call()); }));
  };
}

}  // namespace sinter
