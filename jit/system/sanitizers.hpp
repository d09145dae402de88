// The sanitizers that the program runs under. They are looked for at run time, since the file that holds
// the runtime need not have been built with them.
#pragma once

#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/shared_library.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace sinter::jit::system {

/// As -fsanitize takes them, such as "address,undefined"; "" if there are none.
inline std::string sanitizers() {
  std::vector<std::string> names;
  if (find_global<void()>("__asan_init") != nullptr) names.emplace_back("address");
  if (find_global<void()>("__tsan_init") != nullptr) names.emplace_back("thread");
  if (find_global<void()>("__ubsan_handle_add_overflow") != nullptr) names.emplace_back("undefined");
  return join(names, ",");
}

/// Tells AddressSanitizer which bytes may be touched. False, and not to be used, where it is absent.
struct Poisoner {
  using Marker = void(const volatile void* first, std::size_t bytes);

  Marker* forbid = find_global<Marker>("__asan_poison_memory_region");
  Marker* allow = find_global<Marker>("__asan_unpoison_memory_region");

  explicit operator bool() const { return forbid != nullptr && allow != nullptr; }
};

}  // namespace sinter::jit::system
