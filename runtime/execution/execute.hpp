// Runs one operation on computed inputs. All of this needs `lock_devices`.
#pragma once

#include <sinter/jit/planner.hpp>
#include <sinter/runtime/debug/nan_check.hpp>
#include <sinter/runtime/execution/executable.hpp>
#include <sinter/runtime/execution/rehearsal.hpp>
#include <sinter/runtime/reference/interpreter.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace sinter::runtime {

/// Only a GPU's kernels gain from knowing it.
inline bool is_aligned(const Cell& cell, Device device) {
  return device.kind() == Device::Kind::cuda && cell.storage.offset * ir::size_of(cell.dtype) % 16 == 0;
}

/// Inputs that are still pending are taken to be dense.
inline jit::Plan plan_for(const Work& work, Device device, std::vector<jit::Wiring>* wirings = nullptr) {
  std::vector<jit::InputSpec> specs;
  for (const ValueRef& input : work.inputs) {
    const Cell& cell = cell_of(input);
    const bool is_computed = !cell.is_pending() && cell.trace == 0;
    specs.push_back({cell.shape,
                     (is_computed ? cell.storage.layout() : ir::Layout::dense(cell.shape)).strides,
                     is_computed && !cell.storage.block, is_aligned(cell, device)});
  }
  const ir::Program& program = work.routine->expanded();
  const ir::Inference shapes(program, work.form->inputs, work.form->attributes);
  jit::Target target = state_of(device).backend.target();
  target.deterministic = work.modes.deterministic;
  target.tf32 = work.modes.tf32;
  return jit::make_plan(program, shapes, specs, target, wirings);
}

/// Everything that a plan depends on, but for its form.
inline ShortKey plan_key(const Work& work, Device device) {
  ShortKey key{static_cast<std::int64_t>(device.kind()), device.index(), work.modes.deterministic,
               work.modes.tf32};
  for (const ValueRef& input : work.inputs) {
    const Cell& cell = cell_of(input);
    key.push_back(cell.storage.block ? 1 + int{is_aligned(cell, device)} : 0);
    if (cell.storage.block) key.append(*cell.storage.strides);
  }
  return key;
}

inline Storages interpret(const Work& work) {
  DeviceState& device = state_of(work.device);
  const ir::Program& program = work.routine->expanded();
  const ir::Inference shapes(program, work.form->inputs, work.form->attributes);
  std::vector<const Storage*> inputs;
  for (const ValueRef& input : work.inputs) inputs.push_back(&cell_of(input).storage);
  device.may_have_faulted = true;
  ++counters.launches;
  Storages results;
  profiled(work.device, device.backend, {"interpreted", work.at}, [&] {
    results =
        Interpreter(program, shapes, *static_cast<jit::Status*>(device.status)).run(inputs, device.backend);
  });
  return results;
}

inline Storages run_planned(const Work& work, Device device) {
  std::shared_ptr<Executable>& executable = work.form->executables[plan_key(work, device)];
  if (!executable) {
    const Moment start = Moment::clock::now();
    executable = std::make_shared<Executable>(plan_for(work, device), state_of(device));
    if (profile != nullptr) profile->note_planning(start, work.at);
  }
  return executable->run(work);
}

/// Nothing on the reference device, or where there is no compiler.
inline std::optional<Storages> execute_kernels(const Work& work) {
  if (work.device.kind() == Device::Kind::reference) return std::nullopt;
  try {
    return state_of(work.device).is_stand_in ? rehearse(work, run_planned) : run_planned(work, work.device);
  } catch (const jit::cpu::NoCompiler& error) {
    ir::warn_once("compiler", ir::text("interpreting, which is very slow. ", error.what()));
    return std::nullopt;
  }
}

inline Storages execute(const Work& work) {
  if (work.modes.checks_nan) return execute_checking_nan(work, execute);
  std::optional<Storages> results = execute_kernels(work);
  return results ? std::move(*results) : interpret(work);
}

}  // namespace sinter::runtime
