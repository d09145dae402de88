// The instruction set that CPU kernels are compiled for.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>

#include <string>
#include <vector>

namespace sinter::jit::cpu {

/// Features are spelled out rather than left to -march=native, so that a cache key can name them without
/// asking the compiler, and machines of one level share their kernels.
struct Level {
  std::string architecture;
  std::string name;
  int vector_bytes = 16;
  std::string flags;
};

/// The levels of this architecture. Each includes those before it.
inline std::vector<Level> all_levels() {
#if defined(__x86_64__)
  const std::string baseline = "-march=x86-64 -mtune=generic", avx2 = baseline + " -mavx2 -mfma -mbmi -mbmi2";
  return {{"x86-64", "baseline", 16, baseline},
          {"x86-64", "avx2", 32, avx2},
          {"x86-64", "avx512", 64,
           avx2 + " -mavx512f -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=512"}};
#elif defined(__aarch64__)
  return {{"aarch64", "neon", 16, "-march=armv8-a"}};
#else
  return {{"other", "baseline", 16, ""}};
#endif
}

/// The levels that this machine can run, best last.
inline std::vector<Level> supported_levels() {
  std::vector<Level> levels = all_levels();
#if defined(__x86_64__)
  __builtin_cpu_init();  // We may be running in a static constructor, before the runtime's own call.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  levels.resize(!has_avx2 ? 1 : !has_avx512 ? 2 : 3);
#endif
  return levels;
}

/// The level that SINTER_CPU_LEVEL names, or else the best.
inline Level host_level() {
  const std::vector<Level> levels = supported_levels();
  const std::string wanted = system::environment("SINTER_CPU_LEVEL");
  if (wanted.empty()) return levels.back();
  std::string choices;
  for (const Level& level : levels) {
    if (level.name == wanted) return level;
    choices += (choices.empty() ? "" : ", ") + level.name;
  }
  throw DeviceError("SINTER_CPU_LEVEL is \"" + wanted +
                    "\". Unset it, or choose one that this CPU has: " + choices + ".");
}

}  // namespace sinter::jit::cpu
