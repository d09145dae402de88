#include "machine/grid.hpp"

#include "fault.hpp"
#include "machine/warp.hpp"

#include <cstring>

namespace sim {
namespace {

const char* name_of(Space space) {
  switch (space) {
    case Space::global:
      return "global";
    case Space::shared:
      return "shared";
    case Space::local:
      return "local";
    case Space::parameter:
      return "parameter";
    default:
      return "generic";
  }
}

}  // namespace

std::string to_text(const Dim3& value) { return concat("(", value[0], ", ", value[1], ", ", value[2], ")"); }

Grid::Grid(const Launch& launch, GlobalMemory& memory) : launch(launch), memory_(memory) {
  variables_.reserve(launch.kernel->variables.size());
  for (const Variable& variable : launch.kernel->variables) {
    const std::size_t index = variables_.size();
    Region& region = variables_.emplace_back(
        concat(name_of(variable.space), " variable ", variable.name), variable.space,
        variable_address(index, variable),
        variable.sized_at_launch ? launch.dynamic_shared_bytes : variable.size, volume(launch.block_size));
    if (variable.space == Space::parameter) {
      std::memcpy(region.write(region.base, region.size), launch.arguments[index].data(), region.size);
    }
  }
}

Grid::~Grid() {
  for (Region* region : touched_) region->history.close();
}

void Grid::run() {
  for (std::uint64_t index = 0; index < volume(launch.grid_size); ++index) {
    block = coordinates(index, launch.grid_size);
    run_block();
  }
  meter.report(launch.kernel->name.c_str());
}

Region& Grid::region_at(std::uint64_t address, Space space) {
  const std::uint64_t index = address / variable_window - 1;
  if (index < variables_.size() && (space == Space::generic || space == variables_[index].space)) {
    return variables_[index];
  }
  if (space != Space::generic && space != Space::global) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds access: ", Hex{address}, " is not a ", name_of(space),
         " address");
  }
  Region& region = memory_.at(address, launch.device);
  if (!region.history.is_open()) {
    region.history.open(region.size);
    touched_.push_back(&region);
  }
  return region;
}

void Grid::run_block() {
  clock.start_block();
  for (Region& region : variables_) {
    if (region.space != Space::parameter) region.renew(region.size);
    if (region.space == Space::shared) {
      region.history.close();
      region.history.open(region.size);
    }
  }
  for (unsigned first = 0; first < volume(launch.block_size); first += warp_size) {
    if (idle_.empty()) idle_.push_back(std::make_unique<Warp>(*this));
    std::unique_ptr<Warp> warp = std::move(idle_.back());
    idle_.pop_back();
    warp->start(first);
    advance(std::move(warp));
  }
  while (!at_barrier_.empty()) release_barrier();
}

void Grid::advance(std::unique_ptr<Warp> warp) {
  clock.resume_warp();
  warp->run(at_barrier_.empty() ? nullptr : &at_barrier_.front()->current());
  (warp->has_exited() ? idle_ : at_barrier_).push_back(std::move(warp));
}

void Grid::release_barrier() {
  clock.pass_barrier();
  auto warps = std::exchange(at_barrier_, {});
  unsigned votes = 0;
  for (const auto& warp : warps) votes += warp->barrier_votes();
  for (auto& warp : warps) {
    warp->leave_barrier(votes);
    advance(std::move(warp));
  }
}

}  // namespace sim
