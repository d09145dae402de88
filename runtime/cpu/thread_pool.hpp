// The one pool of threads that runs CPU kernels and the tiles of matrix products.
#pragma once

#include <sinter/jit/system/cores.hpp>
#include <sinter/jit/system/fork.hpp>
#include <sinter/jit/system/signals.hpp>
#include <sinter/runtime/cpu/countdown.hpp>

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>
#include <thread>

namespace sinter::runtime::cpu {

/// Each thread owns a contiguous share of a job, so that successive kernels find their data in the same
/// core's cache, and takes chunks of the other shares when it is done. The caller works too, and never
/// waits for a thread that is asleep or descheduled unless that thread has begun a chunk.
///
/// Workers start with the first job that needs them and are never joined, so a pool cannot be destroyed.
class ThreadPool {
 public:
  /// Element operations that repay the use of one more thread.
  static constexpr std::int64_t work_per_thread = std::int64_t{1} << 15;

  explicit ThreadPool(int threads)
      : threads_(threads), shares_(new Countdown[static_cast<std::size_t>(threads)]) {}
  ~ThreadPool() = delete;

  /// Calls `body(begin, end)` on ranges that cover [0, tasks) once, and returns when all are done.
  /// `work` counts element operations in all. One job at a time; `body` must not throw.
  template <class Body>
  void run(std::int64_t tasks, std::int64_t work, const Body& body) {
    const auto width = static_cast<int>(std::min({std::int64_t{threads_}, tasks, work / work_per_thread}));
    if (width <= 1) {
      if (tasks > 0) body(std::int64_t{0}, tasks);
      return;
    }
    const auto call = [](const void* erased, std::int64_t begin, std::int64_t end) {
      (*static_cast<const Body*>(erased))(begin, end);
    };
    const std::int64_t chunks =
        std::min({max_chunks_per_share, (tasks - 1) / width + 1, work / work_per_thread / width});
    share_out({call, &body, tasks, width, static_cast<int>(chunks)});
  }

  /// Whether this is a forked child's copy, which has no threads.
  [[nodiscard]] bool inherited() const { return process_.inherited(); }

 private:
  static constexpr std::int64_t max_chunks_per_share = 4;

  struct Job {
    void (*call)(const void* body, std::int64_t begin, std::int64_t end);
    const void* body;
    std::int64_t tasks;
    int width;  ///< The number of shares.
    int chunks_per_share;

    void run_chunk(std::int64_t chunk) const {
      const std::int64_t chunks = std::int64_t{width} * chunks_per_share;
      const auto start = [&](std::int64_t i) { return tasks / chunks * i + tasks % chunks * i / chunks; };
      if (start(chunk) < start(chunk + 1)) call(body, start(chunk), start(chunk + 1));
    }
  };

  Countdown& share(int thread) { return shares_[static_cast<std::size_t>(thread)]; }

  void share_out(const Job& job) {
    if (started_ < job.width) start_workers(job.width);
    job_ = job;
    unfinished_.set(job.width * job.chunks_per_share);
    for (int thread = 0; thread < job.width; ++thread) share(thread).set(job.chunks_per_share);
    work_on_job(0);
    unfinished_.wait_until_zero();
  }

  /// A worker may arrive late, even during another job. So it reads `job_` only once it holds a chunk:
  /// the job cannot end until that is reported.
  void work_on_job(int self) {
    int finished = drain(self);
    if (finished == 0 && self != 0) return;
    for (int step = 1; step < job_.width; ++step) finished += drain((self + step) % job_.width);
    if (finished > 0) unfinished_.subtract(finished);
  }

  /// Runs what is left of a share, and returns the number of chunks that it ran.
  int drain(int owner) {
    int finished = 0;
    for (int left = share(owner).take(); left > 0; left = share(owner).take(), ++finished) {
      job_.run_chunk(std::int64_t{owner + 1} * job_.chunks_per_share - left);
    }
    return finished;
  }

  void start_workers(int width) {
    // Workers inherit this mask, which leaves the program's signals to the program's threads.
    const jit::system::BlockedSignals mask(jit::system::BlockedSignals::Profiling::allowed);
    try {
      for (; started_ < width; ++started_) std::thread([this, self = started_] { serve(self); }).detach();
    } catch (const std::system_error&) {
      threads_ = started_;  // The system gives no more. Their shares of this job fall to the others.
    }
  }

  [[noreturn]] void serve(int self) {
    ::pthread_setname_np(::pthread_self(), "sinter-pool");
    while (true) {
      share(self).wait_while_zero();
      work_on_job(self);
    }
  }

  Countdown unfinished_;
  int threads_;
  int started_ = 1;                      // The caller is thread 0.
  std::unique_ptr<Countdown[]> shares_;  // The chunks of each share that nobody has taken.
  jit::system::ProcessMark process_;
  Job job_{};
};

/// The pool of this process; a forked child gets a new one. Calls come one at a time.
inline ThreadPool& thread_pool() {
  static constinit ThreadPool* pool = nullptr;
  if (pool == nullptr || pool->inherited()) pool = new ThreadPool(jit::system::thread_count());
  return *pool;
}

}  // namespace sinter::runtime::cpu
