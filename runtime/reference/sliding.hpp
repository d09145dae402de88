// Convolution and pooling as the reference device does them: plain loops over row-major doubles.
#pragma once

#include <sinter/ir/program.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace sinter::runtime::reference {

/// A tap that lies on the image: its place in the filter, and in one channel of the image.
struct Tap {
  std::int64_t in_filter, in_image;
};

/// One window's taps in row-major order, and how many more lie on the padding.
struct Taps {
  std::vector<Tap> inside;
  std::int64_t with_padding = 0;
};

inline Taps taps_along(const ir::Slide& slide, std::int64_t window, bool is_adaptive) {
  const std::int64_t start = is_adaptive ? window * slide.input / slide.output : slide.start(window);
  const std::int64_t size =
      is_adaptive ? ((window + 1) * slide.input + slide.output - 1) / slide.output - start : slide.size;
  Taps taps;
  for (std::int64_t tap = 0; tap < size; ++tap) {
    const std::int64_t place = start + tap * slide.dilation;
    if (place >= 0 && place < slide.input) taps.inside.push_back({tap, place});
    if (place < slide.input + slide.padding) ++taps.with_padding;
  }
  return taps;
}

inline Taps taps_of(const ir::Sliding& sliding, std::int64_t window) {
  const auto& [down, across] = sliding.slides;
  const Taps rows = taps_along(down, window / across.output, sliding.is_adaptive),
             columns = taps_along(across, window % across.output, sliding.is_adaptive);
  Taps taps{{}, rows.with_padding * columns.with_padding};
  for (const Tap& row : rows.inside) {
    for (const Tap& column : columns.inside) {
      taps.inside.push_back(
          {row.in_filter * across.size + column.in_filter, row.in_image * across.input + column.in_image});
    }
  }
  return taps;
}

/// Calls `visit(x, w, y)` with the places of each input, weight and output that a convolution relates.
template <class Visit>
void for_each_term(const ir::Sliding& sliding, const Shape& images, const Shape& filters, Visit visit) {
  const std::int64_t pixels = sliding.area(&ir::Slide::input), windows = sliding.area(&ir::Slide::output),
                     size = sliding.area(&ir::Slide::size), outputs = filters[0], depth = filters[1];
  for (std::int64_t window = 0; window < windows; ++window) {
    const Taps taps = taps_of(sliding, window);
    for (std::int64_t plane = 0; plane < sliding.batch(images) * outputs; ++plane) {
      const std::int64_t first_input = plane / (outputs / sliding.groups) * depth;
      for (std::int64_t channel = 0; channel < depth; ++channel) {
        for (const Tap& tap : taps.inside) {
          visit((first_input + channel) * pixels + tap.in_image,
                (plane % outputs * depth + channel) * size + tap.in_filter, plane * windows + window);
        }
      }
    }
  }
}

/// `result` starts as zeros, here and in `pool`.
inline void convolve(const ir::Instruction& op, const ir::Call& call, const Shape& shape, const double* a,
                     const double* b, double* result) {
  const ir::Sliding sliding = ir::Sliding::of(call);
  if (op.is<ir::Convolve>()) {
    for_each_term(sliding, call[0], call[1], [&](auto x, auto w, auto y) { result[y] += a[x] * b[w]; });
  } else if (op.is<ir::ConvolveTransposed>()) {
    for_each_term(sliding, shape, call[1], [&](auto x, auto w, auto y) { result[x] += a[y] * b[w]; });
  } else {
    for_each_term(sliding, call[0], shape, [&](auto x, auto w, auto y) { result[w] += a[x] * b[y]; });
  }
}

/// The first maximum of a window that has a tap on the image.
inline std::int64_t winner(const Taps& taps, const double* image) {
  const auto loses_to = [&](const Tap& a, const Tap& b) {
    return !std::isnan(image[a.in_image]) && !(image[a.in_image] >= image[b.in_image]);
  };
  return std::max_element(taps.inside.begin(), taps.inside.end(), loses_to)->in_image;
}

/// `x` is null for an average.
inline void pool(const ir::Instruction& op, const ir::Call& call, const double* values, const double* x,
                 double* result) {
  const ir::Sliding sliding = ir::Sliding::of(call);
  const std::int64_t pixels = sliding.area(&ir::Slide::input), windows = sliding.area(&ir::Slide::output);
  const bool gathers = op.is<ir::PickAtMaxima>() || op.is<ir::AveragePool>();
  for (std::int64_t window = 0; window < windows; ++window) {
    const Taps taps = taps_of(sliding, window);
    const auto count =
        static_cast<double>(sliding.counts_padding ? taps.with_padding : std::ssize(taps.inside));
    for (std::int64_t plane = 0; plane < sliding.batch(call[0]) * sliding.channels(call[0]); ++plane) {
      const auto carry = [&](std::int64_t pixel, double divisor) {
        const std::int64_t input = plane * pixels + pixel, output = plane * windows + window;
        result[gathers ? output : input] += values[gathers ? input : output] / divisor;
      };
      if (x != nullptr) {
        carry(winner(taps, x + plane * pixels), 1);
      } else {
        for (const Tap& tap : taps.inside) carry(tap.in_image, count);
      }
    }
  }
}

}  // namespace sinter::runtime::reference
