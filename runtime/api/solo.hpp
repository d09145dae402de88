// Counts that cost no atomic instruction while only one thread uses them. A node of the lazy graph changes
// dozens, and each such instruction takes twenty cycles and waits for every store before it.
#pragma once

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace sinter::runtime {

inline std::uintptr_t this_thread() { return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()); }

/// The first thread to come is the soloist, and updates numbers by plain loads and stores. The second ends
/// that for good, and from then on all updates are atomic. The threads of the pool never come.
///
/// The soloist says that it is busy and then checks that it is still alone. A newcomer says that it has come
/// and then waits until the soloist is not busy. That takes a fence on both sides, and the newcomer has the
/// system run both of them.
class Solo {
 public:
  template <class T>
  T fetch_add(std::atomic<T>& number, T more) noexcept {
    if (!enter()) return number.fetch_add(more, std::memory_order_acq_rel);
    const T old = number.load(std::memory_order_acquire);
    number.store(old + more, std::memory_order_release);
    leave();
    return old;
  }

  template <class T>
  T exchange(std::atomic<T>& place, T value) noexcept {
    if (!enter()) return place.exchange(value, std::memory_order_acq_rel);
    const T old = place.load(std::memory_order_acquire);
    place.store(value, std::memory_order_release);
    leave();
    return old;
  }

 private:
  static constexpr std::uintptr_t nobody = 0, ending = 1, everybody = 2;

  [[gnu::always_inline]] bool enter() {
    const std::uintptr_t self = this_thread(), known = soloist_.load(std::memory_order_acquire);
    if (known != self) [[unlikely]] {
      if (known != everybody) join();
      return false;
    }
    is_busy_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (soloist_.load(std::memory_order_relaxed) == self) [[likely]]
      return true;
    leave();
    return false;
  }

  [[gnu::always_inline]] void leave() { is_busy_.store(false, std::memory_order_release); }

  static long barrier(int command) { return ::syscall(SYS_membarrier, command, 0, 0); }

  [[gnu::noinline, gnu::cold]] void join() {
    std::uintptr_t known = soloist_.load();
    if (known == nobody) {
      static Solo& only = *this;
      const long commands = barrier(MEMBARRIER_CMD_QUERY);
      // A forked child may lack the soloist, who would then be busy for ever.
      const bool can_end = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0 &&
                           ::pthread_atfork(nullptr, nullptr, [] { only.leave(); }) == 0;
      if (soloist_.compare_exchange_strong(known, can_end ? this_thread() : everybody)) return;
    }
    if (known != ending && !soloist_.compare_exchange_strong(known, ending) && known == everybody) return;
    barrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    barrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    while (is_busy_.load()) ::sched_yield();
    soloist_.store(everybody);
  }

  std::atomic<std::uintptr_t> soloist_{nobody};
  std::atomic<bool> is_busy_{false};
};

// Plug-ins must share it, as they would not an inline variable.
#ifdef SINTER_COMPILED
extern constinit Solo solo;
#else
inline constinit Solo solo;
#endif

}  // namespace sinter::runtime
