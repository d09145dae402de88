// What `doctor` computes on each device. The sizes are odd, so that vectors have tails.
#include <sinter/sinter.hpp>

#include <cmath>
#include <cstddef>
#include <vector>

#include "commands.hpp"

namespace cli {
namespace {

using sinter::Device;
using sinter::Tensor;

/// The same numbers in [-1, 1] on every device, whatever the default device is.
Tensor<> wave(const sinter::Shape& shape, Device device) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(0.7F * static_cast<float>(i));
  return Tensor<>(sinter::runtime::upload(shape, sinter::ir::DType::f32, values.data(), device));
}

}  // namespace

std::vector<Check> checks() {
  return {
      {"kernel",
       [](Device on) { return softmax(tanh(wave({5, 37}, on) * 2 + wave({37}, on)), -1).to_vector(); }},
      {"matmul", [](Device on) { return matmul(wave({33, 65}, on), wave({65, 47}, on)).to_vector(); }},
      {"convolution",
       [](Device on) {
         return conv2d(wave({2, 16, 9, 9}, on), wave({16, 16, 3, 3}, on), {.padding = 1}).to_vector();
       }},
  };
}

}  // namespace cli
