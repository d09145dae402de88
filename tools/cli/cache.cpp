// sinter-cli cache. Looking at an entry does not count as using it.
#include <sinter/jit/cache/warmed.hpp>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "commands.hpp"

namespace cli {
namespace {

using sinter::IoError;
using sinter::jit::cache::Entry;
using sinter::jit::cache::Inventory;
using sinter::jit::cache::Lookup;
using sinter::jit::cache::StoredFile;

constexpr std::size_t short_key_length = 12;

void require_no_error(const Inventory& inventory, const Directory& cache, const std::string& action) {
  if (inventory.error() == 0) return;
  throw IoError("cannot " + action + ' ' + cache.path() + ": " +
                sinter::jit::system::error_text(inventory.error()));
}

Inventory inventory_of(const Directory& cache) {
  if (cache.path().empty()) throw IoError(cache.obstacle() + ". Set SINTER_CACHE_DIR, or give --dir.");
  Inventory inventory(cache.path());
  require_no_error(inventory, cache, "list");
  return inventory;
}

/// Most recently used first.
std::vector<StoredFile> entries_of(const Directory& cache) {
  std::vector<StoredFile> files = inventory_of(cache).files();
  std::erase_if(files, [](const StoredFile& file) { return file.is_temporary(); });
  std::reverse(files.begin(), files.end());
  return files;
}

/// As in "sm_90" or "avx2".
std::string machine_of(const Entry& entry) {
  const std::string flags = entry.configuration.substr(0, entry.configuration.find(" # "));
  const auto value_of = [&](const std::string& option) {
    const std::size_t begin = flags.find(option) + option.size();
    return flags.substr(begin, flags.find(' ', begin) - begin);
  };
  const auto has = [&](const char* part) { return flags.find(part) != std::string::npos; };
  if (has("--gpu-architecture=")) return value_of("--gpu-architecture=");
  if (!has("-x c")) return "note";
  const std::string level = has("-mavx512f") ? "avx512"
                            : has("-mavx2")  ? "avx2"
                            : has("armv8")   ? "neon"
                                             : "baseline";
  return has("-fsanitize=") ? level + '+' + value_of("-fsanitize=") : level;
}

std::string time_text(const StoredFile& file) {
  std::tm parts{};
  ::localtime_r(&file.last_use.first, &parts);
  return sinter::ir::text(std::put_time(&parts, "%F %R"));
}

/// Calls `remove` on the inventory, and says what went.
template <class Remove>
bool report_removal(const Directory& cache, const Remove& remove) {
  Inventory inventory = inventory_of(cache);
  const std::size_t files_before = inventory.files().size();
  const std::int64_t bytes_before = inventory.bytes();
  remove(inventory);
  std::cout << "removed " << files_before - inventory.files().size() << " of " << files_before << " files, "
            << size_text(bytes_before - inventory.bytes()) << "; " << size_text(inventory.bytes())
            << " remain\n";
  require_no_error(inventory, cache, "remove files from");
  return true;
}

}  // namespace

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return sinter::ir::text(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; amount >= 1024; ++prefix) amount /= 1024;
  return sinter::ir::text(std::fixed, std::setprecision(1), amount, ' ', *prefix, "iB");
}

bool show_summary(const Directory& cache) {
  const std::vector<StoredFile> files = entries_of(cache);
  std::map<std::string, int> counts;
  std::vector<std::string> warmed;
  for (const StoredFile& file : files) {
    const Lookup found = cache.inspect(file.key());
    ++counts[found.entry ? machine_of(*found.entry) : "unusable"];
    if (found.entry && found.entry->source.name == sinter::jit::cache::warmed_topic)
      warmed.push_back(found.entry->source.code);
  }
  std::cout << "directory   " << cache.path() << (cache.is_read_only() ? " (read-only)" : "") << '\n'
            << "size        " << size_text(inventory_of(cache).bytes()) << " of "
            << size_text(sinter::jit::cache::size_limit()) << '\n'
            << "entries     " << files.size() << '\n';
  for (const auto& [machine, count] : counts)
    std::cout << "  " << std::left << std::setw(9) << machine << ' ' << count << '\n';
  std::sort(warmed.begin(), warmed.end());
  if (!warmed.empty()) std::cout << "warmed for  " << sinter::jit::system::join(warmed, ", ") << '\n';
  const std::string obstacle = cache.obstacle();
  if (!obstacle.empty()) std::cout << "problem     " << obstacle << '\n';
  return obstacle.empty();
}

bool list_entries(const Directory& cache) {
  for (const StoredFile& file : entries_of(cache)) {
    const Lookup found = cache.inspect(file.key());
    std::cout << file.key().substr(0, short_key_length) << "  " << time_text(file) << std::right
              << std::setw(11) << size_text(file.bytes) << "  " << std::left << std::setw(9)
              << (found.entry ? machine_of(*found.entry) : "?") << ' '
              << (found.entry ? found.entry->source.name : found.description()) << '\n';
  }
  return true;
}

bool show_entry(const Directory& cache, const std::string& prefix) {
  std::vector<StoredFile> matches = entries_of(cache);
  std::erase_if(matches, [&](const StoredFile& file) { return !file.name.starts_with(prefix); });
  if (matches.size() != 1) {
    throw IoError(sinter::ir::text(matches.size(), " keys in ", cache.path(), " begin with \"", prefix,
                                   "\". Give one that sinter-cli cache list prints."));
  }
  const StoredFile& file = matches[0];
  const Lookup found = cache.inspect(file.key());
  if (!found.entry) throw IoError(cache.path_of(file.key()) + ' ' + found.description());
  const Entry& entry = *found.entry;
  // As comments, so that the output compiles.
  std::cout << "// file:          " << cache.path_of(file.key()) << '\n'
            << "// name:          " << entry.source.name << '\n'
            << "// last used:     " << time_text(file) << '\n'
            << "// configuration: " << entry.configuration << '\n';
  if (machine_of(entry) == "note") {
    std::cout << "// answer:        " << entry.binary << '\n';
  } else {
    std::cout << "// compiler:      " << entry.compiler << '\n'
              << "// binary:        " << size_text(std::ssize(entry.binary)) << '\n';
  }
  std::cout << '\n' << entry.source.code << '\n';
  return true;
}

bool verify_entries(const Directory& cache) {
  if (const std::string obstacle = cache.obstacle(); !obstacle.empty()) throw IoError(obstacle);
  int intact = 0, faulty = 0;
  for (const StoredFile& file : entries_of(cache)) {
    const Lookup found = cache.inspect(file.key());
    if (found.state == Lookup::State::absent) continue;  // Another process has just removed it.
    intact += found.entry ? 1 : 0;
    faulty += found.entry || found.state == Lookup::State::other_format ? 0 : 1;
    if (!found.entry) std::cout << file.name << ' ' << found.description() << '\n';
  }
  std::cout << intact << " intact, " << faulty << " faulty\n";
  if (faulty > 0)
    std::cout << "Each is compiled again when needed. sinter-cli cache prune removes the damaged.\n";
  return faulty == 0;
}

bool prune_entries(const Directory& cache, std::int64_t limit) {
  return report_removal(cache, [&](Inventory& inventory) {
    inventory.remove_if([&](const StoredFile& file) {
      return !file.is_temporary() && cache.inspect(file.key()).state == Lookup::State::damaged;
    });
    inventory.prune(limit);
  });
}

bool clear_entries(const Directory& cache) {
  return report_removal(
      cache, [](Inventory& inventory) { inventory.remove_if([](const StoredFile&) { return true; }); });
}

}  // namespace cli
