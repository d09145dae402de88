// Defines what <sinter/modes.hpp> declares.
#pragma once

#include <sinter/modes.hpp>
#include <sinter/runtime/apply.hpp>

#include <atomic>

namespace sinter::runtime {

inline void set_mode(std::atomic<bool>& mode, bool on, const char* caller) {
  if (context.trace != nullptr) {
    throw TraceError(ir::text(
        caller, "() cannot apply to a part of a traced function. Call it before calling the function."));
  }
  mode = on;
}

}  // namespace sinter::runtime

namespace sinter {

SINTER_DEFINITION void set_deterministic(bool on) {
  runtime::set_mode(runtime::deterministic_mode(), on, "set_deterministic");
}

SINTER_DEFINITION bool is_deterministic() { return runtime::deterministic_mode(); }

SINTER_DEFINITION void set_tf32(bool allowed) {
  runtime::set_mode(runtime::tf32_mode(), allowed, "set_tf32");
}

SINTER_DEFINITION bool is_tf32_allowed() { return runtime::tf32_mode(); }

SINTER_DEFINITION void set_batching(bool on) {
  runtime::set_mode(runtime::batching_mode(), on, "set_batching");
}

SINTER_DEFINITION bool is_batching() { return runtime::batching_mode(); }

SINTER_DEFINITION void set_nan_checking(bool on) {
  runtime::set_mode(runtime::nan_checking_mode(), on, "set_nan_checking");
}

SINTER_DEFINITION bool is_nan_checking() { return runtime::nan_checking_mode(); }

}  // namespace sinter
