// The few file operations that the compilers and the cache need, without the weight of <filesystem>.
#pragma once

#include <sinter/ir/error.hpp>

#include <fcntl.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace sinter::jit::system {

inline std::string error_text(int code = errno) { return std::generic_category().message(code); }

/// An error's message without the name of its type, to be quoted in another.
inline std::string reason_of(const Error& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(' ') + 1));
}

/// Whether `ulimit -f` allows a file of this size. Writing past it would kill the process.
inline bool is_allowed_size(std::size_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

/// Owns a file descriptor, or the -1 of a call that failed.
class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// If it cannot be had: no type, and open to all.
  [[nodiscard]] struct stat status() const {
    struct stat result{};
    if (::fstat(descriptor_, &result) != 0) result.st_mode = ACCESSPERMS;
    return result;
  }

  [[nodiscard]] std::optional<std::string> read_all() const {
    std::string bytes;
    char buffer[4096];
    while (true) {
      const ssize_t count = ::read(descriptor_, buffer, sizeof buffer);
      if (count == 0) return bytes;
      if (count > 0) bytes.append(buffer, static_cast<std::size_t>(count));
      if (count < 0 && errno != EINTR) return std::nullopt;
    }
  }

  /// Fills an empty file. On failure, errno says why.
  [[nodiscard]] bool write_all(std::string_view bytes) const {
    if (!is_allowed_size(bytes.size())) return errno = EFBIG, false;
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
      if (count < 0 && errno != EINTR) return false;
    }
    return true;
  }

 private:
  int descriptor_;
};

inline std::optional<std::string> read_file(const std::string& path) {
  const File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? file.read_all() : std::nullopt;
}

/// Creates or replaces a file that only this user can read. On failure, errno says why.
[[nodiscard]] inline bool write_file(const std::string& path, std::string_view bytes) {
  const File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  return file && file.write_all(bytes);
}

inline bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

/// `path` without its last component; "" if it has only one.
inline std::string parent_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

/// Creates a directory and its missing parents, closed to other users. On failure, errno says why.
[[nodiscard]] inline bool make_directories(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string prefix = path.substr(0, end);
    if (!exists(prefix) && ::mkdir(prefix.c_str(), 0700) != 0 && errno != EEXIST) return false;
  }
  return true;
}

/// A shell pattern that matches `path` and nothing else.
inline std::string literal_pattern(const std::string& path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

/// The paths that match a shell pattern, sorted.
inline std::vector<std::string> matching_paths(const std::string& pattern) {
  std::vector<std::string> paths;
  glob_t found{};
  if (::glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  return paths;
}

/// Resolved path, size and modification time: a text that changes when the file is replaced.
/// "" if there is no such file.
inline std::string identity_of(const std::string& path) {
  char resolved[PATH_MAX];
  struct stat status{};
  if (::realpath(path.c_str(), resolved) == nullptr || ::stat(resolved, &status) != 0) return "";
  return ir::text(resolved, ", ", status.st_size, " bytes, modified ", status.st_mtim.tv_sec, " s ",
                  status.st_mtim.tv_nsec, " ns");
}

}  // namespace sinter::jit::system
