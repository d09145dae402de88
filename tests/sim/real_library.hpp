// One of NVIDIA's own libraries, behind the simulator's entry points of the same names.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace sim {

class RealLibrary {
 public:
  explicit RealLibrary(const char* path) : path_(path), handle_(dlopen(path, RTLD_NOW)) {}

  /// Ends the process if it is missing.
  [[nodiscard]] void* symbol(const char* name) const {
    if (void* found = handle_ ? dlsym(handle_, name) : nullptr) return found;
    std::fprintf(stderr, "sinter-sim: cannot load %s from %s. Rebuild the simulator if that has moved.\n",
                 name, path_);
    std::_Exit(EXIT_FAILURE);
  }

 private:
  const char* path_;
  void* handle_;
};

}  // namespace sim
