// Loading a shared library from bytes in memory.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/files.hpp>
#include <sinter/jit/system/scratch.hpp>
#include <sinter/jit/system/shared_library.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::jit::system {

/// A path to an open file, spelled as never before in this process. The loader answers a path that it has
/// seen with the library that it loaded then, and descriptors are reused; so the bits of a serial number
/// are written into the path as components that lead nowhere.
inline std::string fresh_path_to(const File& file) {
  static constinit std::atomic<std::uint64_t> serial{0};
  // A debugger opens this path too, and "self" would lead it to its own files.
  char process[32] = {};
  if (::readlink("/proc/self", process, sizeof process - 1) < 0) return "/proc/self";
  std::string path = ir::text("/proc/", process, "/fd/");
  for (std::uint64_t bits = ++serial; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : "/";
  return path + std::to_string(file.descriptor());
}

/// Loads a private copy of `image`, so that what was verified is what runs, whatever happens to the file
/// that it came from and however that is mounted. `label` names the copy in profiles.
inline SharedLibrary load_library_image(const std::string& label, std::string_view image) {
  const File memory(::memfd_create(label.c_str(), MFD_CLOEXEC));
  if (memory && memory.write_all(image)) {
    if (SharedLibrary library{fresh_path_to(memory)}) return library;
  }
  // Some sandboxes have no /proc, or forbid running anonymous files.
  const ScratchDirectory scratch;
  return SharedLibrary(scratch.write("kernel.so", image));
}

}  // namespace sinter::jit::system
