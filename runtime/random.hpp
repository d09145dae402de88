// The generator's whole state: a seed, and a count of the random tensors made since.
#pragma once

#include <sinter/runtime/host_data.hpp>

#include <atomic>
#include <cstdint>

namespace sinter::runtime {

inline constinit std::atomic<std::uint64_t> random_seed{0}, random_draws{0};
/// Gives each rank of a job its own numbers. It is no part of the state, so any rank can resume from any
/// other's.
inline constinit std::atomic<std::uint64_t> random_stream{0};

/// The key of the first of `count` draws.
inline RandomKey reserve_draws(std::int64_t count) {
  if (context.trace != nullptr) {
    const auto [first, earlier] = context.trace->reserve_draws(count);
    return {first.seed, add(first.draw, number(ir::DType::i64, ir::to_word(earlier)))};
  }
  const std::uint64_t earlier = random_draws.fetch_add(static_cast<std::uint64_t>(count));
  return {number(ir::DType::i64, random_seed ^ random_stream), number(ir::DType::i64, earlier)};
}

SINTER_DEFINITION RandomKey next_random_key() { return reserve_draws(1); }

SINTER_DEFINITION RandomState random_state() { return {random_seed, random_draws}; }

SINTER_DEFINITION void set_random_state(RandomState state) {
  if (context.trace != nullptr) {
    throw TraceError(
        "seed() would run only while this function is traced. Call it before calling the function.");
  }
  random_seed = state.seed;
  random_draws = state.draws;
}

}  // namespace sinter::runtime

namespace sinter {

SINTER_DEFINITION void seed(std::uint64_t value) { runtime::set_random_state({value, 0}); }

}  // namespace sinter
