// Past 2^31 elements, where 32-bit indices wrap.
#include <sinter/sinter.hpp>

#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

using namespace sinter;

namespace {

constexpr std::int64_t size = (std::int64_t{1} << 31) + 5;

/// All ones, but for a final 2.
Tensor<std::uint8_t> bytes() {
  std::vector<std::uint8_t> values(size, 1);
  values.back() = 2;
  return tensor(values);
}

}  // namespace

TEST_CASE("reductions, views, gathers and elementwise ops reach the last element") {
  const Tensor x = bytes();
  CHECK(sum(x).item() == 2147483654);
  CHECK(argmax(x).item() == 2147483652);
  CHECK(Tensor(slice(x, 0, 0, size, size - 1) + 0).to_vector() == std::vector<std::uint8_t>{1, 2});
  CHECK(take(x, tensor<std::int64_t>({size - 1, size - 2}), 0).to_vector() ==
        std::vector<std::uint8_t>{2, 1});

  const Tensor tripled = x * 3;
  eval(tripled);
  CHECK(slice(tripled, 0, -2, size).to_vector() == std::vector<std::uint8_t>{3, 6});
  CHECK(sum(tripled).item() == 3 * 2147483654);
}
