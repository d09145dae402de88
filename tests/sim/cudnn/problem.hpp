// A convolution as the real cuDNN understood it.
#pragma once

#include "half.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace sim::cudnn {

struct Tensor {
  std::int64_t id;
  std::array<std::int64_t, 4> extents, strides;  ///< Count, channels, height, width.
  std::uint64_t alignment;

  /// From the first element to the last.
  [[nodiscard]] std::int64_t span() const {
    std::int64_t last = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) last += (extents[axis] - 1) * strides[axis];
    return last + 1;
  }
};

/// Places in `Problem::tensors`. A gradient takes that of its tensor.
enum Role : std::size_t { x, w, y };

struct Problem {
  /// From the JSON form of an execution plan. Faults on what is not simulated.
  static Problem parse(const std::string& plan);

  std::array<Tensor, 3> tensors;
  Role result;
  Element element;
  std::array<std::int64_t, 2> padding, stride, dilation;
  int engine;
  bool rounds_to_tf32 = false;
};

}  // namespace sim::cudnn
