// Host memory for the caching allocator.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/cgroups.hpp>
#include <sinter/jit/system/sanitizers.hpp>
#include <sinter/runtime/api/recycling.hpp>
#include <sinter/runtime/devices/allocator.hpp>

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string>

namespace sinter::runtime::cpu {

class HostMemory final : public MemorySource {
 public:
  void* acquire(std::size_t capacity) override {
    const bool fits = (held_ += capacity) <= jit::system::memory_limit();
    void* block = !fits                 ? nullptr
                  : is_mapped(capacity) ? map(capacity)
                                        : std::aligned_alloc(cache_line, capacity);
    if (block == nullptr) held_ -= capacity;
    return block;
  }

  void give_back(void* block, std::size_t capacity) noexcept override {
    annotate(block, capacity, capacity);
    is_mapped(capacity) ? unmap(block, capacity) : std::free(block);
    held_ -= capacity;
  }

  void annotate(void* block, std::size_t capacity, std::size_t live_bytes) noexcept override {
    if (!poisoner_) return;
    poisoner_.forbid(block, capacity);
    poisoner_.allow(block, live_bytes);
  }

  std::string describe() override {
    return ir::text("host memory (", jit::system::memory_limit(), " bytes in all)");
  }

  [[nodiscard]] bool is_watched() const { return static_cast<bool>(poisoner_); }

 private:
  static constexpr std::size_t cache_line = 64;
  static constexpr std::size_t huge_page = std::size_t{2} << 20, most_skew = 64 << 10;

  /// AddressSanitizer guards the ends of only what malloc gives.
  [[nodiscard]] bool is_mapped(std::size_t capacity) const { return capacity >= huge_page && !poisoner_; }

  /// Huge pages save page faults and TLB misses. malloc could return memory that has small ones already.
  /// The allocator's size classes make `capacity` a whole number of pages.
  void* map(std::size_t capacity) {
    const std::size_t length = capacity + most_skew;
    void* mapped =
        ::mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
    char* pages = static_cast<char*>(mapped) + lead;
    if (lead > 0) ::munmap(mapped, lead);
    ::munmap(pages + length, huge_page - lead);
    ::madvise(pages, length, MADV_HUGEPAGE);
    // Blocks that all began alike would compete for the same sets of each cache.
    return pages + mappings_++ * 85 * cache_line % most_skew;
  }

  static void unmap(void* block, std::size_t capacity) {
    ::munmap(static_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % huge_page,
             capacity + most_skew);
  }

  std::atomic<std::size_t> mappings_ = 0;
  std::atomic<std::uint64_t> held_ = 0;
  jit::system::Poisoner poisoner_;  // AddressSanitizer would otherwise take a cached block for a live one.
};

/// A small block takes no longer to compute than the caching allocator takes to find, so it is recycled.
class HostAllocator {
 public:
  void* allocate(std::size_t bytes) {
    constexpr std::size_t line = Recycler::cache_line;
    void* block = memory_.is_watched() ? nullptr : recycler.try_take((bytes + line - 1) / line * line);
    if (block == nullptr) return others_.allocate(bytes);
    counters.count_taken(bytes);
    return block;
  }

  void release(void* block, std::size_t bytes) noexcept {
    recycler.try_give(block) ? counters.count_released(bytes) : others_.release(block, bytes);
  }

 private:
  HostMemory memory_;
  CachingAllocator others_{memory_};
};

/// Calls `make`, which fills a standard container with about `elements` of `element_bytes` each.
template <class Make>
auto within_host_memory(std::int64_t elements, std::size_t element_bytes, const Make& make) {
  try {
    if (static_cast<std::uint64_t>(elements) <= jit::system::memory_limit() / element_bytes) return make();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  throw DeviceError(ir::text("out of memory: the host cannot hold ", elements, " more elements of ",
                             element_bytes, " bytes. Use a smaller batch or model, or keep fewer tensors."));
}

}  // namespace sinter::runtime::cpu
