// Reading parts of a file, and replacing a file in one step.
#pragma once

#include <sinter/io/bytes.hpp>
#include <sinter/ir/error.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace sinter::detail {

/// Owns a file descriptor, or the -1 of a call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

inline std::string system_message(int code = errno) { return std::generic_category().message(code); }

/// How a message about a damaged file ends.
inline constexpr const char* get_it_again = ". Save or download it again.";

template <class Entry>
std::vector<std::string> keys_of(const std::map<std::string, Entry>& entries) {
  std::vector<std::string> keys;
  keys.reserve(entries.size());
  for (const auto& [key, entry] : entries) keys.push_back(key);
  return keys;
}

/// A regular file. It stays readable, as it was, if another takes its name.
class InputFile {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit InputFile(const std::filesystem::path& path)
      : path_(path.string()), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat status{};
    if (!file_ || ::fstat(file_.number(), &status) != 0)
      fail("cannot be opened: ", system_message(), ". Check the path.");
    if (S_ISDIR(status.st_mode)) fail("is a directory. Name a file inside it.");
    if (!S_ISREG(status.st_mode)) fail("is a pipe or a device. Copy the data to a file first.");
    size_ = static_cast<std::uint64_t>(status.st_size);
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] std::string read(std::uint64_t offset, std::uint64_t count) const {
    std::string bytes(count, '\0');
    for (std::size_t done = 0; done < count;) {
      const ssize_t got =
          ::pread(file_.number(), &bytes[done], count - done, static_cast<off_t>(offset + done));
      if (got > 0) done += static_cast<std::size_t>(got);
      if (got == 0) fail("became shorter while it was open. Wait until it is complete, and load it again.");
      if (got < 0 && errno != EINTR) fail("cannot be read: ", system_message(), '.');
    }
    return bytes;
  }

  enum class Use { all, start };

  /// Maps a range, unless copying is quicker or is all that the file system offers.
  [[nodiscard]] Bytes map(std::uint64_t offset, std::uint64_t count, Use use = Use::all) const {
    constexpr std::uint64_t fewest_worth_mapping = 1 << 16;
    struct stat now{};
    // Touching a page past the end of a file that has shrunk would end the process, whereas `read` says so.
    if (count >= fewest_worth_mapping && ::fstat(file_.number(), &now) == 0 &&
        static_cast<std::uint64_t>(now.st_size) >= offset + count) {
      const std::uint64_t lead = offset % static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
      void* mapping =
          ::mmap(nullptr, lead + count, PROT_READ, MAP_PRIVATE | (use == Use::all ? MAP_POPULATE : 0),
                 file_.number(), static_cast<off_t>(offset - lead));
      if (mapping != MAP_FAILED) return {mapping, lead + count, lead};
    }
    return Bytes(read(offset, count));
  }

  /// What this file's `entries` have for the tensor `name`.
  template <class Entry>
  [[nodiscard]] const Entry& entry(const std::map<std::string, Entry>& entries,
                                   const std::string& name) const {
    const auto found = entries.find(name);
    if (found == entries.end()) fail("has no tensor ", in_quotes(name), ". names() lists what it has.");
    return found->second;
  }

  /// Throws an `IoError` whose sentence starts with the file's name.
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw IoError(ir::text('"', path_, "\" ", parts...));
  }

  template <class... Parts>
  [[noreturn]] void damaged(const Parts&... why) const {
    fail("is damaged: ", why..., get_it_again);
  }

  [[noreturn]] void truncated(std::string_view part) const {
    fail("is truncated: it ends after ", size_, " bytes, before the end of ", part, get_it_again);
  }

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

/// Writes under a temporary name, so that the path holds the old content or all of the new, even across a
/// crash or a power cut.
class ReplacementFile {
 public:
  explicit ReplacementFile(const std::filesystem::path& path) : path_(path), target_(behind_links(path)) {
    struct stat old{};
    const bool exists = ::stat(target_.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) fail("it is a directory or a device", "Name a file.");
    if (exists ? ::access(target_.c_str(), W_OK) != 0 : errno != ENOENT) fail_with_errno();

    const mode_t mode = exists ? old.st_mode & 0777 : 0666;
    for (int attempt = 0; !file_; ++attempt) {
      temporary_ = target_.parent_path() / ir::text(".sinter-", ::getpid(), '-', attempt, ".tmp");
      file_ = Descriptor(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      if (!file_ && errno != EEXIST) fail_with_errno();
    }
    if (exists) ::fchmod(file_.number(), mode);  // Undoes the umask, where the file system has modes.
  }

  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;

  ~ReplacementFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
      if (count < 0 && errno != EINTR) fail_with_errno();
    }
  }

  /// Gives the file its name. Both the content and the name are on the disk when this returns.
  void commit() {
    flush(file_);
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
    temporary_.clear();
    const std::filesystem::path directory = target_.parent_path() / ".";
    if (const Descriptor opened{::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}) flush(opened);
  }

 private:
  /// Renaming onto a symbolic link would replace the link, and leave the file behind it stale.
  static std::filesystem::path behind_links(std::filesystem::path path) {
    constexpr int most_links = 40;  // As in Linux. A loop then fails in stat.
    std::error_code not_a_link;
    for (int i = 0; i < most_links; ++i) {
      const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
      if (not_a_link) break;
      path = path.parent_path() / next;
    }
    return path;
  }

  void flush(const Descriptor& file) const {
    if (::fsync(file.number()) != 0 && errno != EINVAL) fail_with_errno();  // EINVAL: nothing to flush to.
  }

  [[noreturn]] void fail_with_errno() const {
    const int code = errno;
    fail(system_message(code), code == ENOENT
                                   ? "Create its directory first."
                                   : "Choose a place that can be written, with room for the file.");
  }

  [[noreturn]] void fail(std::string_view why, std::string_view remedy) const {
    throw IoError(ir::text('"', path_.string(), "\" cannot be written: ", why, ". ", remedy));
  }

  std::filesystem::path path_, target_, temporary_;
  Descriptor file_;
};

}  // namespace sinter::detail
