// Reading and setting the process-wide modes.
#pragma once

#include <sinter/runtime/api/modes.hpp>
#include <sinter/runtime/apply.hpp>

#include <atomic>

namespace sinter::runtime {

inline std::atomic<bool>& flag_of(Mode mode) {
  if (mode == Mode::deterministic) return deterministic_mode();
  if (mode == Mode::tf32) return tf32_mode();
  return mode == Mode::batching ? batching_mode() : nan_checking_mode();
}

SINTER_DEFINITION bool is_on(Mode mode) { return flag_of(mode); }

SINTER_DEFINITION void set_mode(Mode mode, bool on, const char* caller) {
  if (context.trace != nullptr) {
    throw TraceError(ir::text(
        caller, "() cannot apply to a part of a traced function. Call it before calling the function."));
  }
  flag_of(mode) = on;
}

}  // namespace sinter::runtime
