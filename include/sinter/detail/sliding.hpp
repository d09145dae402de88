// Checks the arguments of convolutions and poolings, and works out where their windows lie.
#pragma once

#include <sinter/ir/sliding.hpp>
#include <sinter/module.hpp>
#include <sinter/reductions.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace sinter::detail {

/// An option of `Rank` spatial axes: one integer for all, or {height, width}.
template <int Rank>
struct PerAxis {
  PerAxis() = default;
  PerAxis(Integer auto all) : values(ir::Ints::filled(Rank, Axis(all).index)) {}
  PerAxis(Integer auto height, Integer auto width)
    requires(Rank == 2)
      : values{Axis(height).index, Axis(width).index} {}

  ir::Ints values;  ///< Empty if the option was not given.
  SINTER_MODULE(PerAxis, values);
};

/// The options that all sliding windows have, by axis.
struct Steps {
  ir::Ints window, stride, padding, dilation;
};

inline void require_option(const ir::Call& call, std::string_view option, const ir::Ints& values,
                           std::int64_t least) {
  constexpr std::int64_t most = std::int64_t{1} << 30;  // So that products of two cannot overflow.
  if (values.empty()) call.fail("the ", option, " is missing. Give one integer, or one for each axis.");
  for (const std::int64_t value : values) {
    if (value < least || value > most) call.fail("the ", option, " is ", value, ". Use ", least, " to 2^30.");
  }
}

inline void require_steps(const ir::Call& call, const Steps& steps) {
  require_option(call, "window", steps.window, 1);
  require_option(call, "stride", steps.stride, 1);
  require_option(call, "padding", steps.padding, 0);
  require_option(call, "dilation", steps.dilation, 1);
}

/// Slides whose inputs are the spatial axes of `images`. Their outputs are left to the caller.
inline ir::Sliding slides_over(const ir::Call& call, const Shape& images, int rank, const Steps& steps) {
  if (images.rank() != rank + 1 && images.rank() != rank + 2) {
    call.fail("the input has shape ", images, ". It must be (batch, channels, ",
              rank == 1 ? "length" : "height, width", "), or that without the batch.");
  }
  require_steps(call, steps);
  ir::Sliding sliding{.rank = rank};
  for (int axis = 0; axis < rank; ++axis) {
    if (images[axis - rank] == 0) call.fail("the input has shape ", images, ". Only its batch may be empty.");
    sliding.along(axis) = {images[axis - rank], 0,
                           steps.window[axis],  steps.stride[axis],
                           steps.padding[axis], steps.dilation[axis]};
  }
  return sliding;
}

[[noreturn]] inline void refuse_small_input(const ir::Call& call, const Shape& images,
                                            const ir::Slide& slide) {
  call.fail("a window spans ", slide.span(), " elements, but the input of shape ", images, " has only ",
            slide.input + 2 * slide.padding,
            " there, padding included. Use more padding, or a smaller window.");
}

inline void require_even_groups(const ir::Call& call, std::int64_t groups, std::int64_t channels) {
  require_option(call, "number of groups", {groups}, 1);
  if (channels % groups != 0)
    call.fail(channels, " channels do not divide into ", groups, " groups. Use a number that divides them.");
}

/// What a convolution and a transposed one share. The window is that of `filters`.
inline ir::Sliding filters_over(const ir::Call& call, const Shape& images, const Shape& filters, int rank,
                                Steps steps, std::int64_t groups, bool is_transposed) {
  if (filters.rank() != rank + 2) {
    call.fail("the weight has shape ", filters, ". It must be (",
              is_transposed ? "in_channels, out_channels" : "out_channels, in_channels", " / groups, ",
              rank == 1 ? "length" : "height, width", ").");
  }
  steps.window = filters.part(2, filters.rank());
  ir::Sliding sliding = slides_over(call, images, rank, steps);
  require_even_groups(call, sliding.groups = groups, filters[0]);
  const std::int64_t channels = sliding.channels(images);
  if (is_transposed ? channels != filters[0] : channels % groups != 0 || channels / groups != filters[1]) {
    call.fail("the input ", images, " has ", channels, " channels, but the weight ", filters, " takes ",
              filters[is_transposed ? 0 : 1],
              groups > 1 && !is_transposed ? ir::text(" in each of ", groups, " groups") : "",
              ". Channels come before the spatial axes; use permute if yours are last.");
  }
  return sliding;
}

inline ir::Attribute convolution_over(const ir::Call& call, const Shape& images, const Shape& filters,
                                      int rank, const Steps& steps, std::int64_t groups) {
  ir::Sliding sliding = filters_over(call, images, filters, rank, steps, groups, false);
  for (ir::Slide& slide : sliding.slides) {
    if (slide.input + 2 * slide.padding < slide.span()) refuse_small_input(call, images, slide);
    slide.output = slide.fitting();
  }
  return sliding.attribute();
}

/// The convolution whose outputs are `images`.
inline ir::Attribute convolution_onto(const ir::Call& call, const Shape& images, const Shape& filters,
                                      int rank, const Steps& steps, std::int64_t groups,
                                      const ir::Ints& output_padding) {
  ir::Sliding sliding = filters_over(call, images, filters, rank, steps, groups, true);
  require_option(call, "output_padding", output_padding, 0);
  for (int axis = 0; axis < sliding.rank; ++axis) {
    ir::Slide& slide = sliding.along(axis);
    if (output_padding[axis] >= std::max(slide.stride, slide.dilation)) {
      call.fail("the output_padding is ", output_padding[axis], ". It must be less than the stride (",
                slide.stride, ") or the dilation (", slide.dilation, ").");
    }
    ir::require_possible({slide.input, slide.stride}, call.name, call.at);
    slide.output = slide.input;
    slide.input = slide.start(slide.output - 1) + slide.span() - slide.padding + output_padding[axis];
    if (slide.input < 1)
      call.fail("a padding of ", slide.padding, " leaves no output for an input of shape ", images,
                ". Use less.");
  }
  return sliding.attribute();
}

/// The shape in which `bias` broadcasts over the channels of `result`.
inline Shape bias_shape(const ir::Call& call, const Shape& bias, const Shape& result, int rank) {
  Shape shape{result[-rank - 1]};
  if (bias != shape)
    call.fail("the bias has shape ", bias, ". It must be ", shape, ": one for each output channel.");
  shape.append(ir::Ints::filled(rank, 1));
  return shape;
}

inline ir::Attribute pooling_over(const ir::Call& call, const Shape& images, int rank, Steps steps,
                                  bool ceil_mode, bool counts_padding) {
  if (steps.stride.empty()) steps.stride = steps.window;
  ir::Sliding sliding = slides_over(call, images, rank, steps);
  sliding.counts_padding = counts_padding;
  for (ir::Slide& slide : sliding.slides) {
    if (2 * slide.padding > slide.size)
      call.fail("the padding is ", slide.padding, ". It may be at most half the window, which is ",
                slide.size, '.');
    const std::int64_t room =
        slide.input + 2 * slide.padding - slide.span() + (ceil_mode ? slide.stride - 1 : 0);
    if (room < 0) refuse_small_input(call, images, slide);
    slide.output = room / slide.stride + 1;
    if (slide.start(slide.output - 1) >= slide.input) --slide.output;
    // Only a window that starts on the padding can step over the whole input.
    for (std::int64_t window = 0;
         slide.dilation > slide.input && window < slide.output && slide.start(window) < 0; ++window) {
      if ((slide.start(window) % slide.dilation + slide.dilation) % slide.dilation >= slide.input)
        call.fail("a window holds nothing but padding, in an input of shape ", images,
                  ". Use less dilation.");
    }
  }
  return sliding.attribute();
}

inline ir::Attribute adaptive_pooling_over(const ir::Call& call, const Shape& images, int rank,
                                           const ir::Ints& output) {
  require_option(call, "output size", output, 1);
  const ir::Ints ones = ir::Ints::filled(rank, 1);
  ir::Sliding sliding = slides_over(call, images, rank, {ones, ones, ir::Ints::filled(rank, 0), ones});
  for (int axis = 0; axis < rank; ++axis) {
    ir::Slide& slide = sliding.along(axis);
    ir::require_possible({slide.input, output[axis]}, call.name, call.at);
    slide.output = output[axis];
    slide.size = slide.stride = slide.input / slide.output;
    if (slide.input % slide.output == 0) continue;
    sliding.is_adaptive = true;
    slide.size = std::min(slide.size + 2, slide.input);  // The most that a window can hold.
  }
  return sliding.attribute();
}

}  // namespace sinter::detail
