// Host memory for the caching allocator.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/shared_library.hpp>
#include <sinter/runtime/allocator.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace sinter::runtime::cpu {

class HostMemory final : public MemorySource {
 public:
  void* acquire(std::size_t capacity) override {
    void* block = std::aligned_alloc(cache_line, capacity);
    if (block != nullptr && capacity >= huge_page_threshold) {
      // Saves page faults and TLB misses where the system gives huge pages on request only.
      const std::size_t lead = reinterpret_cast<std::uintptr_t>(block) % page_size_;
      ::madvise(static_cast<char*>(block) - lead, lead + capacity, MADV_HUGEPAGE);
    }
    return block;
  }

  void give_back(void* block, std::size_t capacity) noexcept override {
    annotate(block, capacity, capacity);
    std::free(block);
  }

  void annotate(void* block, std::size_t capacity, std::size_t live_bytes) noexcept override {
    if (poison_ == nullptr || unpoison_ == nullptr) return;
    poison_(block, capacity);
    unpoison_(block, live_bytes);
  }

  std::string describe() override {
    const auto pages = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES));
    return ir::text("host memory (", pages * page_size_, " bytes in all)");
  }

 private:
  static constexpr std::size_t cache_line = 64;
  static constexpr std::size_t huge_page_threshold = std::size_t{4} << 20;  // Surely spans a whole one.

  std::size_t page_size_ = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));

  // Present under AddressSanitizer, which would otherwise take a cached block for a live one.
  using Marker = void(const volatile void*, std::size_t);
  Marker* poison_ = jit::system::find_global<Marker>("__asan_poison_memory_region");
  Marker* unpoison_ = jit::system::find_global<Marker>("__asan_unpoison_memory_region");
};

}  // namespace sinter::runtime::cpu
