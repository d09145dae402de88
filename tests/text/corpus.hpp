// A text data set in a scratch directory.
#pragma once

#include <string>
#include <string_view>

#include "../io/scratch.hpp"

namespace testing {

struct Corpus : Scratch {
  Corpus(std::string_view train, std::string_view dev) {
    write_file(*this / "train.txt", train);
    write_file(*this / "dev.txt", dev);
  }

  [[nodiscard]] Outcome shell(const std::string& command) const {
    return run_shell("cd '" + path().string() + "' && " + command);
  }
};

inline std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace testing
