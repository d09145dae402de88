// A private temporary directory.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>

#include <dirent.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

namespace sinter::jit::system {

/// No place for temporary files can be written.
struct NoScratchSpace : DeviceError {
  using DeviceError::DeviceError;
};

/// A new directory, removed with the files in it unless `keep` is called.
class ScratchDirectory {
 public:
  ScratchDirectory() {
    const std::string roots[] = {environment("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (const std::string& root : roots) {
      path_ = root + "/sinter-XXXXXX";
      if (has_room(root) && ::mkdtemp(path_.data()) != nullptr) return;
    }
    throw NoScratchSpace(
        "each of TMPDIR, /tmp, /var/tmp and /dev/shm is missing, read-only or full. Set TMPDIR to a writable "
        "directory.");
  }

  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;

  ~ScratchDirectory() {
    if (kept_) return;
    if (DIR* listing = ::opendir(path_.c_str())) {
      while (const dirent* file = ::readdir(listing)) ::unlinkat(::dirfd(listing), file->d_name, 0);
      ::closedir(listing);
    }
    ::rmdir(path_.c_str());
  }

  [[nodiscard]] std::string path_of(const std::string& name) const { return path_ + '/' + name; }

  /// Writes a file and returns its path.
  std::string write(const std::string& name, std::string_view bytes) const {
    if (write_file(path_of(name), bytes)) return path_of(name);
    const std::string cause = error_text();
    throw NoScratchSpace("cannot write " + path_of(name) + ": " + cause +
                         ". Free some space, or set TMPDIR.");
  }

  void keep() { kept_ = true; }

 private:
  static bool has_room(const std::string& folder) {
    constexpr unsigned long enough_bytes = 1UL << 20;
    struct statvfs disk{};
    if (!is_allowed_size(enough_bytes) || ::statvfs(folder.c_str(), &disk) != 0) return false;
    const bool has_no_size = disk.f_blocks == 0;
    return has_no_size || (::geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize >= enough_bytes;
  }

  std::string path_;
  bool kept_ = false;
};

}  // namespace sinter::jit::system
