// The GPU's libraries that the tests run with, less one.
#pragma once

#include <string>

#include "../platform/support.hpp"

namespace platform {

/// A folder for SINTER_CUDA_LIBRARIES in which `library` is there but useless, so that no other is sought.
struct LibrariesWithout : TemporaryDirectory {
  explicit LibrariesWithout(const std::string& library) {
    write(library, "not a library");
    const std::string usual = sys::environment("SINTER_CUDA_LIBRARIES");
    if (usual.empty()) return;
    for (const fs::path& file : fs::directory_iterator(usual)) {
      if (file.filename() != library) fs::create_symlink(fs::absolute(file), *this / file.filename());
    }
  }

  [[nodiscard]] std::string setting() const { return "SINTER_CUDA_LIBRARIES=" + path(); }
};

}  // namespace platform
