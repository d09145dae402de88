// Holding signals back for a while.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace sinter::jit::system {

/// While one exists, this thread takes no signal but those of its own faults. A thread that it starts never
/// does.
class BlockedSignals {
 public:
  enum class Profiling { blocked, allowed };

  explicit BlockedSignals(Profiling profiling) {
    sigset_t blocked;
    ::sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&blocked, fault);
    if (profiling == Profiling::allowed) ::sigdelset(&blocked, SIGPROF);
    ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }

  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace sinter::jit::system
