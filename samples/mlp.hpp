// A multilayer perceptron for 28 x 28 images in ten classes.
#pragma once

#include <sinter/sinter.hpp>

namespace samples::mlp {

using namespace sinter;

struct Mlp {
  nn::Linear<> input{784, 256};
  nn::Linear<> hidden{256, 128};
  nn::Linear<> output{128, 10};
  SINTER_MODULE(Mlp, input, hidden, output);

  Tensor<> operator()(const Tensor<>& images) const {
    return output(relu(hidden(relu(input(reshape(images, {-1, 784}))))));
  }
};

}  // namespace samples::mlp
