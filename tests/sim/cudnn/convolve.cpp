#include "cudnn/convolve.hpp"

#include "fault.hpp"
#include "tf32.hpp"

#include <type_traits>
#include <vector>

namespace sim::cudnn {
namespace {

/// Calls `visit` with the offset of each element, in channels-last order.
template <class Visit>
void for_each_element(const Tensor& tensor, Visit visit) {
  const auto [count, channels, height, width] = tensor.extents;
  const auto& step = tensor.strides;
  for (std::int64_t n = 0; n < count; ++n) {
    for (std::int64_t pixel = 0; pixel < height * width; ++pixel) {
      const std::int64_t first = n * step[0] + pixel / width * step[2] + pixel % width * step[3];
      for (std::int64_t channel = 0; channel < channels; ++channel) visit(first + channel * step[1]);
    }
  }
}

/// Calls `visit` with where the channels start in packed x, w and y, for each filter tap inside the image.
template <class Visit>
void for_each_tap(const Problem& problem, Visit visit) {
  const auto [batch, inputs, height, width] = problem.tensors[x].extents;
  const auto [outputs, depth, filter_height, filter_width] = problem.tensors[w].extents;
  const std::int64_t rows = problem.tensors[y].extents[2], columns = problem.tensors[y].extents[3];
  for (std::int64_t pixel = 0; pixel < batch * rows * columns; ++pixel) {
    for (std::int64_t tap = 0; tap < filter_height * filter_width; ++tap) {
      const auto place = [&](std::size_t axis, std::int64_t output, std::int64_t offset) {
        return output * problem.stride[axis] + offset * problem.dilation[axis] - problem.padding[axis];
      };
      const std::int64_t row = place(0, pixel / columns % rows, tap / filter_width);
      const std::int64_t column = place(1, pixel % columns, tap % filter_width);
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      visit(((pixel / columns / rows * height + row) * width + column) * inputs, tap * depth,
            pixel * outputs);
    }
  }
}

/// Adds to the result, which is one of `values`. All are packed.
template <class T>
void accumulate(const Problem& problem, std::array<std::vector<T>, 3>& values) {
  const std::int64_t outputs = problem.tensors[w].extents[0], depth = problem.tensors[w].extents[1];
  const std::int64_t groups = problem.tensors[x].extents[1] / depth, filter = std::ssize(values[w]) / outputs;
  for_each_tap(problem, [&](std::int64_t in_x, std::int64_t in_w, std::int64_t in_y) {
    for (std::int64_t group = 0, output = 0; group < groups; ++group) {
      T* image = &values[x][in_x + group * depth];
      for (const std::int64_t end = output + outputs / groups; output < end; ++output) {
        T* weights = &values[w][output * filter + in_w];
        T value = values[y][in_y + output];
        if (problem.result == y) {
          for (std::int64_t i = 0; i < depth; ++i) value += image[i] * weights[i];
          values[y][in_y + output] = value;
        } else if (problem.result == x) {
          for (std::int64_t i = 0; i < depth; ++i) image[i] += value * weights[i];
        } else {
          for (std::int64_t i = 0; i < depth; ++i) weights[i] += value * image[i];
        }
      }
    }
  });
}

template <class Stored, class T>
void convolve_as(const Problem& problem, const Addresses& addresses, GlobalMemory& memory, int device) {
  std::array<std::vector<T>, 3> values;
  Stored* result = nullptr;
  for (const Role role : {x, w, y}) {
    const Tensor& tensor = problem.tensors[role];
    const std::size_t bytes = tensor.span() * sizeof(Stored);
    Region& region = memory.at(addresses[role], device);
    if (role == problem.result) {
      result = reinterpret_cast<Stored*>(region.write(addresses[role], bytes));
      for_each_element(tensor, [&](std::int64_t) { values[role].push_back(0); });
      continue;
    }
    const auto* stored = reinterpret_cast<const Stored*>(region.read(addresses[role], bytes));
    for_each_element(tensor,
                     [&](std::int64_t offset) { values[role].push_back(static_cast<T>(stored[offset])); });
    if constexpr (std::is_same_v<Stored, float>) {
      if (problem.rounds_to_tf32) round_to_tf32(values[role]);
    }
  }
  accumulate(problem, values);
  const T* next = values[problem.result].data();
  for_each_element(problem.tensors[problem.result],
                   [&](std::int64_t offset) { result[offset] = static_cast<Stored>(*next++); });
}

}  // namespace

void convolve(const Problem& problem, const Addresses& addresses, GlobalMemory& memory, int device) try {
  with_element(problem.element, [&]<class Stored, class T>(Stored, T) {
    convolve_as<Stored, T>(problem, addresses, memory, device);
  });
} catch (const Fault& fault) {
  fail(fault.code(), fault.what(), "\n  in cudnnBackendExecute");
}

}  // namespace sim::cudnn
