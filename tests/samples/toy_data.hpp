// A small data set in Fashion-MNIST's form, and a way to run a sample on it.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "../io/scratch.hpp"

namespace testing {

inline std::string idx(std::initializer_list<std::uint32_t> shape, const std::string& elements) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const std::uint32_t extent : shape) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + elements;
}

/// Each image is dim noise but for two bright rows, which tell its class.
struct ToyData : Scratch {
  explicit ToyData(std::uint32_t to_train = 64, std::uint32_t to_test = 20) {
    write_split("train", to_train);
    write_split("t10k", to_test);
  }

  /// `words` are a sample's name and flags.
  static std::string command(std::string words) {
    return "'" SAMPLES "'/" + words.insert(words.find(' '), " --data .");
  }

  [[nodiscard]] Outcome run(const std::string& words) const {
    return run_shell("cd '" + path().string() + "' && " + command(words));
  }
  [[nodiscard]] Outcome mlp(const std::string& flags) const { return run("mlp --batch 16 " + flags); }

 private:
  void write_split(const std::string& split, std::uint32_t count) const {
    std::mt19937 random(count);
    std::string images, labels;
    for (std::uint32_t i = 0; i < count; ++i) {
      labels += static_cast<char>(i % 10);
      for (std::uint32_t pixel = 0; pixel < 28 * 28; ++pixel)
        images += static_cast<char>(random() % 32 + (pixel / 56 == i % 10 ? 224 : 0));
    }
    write_file(*this / (split + "-images-idx3-ubyte"), idx({count, 28, 28}, images));
    write_file(*this / (split + "-labels-idx1-ubyte"), idx({count}, labels));
  }
};

}  // namespace testing
