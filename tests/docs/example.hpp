// Running one of the manual's examples, and the headers that a function body there may rely on.
#pragma once

#undef NDEBUG  // An example's assertions count in every build type.

#include <sinter/sinter.hpp>

#include <doctest/doctest.h>

#include <cassert>
#include <cstdint>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

/// While one exists, `std::cout` writes to it.
class CapturedOutput {
 public:
  CapturedOutput() : original_(std::cout.rdbuf(&buffer_)) {}
  ~CapturedOutput() { std::cout.rdbuf(original_); }

  [[nodiscard]] std::string text() const { return buffer_.str(); }

 private:
  std::stringbuf buffer_;
  std::streambuf* original_;
};

/// The example starts from the random numbers of a new program, and must succeed and print `expected`.
inline void check_example(int (*example)(), const std::optional<std::string>& expected) {
  sinter::seed(0);
  const auto [status, printed] = [&] {
    const CapturedOutput output;
    const int result = example();
    return std::pair(result, output.text());
  }();
  CHECK(status == 0);
  if (expected) CHECK(printed == *expected);
}
