// The control groups that limit this process, as in a container.
#pragma once

#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>

#include <sys/sysinfo.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <vector>

namespace sinter::jit::system {

struct ControlGroups {
  std::string membership = read_file("/proc/self/cgroup").value_or("");
  std::string mount = "/sys/fs/cgroup";

  /// The folders of the groups, and of their ancestors, that may hold limits of this controller.
  [[nodiscard]] std::vector<std::string> folders(const std::string& controller) const {
    std::vector<std::string> found;
    for (const std::string& line : split(membership, '\n')) {  // "number:controllers:/group"
      const std::size_t first = line.find(':'), second = line.find(':', first + 1);
      if (second == std::string::npos) continue;
      const std::string named = line.substr(first + 1, second - first - 1);  // None in version 2.
      if (!named.empty() && (',' + named + ',').find(',' + controller + ',') == std::string::npos) continue;
      const std::string root = named.empty() ? mount : mount + '/' + controller;
      for (std::string group = line.substr(second + 1) + '/'; !group.empty();) {
        group = parent_of(group);
        found.push_back(root + group);
      }
    }
    return found;
  }
};

/// The least of `memory` and the groups' limits on memory.
inline std::uint64_t memory_within(const ControlGroups& groups, std::uint64_t memory) {
  for (const std::string& folder : groups.folders("memory")) {
    for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
      const std::string text = read_file(folder + name).value_or("");
      std::uint64_t limit = memory;  // No limit reads "max".
      std::from_chars(text.data(), text.data() + text.size(), limit);
      memory = std::min(memory, limit);
    }
  }
  return memory;
}

/// The most memory that this process could ever fill. The system grants more, and kills whoever uses it.
inline std::uint64_t memory_limit() {
  static const std::uint64_t limit = []() -> std::uint64_t {
    struct sysinfo machine{};
    if (::sysinfo(&machine) != 0) return UINT64_MAX;
    const std::uint64_t unit = machine.mem_unit;
    return memory_within({}, machine.totalram * unit) + machine.totalswap * unit;
  }();
  return limit;
}

}  // namespace sinter::jit::system
