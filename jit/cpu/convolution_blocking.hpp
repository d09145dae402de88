// How a convolution on the CPU is cut up to fit registers, caches and threads.
#pragma once

#include <sinter/jit/target.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace sinter::jit::cpu {

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// With so few input channels, testing each tap for padding would cost more than its arithmetic.
inline bool is_thin(const Convolution& convolution) { return convolution.in_channels < 8; }

/// A kernel reads `depth` channels to make `width` channels, in each of its `groups`. It keeps a tile of
/// `rows` by `vectors` sums in registers; `vectors` registers of channels are a *block*.
///
/// Filters are (groups, width / panel, taps, depth, panel), with the last two swapped if `is_narrow`. Their
/// gradient is (parts, groups, taps, depth, width). Nothing depends on the number of threads.
struct Blocking {
  Blocking(const Convolution& convolution, int vector_bytes)
      : lanes(vector_bytes / ir::size_of(convolution.dtype)),
        groups(convolution.groups),
        depth(convolution.in_channels / groups),
        width(convolution.out_channels / groups),
        is_depthwise(groups > 1 && depth == 1 && width == 1) {
    if (convolution.pass == Convolution::Pass::input_gradient) std::swap(depth, width);
    if (is_depthwise) width = std::exchange(groups, 1);
    const bool makes_filters = convolution.pass == Convolution::Pass::weight_gradient;
    const std::int64_t most_vectors = vector_bytes == 64 ? 4 : 2, sums = 6 * most_vectors;
    is_narrow = !makes_filters && 4 * width <= lanes && depth >= lanes;
    const std::int64_t all_vectors = is_narrow ? width : divide_up(width, lanes);
    vectors = divide_up(all_vectors, divide_up(all_vectors, most_vectors));
    block = is_narrow ? width : std::min(vectors * lanes, width);
    panel = width % block == 0 ? block : width;
    // Each row of a tile of pixels takes an address register.
    rows = std::min<std::int64_t>(sums / vectors, makes_filters ? 12 : 8);
    if (makes_filters) cut_filters(convolution);
  }

  [[nodiscard]] std::int64_t blocks() const { return divide_up(width, block); }

  std::int64_t lanes, groups, depth, width;
  bool is_depthwise;  ///< Then all channels count as one group, in which each lane reads its own.
  bool is_narrow;     ///< Too few channels are made to fill a vector, so lanes run along those that are read.
  std::int64_t vectors, block, panel, rows;
  std::int64_t strip = 0;  ///< The rows of a filter's gradient that meet the padding at the same pixels.
  std::int64_t parts = 1;  ///< Into which the pixels are divided for a filter's gradient.

 private:
  void cut_filters(const Convolution& convolution) {
    const bool is_padded = convolution.padding != Convolution::Pair{};
    strip = depth * (is_padded || depth >= 8 ? 1 : convolution.filter[0] * convolution.filter[1]);
    const std::int64_t most = std::min(rows, strip);
    for (rows = most; strip % rows != 0;) --rows;
    if (3 * rows < 2 * most) rows = most;

    constexpr std::int64_t enough_tasks = 32, fewest_pixels = 512;
    const std::int64_t pixels = convolution.batch * convolution.output[0] * convolution.output[1];
    parts = std::min(divide_up(enough_tasks, groups * blocks()), divide_up(pixels, fewest_pixels));
  }
};

}  // namespace sinter::jit::cpu
