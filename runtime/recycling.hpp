// Memory for the small objects of the lazy graph. They come and go by the thousand, which malloc is slow at.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace sinter::runtime {

/// The blocks of one size that a thread has freed, the last first.
template <std::size_t Bytes>
class FreeList {
 public:
  static void* take() {
    if (head == nullptr) return ::operator new(Bytes);
    ++room;
    return std::exchange(head, head->next);
  }

  static void give(void* block) noexcept {
    if (room == 0) return ::operator delete(block);
    if (head == nullptr) {
      static thread_local const Drain drain;
    }
    --room;
    head = new (block) Link{head};
  }

 private:
  struct Link {
    Link* next;
  };

  /// Empties the list for good when its thread ends. Other destructors may still free blocks after that.
  struct Drain {
    ~Drain() {
      while (head != nullptr) ::operator delete(std::exchange(head, head->next));
      room = 0;
    }
  };

#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t most_blocks = 0;  // Reuse would hide a use after free.
#else
  static constexpr std::size_t most_blocks = (std::size_t{8} << 20) / Bytes;
#endif

  static constinit inline thread_local Link* head = nullptr;
  static constinit inline thread_local std::size_t room = most_blocks;
};

/// An allocator for `std::allocate_shared`, which asks for one object at a time.
template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class U>
  explicit Recycling(Recycling<U> /*other*/) {}

  T* allocate(std::size_t /*one*/) { return static_cast<T*>(FreeList<sizeof(T)>::take()); }
  void deallocate(T* block, std::size_t /*one*/) noexcept { FreeList<sizeof(T)>::give(block); }
  bool operator==(const Recycling&) const = default;
};

template <class T, class... Arguments>
std::shared_ptr<T> make_recycled(Arguments&&... arguments) {
  return std::allocate_shared<T>(Recycling<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace sinter::runtime
