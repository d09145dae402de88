// Conversions to and from the 16-bit types. The host's own are checked against PyTorch's elsewhere.
#include <algorithm>
#include <bit>

#include "harness.hpp"

namespace vector_math {
namespace {

/// Keeps every third element, in vectors that are not full.
constexpr std::string_view thinning = R"(
void thin_out($T* p, i64 count) {
  for (i64 i = 0; i + LANES < count; i += LANES - 1) {
    const $Tv x = load_$T(p + i, LANES - 1);
    store_$T(p + i, where_$T(equal_i32((iota_i32() + (i32)i) % 3, splat_i32(0)), x, bits_$T(0)), LANES - 1);
  }
})";

}  // namespace

TEST_CASE_TEMPLATE("halves are converted as on the host", T, sinter::bfloat16, sinter::float16) {
  std::vector<T> halves;
  std::vector<float> floats;  // Both formats' ties are among these, each with its neighbours.
  for (std::uint32_t bits = 0; bits <= 0xffff; ++bits) halves.push_back(T::from_bits(bits & 0xffffU));
  for (std::uint32_t high = 0; high < 1U << 20U; ++high) {
    for (const std::uint32_t low : {0U, 1U, 0xfffU})
      floats.push_back(std::bit_cast<float>(high << 12U | low));
  }
  const std::vector<T> rounded(floats.begin(), floats.end());

  for (const Shape& shape : shapes()) {
    INFO(shape.description());
    const Module module(shape, map_source<float, T>("widen", text("cast_", name<T>, "_f32(a)")) +
                                   map_source<T, float>("narrow", text("cast_f32_", name<T>, "(a)")) +
                                   sinter::jit::cpu::snippets::expand(thinning, {name<T>, name<T>}));
    CHECK(std::ranges::equal(map<float, T>(module, "widen", halves, {}, {}), halves, identical<float>));
    CHECK(std::ranges::equal(map<T, float>(module, "narrow", floats, {}, {}), rounded, identical<float>));

    std::vector<T> some(64, 7);
    module.call("thin_out", some.data(), std::ssize(some));
    for (std::size_t i = 0; i < 40; ++i) CHECK(some[i] == (i % 3 == 0 ? 7 : 0));
    CHECK(some.back() == 7);
  }
}

}  // namespace vector_math
