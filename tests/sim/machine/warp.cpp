#include "machine/warp.hpp"

#include "fault.hpp"

#include <limits>

namespace sim {
namespace {

constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

/// Warps take turns only at barriers, so one that spins on another's flag would spin for ever.
constexpr std::uint64_t max_loop_iterations = std::uint64_t{1} << 26;

}  // namespace

Warp::Warp(Grid& grid)
    : grid_(grid), code_(grid.launch.kernel->code.data()), registers_(grid.launch.kernel->slot_count) {
  for (const auto& [slot, value] : grid.launch.kernel->constants) registers_[slot].fill(value);
}

void Warp::start(unsigned first_thread) {
  first_thread_ = first_thread;
  const std::uint64_t threads = volume(grid_.launch.block_size) - first_thread;
  alive_ = launched_ = threads >= warp_size ? all_lanes : (LaneMask{1} << threads) - 1;
  path_ = {0, launched_};
  next_parked_ = never;
  loop_iterations_ = 0;
  for (const SpecialRegister& which : grid_.launch.kernel->specials) {
    for (unsigned lane = 0; lane < warp_size; ++lane) registers_[which.slot][lane] = special(which, lane);
  }
}

Word Warp::special(const SpecialRegister& which, unsigned lane) const {
  const Launch& launch = grid_.launch;
  switch (which.kind) {
    case SpecialRegister::Kind::thread:
      if (which.axis == 0) return (first_thread_ + lane) % launch.block_size[0];
      return coordinates(first_thread_ + lane, launch.block_size)[which.axis];
    case SpecialRegister::Kind::block_size:
      return launch.block_size[which.axis];
    case SpecialRegister::Kind::block:
      return grid_.block[which.axis];
    case SpecialRegister::Kind::grid_size:
      return launch.grid_size[which.axis];
    default:
      return lane;
  }
}

void Warp::run(const Instruction* open_barrier) {
  const Kernel& kernel = *grid_.launch.kernel;
  try {
    run_paths();
    if (has_exited()) return;
    if (alive_ != launched_) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "bad barrier: lanes ", Hex{launched_ & ~alive_},
           " of this warp returned before it");
    }
    if (open_barrier && open_barrier != &current()) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "bad barrier: other warps wait at the one on PTX line ",
           kernel.sources[open_barrier->source].number);
    }
  } catch (const Fault& fault) {
    const SourceLine& line = kernel.sources[current().source];
    const unsigned lane = (active() >> blamed_lane_ & 1) != 0 ? blamed_lane_ : std::countr_zero(active());
    fail(fault.code(), fault.what(), "\n  in kernel ", kernel.name, ", block ", to_text(grid_.block),
         ", thread ", to_text(coordinates(first_thread_ + lane, grid_.launch.block_size)), "\n  at PTX line ",
         line.number, ": ", line.text);
  }
}

void Warp::leave_barrier(unsigned votes) {
  registers_[current().slots[0]].fill(votes);
  ++path_.position;
}

void Warp::run_paths() {
  while (true) {
    if (path_.position >= next_parked_) switch_path();
    const Instruction& instruction = current();
    switch (instruction.flow) {
      case Flow::collective: {
        LaneMask members = 0;
        for_each_lane([&](unsigned lane) { members |= registers_[instruction.slots[0]][lane]; });
        if (!gather(members)) break;
        [[fallthrough]];
      }
      case Flow::next:
        instruction.run(*this, instruction);
        ++path_.position;
        break;
      case Flow::branch_if:
        branch(lanes_where(instruction.slots[0]), instruction.immediate);
        break;
      case Flow::branch_unless:
        branch(active() & ~lanes_where(instruction.slots[0]), instruction.immediate);
        break;
      case Flow::barrier:
        if (gather(all_lanes)) return;
        break;
      case Flow::exit:
        alive_ &= ~std::exchange(path_.lanes, 0);
        if (has_exited()) return;
        for (Path& path : parked_) path.waiting = false;
        switch_path();
        break;
    }
  }
}

void Warp::branch(LaneMask taken, std::size_t target) {
  if (taken != 0 && target <= path_.position && ++loop_iterations_ > max_loop_iterations) {
    fail(CUDA_ERROR_LAUNCH_TIMEOUT, "endless loop: the warp has made ", max_loop_iterations, " iterations");
  }
  if (taken == active()) {
    path_.position = target;
    return;
  }
  ++path_.position;
  if (taken == 0) return;
  path_.lanes &= ~taken;
  parked_.push_back({target, taken});
  switch_path();
}

/// Whether all of `needed` that are still alive are here. If not, lets other paths run.
bool Warp::gather(LaneMask needed) {
  if ((needed & alive_ & ~active()) == 0) return true;
  path_.waiting = true;
  switch_path();
  return false;
}

void Warp::switch_path() {
  if (path_.lanes != 0) parked_.push_back(path_);
  path_ = *std::ranges::min_element(parked_, {},
                                    [](const Path& path) { return std::pair(path.waiting, path.position); });
  if (path_.waiting) {
    fail(CUDA_ERROR_LAUNCH_FAILED, current().flow == Flow::barrier ? "bad barrier" : "bad warp operation",
         ": only lanes ", Hex{active()}, " arrive, while lanes ", Hex{alive_ & ~active()}, " wait elsewhere");
  }
  next_parked_ = never;
  std::erase_if(parked_, [this](const Path& path) {
    if (path.position == path_.position) path_.lanes |= path.lanes;
    // A waiting path may lie behind this one, and be reached again through a loop.
    if (path.position != path_.position) next_parked_ = std::min(next_parked_, path.position);
    return path.position == path_.position;
  });
}

LaneMask Warp::lanes_where(Slot predicate) const {
  const Lanes& values = registers_[predicate];
  Word mask = 0;
  for (Word lane = 0; lane < warp_size; ++lane) mask |= (values[lane] & 1) << lane;
  return static_cast<LaneMask>(mask) & active();
}

void Warp::blend(Lanes& destination, const Lanes& values) const {
  const Word mask = active();
  for (Word lane = 0; lane < warp_size; ++lane) {
    const Word keep = (mask >> lane & 1) - 1;
    destination[lane] = (destination[lane] & keep) | (values[lane] & ~keep);
  }
}

}  // namespace sim
