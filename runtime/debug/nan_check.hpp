// Looks for NaN in an operation's results. Needs `lock_devices`.
#pragma once

#include <sinter/runtime/debug/nan_search.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace sinter::runtime {

inline Health health_of(const ValueRef& value, const Rerun& rerun) {
  const RoutineRef routine =
      builtin_routine(value->dtype, 1, [](auto x) { return health_symbol(x[0], {0}); });
  const ir::Attribute all_axes = ir::AlongAxes::all(false);
  return static_cast<Health>(static_cast<int>(rerun.numbers(routine, {value}, {&all_axes, 1})[0]));
}

/// The line at which an infinity in the results of `work` first appeared, as far as is known.
inline int origin_of_infinity(const Work& work) {
  for (const ValueRef& input : work.inputs) {
    const Ref<Block>& block = cell_of(input).storage.block;
    if (block && block->infinite_since != 0) return block->infinite_since;
  }
  return ir::Origins::number_of(work.at);
}

/// The results, unless one holds a NaN that an op has made or computed with. This copy of `work` is a second
/// owner of the inputs, which keeps them from being overwritten.
inline Storages execute_checking_nan(Work work, Rerun::Execute execute) {
  work.modes.checks_nan = false;
  const Rerun rerun{work, execute};
  const ir::Program& program = work.routine->program;
  const bool computes = !std::all_of(program.instructions.begin(), program.instructions.end(), only_moves);
  Storages results = execute(work);
  ir::Ids spoilt;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Shape& shape = work.form->outputs[i];
    const ir::DType dtype = work.routine->output_type(i);
    const Ref<Block>& block = results[i].block;
    const bool is_view = block && std::any_of(work.inputs.begin(), work.inputs.end(), [&](const ValueRef& x) {
                           return cell_of(x).storage.block.get() == block.get();
                         });
    if (is_view || !can_hold_nan(dtype, shape)) continue;
    const Health health = health_of(computed(shape, dtype, work.device, results[i]), rerun);
    if (health == Health::infinite && block) block->infinite_since = origin_of_infinity(work);
    if (health == Health::nan && computes) spoilt.push_back(static_cast<int>(i));
  }
  if (!spoilt.empty()) NanSearch(rerun).accuse(spoilt);
  return results;
}

}  // namespace sinter::runtime
