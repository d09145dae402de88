// Runs one launch, a block at a time.
#pragma once

#include "machine/kernel.hpp"
#include "memory/global_memory.hpp"
#include "memory/meter.hpp"

#include <memory>
#include <string>
#include <vector>

namespace sim {

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dim3 grid_size;
  Dim3 block_size;
  std::size_t dynamic_shared_bytes;
  std::vector<std::vector<std::byte>> arguments;
  int device;
};

std::string to_text(const Dim3& value);

/// What the warps of a launch share.
class Grid {
 public:
  Grid(const Launch& launch, GlobalMemory& memory);
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid();

  void run();

  /// The region that an access to `space` at `address` means, ready to note accesses.
  Region& region_at(std::uint64_t address, Space space);

  const Launch& launch;
  Dim3 block{};
  Clock clock;
  Meter meter;

 private:
  void run_block();
  void advance(std::unique_ptr<Warp> warp);
  void release_barrier();

  GlobalMemory& memory_;
  std::vector<Region> variables_;
  std::vector<Region*> touched_;
  std::vector<std::unique_ptr<Warp>> at_barrier_;
  std::vector<std::unique_ptr<Warp>> idle_;  ///< Kept for their registers, which hold the constants.
};

}  // namespace sim
