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

/// A node notes them when it is made, so that it does not matter when it runs.
struct Modes {
  bool deterministic = deterministic_mode();
  bool tf32 = tf32_mode();
  bool batches = batching_mode();

  bool operator==(const Modes&) const = default;
};

}  // namespace sinter::runtime
