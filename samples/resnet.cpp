// A ResNet, with timm's published weights, says what is in a photograph.
#include <sinter/sinter.hpp>

#include <iostream>

#include "models/resnet_files.hpp"

using namespace sinter;
using namespace samples;

nn::Conv2d<> convolution(std::int64_t inputs, std::int64_t outputs, int window, int stride = 1) {
  return {inputs, outputs, window, {.stride = stride, .padding = window / 2, .bias = false}};
}

/// Two 3 x 3 convolutions or, as a bottleneck, one between two of 1 x 1. The members have timm's names.
struct Block {
  nn::Conv2d<> conv1, conv2, conv3;
  nn::BatchNorm<> bn1, bn2, bn3;
  std::optional<nn::Sequential<nn::Conv2d<>, nn::BatchNorm<>>> downsample;
  SINTER_MODULE(Block, conv1, bn1, conv2, bn2, conv3, bn3, downsample);

  Block(std::int64_t inputs, std::int64_t width, std::int64_t outputs, int stride) : bn1(width), bn2(width) {
    const bool is_bottleneck = outputs > width;
    conv1 = is_bottleneck ? convolution(inputs, width, 1) : convolution(inputs, width, 3, stride);
    conv2 = convolution(width, width, 3, is_bottleneck ? stride : 1);
    if (is_bottleneck) {
      conv3 = convolution(width, outputs, 1);
      bn3 = nn::BatchNorm<>(outputs);
    }
    if (stride > 1 || inputs != outputs)
      downsample.emplace(convolution(inputs, outputs, 1, stride), nn::BatchNorm<>(outputs));
  }

  Tensor<> operator()(const Tensor<>& x) const {
    Tensor<> y = bn2(conv2(relu(bn1(conv1(x)))));
    if (conv3.weight.has_value()) y = bn3(conv3(relu(y)));
    return relu(y + (downsample ? (*downsample)(x) : x));
  }
};

struct ResNet {
  nn::Conv2d<> conv1 = convolution(3, 64, 7, 2);
  nn::BatchNorm<> bn1{64};
  std::vector<Block> layer1, layer2, layer3, layer4;
  nn::Linear<> fc;
  SINTER_MODULE(ResNet, conv1, bn1, layer1, layer2, layer3, layer4, fc);

  explicit ResNet(const ResNetConfig& config) {
    std::int64_t inputs = 64;
    for (std::size_t stage = 0; std::vector<Block> * blocks : {&layer1, &layer2, &layer3, &layer4}) {
      const std::int64_t width = config.channels[stage], outputs = config.has_bottlenecks ? 4 * width : width;
      for (std::int64_t i = 0; i < config.blocks[stage]; ++i)
        blocks->emplace_back(std::exchange(inputs, outputs), width, outputs, stage > 0 && i == 0 ? 2 : 1);
      ++stage;
    }
    fc = {inputs, config.classes};
  }

  Tensor<> operator()(const Tensor<>& images) const {
    Tensor<> x = max_pool2d(relu(bn1(conv1(images))), {.window = 3, .stride = 2, .padding = 1});
    for (const std::vector<Block>* blocks : {&layer1, &layer2, &layer3, &layer4}) {
      for (const Block& block : *blocks) x = block(x);
    }
    return fc(mean(x, {2, 3}));
  }
};

void classify(const Flags& flags) {
  const std::int64_t top = flags.integer("top", 1, 1'000'000);
  const std::filesystem::path logits_file = flags.output("logits");
  const ResNetFiles files(flags);
  const Tensor<> image = files.read_input(flags.path("image"));
  ResNet model(files.config);
  files.folder.load(Parts(model));
  set_training(model, false);

  const Tensor<> logits = compile(std::cref(model))(image);
  if (!logits_file.empty()) write_logits(logits_file, logits);
  const JsonLine json = files.print_best(softmax(logits, -1).to_vector(), top);
  if (flags.json) std::cout << json;
}

int main(int argc, char** argv) {
  return run(
      argc, argv, "Classifies an image with one of timm's ResNets.",
      {.trains = false,
       .flags = {{"model", "The folder with config.json and model.safetensors", "DIR"},
                 {"image", "A PNG, a JPEG, or a normalised .npy. The flag itself may be left out", "FILE", "",
                  true},
                 {"labels", "The classes' names, one a line (default: labels.txt in the folder)", "FILE"},
                 {"top", "Show the N likeliest classes", "N", "5"},
                 {"logits", "Save the logits in FILE, as .npy", "FILE"}}},
      classify);
}
