// Uploads that neither wait for the GPU nor tie up the caller's buffer.
#pragma once

#include <sinter/runtime/cuda/driver.hpp>
#include <sinter/runtime/cuda/queue.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

namespace sinter::runtime::cuda {

/// A ring of pinned segments. Uploads are packed into the current one, and an event is recorded only on
/// leaving it, so a small upload costs a memcpy and one driver call. The host waits only when it is a whole
/// ring ahead of the GPU. The context must be current.
class StagingRing {
 public:
  static constexpr std::size_t segment_bytes = std::size_t{2} << 20;
  static constexpr std::size_t segment_count = 8;

  StagingRing(const Driver& driver, const Queue& queue) : driver_(driver), queue_(queue) {}

  void upload(driver::Address device, const char* host, std::size_t bytes) {
    while (bytes > 0) {
      const std::size_t piece = std::min(bytes, segment_bytes);
      void* staged = reserve(piece);
      std::memcpy(staged, host, piece);
      driver_.check(driver_.copy_to_device, device, staged, piece, queue_.stream());
      device += piece;
      host += piece;
      bytes -= piece;
    }
  }

 private:
  static constexpr std::size_t alignment = 256;

  struct Segment {
    void* memory = nullptr;
    driver::Event copied = nullptr;  ///< Passes when the GPU has read everything staged here.
  };

  void* reserve(std::size_t bytes) {
    if (used_ + bytes > segment_bytes) advance();
    Segment& segment = segments_[current_];
    if (segment.memory == nullptr) driver_.check(driver_.mem_alloc_host, &segment.memory, segment_bytes);
    void* place = static_cast<char*>(segment.memory) + used_;
    used_ += (bytes + alignment - 1) / alignment * alignment;
    return place;
  }

  void advance() {
    Segment& full = segments_[current_];
    if (full.copied == nullptr)
      driver_.check(driver_.event_create, &full.copied, driver::event_disable_timing);
    driver_.check(driver_.event_record, full.copied, queue_.stream());

    const std::size_t next = (current_ + 1) % segment_count;
    if (segments_[next].copied != nullptr) queue_.wait_until(segments_[next].copied);
    current_ = next;
    used_ = 0;
  }

  const Driver& driver_;
  const Queue& queue_;
  std::array<Segment, segment_count> segments_;  // Each is made when the ring first reaches it.
  std::size_t current_ = 0, used_ = 0;
};

}  // namespace sinter::runtime::cuda
