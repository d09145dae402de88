// Process-wide trades between speed, exactness and safety. Each applies to the statements, and the calls of
// compiled functions, that come after it is set.
#pragma once

#include <sinter/runtime/api/modes.hpp>
#include <sinter/runtime/runtime.hpp>

namespace sinter {

/// Makes a program give the same bits at each run on one machine, at some cost in speed on a GPU: additions
/// happen in a fixed order, and no algorithm is chosen by timing. The CPU is always deterministic.
/// It starts as SINTER_DETERMINISTIC says, or else off.
inline void set_deterministic(bool on) {
  runtime::set_mode(runtime::Mode::deterministic, on, "set_deterministic");
}

/// What `set_deterministic` has set.
inline bool is_deterministic() { return runtime::is_on(runtime::Mode::deterministic); }

/// Lets float matrix products and convolutions on a GPU round their operands to 10 bits of mantissa and use
/// tensor cores. It starts as SINTER_TF32 says, or else off.
inline void set_tf32(bool allowed) { runtime::set_mode(runtime::Mode::tf32, allowed, "set_tf32"); }

/// What `set_tf32` has set.
inline bool is_tf32_allowed() { return runtime::is_on(runtime::Mode::tf32); }

/// Lets small statements that are alike, and share their weights, run as one batch. That changes only the
/// order of additions. It starts as SINTER_BATCHING says, or else on.
inline void set_batching(bool on) { runtime::set_mode(runtime::Mode::batching, on, "set_batching"); }

/// What `set_batching` has set.
inline bool is_batching() { return runtime::is_on(runtime::Mode::batching); }

/// Runs each statement at once, and throws a `NanError` that names the line, the formula and the op if it
/// gives a NaN. That is slow, and for debugging. It starts as SINTER_NAN_CHECKING says, or else off.
inline void set_nan_checking(bool on) {
  runtime::set_mode(runtime::Mode::nan_checking, on, "set_nan_checking");
}

/// What `set_nan_checking` has set.
inline bool is_nan_checking() { return runtime::is_on(runtime::Mode::nan_checking); }

}  // namespace sinter
