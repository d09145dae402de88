// How many threads this process should run.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/cgroups.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <sstream>
#include <string>

namespace sinter::jit::system {

inline constexpr int max_threads = 1024;

/// The CPU quota of one control group, in cores rounded up; `max_threads` if it has none.
inline int quota_of_group(const std::string& folder) {
  const auto read = [&](const char* name) { return read_file(folder + name).value_or("") + ' '; };
  // Version 2 has both numbers in one file, version 1 a file for each. No limit reads "max" or -1.
  std::istringstream numbers(read("/cpu.max") + read("/cpu.cfs_quota_us") + read("/cpu.cfs_period_us"));
  std::int64_t quota = 0, period = 0;
  if (!(numbers >> quota >> period) || quota <= 0 || period <= 0) return max_threads;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, max_threads));
}

/// The tightest quota on these groups.
inline int cgroup_quota(const ControlGroups& groups) {
  int cores = max_threads;
  for (const std::string& folder : groups.folders("cpu")) cores = std::min(cores, quota_of_group(folder));
  return cores;
}

/// How this process shares its host with the other ranks of a job.
struct HostShare {
  std::atomic<int> rank{0}, ranks{1}, cores{max_threads};
};

inline constinit HostShare host_share;

/// The cores that this thread may run on, within the CPU quota of its container and its share of a job's.
inline int usable_cores() {
  cpu_set_t allowed;
  const int cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
  return std::clamp(cores, 1, std::min(cgroup_quota({}), host_share.cores.load()));
}

/// SINTER_THREADS, or else the usable cores.
inline int thread_count() {
  const std::string setting = environment("SINTER_THREADS");
  if (setting.empty()) return usable_cores();
  int count = 0;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(setting.data(), end, count).ptr != end || count < 1 || count > max_threads) {
    throw DeviceError(ir::text("SINTER_THREADS is \"", setting, "\". Set it to a whole number from 1 to ",
                               max_threads, ", or unset it to use every core."));
  }
  return count;
}

}  // namespace sinter::jit::system
