// The directory that holds cached kernels, shared by processes without locks.
#pragma once

#include <sinter/ir/warning.hpp>
#include <sinter/jit/cache/entry.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>

namespace sinter::jit::cache {

/// SINTER_CACHE_DIR, else `sinter` in the XDG cache directory; "" if the environment names neither.
inline std::string default_location() {
  if (std::string chosen = system::environment("SINTER_CACHE_DIR"); !chosen.empty()) {
    char here[PATH_MAX];  // A relative path must not move with the working directory.
    if (chosen.starts_with('/') || ::getcwd(here, sizeof here) == nullptr) return chosen;
    return here + ('/' + chosen);
  }
  // The XDG specification has relative paths ignored.
  if (const std::string xdg = system::environment("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/sinter";
  }
  const std::string home = system::environment("HOME");
  return home.starts_with('/') ? home + "/.cache/sinter" : "";
}

/// Entries by key. Trouble with the directory never throws: it costs one warning, and compilations.
///
/// Every call opens the directory afresh, checks it, and works relative to that descriptor. So it can be
/// deleted at any time, and cannot be swapped for another between the check and the use.
class Directory {
 public:
  explicit Directory(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] std::string path_of(const std::string& key) const { return path_ + '/' + file_name(key); }

  /// The entry under `key`, if it is trusted, intact and really has that key.
  [[nodiscard]] std::optional<Entry> find(const std::string& key) const {
    const system::File folder = open();
    if (!folder || !is_trusted(folder, S_IFDIR)) return std::nullopt;
    // O_NONBLOCK, or a pipe under this name would hang us.
    const system::File file(::openat(folder.descriptor(), file_name(key).c_str(),
                                     O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file || !is_trusted(file, S_IFREG)) return std::nullopt;
    std::optional<Entry> entry = decode(file.read_all().value_or(""));
    if (entry && key_of(entry->configuration, entry->source) != key) return std::nullopt;
    return entry;
  }

  /// Adds or replaces an entry. Readers see all of the old one or all of the new one.
  void publish(const Entry& entry) const {
    const std::string problem = write(file_name(key_of(entry.configuration, entry.source)), encode(entry));
    if (problem.empty()) return;
    ir::warn_once("kernel cache " + path_,
                  problem + ", so kernels will be compiled again in every run. Set SINTER_CACHE_DIR to a " +
                      "directory that you, and only you, can write.");
  }

 private:
  static std::string file_name(const std::string& key) { return key + ".kernel"; }

  /// Entries are code that we run, so nobody but this user and root may have had a way to write them.
  static bool is_trusted(const system::File& file, mode_t type) {
    struct stat status{};
    return ::fstat(file.descriptor(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
           (status.st_uid == ::geteuid() || status.st_uid == 0) &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  }

  /// Random, since process ids repeat among containers and machines that share a directory.
  static std::string temporary_name(const std::string& name) {
    std::uint64_t random = 0;
    if (::getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) {
      random = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    }
    return name + '.' + std::to_string(random) + ".tmp";
  }

  [[nodiscard]] system::File open() const {
    return system::File(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }

  /// Returns "", or what went wrong. Nothing is flushed: the checksum catches what a power cut leaves.
  [[nodiscard]] std::string write(const std::string& name, const std::string& bytes) const {
    const auto failure = [&] {
      const std::string cause = system::error_text();
      return "the kernel cache " + path_ + " cannot be written (" + cause + ")";
    };
    // Someone who is clearing the cache may take the directory or the temporary file from under us.
    const auto failure_unless_cleared = [&] { return errno == ENOENT ? "" : failure(); };

    if (path_.empty()) return "there is no kernel cache, as neither HOME nor XDG_CACHE_HOME is set";
    if (!system::make_directories(path_)) return failure();
    const system::File folder = open();
    if (!folder) return failure();
    if (!is_trusted(folder, S_IFDIR))
      return "the kernel cache " + path_ + " is ignored, as others can write it";

    const int at = folder.descriptor();
    const std::string temporary = temporary_name(name);
    const system::File file(::openat(at, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return failure_unless_cleared();
    if (file.write_all(bytes) && ::renameat(at, temporary.c_str(), at, name.c_str()) == 0) return "";
    std::string problem = failure_unless_cleared();
    ::unlinkat(at, temporary.c_str(), 0);
    return problem;
  }

  std::string path_;
};

}  // namespace sinter::jit::cache
