#include "memory/global_memory.hpp"

#include "fault.hpp"

namespace sim {
namespace {

// Allocation i has the i-th window to itself, and starts some way in so that underruns stay inside.
constexpr std::uint64_t first_window = std::uint64_t{1} << 62;
constexpr std::uint64_t window_bytes = 2 * GlobalMemory::largest_allocation;
constexpr std::uint64_t margin = window_bytes / 4 + 256;

}  // namespace

Region& GlobalMemory::allocate(std::string name, std::size_t bytes, int device) {
  if (bytes > largest_allocation) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
  const std::uint64_t base = first_window + allocations_.size() * window_bytes + margin;
  auto region = std::make_unique<Region>(std::move(name), Space::global, base, bytes);
  region->device = device;
  return *allocations_.emplace_back(std::move(region));
}

Region& GlobalMemory::pin(std::size_t bytes) {
  if (bytes > largest_allocation) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
  auto region = Region::pinned(bytes);
  const std::uint64_t base = region->base;
  return *(pinned_[base] = std::move(region));
}

Region* GlobalMemory::find(std::uint64_t address) const {
  if (address < first_window) return find_pinned(reinterpret_cast<const void*>(address));
  const std::uint64_t index = (address - first_window) / window_bytes;
  return index < allocations_.size() ? allocations_[index].get() : nullptr;
}

Region* GlobalMemory::find_pinned(const void* pointer) const {
  const auto address = reinterpret_cast<std::uint64_t>(pointer);
  const auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return nullptr;
  Region* region = std::prev(after)->second.get();
  return region->covers(address - region->base, 1) ? region : nullptr;
}

Region& GlobalMemory::at(std::uint64_t address, int device) const {
  Region* region = find(address);
  if (!region) fail(CUDA_ERROR_ILLEGAL_ADDRESS, Hex{address}, " is not a device address");
  if (device != Region::any_device && region->device != Region::any_device && region->device != device) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, region->name, " belongs to device ", region->device, ", not ", device);
  }
  return *region;
}

}  // namespace sim
