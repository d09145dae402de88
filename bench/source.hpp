// The workloads' data. peer_data.py draws the same numbers, so that results can be compared.
#pragma once

#include <sinter/sinter.hpp>

#include <cstdint>
#include <random>
#include <vector>

namespace bench {

class Source {
 public:
  /// Nearly normal: the sum of a word's four bytes.
  sinter::Tensor<> bell(const sinter::Shape& shape, double deviation = 1) {
    const auto scale = static_cast<float>(deviation / 147.8);
    return draw<float>(shape, [&](std::uint32_t word) {
      const std::uint32_t total = word % 256 + (word >> 8U) % 256 + (word >> 16U) % 256 + (word >> 24U);
      return (static_cast<float>(total) - 510) * scale;
    });
  }

  sinter::Tensor<> uniform(const sinter::Shape& shape) {
    return draw<float>(shape,
                       [](std::uint32_t word) { return static_cast<float>(word >> 8U) / (1U << 24U); });
  }

  sinter::Tensor<std::int64_t> integers(const sinter::Shape& shape, std::int64_t bound) {
    return draw<std::int64_t>(shape, [&](std::uint32_t word) { return word % bound; });
  }

 private:
  template <class T, class Convert>
  sinter::Tensor<T> draw(const sinter::Shape& shape, const Convert& convert) {
    std::vector<T> values(static_cast<std::size_t>(shape.elements()));
    for (T& value : values) value = convert(static_cast<std::uint32_t>(twister_()));
    return sinter::tensor<T>(values, shape);
  }

  std::mt19937 twister_{0};
};

}  // namespace bench
