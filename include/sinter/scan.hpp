// Recurrence: a step function, run along the first axis of its inputs.
#pragma once

#include <sinter/compile.hpp>

#include <concepts>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sinter {

struct ScanOptions {
  bool reverse = false;  ///< From the last row to the first. Outputs stay in the order of the inputs.
};

namespace detail {

/// A number among a scan's states or outputs would keep the value that it had while the step was traced.
template <class X>
runtime::Values scanned_tensors(const X& x) {
  walk(x, []<class Leaf>(const Leaf& /*leaf*/, const Path& /*path*/) {
    static_assert(
        TensorLeaf<Leaf> || std::is_same_v<Leaf, Length>,
        "sinter::scan: states, inputs and outputs must be tensors, or tuples, vectors or structs of them. "
        "For a number, use full({}, x).");
  });
  return tensors_in(x);
}

inline std::int64_t common_length(const runtime::Values& sequences, ir::Location at) {
  const ir::Call call{"scan", {}, nullptr, at};
  if (sequences.empty()) call.fail("there is no input to take the length from. Give the length instead.");
  for (const runtime::ValueRef& sequence : sequences) {
    if (sequence->shape.empty())
      call.fail("an input is a scalar, which has no rows. Capture it in the step instead.");
    if (sequence->shape[0] != sequences[0]->shape[0]) {
      call.fail("the inputs have shapes ", sequences[0]->shape, " and ", sequence->shape,
                ". Their first axes are time, and must have one size.");
    }
  }
  return sequences[0]->shape[0];
}

template <class Step, class State, class Inputs>
auto scan_rows(const Step& step, State state, Inputs rows, runtime::Course course, ir::Location at) {
  const auto call = [&] {
    auto result = settle(step(std::as_const(state), std::as_const(rows)));
    static_assert(
        requires { requires std::tuple_size<decltype(result)>::value == 2; },
        "sinter::scan: the step must return std::pair(state, outputs). With no outputs, give std::tuple().");
    static_assert(std::is_convertible_v<decltype(std::get<0>(result)), State>,
                  "sinter::scan: the step must return a state of the type that it is given.");
    return std::pair(State(std::get<0>(result)), std::get<1>(result));
  };
  const runtime::Values states = scanned_tensors(state);
  const auto traced = [&](runtime::Values stand_ins) {
    const auto substitute = [next = stand_ins.begin()](const auto& /*given*/) mutable { return *next++; };
    auto both = std::tie(state, rows);
    change_tensors(both, substitute);
    auto result = call();
    static_cast<void>(scanned_tensors(result));
    if (const std::size_t count = tensors_in(result.first).size(); count != states.size()) {
      throw ShapeError(ir::text("scan: the step was given ", states.size(), " states, and returned ", count,
                                ". Return one for each.", at));
    }
    return outcome_of(std::move(result));
  };
  return result_of<decltype(call())>(runtime::run_scan(states, scanned_tensors(rows), course, traced, at));
}

}  // namespace detail

/// Calls `step(state, row)` for each row of `inputs` along axis 0, and returns the last state and the stacked
/// outputs. `step` returns `std::pair(state, outputs)`; all three may be tensors, or tuples, vectors or
/// reflected structs of them. `step` is traced, whatever the length, and may use any tensor, `Parameter` or
/// `State`.
template <class Step, class State, class Inputs>
  requires(!std::integral<Inputs>)
auto scan(const Step& step, const State& initial, const Inputs& inputs, ScanOptions options = {},
          ir::Location at = ir::Location::here()) {
  const auto rows = detail::settle(inputs);
  const runtime::Course course{detail::common_length(detail::tensors_in(rows), at), options.reverse};
  return detail::scan_rows(step, detail::settle(initial), rows, course, at);
}

/// A scan with no inputs, which calls `step(state)` `length` times.
template <class Step, class State>
auto scan(const Step& step, const State& initial, std::int64_t length, ScanOptions options = {},
          ir::Location at = ir::Location::here()) {
  if (length < 0) throw ShapeError(ir::text("scan: the length is ", length, ". It must be at least 0.", at));
  return detail::scan_rows([&](const auto& state, std::tuple<> /*row*/) { return step(state); },
                           detail::settle(initial), std::tuple(), {length, options.reverse}, at);
}

}  // namespace sinter
