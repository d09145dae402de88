// A counter that one thread waits on: spinning at first, then asleep.
#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace sinter::runtime::cpu {

/// Any thread may change the count; only one may wait. It fills a cache line, so that spinning on one
/// disturbs no other.
class alignas(64) Countdown {
 public:
  void set(std::int32_t count) {
    count_.store(count);
    wake();
  }

  /// Subtracts one unless the count is zero, and returns the count from before.
  std::int32_t take() {
    std::int32_t count = count_.load(std::memory_order_relaxed);
    while (count > 0 && !count_.compare_exchange_weak(count, count - 1, std::memory_order_acquire)) {
    }
    return count;
  }

  void subtract(std::int32_t amount) {
    if (count_.fetch_sub(amount) == amount) wake();
  }

  void wait_until_zero() {
    for (std::int32_t count = count_.load(); count != 0; count = count_.load()) {
      if (!spin_while(count, /*yielding=*/false)) sleep_while(count);
    }
  }

  /// Waits for `set`, but others may have taken everything by the time this returns.
  void wait_while_zero() {
    if (!spin_while(0, /*yielding=*/true)) sleep_while(0);
  }

 private:
  /// Bridges the gaps between the kernels of a step; waking a thread takes tens of microseconds.
  static constexpr std::chrono::microseconds spin_time{200};

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
  }

  /// Returns whether the count changed in time. Yielding lets a busy machine use the core meanwhile.
  [[nodiscard]] bool spin_while(std::int32_t count, bool yielding) const {
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    do {
      for (int i = 0; i < 256; ++i) {
        if (count_.load(std::memory_order_relaxed) != count) return true;
        relax();
      }
      if (yielding) ::sched_yield();
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  // No wake-up is lost: the waiter writes `asleep_` and then reads the count, the others do the reverse,
  // and the kernel looks at the count once more before it puts the waiter to sleep.
  void sleep_while(std::int32_t count) {
    asleep_.store(true);
    if (count_.load() == count) ::syscall(SYS_futex, &count_, FUTEX_WAIT_PRIVATE, count, nullptr);
    asleep_.store(false);
  }

  void wake() {
    if (asleep_.load()) ::syscall(SYS_futex, &count_, FUTEX_WAKE_PRIVATE, 1);
  }

  std::atomic<std::int32_t> count_ = 0;
  std::atomic<bool> asleep_ = false;
};

}  // namespace sinter::runtime::cpu
