// Turns a function of one thread's values into an instruction for a warp.
#pragma once

#include "machine/warp.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace sim {

template <class T>
T from_word(Word word) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(word);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (word & 1) != 0;
  } else {
    return static_cast<T>(word);
  }
}

template <class T>
Word to_word(T value) {
  if constexpr (std::is_same_v<T, float>) {
    constexpr std::uint32_t canonical_nan = 0x7fffffff;  // The only NaN that float arithmetic gives on a GPU.
    return std::isnan(value) ? canonical_nan : std::bit_cast<std::uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<Word>(value);
  } else {
    return static_cast<Word>(value);  // NOLINT(bugprone-signed-char-misuse): sign extension is the point.
  }
}

/// A handler that writes slot 0 from the `arity` slots after it.
struct Operation {
  Handler run;
  std::size_t arity;
};

namespace detail {

/// Computes inactive lanes too, so that the loop vectorises: `Function` must accept any values.
template <class Function, class... Arguments, std::size_t... index>
void run_lanewise(Warp& warp, const Instruction& instruction, std::index_sequence<index...>) {
  const std::array<const Word*, sizeof...(index)> inputs{warp[instruction.slots[index + 1]].data()...};
  Lanes results;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    results[lane] = to_word(Function{}(from_word<Arguments>(inputs[index][lane])...));
  }
  warp.assign(instruction.slots[0], results);
}

template <class Function, class Result, class... Arguments>
Operation lanewise(Result (Function::*)(Arguments...) const) {
  return {[](Warp& warp, const Instruction& instruction) {
            run_lanewise<Function, Arguments...>(warp, instruction, std::index_sequence_for<Arguments...>{});
          },
          sizeof...(Arguments)};
}

}  // namespace detail

/// The operation that applies a lambda without captures, whose parameter types say how to read registers.
template <class Function>
Operation lanewise(Function) {
  return detail::lanewise(&Function::operator());
}

inline Operation copy_operation() {
  return lanewise([](Word a) { return a; });
}

}  // namespace sim
