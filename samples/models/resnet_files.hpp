// A ResNet as timm publishes it, and what goes in and comes out.
#pragma once

#include <sinter/tensor.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "folder.hpp"
#include "image.hpp"

namespace samples {

class JsonFile;

struct ResNetConfig {
  std::array<std::int64_t, 4> blocks, channels;  ///< Of each stage.
  bool has_bottlenecks;
  std::int64_t classes;
};

class ResNetFiles {
 public:
  /// Reads the configuration in the folder that --model names, and the classes' names if there are any.
  explicit ResNetFiles(const Flags& flags);

  /// (1, 3, height, width). An image is scaled, cropped and normalised; a .npy file is taken as it is.
  [[nodiscard]] sinter::Tensor<> read_input(const std::filesystem::path& path) const;
  /// Prints the likeliest classes, and returns the same for --json.
  [[nodiscard]] JsonLine print_best(const std::vector<float>& probabilities, std::int64_t count) const;

  ModelFolder folder;
  ResNetConfig config{};

 private:
  void read_preprocessing(const JsonFile& file);
  void read_labels(const std::filesystem::path& given, const JsonFile& file);

  std::int64_t size_ = 0, scaled_ = 0;
  Filter filter_ = Filter::bicubic;
  std::vector<float> mean_, deviation_;
  std::vector<std::string> labels_;
};

}  // namespace samples
