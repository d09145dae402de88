// The address space that all devices share.
#pragma once

#include "memory/region.hpp"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sim {

/// Device addresses are never reused, so a stale one is always recognised, and they are not valid on the
/// host, so dereferencing one there crashes as it would with a real GPU.
class GlobalMemory {
 public:
  /// Aligned to 256 bytes and no more, which is all that the driver promises.
  Region& allocate(std::string name, std::size_t bytes, int device);
  Region& pin(std::size_t bytes);
  void unpin(const Region& region) { pinned_.erase(region.base); }

  /// The allocation in or near which `address` lies, freed or not, or else the pinned buffer that holds it.
  [[nodiscard]] Region* find(std::uint64_t address) const;
  [[nodiscard]] Region* find_pinned(const void* pointer) const;
  /// Like `find`, but faults unless `device` can reach the region.
  [[nodiscard]] Region& at(std::uint64_t address, int device = Region::any_device) const;

  static constexpr std::size_t largest_allocation = std::size_t{1} << 37;

 private:
  std::vector<std::unique_ptr<Region>> allocations_;
  std::map<std::uint64_t, std::unique_ptr<Region>> pinned_;
};

}  // namespace sim
