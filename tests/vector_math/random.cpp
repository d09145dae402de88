// The vector Philox generator, against a scalar one that reproduces the published answers.
#include <array>
#include <random>

#include "harness.hpp"

namespace vector_math {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Block = std::array<u32, 4>;

u32 low(auto x) { return static_cast<u32>(x); }
u32 high(auto x) { return static_cast<u32>(x >> 32); }

Block philox(Block counter, std::array<u32, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const u64 first = u64{0xd2511f53} * counter[0], second = u64{0xcd9e8d57} * counter[2];
    counter = {high(second) ^ counter[1] ^ key[0], low(second), high(first) ^ counter[3] ^ key[1],
               low(first)};
    key = {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85};
  }
  return counter;
}

}  // namespace

TEST_CASE("the scalar Philox gives the known answers of Random123") {
  CHECK(philox({0, 0, 0, 0}, {0, 0}) == Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}) == Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}) ==
        Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("uniform numbers are the leading bits of Philox") {
  std::vector<i64> seeds = {0, -1, 0x299f31d0a4093822};
  std::vector<i64> draws = {0, -1, 0x0370734413198a2e};
  std::vector<i64> indices = {0, -1, static_cast<i64>(0x85a308d3243f6a88)};
  std::mt19937_64 generator(1);
  for (auto* values : {&seeds, &draws, &indices}) {
    while (values->size() < 101) values->push_back(static_cast<i64>(generator()));
  }

  std::vector<float> floats;
  std::vector<double> doubles;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    const Block words = philox({low(indices[i]), high(indices[i]), low(draws[i]), high(draws[i])},
                               {low(seeds[i]), high(seeds[i])});
    floats.push_back(static_cast<float>(words[0] >> 8) * 0x1p-24F);
    doubles.push_back(static_cast<double>((u64{words[1]} << 32 | words[0]) >> 11) * 0x1p-53);
  }

  for (const Shape& shape : shapes()) {
    INFO(shape.description());
    const Module module(shape, map_source<float, i64>("floats", "uniform_f32(a, b, c)") +
                                   map_source<double, i64>("doubles", "uniform_f64(a, b, c)"));
    CHECK(map<float>(module, "floats", seeds, draws, indices) == floats);
    CHECK(map<double>(module, "doubles", seeds, draws, indices) == doubles);
  }
}

}  // namespace vector_math
