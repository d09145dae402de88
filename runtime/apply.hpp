// The one way in for all computation: through each open gradient scope, innermost first, and then into
// the function being compiled or the lazy graph. An outer scope sees an inner one's forward and backward
// halves as ordinary routines, which is all that higher derivatives need.
#pragma once

#include <sinter/runtime/halves.hpp>
#include <sinter/runtime/scheduler.hpp>
#include <sinter/runtime/tape.hpp>
#include <sinter/runtime/trace.hpp>

#include <optional>
#include <span>

namespace sinter::runtime {

/// What the calling thread is in the middle of.
struct Context {
  Tape* tape = nullptr;
  Trace* trace = nullptr;
};

inline constinit thread_local Context context;

inline void require_concrete(const ValueRef& value, ir::Location at = {}) {
  if (cell_of(value).trace == 0) return;
  if (context.trace != nullptr) {
    throw TraceError(
        "a tensor's elements cannot be read while compile, vmap or another transform traces its function. "
        "Return the "
        "tensor and read it after the call, or choose between values with where().");
  }
  throw TraceError(
      ir::text("a tensor that was made inside a compiled function has no value outside it. Return it from "
               "the function, or assign it to a State.",
               at));
}

/// The device of the inputs that have one.
inline std::optional<Device> common_device(std::span<const ValueRef> inputs, ir::Location at) {
  std::optional<Device> device;
  for (const ValueRef& input : inputs) {
    if (cell_of(input).is_portable) continue;
    if (device.value_or(input->device) != input->device) {
      throw DeviceError(ir::text("tensors on ", *device, " and ", input->device,
                                 " cannot be combined. Move one with x.to(device), or a module with move_to.",
                                 at));
    }
    device = input->device;
  }
  return device;
}

inline Values apply_untaped(Operation operation, Values inputs, ir::Location at = {}) {
  const std::optional<Device> device = common_device(inputs, at);
  if (context.trace != nullptr) return context.trace->append(operation, inputs, device, at);
  for (const ValueRef& input : inputs) require_concrete(input, at);
  const Modes modes;
  const bool runs_at_once = operation.routine->runs_at_once || modes.checks_nan;
  Values outputs =
      defer({std::move(operation), std::move(inputs), device ? *device : default_device(), modes, at});
  if (runs_at_once) {
    const auto lock = lock_devices();
    compute(outputs);
  }
  return outputs;
}

inline Values apply(Operation operation, Values inputs, ir::Location at, Tape* tape);

/// Runs the forward half in the scopes outside `tape`, and leaves on it what the backward half will need.
inline Values apply_recorded(Operation whole, Ref<Halves> halves, Values inputs, ir::Location at,
                             Tape& tape) {
  const Derivative& derivative = *halves->derivative;
  const std::size_t output_count = whole.form->outputs.size(), first_link = tape.links.size(),
                    first_kept = tape.kept.size();
  for (const int input : derivative.reached)
    tape.links.push_back(tape.number_of(inputs[static_cast<std::size_t>(input)]));
  for (const auto& [from, index, shape_only] : derivative.sources) {
    const bool keeps = from == Halves::From::input && !shape_only;
    tape.kept.push_back(keeps ? inputs[static_cast<std::size_t>(index)] : nullptr);
  }
  if (halves->forward.routine) whole = halves->forward;
  tape.has_only_small_steps = tape.has_only_small_steps && is_small(whole);
  const std::uint64_t shared = hash_of_shared(inputs);
  Values outputs = apply(std::move(whole), std::move(inputs), at, tape.outer);
  for (std::size_t i = 0; i < derivative.sources.size(); ++i) {
    const auto& [from, index, shape_only] = derivative.sources[i];
    if (from == Halves::From::output && !shape_only)
      tape.kept[first_kept + i] = outputs[static_cast<std::size_t>(index)];
  }
  outputs.resize(output_count);
  tape.record({std::move(halves), at, first_link, first_kept, derivative.reached.size(), shared}, outputs);
  return outputs;
}

inline Values apply(Operation operation, Values inputs, ir::Location at, Tape* tape) {
  if (at.file == nullptr) at = calling_line;
  for (; tape != nullptr; tape = tape->outer) {
    ir::Flags wanted;
    for (const ValueRef& input : inputs) wanted.push_back(tape->number_of(input) != ir::none);
    if (std::find(wanted.begin(), wanted.end(), true) == wanted.end()) continue;
    Ref<Halves> halves = halves_of(operation, wanted);
    if (!halves->derivative->reached.empty())
      return apply_recorded(std::move(operation), std::move(halves), std::move(inputs), at, *tape);
  }
  return apply_untaped(std::move(operation), std::move(inputs), at);
}

inline Values apply(RoutineRef routine, Values inputs, std::span<const ir::Attribute> attributes = {},
                    ir::Location at = {}) {
  Operation operation = operation_of(std::move(routine), inputs, attributes);
  return apply(std::move(operation), std::move(inputs), at, context.tape);
}

/// The same elements under a new identity, which only the scopes from `tape` outwards can trace back.
inline ValueRef alias(const ValueRef& value, Tape* tape) {
  const Cell& cell = cell_of(value);
  const bool is_at_hand = cell.trace == 0 && !cell.is_portable && !cell.is_pending();
  if (is_at_hand && tape == nullptr && context.trace == nullptr) return twin_of(value);
  return apply(identity_of(*value), {value}, {}, tape)[0];
}

inline ValueRef add(ValueRef a, ValueRef b) {
  Values both(2);
  both[0] = std::move(a);
  both[1] = std::move(b);
  Operation addition = addition_of(*both[0]);
  return std::move(apply(std::move(addition), std::move(both), {}, context.tape)[0]);
}

}  // namespace sinter::runtime
