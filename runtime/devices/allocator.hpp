// The caching allocator of every device.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/fork.hpp>
#include <sinter/runtime/devices/counters.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Where an allocator's blocks come from. Calls may come from several threads at once.
class MemorySource {
 public:
  virtual ~MemorySource() = default;

  /// A new block, or null if memory has run out.
  virtual void* acquire(std::size_t capacity) = 0;
  virtual void give_back(void* block, std::size_t capacity) noexcept = 0;
  /// Tells a memory checker, if one is watching, that only the first `live_bytes` may be touched.
  virtual void annotate(void* block, std::size_t capacity, std::size_t live_bytes) noexcept = 0;
  /// Names the memory and says how large it is, for the message when it runs out.
  virtual std::string describe() = 0;
};

/// Keeps released blocks by size class, and hands out the lowest address of a class first. The choice thus
/// depends on which blocks are free and not on the order of their release, so a loop gets the same
/// addresses in every round.
///
/// Only `allocate` gives blocks back to the source. That makes `release` safe in a static destructor, in a
/// forked child and during stream capture.
class CachingAllocator {
 public:
  static constexpr std::size_t default_slack = std::size_t{128} << 20;

  /// Blocks in use and cached together stay within one and a half times the peak use, plus `slack`.
  explicit CachingAllocator(MemorySource& source, std::size_t slack = default_slack)
      : source_(source), slack_(slack) {}

  /// Eight classes for each power of two, so that at most an eighth of a large block is wasted.
  static constexpr std::size_t capacity_for(std::size_t bytes) {
    const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 256);
    return (std::max<std::size_t>(bytes, 1) + step - 1) / step * step;
  }

  void* allocate(std::size_t bytes) {
    void* block = allocate_uncounted(bytes);
    counters.count_taken(bytes);
    return block;
  }

  /// For a library's workspace, which is never released and does not count towards `live_bytes`.
  void* allocate_uncounted(std::size_t bytes) {
    if (bytes > std::numeric_limits<std::size_t>::max() / 8) throw_out_of_memory(bytes);
    const std::size_t capacity = capacity_for(bytes);
    void* block = take_cached(capacity);
    if (block == nullptr) block = take_new(capacity);
    if (block == nullptr) throw_out_of_memory(bytes);
    source_.annotate(block, capacity, bytes);
    return block;
  }

  void release(void* block, std::size_t bytes) noexcept {
    if (block == nullptr) return;
    const std::size_t capacity = capacity_for(bytes);
    source_.annotate(block, capacity, 0);
    counters.count_released(bytes);

    const std::lock_guard lock(mutex_);
    std::vector<void*>& free = classes_.find(capacity)->second.free;
    free.push_back(block);  // Cannot throw: `take_new` made room.
    std::push_heap(free.begin(), free.end(), std::greater<>());
    in_use_ -= capacity;
    cached_ += capacity;
  }

  /// Gives back cached blocks, those of the longest unused class first, until at most `limit` bytes remain.
  void trim(std::size_t limit) {
    while (true) {
      std::unique_lock lock(mutex_);
      if (cached_ <= limit) return;
      auto& [capacity, stalest] = *std::min_element(classes_.begin(), classes_.end(), [](auto& a, auto& b) {
        return std::pair(a.second.free.empty(), a.second.last_use) <
               std::pair(b.second.free.empty(), b.second.last_use);
      });
      void* block = stalest.free.back();  // Dropping the last element leaves a heap.
      stalest.free.pop_back();
      --stalest.blocks;
      cached_ -= capacity;
      lock.unlock();
      source_.give_back(block, capacity);
    }
  }

 private:
  struct SizeClass {
    std::vector<void*> free;  ///< A heap with the lowest address on top.
    std::size_t blocks = 0;   ///< Free or in use.
    std::uint64_t last_use = 0;
  };

  void* take_cached(std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    SizeClass& size_class = classes_[capacity];
    size_class.last_use = ++clock_;
    if (size_class.free.empty()) return nullptr;
    std::pop_heap(size_class.free.begin(), size_class.free.end(), std::greater<>());
    void* block = size_class.free.back();
    size_class.free.pop_back();
    cached_ -= capacity;
    count_in_use(capacity);
    return block;
  }

  void* take_new(std::size_t capacity) {
    trim(cache_limit_after(capacity));
    void* block = source_.acquire(capacity);
    if (block == nullptr) {
      trim(0);
      block = source_.acquire(capacity);
    }
    if (block == nullptr) return nullptr;
    ++counters.allocations;

    const std::lock_guard lock(mutex_);
    SizeClass& size_class = classes_[capacity];
    size_class.free.reserve(std::bit_ceil(++size_class.blocks));
    count_in_use(capacity);
    return block;
  }

  std::size_t cache_limit_after(std::size_t new_capacity) {
    const std::lock_guard lock(mutex_);
    const std::size_t in_use = in_use_ + new_capacity, peak = std::max(peak_, in_use);
    return peak + peak / 2 + slack_ - in_use;
  }

  void count_in_use(std::size_t capacity) {
    in_use_ += capacity;
    peak_ = std::max(peak_, in_use_);
  }

  [[noreturn]] void throw_out_of_memory(std::size_t bytes) {
    const std::string memory = source_.describe();
    const std::lock_guard lock(mutex_);
    throw DeviceError(ir::text("out of memory: cannot allocate ", bytes, " bytes of ", memory, " with ",
                               in_use_,
                               " bytes in use. Use a smaller batch or model, or keep fewer tensors."));
  }

  MemorySource& source_;
  std::size_t slack_;
  std::mutex& mutex_ = jit::system::fork_safe_mutex();  // Never held across a call to the source.
  std::map<std::size_t, SizeClass> classes_;            // By capacity.
  std::size_t in_use_ = 0, cached_ = 0, peak_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace sinter::runtime
