// A private temporary directory.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>

#include <dirent.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

namespace sinter::jit::system {

/// A new directory, removed with the files in it unless `keep` is called.
class ScratchDirectory {
 public:
  ScratchDirectory() {
    const std::string roots[] = {environment("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (const std::string& root : roots) {
      path_ = root + "/sinter-XXXXXX";
      if (!root.empty() && ::mkdtemp(path_.data()) != nullptr) return;
    }
    throw DeviceError("cannot create a temporary directory in TMPDIR, /tmp, /var/tmp or /dev/shm: " +
                      error_text() + ". Set TMPDIR to a writable directory.");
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
    throw DeviceError("cannot write " + path_of(name) + ": " + cause + ". Free some space, or set TMPDIR.");
  }

  void keep() { kept_ = true; }

 private:
  std::string path_;
  bool kept_ = false;
};

}  // namespace sinter::jit::system
