// What zip archives need of zlib. It is opened at run time, so programs need neither its header nor a flag.
#pragma once

#include <sinter/ir/error.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

namespace sinter::detail {

class Zlib {
 public:
  /// z_stream.
  struct Stream {
    const char* next_in;
    unsigned avail_in;
    unsigned long total_in;
    char* next_out;
    unsigned avail_out;
    unsigned long total_out;
    void *msg, *state, *zalloc, *zfree, *opaque;
    int data_type;
    unsigned long adler, reserved;
  };

  static constexpr int ok = 0, stream_end = 1, no_flush = 0, finish = 4;
  static constexpr int default_level = -1, deflated = 8, default_strategy = 0;

  static const Zlib& instance() {
    static const Zlib zlib;
    return zlib;
  }

  [[nodiscard]] std::uint32_t crc32(std::string_view bytes) const {
    return static_cast<std::uint32_t>(crc32_(0, bytes.data(), bytes.size()));
  }

  /// The first `count` bytes that `packed` inflates to, or nothing if it is damaged or has fewer.
  [[nodiscard]] std::optional<std::string> inflate(std::string_view packed, std::size_t count) const {
    Stream stream{};
    if (inflate_init_(&stream, raw_window, version, sizeof stream) != ok) throw std::bad_alloc();
    const std::unique_ptr<Stream, int (*)(Stream*)> owner(&stream, inflate_end_);
    std::string bytes =
        pump(stream, packed, count, [&](bool /*is_last*/) { return inflate_(&stream, no_flush); });
    if (bytes.size() != count) return std::nullopt;
    return bytes;
  }

  [[nodiscard]] std::string deflate(std::string_view bytes) const {
    constexpr int memory_level = 8;
    Stream stream{};
    if (deflate_init_(&stream, default_level, deflated, raw_window, memory_level, default_strategy, version,
                      sizeof stream) != ok)
      throw std::bad_alloc();
    const std::unique_ptr<Stream, int (*)(Stream*)> owner(&stream, deflate_end_);
    return pump(stream, bytes, SIZE_MAX,
                [&](bool is_last) { return deflate_(&stream, is_last ? finish : no_flush); });
  }

 private:
  static constexpr int raw_window = -15;       ///< The largest; negative for a stream with no wrapper.
  static constexpr const char* version = "1";  ///< zlib compares only the first character.

  /// The output grows as it comes, so a size that a file merely claims allocates nothing.
  template <class Step>
  static std::string pump(Stream& stream, std::string_view input, std::size_t limit, const Step& step) {
    constexpr std::size_t piece = std::size_t{1} << 20;
    std::string output;
    for (int status = ok; status == ok && output.size() < limit;) {
      const std::size_t filled = output.size(), offered = std::min(input.size(), piece);
      const std::size_t room = std::min({limit - filled, piece, filled + 4096});
      output.resize(filled + room);
      stream.next_in = input.data();
      stream.avail_in = static_cast<unsigned>(offered);
      stream.next_out = &output[filled];
      stream.avail_out = static_cast<unsigned>(room);
      status = step(offered == input.size());
      input.remove_prefix(offered - stream.avail_in);
      output.resize(output.size() - stream.avail_out);
    }
    return output;
  }

  Zlib() = default;

  static void* open() {
    if (void* library = ::dlopen("libz.so.1", RTLD_NOW | RTLD_LOCAL)) return library;
    throw IoError(ir::text(".npz files need zlib: ", ::dlerror(), ". Install it (Debian's zlib1g)."));
  }

  /// Converts to a pointer to whichever function it initialises.
  struct Address {
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(value);
    }
    void* value;
  };

  [[nodiscard]] Address find(const char* name) const {
    if (void* address = ::dlsym(library_, name)) return {address};
    throw IoError(ir::text(".npz files need a zlib that has ", name, ". Install version 1.2.9 or later."));
  }

  void* library_ = open();
  unsigned long (*crc32_)(unsigned long, const char*, std::size_t) = find("crc32_z");
  int (*inflate_init_)(Stream*, int, const char*, int) = find("inflateInit2_");
  int (*deflate_init_)(Stream*, int, int, int, int, int, const char*, int) = find("deflateInit2_");
  int (*inflate_)(Stream*, int) = find("inflate");
  int (*deflate_)(Stream*, int) = find("deflate");
  int (*inflate_end_)(Stream*) = find("inflateEnd");
  int (*deflate_end_)(Stream*) = find("deflateEnd");
};

}  // namespace sinter::detail
