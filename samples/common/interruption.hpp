// Lets a program finish its step, and save, when it is asked to stop.
#pragma once

#include <atomic>
#include <csignal>

namespace samples {

/// While one exists, Ctrl-C and SIGTERM are only noted. A second Ctrl-C ends the program at once.
class Interruption {
 public:
  Interruption() {
    struct sigaction action{};
    action.sa_handler = [](int signal) { received = signal; };
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGTERM, &action, &old_terminate_);  // `timeout` and job schedulers may send it twice.
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    ::sigaction(SIGINT, &action, &old_interrupt_);
  }

  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  ~Interruption() {
    ::sigaction(SIGINT, &old_interrupt_, nullptr);
    ::sigaction(SIGTERM, &old_terminate_, nullptr);
  }

  /// The signal that has come, or 0.
  static int signal() { return received; }

 private:
  static inline std::atomic<int> received{0};
  struct sigaction old_interrupt_{}, old_terminate_{};
};

}  // namespace samples
