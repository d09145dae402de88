// The modes of <sinter/modes.hpp>, as they stand now.
#pragma once

#include <sinter/jit/system/environment.hpp>

#include <atomic>

namespace sinter::runtime {

inline std::atomic<bool>& deterministic_mode() {
  static std::atomic<bool> mode{
      jit::system::flag("SINTER_DETERMINISTIC", false, "get the same bits in each run")};
  return mode;
}

inline std::atomic<bool>& tf32_mode() {
  static std::atomic<bool> mode{jit::system::flag("SINTER_TF32", false, "let a GPU round floats to TF32")};
  return mode;
}

inline std::atomic<bool>& batching_mode() {
  static std::atomic<bool> mode{
      jit::system::flag("SINTER_BATCHING", true, "run statements that are alike together")};
  return mode;
}

inline std::atomic<bool>& nan_checking_mode() {
  static std::atomic<bool> mode{
      jit::system::flag("SINTER_NAN_CHECKING", false, "stop at the first statement that makes a NaN")};
  return mode;
}

/// A node notes them when it is made, so that it does not matter when it runs.
struct Modes {
  bool deterministic = deterministic_mode();
  bool tf32 = tf32_mode();
  bool checks_nan = nan_checking_mode();
  bool batches = batching_mode() && !checks_nan;

  bool operator==(const Modes&) const = default;
};

}  // namespace sinter::runtime
