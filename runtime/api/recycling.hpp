// Memory for small things. Those of the lazy graph come and go by the thousand, which malloc is slow at; and
// they are visited in about the order that they were made, so that is how they should lie.
#pragma once

#include <sinter/runtime/api/solo.hpp>

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#define SINTER_CHECKS_ADDRESSES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SINTER_CHECKS_ADDRESSES
#endif
#endif

namespace sinter::runtime {

/// One region, cut into pages that each hold blocks of one size. A page that has emptied is filled from its
/// start again, where a list of free blocks would end up in random order.
///
/// It serves the first thread to ask, with no lock, and refuses the others. Any thread may give a block back.
class Recycler {
 public:
  static constexpr std::size_t largest = 4096;
  /// A block whose size is a multiple of this is aligned to it.
  static constexpr std::size_t cache_line = 64;

  /// Null for a block that is large, for another thread, or when the region is full.
  void* try_take(std::size_t bytes) noexcept {
    if (bytes - 1 >= largest || (owner_.load(std::memory_order_relaxed) != this_thread() && !claim()))
      return nullptr;
    const std::size_t step = bytes <= 4 * cache_line ? grain : cache_line;
    bytes = (bytes + step - 1) & ~(step - 1);
    Page* page = current_[bytes / grain];
    if (page == nullptr || page->used == page->capacity) page = turn_page(bytes);
    if (page == nullptr) return nullptr;
    ++page->used;
    if (page->free != nullptr) return std::exchange(page->free, page->free->next);
    __builtin_prefetch(page->fresh + 8 * cache_line, 1);
    return std::exchange(page->fresh, page->fresh + bytes);
  }

  /// False if the block is not from here.
  bool try_give(void* block) noexcept {
    const std::uintptr_t start = start_.load(std::memory_order_relaxed);
    if (start == 0 || reinterpret_cast<std::uintptr_t>(block) - start >= region_bytes) return false;
    if (owner_.load(std::memory_order_relaxed) == this_thread()) {
      put_back(block);
    } else {
      auto* link = new (block) Link{returned_.load(std::memory_order_relaxed)};
      while (!returned_.compare_exchange_weak(link->next, link, std::memory_order_release)) {
      }
    }
    return true;
  }

  [[gnu::noinline]] void* take(std::size_t bytes) {
    void* block = try_take(bytes);
    return block != nullptr ? block : ::operator new(bytes);
  }

  [[gnu::noinline]] void give(void* block) noexcept {
    if (!try_give(block)) ::operator delete(block);
  }

 private:
  struct Link {
    Link* next;
  };

  struct Page {
    Link* free = nullptr;
    std::byte* fresh = nullptr;  // The first block that has not been used since the page was last empty.
    std::uint32_t bytes = 0;     // Of a block.
    std::uint16_t used = 0, capacity = 0;
  };

  static constexpr std::size_t grain = 16, page_bytes = 32 << 10, region_bytes = 64 << 20,
                               huge_page = 2 << 20;

  [[gnu::noinline]] bool claim() noexcept {
#ifdef SINTER_CHECKS_ADDRESSES
    return false;  // Reuse would hide a use after free.
#else
    std::uintptr_t nobody = 0;
    if (owner_.load() != nobody || !owner_.compare_exchange_strong(nobody, this_thread())) return false;
    region_ = static_cast<std::byte*>(std::aligned_alloc(huge_page, region_bytes));
    // Only a program that makes many nodes gets as far as the huge pages.
    if (region_ != nullptr) ::madvise(region_ + 2 * huge_page, region_bytes - 2 * huge_page, MADV_HUGEPAGE);
    start_ = reinterpret_cast<std::uintptr_t>(region_);
    is_full_ = region_ == nullptr;
    return true;
#endif
  }

  void put_back(void* block) noexcept {
    Page& page = pages_[static_cast<std::size_t>(static_cast<std::byte*>(block) - region_) / page_bytes];
    page.free = new (block) Link{page.free};
    if (--page.used == 0) is_full_ = false;
  }

  /// Goes on to the lowest page that is empty, or that has blocks of this size and is half empty.
  [[gnu::noinline]] Page* turn_page(std::size_t bytes) noexcept {
    if (returned_.load(std::memory_order_relaxed) != nullptr) {
      for (Link* link = returned_.exchange(nullptr, std::memory_order_acquire); link != nullptr;)
        put_back(std::exchange(link, link->next));
    }
    for (std::size_t i = 0; i < pages_.size() && !is_full_; ++i) {
      Page& page = pages_[i];
      if (page.used == 0 && current_[page.bytes / grain] != &page) {
        page = {nullptr, region_ + i * page_bytes, static_cast<std::uint32_t>(bytes), 0,
                static_cast<std::uint16_t>(page_bytes / bytes)};
      }
      if (page.bytes == bytes && 2 * page.used <= page.capacity) return current_[bytes / grain] = &page;
    }
    is_full_ = true;
    return nullptr;
  }

  std::atomic<std::uintptr_t> owner_{0}, start_{0};
  std::atomic<Link*> returned_{nullptr};  // By other threads.
  std::byte* region_ = nullptr;
  bool is_full_ = false;
  std::array<Page*, largest / grain + 1> current_{};  // By size.
  std::array<Page, region_bytes / page_bytes> pages_{};
};

#ifdef SINTER_COMPILED
extern constinit Recycler recycler;
#else
inline constinit Recycler recycler;
#endif

/// A base for what `new` should take from the recycler.
struct Recycled {
  static void* operator new(std::size_t bytes) { return recycler.take(bytes); }
  static void operator delete(void* block) noexcept { recycler.give(block); }
};

/// The same for a container's elements.
template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class U>
  explicit Recycling(Recycling<U> /*other*/) {}

  // NOLINTNEXTLINE(bugprone-sizeof-expression): `T` may well be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(recycler.take(count * sizeof(T))); }
  void deallocate(T* block, std::size_t /*count*/) noexcept { recycler.give(static_cast<void*>(block)); }
  bool operator==(const Recycling&) const = default;
};

/// A vector that costs next to nothing to make.
template <class T>
using List = std::vector<T, Recycling<T>>;

}  // namespace sinter::runtime

#undef SINTER_CHECKS_ADDRESSES
