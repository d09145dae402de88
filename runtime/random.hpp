// The generator's whole state: a seed, and a count of the random tensors made since.
#pragma once

#include <sinter/runtime/host_data.hpp>

#include <atomic>
#include <cstdint>

namespace sinter::runtime {

inline constinit std::atomic<std::uint64_t> random_seed{0}, random_draws{0};

/// The key of the first of `count` draws.
inline RandomKey reserve_draws(std::int64_t count) {
  return {number(ir::DType::i64, random_seed),
          number(ir::DType::i64, random_draws.fetch_add(static_cast<std::uint64_t>(count)))};
}

SINTER_DEFINITION RandomKey next_random_key() {
  if (context.trace == nullptr) return reserve_draws(1);
  const auto [first, earlier] = context.trace->next_draw();
  return {first.seed, add(first.draw, number(ir::DType::i64, ir::to_word(earlier)))};
}

}  // namespace sinter::runtime

namespace sinter {

SINTER_DEFINITION void seed(std::uint64_t value) {
  if (runtime::context.trace != nullptr) {
    throw TraceError(
        "compile: seed() would run only while the function is traced. Call it before calling the function.");
  }
  runtime::random_seed = value;
  runtime::random_draws = 0;
}

}  // namespace sinter
