// Noticing fork(), which copies memory but neither threads nor a driver's state.
#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>

namespace sinter::jit::system {

/// Remembers the process in which it was made. Checking it costs no system call.
class ProcessMark {
 public:
  ProcessMark() {
    [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
  }

  /// Whether this is a forked child of that process.
  [[nodiscard]] bool inherited() const { return forks.load(std::memory_order_relaxed) != forks_then_; }

 private:
  static inline constinit std::atomic<int> forks{0};
  int forks_then_ = forks.load();
};

/// A mutex that fork() waits for, so that a child never inherits it locked. One of a higher `Level` may be
/// held while one of a lower is taken. Level 0 is for short sections only.
template <int Level = 0>
std::mutex& fork_safe_mutex() {
  static std::mutex& mutex = *[] {
    if constexpr (Level > 0) fork_safe_mutex<Level - 1>();  // fork() takes the last registered first.
    static auto* const made = new std::mutex;
    const auto unlock = [] { made->unlock(); };
    ::pthread_atfork([] { made->lock(); }, unlock, unlock);
    return made;
  }();
  return mutex;
}

}  // namespace sinter::jit::system
