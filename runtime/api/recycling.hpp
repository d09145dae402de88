// Memory for small things. Those of the lazy graph come and go by the thousand, which malloc is slow at.
#pragma once

#include <cstddef>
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

/// Keeps the small blocks that a thread has freed, by size, and hands out the last first.
class Recycler {
 public:
  static constexpr std::size_t largest = 4096;
  /// A small block whose size is a multiple of this is aligned to it.
  static constexpr std::size_t cache_line = 64;

  static void* take(std::size_t bytes) {
    if (bytes > largest) return ::operator new(bytes);
    const std::size_t steps = steps_in(bytes);
    Link* block = heads[steps];
    if (block == nullptr) return make(steps * step);
    room += steps * step;
    __builtin_prefetch(heads[steps] = block->next);
    return block;
  }

  static void give(void* block, std::size_t bytes) noexcept {
    if (bytes > largest) return ::operator delete(block);
    const std::size_t steps = steps_in(bytes);
    if (room < largest && !open()) return std::free(block);
    room -= steps * step;
    heads[steps] = new (block) Link{heads[steps]};
  }

 private:
  struct Link {
    Link* next;
  };

  /// Empties the lists for good when their thread ends. Other destructors may still free blocks after that.
  struct Drain {
    ~Drain() {
      for (Link*& head : heads) {
        while (head != nullptr) std::free(std::exchange(head, head->next));
      }
      room = 0;
    }
  };

  static constexpr std::size_t step = 16;
#ifdef SINTER_CHECKS_ADDRESSES
  static constexpr std::size_t most_kept = 0;  // Reuse would hide a use after free.
#else
  static constexpr std::size_t most_kept = std::size_t{32} << 20;
#endif

  static constexpr std::size_t steps_in(std::size_t bytes) {
    return bytes == 0 ? 1 : (bytes + step - 1) / step;
  }

  [[gnu::noinline]] static void* make(std::size_t bytes) {
    void* block = bytes % cache_line == 0 ? std::aligned_alloc(cache_line, bytes) : std::malloc(bytes);
    if (block == nullptr) throw std::bad_alloc();
    return block;
  }

  /// Makes room, the first time that a thread asks.
  [[gnu::noinline]] static bool open() noexcept {
    if (std::exchange(was_opened, true)) return false;
    static thread_local const Drain drain;
    return (room = most_kept) > 0;
  }

  static constinit inline thread_local Link* heads[largest / step + 1]{};
  static constinit inline thread_local std::size_t room = 0;
  static constinit inline thread_local bool was_opened = false;
};

/// A base for what `new` should take from the recycler.
struct Recycled {
  static void* operator new(std::size_t bytes) {
    return Recycler::take(bytes);
  }  // NOLINT(misc-new-delete-overloads)
  static void operator delete(void* block, std::size_t bytes) noexcept { Recycler::give(block, bytes); }
};

/// The same for a container's elements.
template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class U>
  explicit Recycling(Recycling<U> /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): `T` may well be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(Recycler::take(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { Recycler::give(block, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const Recycling&) const = default;
};

/// A vector that costs next to nothing to make.
template <class T>
using List = std::vector<T, Recycling<T>>;

}  // namespace sinter::runtime

#undef SINTER_CHECKS_ADDRESSES
