// How the windows of a convolution or a pooling lie on an image.
#pragma once

#include <sinter/ir/op.hpp>

#include <array>
#include <cstdint>

namespace sinter::ir {

/// The windows along one axis. Each has `size` taps, `dilation` apart, and gives one output.
struct Slide {
  std::int64_t input = 1, output = 1, size = 1, stride = 1, padding = 0, dilation = 1;

  [[nodiscard]] std::int64_t span() const { return (size - 1) * dilation + 1; }
  [[nodiscard]] std::int64_t start(std::int64_t window) const { return window * stride - padding; }
  /// How many whole windows the padded input holds.
  [[nodiscard]] std::int64_t fitting() const { return (input + 2 * padding - span()) / stride + 1; }
};

/// The attribute of convolutions and poolings. Images are (..., channels, height, width). With a `rank` of 1
/// they lack the height, whose slide is then trivial.
struct Sliding {
  using Extent = std::int64_t Slide::*;

  int rank = 2;
  std::array<Slide, 2> slides{};
  std::int64_t groups = 1;
  bool counts_padding = false;  ///< In an average.
  bool is_adaptive = false;     ///< Window i runs from floor(i * input / output) to the next one's ceiling.

  static Sliding of(const Call& call) {
    const std::int64_t* field = call.attribute->begin();
    Sliding sliding{static_cast<int>(field[0]), {}, field[1], field[2] != 0, field[3] != 0};
    for (field += 4; Slide & slide : sliding.slides) {
      slide = {field[0], field[1], field[2], field[3], field[4], field[5]};
      field += 6;
    }
    return sliding;
  }

  [[nodiscard]] Attribute attribute() const {
    Attribute fields{rank, groups, counts_padding, is_adaptive};
    for (const Slide& slide : slides)
      fields.append(Ints{slide.input, slide.output, slide.size, slide.stride, slide.padding, slide.dilation});
    return fields;
  }

  /// The slide along the images' spatial axis `axis`, which is less than `rank`.
  Slide& along(int axis) { return slides[static_cast<std::size_t>(axis + 2 - rank)]; }

  [[nodiscard]] std::int64_t area(Extent extent) const { return slides[0].*extent * slides[1].*extent; }
  [[nodiscard]] int channel_axis(const Shape& images) const { return images.rank() - rank - 1; }
  [[nodiscard]] std::int64_t channels(const Shape& images) const { return images[channel_axis(images)]; }

  [[nodiscard]] std::int64_t batch(const Shape& images) const {
    return Shape(images.part(0, channel_axis(images))).elements();
  }

  /// `images` with another number of channels, and the slides' `extent` as its height and width.
  [[nodiscard]] Shape resized(Shape images, std::int64_t channels, Extent extent) const {
    images[channel_axis(images)] = channels;
    images[-1] = slides[1].*extent;
    if (rank == 2) images[-2] = slides[0].*extent;
    return images;
  }
};

}  // namespace sinter::ir
