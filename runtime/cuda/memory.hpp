// GPU memory for the caching allocator.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/runtime/cuda/driver.hpp>
#include <sinter/runtime/cuda/queue.hpp>
#include <sinter/runtime/devices/allocator.hpp>

#include <cstddef>
#include <string>

namespace sinter::runtime::cuda {

class DeviceMemory final : public MemorySource {
 public:
  DeviceMemory(const Driver& driver, Queue& queue, int ordinal)
      : driver_(driver), queue_(queue), ordinal_(ordinal) {}

  void* acquire(std::size_t capacity) override {
    queue_.enter_context();
    driver::Address block = 0;
    const driver::Result result = driver_.mem_alloc(&block, capacity);
    if (result == driver::Result::out_of_memory) return nullptr;
    driver_.check_result(result, driver_.mem_alloc.name());
    return reinterpret_cast<void*>(block);
  }

  void give_back(void* block, std::size_t /*capacity*/) noexcept override {
    queue_.dispose([this, block] { driver_.mem_free(driver::address_of(block)); });
  }

  void annotate(void* block, std::size_t /*capacity*/, std::size_t live_bytes) noexcept override {
    if (annotate_ == nullptr || driver_.inherited()) return;
    queue_.with_stream(
        [&](driver::Stream stream) { annotate_(driver::address_of(block), live_bytes, stream); });
  }

  std::string describe() override {
    queue_.enter_context();
    std::size_t free = 0, total = 0;
    driver_.check(driver_.mem_get_info, &free, &total);
    return ir::text("memory on cuda:", ordinal_, " (", free, " of ", total, " bytes free)");
  }

 private:
  const Driver& driver_;
  Queue& queue_;
  int ordinal_;

  // Only the simulated driver of the tests has this. It would otherwise take a cached block for a live one.
  using Annotate = void(driver::Address, std::size_t, driver::Stream);
  Annotate* annotate_ = driver_.library.find<Annotate>("sinter_sim_annotate");
};

}  // namespace sinter::runtime::cuda
