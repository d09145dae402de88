// Scratch memory for libraries.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/runtime/devices/allocator.hpp>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace sinter::runtime::cuda {

/// The most bytes of workspace that an algorithm may ask for.
inline std::size_t workspace_cap() {
  const std::string value = jit::system::environment("SINTER_CUDA_WORKSPACE");
  std::uint32_t mebibytes = 1024;
  const char* end = value.data() + value.size();
  const auto parsed = std::from_chars(value.data(), end, mebibytes);
  if (!value.empty() && (parsed.ec != std::errc{} || parsed.ptr != end)) {
    throw DeviceError(
        ir::text("SINTER_CUDA_WORKSPACE is \"", value, "\". Use a whole number of MiB, such as 256."));
  }
  return std::size_t{mebibytes} << 20;
}

/// One block that calls take turns on, replaced when a larger one is needed. A graph has the old address, so
/// it must hold a reference to the block.
class Workspace {
 public:
  Workspace(MemorySource& source, CachingAllocator& allocator) : source_(&source), allocator_(&allocator) {}

  /// Null until some bytes have been reserved.
  [[nodiscard]] const std::shared_ptr<void>& block() const { return block_; }

  /// False if memory has run out.
  [[nodiscard]] bool reserve(std::size_t bytes) {
    if (bytes <= capacity_) return true;
    const std::size_t capacity = CachingAllocator::capacity_for(bytes);
    void* block = source_->acquire(capacity);
    if (block == nullptr) {
      allocator_->trim(0);
      block = source_->acquire(capacity);
    }
    if (block == nullptr) return false;
    block_.reset(block, [source = source_, capacity](void* old) { source->give_back(old, capacity); });
    capacity_ = capacity;
    return true;
  }

 private:
  MemorySource* source_;
  CachingAllocator* allocator_;
  std::shared_ptr<void> block_;
  std::size_t capacity_ = 0;
};

}  // namespace sinter::runtime::cuda
