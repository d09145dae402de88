// The record of the machines that a cache was warmed for. A kernel's source depends on the machine that it
// was planned for, so one that must make do with the cache plans as that machine would.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/directory.hpp>

#include <charconv>
#include <optional>
#include <string>

namespace sinter::jit::cache {

inline constexpr const char* warmed_topic = "warmed";

/// `machine` is a CPU level, or a GPU architecture such as "sm_90". Throws if the cache cannot be written.
inline void mark_warmed(const std::string& machine, int multiprocessors) {
  const Directory directory;
  const std::string count = std::to_string(multiprocessors);
  if (directory.recall(warmed_topic, machine) == count || directory.remember(warmed_topic, machine, count))
    return;
  throw DeviceError(
      "SINTER_WARM is set, but the kernel cache \"" + directory.path() +
      "\" cannot be written. Set SINTER_CACHE_DIR to a directory that you, and only you, can write.");
}

/// The multiprocessors that were planned for, if the cache was warmed for `machine`.
inline std::optional<int> find_warmed(const std::string& machine) {
  const std::string count = Directory().recall(warmed_topic, machine).value_or("");
  int multiprocessors = 0;
  std::from_chars(count.data(), count.data() + count.size(), multiprocessors);
  return multiprocessors > 0 ? std::optional(multiprocessors) : std::nullopt;
}

/// Whether no kernel can be added to the cache, even with a compiler at hand.
inline bool is_sealed(const Directory& directory = {}) { return !may_compile() || directory.is_read_only(); }

}  // namespace sinter::jit::cache
