// Named ranges for tools such as Nsight Systems.
//
// NVTX 3 has no library to link to. A tool names one of its own in the environment; the program opens that,
// and hands it tables in which to put the functions that it has. The types are those of
// nvtxDetail/nvtxTypes.h.
#pragma once

#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/shared_library.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace sinter::runtime::cuda {

class Nvtx {
 public:
  /// Whether a tool is attached, and takes ranges.
  static bool is_attached() {
    static const bool attached = attach();
    return attached;
  }

  /// Covers what this thread issues while it lasts. A tool must be attached.
  class Range {
   public:
    explicit Range(const std::string& name) {
      reinterpret_cast<int (*)(const char*)>(functions[core][range_push])(name.c_str());
    }
    Range(const Range&) = delete;
    Range& operator=(const Range&) = delete;
    ~Range() { reinterpret_cast<int (*)()>(functions[core][range_pop])(); }
  };

 private:
  using AnyFunction = void (*)();

  struct Callbacks {
    std::size_t size;
    int (*table_of)(int module, AnyFunction*** table, unsigned* size);
  };

  struct Version {
    std::size_t size;
    std::uint32_t version, reserved;
    void (*set_tool_version)(std::uint32_t);
  };

  /// By module. Modules and functions are both numbered from 1. A tool may fill in every module.
  static constexpr std::array<unsigned, 7> table_sizes{0, 16, 9, 15, 7, 16, 7};
  static constexpr std::size_t longest_table = 16, core = 1, range_push = 9, range_pop = 11;

  static bool attach() {
    const std::string path = jit::system::environment("NVTX_INJECTION64_PATH");
    if (path.empty()) return false;
    auto* initialize = jit::system::SharedLibrary(path).find<int(const void* (*)(std::uint32_t))>(
        "InitializeInjectionNvtx2");
    return initialize != nullptr && initialize(exported) != 0 && functions[core][range_push] != nullptr &&
           functions[core][range_pop] != nullptr;
  }

  static const void* exported(std::uint32_t id) {
    constexpr std::uint32_t callbacks_id = 1, version_id = 3;
    static constexpr Callbacks callbacks{sizeof(Callbacks), table_of};
    static constexpr Version version{sizeof(Version), 3, 0, [](std::uint32_t /*version*/) {}};
    if (id == callbacks_id) return &callbacks;
    return id == version_id ? &version : nullptr;
  }

  /// A table holds the addresses of the functions' pointers, between two nulls.
  static int table_of(int module, AnyFunction*** table, unsigned* size) {
    const auto index = static_cast<std::size_t>(module);
    if (index == 0 || index >= table_sizes.size()) return 0;
    for (std::size_t i = 1; i < table_sizes[index]; ++i) tables[index][i] = &functions[index][i];
    if (table != nullptr) *table = tables[index];
    if (size != nullptr) *size = table_sizes[index];
    return 1;
  }

  static inline constinit AnyFunction functions[table_sizes.size()][longest_table]{};
  static inline constinit AnyFunction* tables[table_sizes.size()][longest_table + 1]{};
};

}  // namespace sinter::runtime::cuda
