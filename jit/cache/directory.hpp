// The directory that holds cached kernels, shared by processes without locks.
#pragma once

#include <sinter/ir/warning.hpp>
#include <sinter/jit/cache/entry.hpp>
#include <sinter/jit/cache/inventory.hpp>
#include <sinter/jit/cache/settings.hpp>
#include <sinter/jit/system/files.hpp>

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>

namespace sinter::jit::cache {

/// What is under a key.
struct Lookup {
  enum class State { intact, absent, unreadable, untrusted, other_format, damaged };

  State state;
  std::optional<Entry> entry{};  ///< Only if it is intact.

  /// Follows the name of the file in a sentence.
  [[nodiscard]] const char* description() const {
    constexpr const char* texts[] = {"is intact",
                                     "is not there",
                                     "cannot be read",
                                     "could have been written by another user",
                                     "is from another version of Sinter",
                                     "is damaged"};
    return texts[static_cast<int>(state)];
  }
};

/// Entries by key. Trouble with the directory never throws: it costs one warning, and compilations.
///
/// Every call opens the directory afresh, checks it, and works relative to that descriptor. So it can be
/// deleted at any time, and cannot be swapped for another between the check and the use.
/// Calls on one object come one at a time.
class Directory {
 public:
  Directory() : Directory(default_location()) {}
  explicit Directory(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(const std::string& key) const { return path_ + '/' + file_name(key); }

  /// The entry under `key`, if it is trusted, intact and really has that key. This counts as a use.
  [[nodiscard]] std::optional<Entry> find(const std::string& key) const {
    Lookup found = inspect(key);
    if (found.entry && !is_read_only())
      ::utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    if (found.state == Lookup::State::untrusted && !is_trusted(open())) warn(distrust());
    return std::move(found.entry);
  }

  /// As `find`, but changes nothing and says what is wrong.
  [[nodiscard]] Lookup inspect(const std::string& key) const {
    using enum Lookup::State;
    const system::File folder = open();
    if (!folder) return {errno == ENOENT ? absent : unreadable};
    if (!is_trusted(folder)) return {untrusted};
    // O_NONBLOCK, or a pipe under this name would hang us.
    const system::File file(::openat(folder.descriptor(), file_name(key).c_str(),
                                     O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) return {errno == ENOENT ? absent : errno == ELOOP ? damaged : unreadable};
    if (!S_ISREG(file.status().st_mode) || file.status().st_size > largest_entry) return {damaged};
    if (!is_trusted(file)) return {untrusted};
    const std::optional<std::string> bytes = file.read_all();
    if (!bytes) return {unreadable};
    std::optional<Entry> entry = decode(*bytes);
    if (entry && key_of(entry->configuration, entry->source) == key) return {intact, std::move(entry)};
    return {is_in_other_format(*bytes) ? other_format : damaged};
  }

  /// Adds or replaces an entry, and returns whether it could. Readers see all of the old one or all of
  /// the new one.
  bool publish(const Entry& entry) const {
    const std::string bytes = encode(entry);
    const std::string problem = write(file_name(key_of(entry.configuration, entry.source)), bytes);
    problem.empty() ? keep_within_limit(std::ssize(bytes)) : warn(problem);
    return problem.empty();
  }

  /// Keeps a fact, such as the result of a search, in an entry of its own. A read-only cache forgets it.
  bool remember(const std::string& topic, const std::string& question, const std::string& answer) const {
    return !is_read_only() && publish({std::string(note_configuration), {topic, question}, "", answer});
  }

  [[nodiscard]] std::optional<std::string> recall(const std::string& topic,
                                                  const std::string& question) const {
    const std::optional<Entry> note = find(key_of(std::string(note_configuration), {topic, question}));
    return note ? std::optional(note->binary) : std::nullopt;
  }

  /// Whether it exists and is not ours to change. Root too keeps out of one that its owner cannot write.
  [[nodiscard]] bool is_read_only() const {
    const system::File folder = open();
    return folder &&
           ((folder.status().st_mode & S_IWUSR) == 0 || ::faccessat(folder.descriptor(), ".", W_OK, 0) != 0);
  }

  /// Why nothing in it would be loaded; "" if there is no such reason.
  [[nodiscard]] std::string obstacle() const {
    if (path_.empty()) return homeless;
    const system::File folder = open();
    if (!folder) return errno == ENOENT ? "" : failure("read");
    return is_trusted(folder) ? "" : distrust();
  }

 private:
  static constexpr off_t largest_entry = off_t{64} << 20;
  static constexpr const char* homeless =
      "there is no kernel cache, as neither HOME nor XDG_CACHE_HOME is set";

  static std::string file_name(const std::string& key) { return key + std::string(entry_suffix); }

  /// Random, since process ids repeat among containers and machines that share a directory.
  static std::string temporary_name(const std::string& name) {
    std::uint64_t random = 0;
    if (::getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) {
      random = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    }
    return name + '.' + std::to_string(random) + std::string(temporary_suffix);
  }

  /// Entries are code that we run, so nobody but this user and root may have had a way to write them.
  [[nodiscard]] bool is_trusted(const system::File& file) const {
    const struct stat status = file.status();
    return trusts_others_ || ((status.st_uid == ::geteuid() || status.st_uid == 0) &&
                              (status.st_mode & (S_IWGRP | S_IWOTH)) == 0);
  }

  [[nodiscard]] system::File open() const {
    return system::File(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }

  [[nodiscard]] std::string distrust() const {
    return "the kernel cache " + path_ +
           " is ignored, as another user can write it (SINTER_CACHE_TRUST=1 allows that)";
  }

  [[nodiscard]] std::string failure(const char* action) const {
    const std::string cause = system::error_text();
    return "the kernel cache " + path_ + " cannot be " + action + " (" + cause + ")";
  }

  void warn(const std::string& problem) const {
    ir::warn_once("kernel cache " + path_,
                  problem +
                      ", so kernels will be compiled again in every run. Set "
                      "SINTER_CACHE_DIR to a directory that you, and only you, can write.");
  }

  /// Returns "", or what went wrong. Nothing is flushed: the checksum catches what a power cut leaves.
  [[nodiscard]] std::string write(const std::string& name, const std::string& bytes) const {
    // Someone who is clearing the cache may take the directory or the temporary file from under us.
    const auto failure_unless_cleared = [&] { return errno == ENOENT ? "" : failure("written"); };

    if (path_.empty()) return homeless;
    if (!system::make_directories(path_)) return failure("written");
    const system::File folder = open();
    if (!folder) return failure("written");
    if (!is_trusted(folder)) return distrust();
    if (is_read_only()) return "the kernel cache " + path_ + " is read-only";

    const int at = folder.descriptor();
    const std::string temporary = temporary_name(name);
    const mode_t mode = trusts_others_ ? 0666 : 0600;  // Among users who trust each other, the umask decides.
    const system::File file(::openat(at, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file) return failure_unless_cleared();
    ::unlinkat(at, name.c_str(), AT_REMOVEDIR);  // Renaming replaces anything but a directory.
    if (file.write_all(bytes) && ::renameat(at, temporary.c_str(), at, name.c_str()) == 0) return "";
    std::string problem = failure_unless_cleared();
    ::unlinkat(at, temporary.c_str(), 0);
    return problem;
  }

  /// Listing a full cache takes as long as a compilation, so it is done only as often as the limit needs.
  void keep_within_limit(std::int64_t bytes_added) const {
    room_ -= bytes_added;
    if (room_ >= 0) return;
    const std::int64_t margin = limit_ / 16;  // Also the most that goes unnoticed while others write too.
    Inventory inventory(path_);
    inventory.prune(inventory.bytes() > limit_ ? limit_ - margin : limit_);
    room_ = std::min(limit_ - inventory.bytes(), margin);
  }

  std::string path_;
  std::int64_t limit_ = size_limit();
  bool trusts_others_ = trusts_other_users();
  mutable std::int64_t room_ = 0;  // The bytes that may be added before the next listing.
};

}  // namespace sinter::jit::cache
