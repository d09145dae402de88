// How a convolution on the CPU is cut up to fit registers, caches and threads.
#pragma once

#include <sinter/jit/cpu/geometry.hpp>
#include <sinter/jit/target.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace sinter::jit::cpu {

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
    is_winograd = suits_winograd(convolution);
    if (makes_filters) cut_filters(convolution);
  }

  [[nodiscard]] std::int64_t blocks() const { return divide_up(width, block); }

  std::int64_t lanes, groups, depth, width;
  bool is_depthwise;  ///< Then all channels count as one group, in which each lane reads its own.
  bool is_narrow;     ///< Too few channels are made to fill a vector, so lanes run along those that are read.
  bool is_winograd;   ///< Then 16 points take the place of the taps, and squares of 2 x 2 that of pixels.
  std::int64_t vectors, block, panel, rows;
  std::int64_t strip = 0;  ///< The rows of a filter's gradient that meet the padding at the same pixels.
  std::int64_t parts = 1;  ///< Into which the pixels are divided for a filter's gradient.

 private:
  /// There must be squares enough to repay transforming the filters, few of them cut by an edge, and room on
  /// the stack for their channels. Doubles are chosen for accuracy, and so are left as they are.
  [[nodiscard]] bool suits_winograd(const Convolution& convolution) const {
    constexpr Convolution::Pair ones{1, 1}, threes{3, 3};
    const auto [height, length] = convolution.output;
    const std::int64_t squares = divide_up(height, 2) * divide_up(length, 2);
    return convolution.dtype == ir::DType::f32 && convolution.groups == 1 && convolution.filter == threes &&
           convolution.stride == ones && convolution.dilation == ones && depth % 16 == 0 && depth <= 256 &&
           width % (vectors * lanes) == 0 && width >= 16 && convolution.batch * squares >= 256 &&
           3 * squares <= height * length;
  }

  void cut_filters(const Convolution& convolution) {
    const bool is_padded = convolution.padding != Convolution::Pair{};
    strip = depth * (is_padded || depth >= 8 ? 1 : convolution.filter[0] * convolution.filter[1]);
    if (is_winograd) strip = lanes;
    const std::int64_t most = std::min(rows, strip);
    for (rows = most; strip % rows != 0;) --rows;
    if (3 * rows < 2 * most) rows = most;

    constexpr std::int64_t enough_tasks = 32, fewest_pixels = 512;
    const std::int64_t pixels = convolution.batch * convolution.output[0] * convolution.output[1];
    parts = std::min(divide_up(enough_tasks, groups * blocks()), divide_up(pixels, fewest_pixels));
    parts =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(parts)));  // To share out evenly.
  }
};

}  // namespace sinter::jit::cpu
