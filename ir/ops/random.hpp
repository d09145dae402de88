// Counter-based random numbers: a pure function of seed, draw and position, the same on every device.
#pragma once

#include <sinter/ir/ops/indexing.hpp>
#include <sinter/ir/ops/math.hpp>
#include <sinter/ir/ops/views.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <array>
#include <cstdint>
#include <numbers>

namespace sinter::ir {

/// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
constexpr std::array<std::uint32_t, 4> philox(std::uint64_t seed, std::uint64_t draw, std::uint64_t index) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32U); };
  std::array counter{low(index), high(index), low(draw), high(draw)};
  std::array key{low(seed), high(seed)};
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * counter[0],
                        b = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {high(b) ^ counter[1] ^ key[0], low(b), high(a) ^ counter[3] ^ key[1], low(a)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

/// (seed, draw, index), all int64: a number in [0, 1) with as many random bits as its type holds.
struct Uniform : Elementwise<3, Domain::any> {
  static constexpr std::string_view name = "uniform";
  static constexpr bool is_costly = true;

  static constexpr double sample(DType dtype, std::int64_t seed, std::int64_t draw, std::int64_t index) {
    const auto words = philox(wrapping(seed), wrapping(draw), wrapping(index));
    if (dtype == DType::f32) return (words[0] >> 8U) * 0x1p-24;
    return static_cast<double>((std::uint64_t{words[1]} << 32U | words[0]) >> 11U) * 0x1p-53;
  }
};

/// (seed, draw, like): a sample for each element of `like`, of its type. The attribute names all axes.
struct Distribution : Op<Kind::composite, 3, 2> {
  static Shape shape(const Call& call) { return call[2]; }
};

struct RandomUniform : Distribution {
  static constexpr std::string_view name = "random_uniform";

  static constexpr auto define(Slot all, auto seed, auto draw, auto like) {
    return op<Uniform>(seed, draw, op<Positions>(like, all, DType::i64), like.dtype);
  }
};

struct RandomNormal : Distribution {
  static constexpr std::string_view name = "random_normal";

  /// The Box-Muller transform.
  static constexpr auto define(Slot all, auto seed, auto draw, auto like) {
    const auto index = 2 * op<Positions>(like, all, DType::i64);
    const auto radius = sqrt(-2 * log1p(-op<Uniform>(seed, draw, index, like.dtype)));
    return radius * cos(2 * std::numbers::pi * op<Uniform>(seed, draw, index + 1, like.dtype));
  }
};

using RandomOps = boost::hana::basic_tuple<Uniform, RandomUniform, RandomNormal>;

}  // namespace sinter::ir
