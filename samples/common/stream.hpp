// Reads a data file, plain or gzipped.
#pragma once

#include <sinter/ir/error.hpp>

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace samples {

/// A data set is missing, or is not what it should be.
struct DataError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Bytes = std::vector<std::uint8_t>;

/// The bytes of a file. zlib passes through one that is not compressed.
class Stream {
 public:
  explicit Stream(const std::filesystem::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) fail("cannot be opened: ", std::generic_category().message(errno));
  }

  /// Up to `count` bytes. Memory grows with what the file has, not with what its header claims.
  Bytes read(std::size_t count) {
    constexpr std::size_t chunk = 1 << 20;
    Bytes bytes;
    while (bytes.size() < count && gzeof(file_.get()) == 0) {
      const std::size_t had = bytes.size(), wanted = std::min(chunk, count - had);
      bytes.resize(had + wanted);
      const int got = gzread(file_.get(), &bytes[had], static_cast<unsigned>(wanted));
      check_status();
      bytes.resize(had + static_cast<std::size_t>(got));
    }
    return bytes;
  }

  /// Refuses what a failed download leaves, which could pass for a small text.
  std::string read_all() {
    const Bytes bytes = read(SIZE_MAX);
    std::string text(bytes.begin(), bytes.end());
    if (text.starts_with("version https://git-lfs")) fail("is a Git LFS pointer, not the data");
    if (text.substr(0, 64).find("<!DOCTYPE") != std::string::npos) fail("is a web page, not the data");
    return text;
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw DataError(sinter::ir::text('"', path_.string(), "\" ", parts..., '.'));
  }

 private:
  void check_status() const {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("is truncated");
    if (status == Z_ERRNO) fail("cannot be read: ", std::generic_category().message(errno));
    if (status != Z_OK) fail("is damaged: it does not decompress");
  }

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace samples
