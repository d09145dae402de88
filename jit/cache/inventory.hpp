// Listing and removing the files in a cache directory that are Sinter's own. Others are never touched.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::jit::cache {

inline constexpr std::size_t key_length = 64;
inline constexpr std::string_view entry_suffix = ".kernel", temporary_suffix = ".tmp";

/// Whether `name` is KEY.kernel, or KEY.kernel.NUMBER.tmp.
inline bool is_own_name(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != key_length) return false;
  name.remove_prefix(key_length);
  if (!name.starts_with(entry_suffix)) return false;
  name.remove_prefix(entry_suffix.size());
  if (name.empty()) return true;
  const std::size_t digits_end = name.find_first_not_of("0123456789", 1);
  return name[0] == '.' && digits_end > 1 &&
         name.substr(std::min(digits_end, name.size())) == temporary_suffix;
}

struct StoredFile {
  std::string name;
  std::int64_t bytes = 0;
  std::pair<std::time_t, long> last_use;  ///< In seconds and nanoseconds. It is the modification time.

  [[nodiscard]] std::string key() const { return name.substr(0, key_length); }
  /// Whether it is still being written, or was when its process died.
  [[nodiscard]] bool is_temporary() const { return name.ends_with(temporary_suffix); }
};

/// A snapshot of a directory, which other processes may be changing.
class Inventory {
 public:
  /// A directory that cannot be opened counts as empty.
  explicit Inventory(const std::string& path) : listing_(::opendir(path.c_str())) {
    if (!listing_) {
      error_ = errno == ENOENT ? 0 : errno;
      return;
    }
    while (const dirent* found = ::readdir(listing_.get())) {
      struct stat status{};
      if (!is_own_name(found->d_name) ||
          ::fstatat(::dirfd(listing_.get()), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
          S_ISDIR(status.st_mode))
        continue;
      files_.push_back({found->d_name, status.st_size, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
      bytes_ += status.st_size;
    }
    std::sort(files_.begin(), files_.end(),
              [](const StoredFile& a, const StoredFile& b) { return a.last_use < b.last_use; });
  }

  /// Least recently used first.
  [[nodiscard]] const std::vector<StoredFile>& files() const { return files_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// The error number of the last failure to list or to remove; 0 if there was none.
  [[nodiscard]] int error() const { return error_; }

  /// Removes, least recently used first, each file that `is_unwanted` picks.
  template <class Predicate>
  void remove_if(const Predicate& is_unwanted) {
    for (StoredFile& file : std::exchange(files_, {})) {
      if (!is_unwanted(file) || !remove(file)) files_.push_back(std::move(file));
    }
  }

  /// Removes what dead processes have left, and then entries until at most `limit` bytes remain.
  void prune(std::int64_t limit) {
    constexpr std::time_t longest_write = 3600;
    const std::time_t long_ago = std::time(nullptr) - longest_write;
    remove_if([&](const StoredFile& file) { return file.is_temporary() && file.last_use.first < long_ago; });
    remove_if([&](const StoredFile&) { return bytes_ > limit; });
  }

 private:
  struct Close {
    void operator()(DIR* listing) const { ::closedir(listing); }
  };

  bool remove(const StoredFile& file) {
    if (::unlinkat(::dirfd(listing_.get()), file.name.c_str(), 0) != 0 && errno != ENOENT) {
      error_ = errno;
      return false;
    }
    bytes_ -= file.bytes;
    return true;
  }

  std::unique_ptr<DIR, Close> listing_;
  std::vector<StoredFile> files_;
  std::int64_t bytes_ = 0;
  int error_ = 0;
};

}  // namespace sinter::jit::cache
