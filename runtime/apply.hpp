// The one way in for all computation: through each open gradient scope, innermost first, and then into
// the function being compiled or the lazy graph. An outer scope sees an inner one's forward and backward
// halves as ordinary routines, which is all that higher derivatives need.
#pragma once

#include <sinter/runtime/rows/lookups.hpp>
#include <sinter/runtime/scheduler.hpp>
#include <sinter/runtime/tape.hpp>
#include <sinter/runtime/trace.hpp>

#include <optional>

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
inline std::optional<Device> common_device(const Values& inputs, ir::Location at) {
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

inline Values apply_untaped(Application application) {
  const std::optional<Device> device = common_device(application.inputs, application.at);
  if (context.trace != nullptr) return context.trace->append(application, device);
  for (const ValueRef& input : application.inputs) require_concrete(input, application.at);
  return defer(std::move(application), device ? *device : default_device());
}

inline Values apply(Application application, Tape* tape = context.tape);

/// Runs the backward half with the gradients that have arrived. An input that none of them reaches gets null.
inline Values pull_back(Application backward, const Derivative& derivative, const Values& upstream) {
  ir::Flags arrives, is_missing;
  for (std::size_t i = 0; i < backward.inputs.size(); ++i) {
    const autodiff::Split::Source& source = derivative.sources[i];
    const bool is_upstream = source.from == autodiff::Split::Source::From::upstream;
    arrives.push_back(is_upstream && upstream[static_cast<std::size_t>(source.index)]);
    is_missing.push_back(is_upstream && !arrives.back());
    if (arrives.back()) backward.inputs[i] = upstream[static_cast<std::size_t>(source.index)];
  }
  if (std::find(is_missing.begin(), is_missing.end(), true) == is_missing.end())
    return apply(std::move(backward));

  const Routine::Remainder remainder = backward.routine->without_gradients(arrives, is_missing);
  const std::vector<Shape> shapes = std::exchange(backward.shapes, {});
  for (const int output : remainder.outputs)
    backward.shapes.push_back(shapes[static_cast<std::size_t>(output)]);
  backward.routine = remainder.routine;
  Values gradients(shapes.size());
  if (remainder.outputs.empty()) return gradients;
  const int* output = remainder.outputs.begin();
  for (ValueRef& gradient : apply(std::move(backward)))
    gradients[static_cast<std::size_t>(*output++)] = std::move(gradient);
  return gradients;
}

/// Runs the forward half of `derivative` in the scopes outside `tape`, and leaves the backward half on it.
inline Values apply_recorded(Application forward, const std::shared_ptr<const Derivative>& derivative,
                             Tape& tape) {
  using From = autodiff::Split::Source::From;
  const std::size_t output_count = forward.shapes.size();
  Application backward{derivative->backward, {}, forward.attributes, {}, forward.at};
  ir::Ids reached;
  for (const int input : derivative->reached) {
    reached.push_back(tape.number_of(forward.inputs[static_cast<std::size_t>(input)]));
    backward.shapes.push_back(forward.inputs[static_cast<std::size_t>(input)]->shape);
  }

  if (derivative->forward) {
    forward.routine = derivative->forward;
    const ir::Program& program = forward.routine->program;
    const ir::Inference shapes(program, shapes_of(forward.inputs), forward.attributes);
    forward.shapes.clear();
    for (const int id : program.outputs) forward.shapes.push_back(shapes.shape(id));
  }
  const Values inputs = forward.inputs;
  Values outputs = apply(std::move(forward), tape.outer);

  // Where only a shape is needed, or the gradient has yet to come, a number holds the place.
  for (const auto& [from, index, shape_only] : derivative->sources) {
    const ValueRef& value = (from == From::input ? inputs : outputs)[static_cast<std::size_t>(index)];
    backward.inputs.push_back(shape_only || from == From::upstream ? portable(value->shape, value->dtype)
                                                                   : value);
  }
  if (tape.tables > 0) split_lookups(backward, reached, tape);
  outputs.resize(output_count);
  tape.record(reached, outputs, [derivative, backward = std::move(backward)](const Values& upstream) {
    return pull_back(backward, *derivative, upstream);
  });
  return outputs;
}

inline Values apply(Application application, Tape* tape) {
  for (; tape != nullptr; tape = tape->outer) {
    ir::Flags wanted;
    for (const ValueRef& input : application.inputs) wanted.push_back(tape->number_of(input) != ir::none);
    if (std::find(wanted.begin(), wanted.end(), true) == wanted.end()) continue;
    const std::shared_ptr<const Derivative> derivative = application.routine->derivative(wanted);
    if (!derivative->reached.empty()) return apply_recorded(std::move(application), derivative, *tape);
  }
  return apply_untaped(std::move(application));
}

/// The same elements under a new identity, which only the scopes from `tape` outwards can trace back.
inline ValueRef alias(const ValueRef& value, Tape* tape) {
  const RoutineRef routine = builtin_routine(value->dtype, 1, [](auto x) { return x[0]; });
  return apply({routine, {value}, {}, {value->shape}, {}}, tape)[0];
}

inline ValueRef add(ValueRef a, ValueRef b) {
  Application sum{builtin_routine(a->dtype, 2, [](auto x) { return x[0] + x[1]; }), {}, {}, {a->shape}, {}};
  sum.inputs.push_back(std::move(a));
  sum.inputs.push_back(std::move(b));
  return apply(std::move(sum))[0];
}

}  // namespace sinter::runtime
