// The thread pool, and the count of its threads.
#include <sinter/runtime/cpu/thread_pool.hpp>

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <thread>
#include <vector>

#include "support.hpp"

using namespace platform;
using namespace std::chrono_literals;
using sinter::runtime::cpu::ThreadPool;

namespace {

constexpr std::int64_t much_work = std::int64_t{1} << 40;

ThreadPool& pool_of_five() {
  static ThreadPool& pool = *new ThreadPool(5);
  return pool;
}

bool runs_each_task_once(ThreadPool& pool, std::int64_t tasks, std::int64_t work) {
  std::vector<int> runs(static_cast<std::size_t>(tasks));
  pool.run(tasks, work, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) ++runs[static_cast<std::size_t>(i)];
  });
  return std::count(runs.begin(), runs.end(), 1) == tasks;
}

/// Every task waits for all the others to begin, which only that many threads can do.
bool runs_at_once(ThreadPool& pool, int threads) {
  std::atomic<int> begun = 0;
  std::atomic<bool> met = true;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  pool.run(threads, much_work, [&](std::int64_t, std::int64_t) {
    ++begun;
    while (begun < threads && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
    if (begun < threads) met = false;
  });
  return met;
}

}  // namespace

TEST_SUITE_BEGIN("thread-pool");

TEST_CASE("every task runs once, in jobs of changing widths that follow at once") {
  for (std::int64_t job = 0; job < 20'000; ++job) {
    REQUIRE(runs_each_task_once(pool_of_five(), job % 67, job % 23 * ThreadPool::work_per_thread));
  }
}

TEST_CASE("ranges are right past 2^31 tasks") {
  constexpr std::int64_t tasks = (std::int64_t{1} << 62) + 3;
  std::atomic<std::int64_t> covered = 0;
  pool_of_five().run(tasks, much_work, [&](std::int64_t begin, std::int64_t end) { covered += end - begin; });
  CHECK(covered == tasks);
}

TEST_CASE("a small job is one call on the caller's thread") {
  std::vector<std::thread::id> callers;
  pool_of_five().run(1000, 1000,
                     [&](std::int64_t, std::int64_t) { callers.push_back(std::this_thread::get_id()); });
  CHECK(callers == std::vector{std::this_thread::get_id()});
}

TEST_CASE("idle threads sleep, and wake for the next job") {
  CHECK(runs_at_once(pool_of_five(), 5));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);
  CHECK(runs_at_once(pool_of_five(), 5));
}

TEST_CASE("a forked child gets threads of its own") {
  using sinter::runtime::cpu::thread_pool;
  CHECK(runs_each_task_once(thread_pool(), 1000, much_work));
  const ScopedVariable threads("SINTER_THREADS", "3");
  CHECK(holds_in_child([] { return runs_at_once(thread_pool(), 3); }));
  CHECK(runs_each_task_once(thread_pool(), 1000, much_work));
}

TEST_CASE("SINTER_THREADS is a positive whole number") {
  for (const char* bad : {"0", "-2", "two", "2x", "1.5", " 2", "99999999999999"}) {
    const ScopedVariable threads("SINTER_THREADS", bad);
    CHECK_MENTIONS(error_of(sys::thread_count), "SINTER_THREADS");
  }
  const ScopedVariable threads("SINTER_THREADS", "7");
  CHECK(sys::thread_count() == 7);
}

TEST_CASE("the thread count follows affinity") {
  const ScopedVariable threads("SINTER_THREADS", std::nullopt);
  CHECK(holds_in_child([] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
    return ::sched_setaffinity(0, sizeof one, &one) == 0 && sys::thread_count() == 1;
  }));
}

TEST_CASE("the tightest quota of a control group and its ancestors counts") {
  const TemporaryDirectory mount;
  mount.write("pod/cpu.max", "250000 100000\n");
  mount.write("pod/job/cpu.max", "max 100000\n");
  CHECK(sys::cgroup_quota({"0::/pod/job\n", mount.path()}) == 3);
  CHECK(sys::cgroup_quota({"0::/other\n", mount.path()}) == sys::max_threads);

  // Version 1, in a container that sees its own group as the root of the mount.
  mount.write("cpu/cpu.cfs_quota_us", "50000\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  CHECK(sys::cgroup_quota({"4:memory:/x\n3:cpu,cpuacct:/docker/x\n", mount.path()}) == 1);
  CHECK(sys::cgroup_quota({"3:cpuset:/\n", mount.path()}) == sys::max_threads);
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(sys::cgroup_quota({"3:cpu:/\n", mount.path()}) == sys::max_threads);
}

TEST_CASE("so does the tightest limit on memory") {
  const TemporaryDirectory mount;
  mount.write("pod/memory.max", "4096\n");
  mount.write("pod/job/memory.max", "max\n");
  mount.write("memory/memory.limit_in_bytes", "512\n");
  CHECK(sys::memory_within({"0::/pod/job\n", mount.path()}, 10'000) == 4096);
  CHECK(sys::memory_within({"0::/pod/job\n", mount.path()}, 1000) == 1000);
  CHECK(sys::memory_within({"4:memory:/x\n3:cpu:/x\n", mount.path()}, 1000) == 512);
}

TEST_SUITE_END();
