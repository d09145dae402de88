// The caching allocator, over a source of made-up addresses.
#include <sinter/runtime/devices/allocator.hpp>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "support.hpp"

using namespace platform;
using sinter::runtime::CachingAllocator;
using sinter::runtime::counters;

namespace {

struct FakeMemory final : sinter::runtime::MemorySource {
  explicit FakeMemory(std::size_t bytes = std::size_t{1} << 40) : size(bytes) {}

  void* acquire(std::size_t capacity) override {
    const std::lock_guard lock(mutex);
    if (held + capacity > size) return nullptr;
    held += capacity;
    return reinterpret_cast<void*>(next += capacity);
  }

  void give_back(void* block, std::size_t capacity) noexcept override {
    const std::lock_guard lock(mutex);
    held -= capacity;
    misuses += live[block] != 0 ? 1 : 0;
  }

  void annotate(void* block, std::size_t capacity, std::size_t live_bytes) noexcept override {
    const std::lock_guard lock(mutex);
    misuses += (live[block] == 0) == (live_bytes == 0) || live_bytes > capacity ? 1 : 0;
    live[block] = live_bytes;
  }

  std::string describe() override { return "fake memory"; }

  std::mutex mutex;
  std::size_t size, held = 0;
  std::uintptr_t next = 0;
  std::map<void*, std::size_t> live;
  int misuses = 0;  ///< Blocks handed out twice, or given back while in use.
};

}  // namespace

TEST_SUITE_BEGIN("allocator");

TEST_CASE("a size class fits the request and wastes at most an eighth") {
  for (std::size_t bytes = 1; bytes < std::size_t{1} << 50; bytes += bytes / 7 + 1) {
    const std::size_t capacity = CachingAllocator::capacity_for(bytes);
    REQUIRE(capacity >= bytes);
    REQUIRE(capacity - bytes < std::max<std::size_t>(bytes / 8, 256));
    REQUIRE(capacity % 256 == 0);
  }
}

TEST_CASE("a loop gets the same addresses in every round, and no new memory") {
  FakeMemory memory;
  CachingAllocator allocator(memory);
  const auto round = [&] {
    std::vector<void*> blocks = {allocator.allocate(5000), allocator.allocate(5001), allocator.allocate(64)};
    allocator.release(blocks[0], 5000);
    blocks.insert(blocks.end(), {allocator.allocate(5002), allocator.allocate(5003)});
    allocator.release(blocks[1], 5001);
    allocator.release(blocks[4], 5003);
    allocator.release(blocks[3], 5002);
    allocator.release(blocks[2], 64);
    return blocks;
  };
  round();
  const std::int64_t allocations = counters.allocations;
  const std::vector<void*> warm = round();
  for (int i = 0; i < 5; ++i) CHECK(round() == warm);
  CHECK(counters.allocations == allocations);
  CHECK(memory.misuses == 0);
}

TEST_CASE("counters and memory checkers are told the bytes that were asked for") {
  FakeMemory memory;
  CachingAllocator allocator(memory);
  const std::int64_t live = counters.live_bytes, allocations = counters.allocations;
  counters.peak_bytes = live;
  void *first = allocator.allocate(1001), *second = allocator.allocate(3);
  allocator.allocate_uncounted(4096);
  CHECK(memory.live[first] == 1001);
  allocator.release(first, 1001);
  CHECK(memory.live[first] == 0);
  CHECK(counters.live_bytes == live + 3);
  CHECK(counters.peak_bytes == live + 1004);
  CHECK(counters.allocations == allocations + 3);
  allocator.release(second, 3);
}

TEST_CASE("out of memory gives back the cache, and then throws with the sizes") {
  FakeMemory memory(10240);
  CachingAllocator allocator(memory);
  allocator.release(allocator.allocate(4096), 4096);
  void* block = allocator.allocate(8192);
  CHECK(memory.held == 8192);
  CHECK_MENTIONS(error_of([&] { allocator.allocate(4000); }),
                 "4000 bytes of fake memory with 8192 bytes in use");
  CHECK_MENTIONS(error_of([&] { allocator.allocate(SIZE_MAX); }), "out of memory");
  allocator.release(block, 8192);
  allocator.release(allocator.allocate(4000), 4000);
  CHECK(memory.misuses == 0);
}

TEST_CASE("ever-growing requests do not pile up, and do not push out a block in regular use") {
  FakeMemory memory;
  CachingAllocator allocator(memory, /*slack=*/4096);
  void* regular = allocator.allocate(300);
  for (std::size_t bytes = 1000; bytes < 100'000'000; bytes += bytes / 10) {
    allocator.release(regular, 300);
    allocator.release(allocator.allocate(bytes), bytes);
    REQUIRE(memory.held <= CachingAllocator::capacity_for(bytes) * 3 / 2 + 4096);
    REQUIRE(allocator.allocate(300) == regular);
  }
  allocator.release(regular, 300);
  allocator.trim(0);
  CHECK(memory.held == 0);
}

TEST_CASE("threads never share a block") {
  FakeMemory memory;
  CachingAllocator allocator(memory, /*slack=*/0);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (std::size_t i = 0; i < 5000; ++i)
        allocator.release(allocator.allocate(1 + i % 9 * 300), 1 + i % 9 * 300);
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(memory.misuses == 0);
}

TEST_CASE("a child forked while another thread allocates can allocate") {
  FakeMemory busy_memory, memory;
  CachingAllocator busy(busy_memory), allocator(memory);  // They share a mutex.
  std::atomic<bool> done = false;
  std::thread other([&] {
    while (!done) busy.release(busy.allocate(100), 100);
  });
  for (int i = 0; i < 20; ++i) CHECK(holds_in_child([&] { return allocator.allocate(100) != nullptr; }));
  done = true;
  other.join();
}

TEST_SUITE_END();
