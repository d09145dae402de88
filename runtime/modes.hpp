// The modes of <sinter/modes.hpp>, as they stand now.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>

#include <atomic>
#include <string>

namespace sinter::runtime {

inline bool flag_from_environment(const char* name) {
  const std::string value = jit::system::environment(name);
  if (value.empty() || value == "0" || value == "1") return value == "1";
  throw Error(ir::text(name, " is \"", value, "\". Use 1 to turn it on, or 0 to leave it off."));
}

inline std::atomic<bool>& deterministic_mode() {
  static std::atomic<bool> mode{flag_from_environment("SINTER_DETERMINISTIC")};
  return mode;
}

inline std::atomic<bool>& tf32_mode() {
  static std::atomic<bool> mode{flag_from_environment("SINTER_TF32")};
  return mode;
}

/// A node notes them when it is made, so that it does not matter when it runs.
struct Modes {
  bool deterministic = deterministic_mode();
  bool tf32 = tf32_mode();
};

}  // namespace sinter::runtime
