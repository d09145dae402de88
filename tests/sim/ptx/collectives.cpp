// Instructions in which threads meet or end: barriers, shuffles, votes and exits.
#include "fault.hpp"
#include "ptx/statement.hpp"

namespace sim::ptx {
namespace {

bool contains(LaneMask mask, unsigned lane) { return (mask >> lane & 1) != 0; }

/// The lanes that take part with `lane`, after checking that they agree on it.
LaneMask members_of(Warp& warp, const Instruction& self, unsigned lane) {
  const Lanes& masks = warp[self.slots[0]];
  const auto mask = static_cast<LaneMask>(masks[lane]);
  if (!contains(mask, lane)) {
    fail(CUDA_ERROR_LAUNCH_FAILED, "bad warp operation: lane ", lane, " is not in its own mask ", Hex{mask});
  }
  const LaneMask members = mask & warp.active();
  // Each member vouches for the next, and the last for the first.
  const unsigned next =
      (lane + 1 + std::countr_zero(std::rotr(members, static_cast<int>(lane) + 1))) % warp_size;
  if (static_cast<LaneMask>(masks[next]) != mask) {
    fail(CUDA_ERROR_LAUNCH_FAILED, "bad warp operation: lanes ", lane, " and ", next,
         " give different masks");
  }
  return members;
}

enum class Shuffle { up, down, butterfly, index };

/// Slots: mask, result, whether the source was in range, value, lane operand, segment operand.
template <Shuffle mode>
void shuffle(Warp& warp, const Instruction& self) {
  const Lanes values = warp[self.slots[3]];
  Lanes results{};
  Lanes in_range{};
  warp.for_each_lane([&](unsigned lane) {
    const int own = static_cast<int>(lane);
    const int operand = static_cast<int>(warp[self.slots[4]][lane] % warp_size);
    const int clamp = static_cast<int>(warp[self.slots[5]][lane] % warp_size);
    const int segment_bits = static_cast<int>((warp[self.slots[5]][lane] >> 8) % warp_size);
    const int first = own & segment_bits;
    const int bound = first | (clamp & ~segment_bits);
    const int wanted = mode == Shuffle::up          ? own - operand
                       : mode == Shuffle::down      ? own + operand
                       : mode == Shuffle::butterfly ? own ^ operand
                                                    : first | (operand & ~segment_bits);
    const bool valid = mode == Shuffle::up ? wanted >= bound : wanted <= bound;
    const unsigned source = valid ? wanted : own;
    if (!contains(members_of(warp, self, lane), source)) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "bad shuffle: lane ", lane, " reads lane ", source,
           ", which takes no part");
    }
    results[lane] = values[source];
    in_range[lane] = to_word(valid);
  });
  warp.assign(self.slots[1], results);
  warp.assign(self.slots[2], in_range);
}

/// Slots: mask, result, predicate.
void ballot(Warp& warp, const Instruction& self) {
  const LaneMask ayes = warp.lanes_where(self.slots[2]);
  Lanes results{};
  warp.for_each_lane([&](unsigned lane) { results[lane] = ayes & members_of(warp, self, lane); });
  warp.assign(self.slots[1], results);
}

void synchronize_warp(Warp& warp, const Instruction& self) {
  warp.for_each_lane([&](unsigned lane) { members_of(warp, self, lane); });
  warp.grid().clock.synchronize_warp();
}

void active_mask(Warp& warp, const Instruction& self) {
  Lanes results;
  results.fill(warp.active());
  warp.assign(self.slots[0], results);
}

void trap(Warp&, const Instruction&) { fail(CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped"); }

void decode_shuffle(Statement& s) {
  s.expect_operands(5);
  if (!s.take("sync") || !s.take("b32")) throw UnknownForm{};
  const Handler run = s.take("up")     ? shuffle<Shuffle::up>
                      : s.take("down") ? shuffle<Shuffle::down>
                      : s.take("bfly") ? shuffle<Shuffle::butterfly>
                      : s.take("idx")  ? shuffle<Shuffle::index>
                                       : throw UnknownForm{};
  const std::vector<Slot>& results = s.operands[0].slots;
  const Slot in_range = results.size() > 1 ? results[1] : s.builder.new_slot();
  s.builder.emit(Flow::collective, run, {s.slot(4), results[0], in_range, s.slot(1), s.slot(2), s.slot(3)});
}

/// Emits a poll of `predicate` through `tally(result, predicate)`, which leaves zero if nobody says yes.
template <class Tally>
void poll(Statement& s, Slot predicate, bool any, bool all, Tally tally) {
  const Slot result = s.slot(0);
  tally(result, all ? s.step(lanewise([](Word a) { return ~a; }), {predicate}) : predicate);
  if (any) s.compute(result, lanewise([](Word ayes) { return ayes != 0; }), {result});
  if (all) s.compute(result, lanewise([](Word noes) { return noes == 0; }), {result});
}

void decode_vote(Statement& s) {
  s.expect_operands(3);
  const std::string_view mode = s.take_one_of({"ballot", "any", "all"});
  if (mode.empty() || !s.take("sync")) throw UnknownForm{};
  s.take_type();
  poll(s, s.slot(1), mode == "any", mode == "all", [&](Slot result, Slot predicate) {
    s.builder.emit(Flow::collective, ballot, {s.slot(2), result, predicate});
  });
}

void decode_barrier(Statement& s) {
  const auto barrier = [&](Slot count, Slot predicate) {
    s.builder.emit(Flow::barrier, nullptr, {count, predicate});
  };
  s.take("cta");
  s.take("aligned");
  if (s.take("red")) {
    s.expect_operands(3);
    s.take_type();
    const std::string_view mode = s.take_one_of({"popc", "or", "and"});
    return poll(s, s.slot(2), mode == "or", mode == "and", barrier);
  }
  s.expect_operands(1);  // A thread count would make it a barrier for part of the block.
  if (!s.take("sync")) throw UnknownForm{};
  if (s.take("warp")) {
    s.builder.emit(Flow::collective, synchronize_warp, {s.slot(0)});
  } else {
    barrier(s.builder.new_slot(), s.builder.constant(0));
  }
}

}  // namespace

bool decode_collective(Statement& s) {
  const std::string_view opcode = s.opcode();
  if (opcode == "bar" || opcode == "barrier") {
    decode_barrier(s);
  } else if (opcode == "shfl") {
    decode_shuffle(s);
  } else if (opcode == "vote") {
    decode_vote(s);
  } else if (opcode == "activemask") {
    s.take("b32");
    s.builder.emit(Flow::next, active_mask, {s.slot(0)});
  } else if (opcode == "ret" || opcode == "exit") {
    s.builder.emit(Flow::exit, nullptr, {});
  } else if (opcode == "trap") {
    s.builder.emit(Flow::next, trap, {});
  } else {
    return false;
  }
  return true;
}

}  // namespace sim::ptx
