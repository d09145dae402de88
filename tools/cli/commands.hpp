// The commands of sinter-cli. Each prints its report and returns whether all was well, or throws.
#pragma once

#include <sinter/jit/cache/directory.hpp>
#include <sinter/runtime/api/device.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cli {

using sinter::jit::cache::Directory;

bool doctor();

bool show_summary(const Directory& cache);
bool list_entries(const Directory& cache);
/// `prefix` is the start of one entry's key.
bool show_entry(const Directory& cache, const std::string& prefix);
bool verify_entries(const Directory& cache);
/// Removes damaged entries, and then the least recently used until at most `limit` bytes remain.
bool prune_entries(const Directory& cache, std::int64_t limit);
bool clear_entries(const Directory& cache);

/// As in "1.5 MiB".
std::string size_text(std::int64_t bytes);

/// A small computation that `doctor` runs on each device.
struct Check {
  const char* name;
  std::function<std::vector<float>(sinter::Device)> run;
};

std::vector<Check> checks();

}  // namespace cli
