// Process-wide trades between speed, exactness and safety. Each applies to the statements, and the calls of
// compiled functions, that come after it is set.
#pragma once

namespace sinter {

/// Makes a program give the same bits at each run on one machine, at some cost in speed on a GPU: additions
/// happen in a fixed order, and no algorithm is chosen by timing. The CPU is always deterministic.
/// It starts as SINTER_DETERMINISTIC says, or else off.
void set_deterministic(bool on);
bool is_deterministic();

/// Lets float matrix products and convolutions on a GPU round their operands to 10 bits of mantissa and use
/// tensor cores. It starts as SINTER_TF32 says, or else off.
void set_tf32(bool allowed);
bool is_tf32_allowed();

/// Lets small statements that are alike, and share their weights, run as one batch. That changes only the
/// order of additions. It starts as SINTER_BATCHING says, or else on.
void set_batching(bool on);
bool is_batching();

/// Runs each statement at once, and throws a `NanError` that names the line, the formula and the op if it
/// gives a NaN. That is slow, and for debugging. It starts as SINTER_NAN_CHECKING says, or else off.
void set_nan_checking(bool on);
bool is_nan_checking();

}  // namespace sinter
