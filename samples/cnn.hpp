// A convolutional net with batch normalisation for 28 x 28 images in ten classes.
#pragma once

#include <sinter/sinter.hpp>

namespace samples::cnn {

using namespace sinter;

/// Halves an image's height and width.
struct Block {
  nn::Conv2d<> conv;
  nn::BatchNorm<> norm;
  SINTER_MODULE(Block, conv, norm);

  Block(int inputs, int outputs) : conv(inputs, outputs, 3, {.padding = 1, .bias = false}), norm(outputs) {}

  Tensor<> operator()(const Tensor<>& x) const { return max_pool2d(relu(norm(conv(x))), {.window = 2}); }
};

struct Cnn {
  Block first{1, 32}, second{32, 64};
  nn::Linear<> output{3136, 10};  // 7 x 7 pixels of 64 channels.
  SINTER_MODULE(Cnn, first, second, output);

  Tensor<> operator()(const Tensor<>& images) const {
    // Convolutions keep the channels last in memory, so flattening in that order copies nothing.
    return output(reshape(permute(second(first(images)), {0, 2, 3, 1}), {-1, 3136}));
  }
};

}  // namespace samples::cnn
