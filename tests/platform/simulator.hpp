// The simulator's probes, for tests that also run on a real GPU.
#pragma once

#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/shared_library.hpp>

namespace platform {

/// See tests/sim/driver/probes.hpp. On a real GPU there are none.
struct Simulator {
  static constexpr int out_of_memory = 2, not_supported = 801;

  explicit operator bool() const { return static_cast<bool>(count); }

  /// How much the count of `name` grows during `action`.
  template <class Action>
  long count_during(const char* name, const Action& action) const {
    const long before = count(name);
    action();
    return count(name) - before;
  }

  sinter::jit::system::SharedLibrary library{sinter::jit::system::environment("SINTER_CUDA_LIBRARIES") +
                                             "/libcuda.so.1"};
  sinter::jit::system::Function<long(const char*)> count{library, "sinter_sim_count"};
  sinter::jit::system::Function<void(const char*, int, int)> refuse{library, "sinter_sim_refuse"};
};

}  // namespace platform
