// A piece of simulated memory, and which of its bytes have been written.
#pragma once

#include "memory/history.hpp"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

namespace sim {

enum class Space { generic, global, shared, local, parameter };

/// One allocation or variable. Each lies far from all others, so an overrun never lands in a neighbour.
class Region {
 public:
  static constexpr int any_device = -1;

  /// A local variable has one copy for each of `copies` threads. Refuses if the host is out of memory.
  Region(std::string name, Space space, std::uint64_t base, std::size_t size, std::size_t copies = 1);

  /// Host memory that devices can reach: its address is its pointer.
  static std::unique_ptr<Region> pinned(std::size_t size);

  [[nodiscard]] std::byte* data() const { return data_.get(); }

  /// Whether `bytes` at `offset` may be touched. An address below `base` wraps to a huge offset.
  [[nodiscard]] bool covers(std::uint64_t offset, std::size_t bytes) const {
    return offset < live && bytes <= live - offset;
  }

  // For kernels: an aligned access of at most 32 bytes lies within one word of the bitmap.
  [[nodiscard]] bool is_written(std::size_t offset, unsigned bytes) const {
    return (~written_[offset / 64] & bits(offset, bytes)) == 0;
  }
  void mark_written(std::size_t offset, unsigned bytes) { written_[offset / 64] |= bits(offset, bytes); }

  // For copies and libraries: checked ranges of any length.
  [[nodiscard]] const std::byte* read(std::uint64_t address, std::size_t bytes) const;
  [[nodiscard]] std::byte* write(std::uint64_t address, std::size_t bytes);
  /// Makes a range uninitialised again.
  void scribble(std::uint64_t address, std::size_t bytes);

  /// Hands the region to a new owner, who may touch its first `live_bytes` once they are written.
  void renew(std::size_t live_bytes);
  void free();
  [[nodiscard]] bool is_freed() const { return !data_; }

  [[noreturn]] void fail_bounds(std::string_view verb, std::uint64_t address, std::size_t bytes) const;
  [[noreturn]] void fail_uninitialised(std::uint64_t address, std::size_t bytes) const;
  /// As in "4 bytes at offset 16 of shared variable tile (128 bytes)".
  [[nodiscard]] std::string describe(std::uint64_t address, std::size_t bytes) const;

  std::string name;
  Space space;
  std::uint64_t base;
  std::size_t size;
  std::size_t live;
  std::size_t thread_stride;  ///< Between the copies of a local variable, else 0.
  int device = any_device;
  History history;

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };

  static std::uint64_t bits(std::size_t offset, std::size_t count) {
    return ~std::uint64_t{0} >> (64 - count) << offset % 64;
  }
  template <class Visit>
  void for_each_word(std::size_t offset, std::size_t bytes, Visit visit) const;

  std::size_t extent_;
  std::unique_ptr<std::byte[], Free> data_;
  std::unique_ptr<std::uint64_t[], Free> written_;  ///< One bit a byte.
};

}  // namespace sim
