// Runs 32 threads together, one instruction at a time.
#pragma once

#include "machine/grid.hpp"
#include "machine/kernel.hpp"

#include <bit>
#include <vector>

namespace sim {

/// Lanes that branch apart become separate paths. The path furthest behind runs first, which brings them
/// together again where the branches meet.
class Warp {
 public:
  explicit Warp(Grid& grid);

  /// Becomes the warp of the current block that begins with `first_thread`.
  void start(unsigned first_thread);
  /// Runs to the end or to a barrier, which must be `open_barrier` if other warps wait there already.
  void run(const Instruction* open_barrier);
  [[nodiscard]] bool has_exited() const { return alive_ == 0; }
  [[nodiscard]] const Instruction& current() const { return code_[path_.position]; }
  [[nodiscard]] unsigned barrier_votes() const { return std::popcount(lanes_where(current().slots[1])); }
  void leave_barrier(unsigned votes);

  // For the handlers of instructions.

  Lanes& operator[](Slot slot) { return registers_[slot]; }
  [[nodiscard]] Grid& grid() const { return grid_; }
  [[nodiscard]] unsigned first_thread() const { return first_thread_; }
  [[nodiscard]] LaneMask active() const { return path_.lanes; }
  /// The active lanes in which a predicate is true.
  [[nodiscard]] LaneMask lanes_where(Slot predicate) const;

  /// Writes the active lanes of a register.
  void assign(Slot slot, const Lanes& values) {
    if (path_.lanes == all_lanes) {
      registers_[slot] = values;
    } else {
      blend(registers_[slot], values);
    }
  }

  /// Calls `visit(lane)` for each active lane, and blames a fault on the lane that raised it.
  template <class Visit>
  void for_each_lane(Visit visit) {
    for (LaneMask rest = path_.lanes; rest != 0; rest &= rest - 1) {
      blamed_lane_ = std::countr_zero(rest);
      visit(blamed_lane_);
    }
  }

 private:
  struct Path {
    std::size_t position = 0;
    LaneMask lanes = 0;
    bool waiting = false;  ///< For other lanes to arrive or exit.
  };

  void run_paths();
  void branch(LaneMask taken, std::size_t target);
  bool gather(LaneMask needed);
  void switch_path();
  void blend(Lanes& destination, const Lanes& values) const;
  [[nodiscard]] Word special(const SpecialRegister& which, unsigned lane) const;

  Grid& grid_;
  const Instruction* code_;
  std::vector<Lanes> registers_;
  unsigned first_thread_ = 0;
  LaneMask launched_ = 0;
  LaneMask alive_ = 0;
  Path path_;
  std::vector<Path> parked_;
  std::size_t next_parked_ = 0;  ///< The position at which to look at the parked paths again.
  std::uint64_t loop_iterations_ = 0;
  unsigned blamed_lane_ = 0;
};

}  // namespace sim
