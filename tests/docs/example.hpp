// Running one of the manual's examples, and the headers that a function body there may rely on.
#pragma once

#undef NDEBUG  // An example's assertions count in every build type.

#include "../io/scratch.hpp"

#include <sinter/io.hpp>
#include <sinter/sinter.hpp>

#include <doctest/doctest.h>

#include <cassert>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

// An example may show a result without using it.
#pragma GCC diagnostic ignored "-Wunused-result"
#pragma GCC diagnostic ignored "-Wunused-value"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

/// What a new program would find, in an empty folder. Whatever the example sets is put back afterwards.
class FreshStart {
 public:
  FreshStart() {
    format_.copyfmt(std::cout);
    std::filesystem::current_path(scratch_.path());
    sinter::seed(0);
  }

  ~FreshStart() {
    sinter::set_default_device(device_);
    sinter::set_deterministic(is_deterministic_);
    sinter::set_tf32(is_tf32_allowed_);
    sinter::set_batching(is_batching_);
    sinter::set_nan_checking(is_nan_checking_);
    std::filesystem::current_path(folder_);
    std::cout.rdbuf(output_);
    std::cout.copyfmt(format_);
  }

  [[nodiscard]] std::string printed() const { return printed_.str(); }

 private:
  testing::Scratch scratch_;
  std::filesystem::path folder_ = std::filesystem::current_path();
  sinter::Device device_ = sinter::default_device();
  bool is_deterministic_ = sinter::is_deterministic(), is_tf32_allowed_ = sinter::is_tf32_allowed();
  bool is_batching_ = sinter::is_batching(), is_nan_checking_ = sinter::is_nan_checking();
  std::ostringstream format_;
  std::stringbuf printed_;
  std::streambuf* output_ = std::cout.rdbuf(&printed_);
};

inline doctest::skip cuda_only() {
  return doctest::skip(sinter::default_device().kind() != sinter::Device::Kind::cuda);
}

/// The example must succeed, and print `expected`.
inline void check_example(int (*example)(), const std::optional<std::string>& expected) {
  const auto [status, printed] = [&] {
    const FreshStart start;
    const int result = example();
    return std::pair(result, start.printed());
  }();
  CHECK(status == 0);
  if (expected) CHECK(printed == *expected);
}
