// Reads IDX files, the format of MNIST and its relatives.
#pragma once

#include <sinter/ir/shape.hpp>

#include <cstdint>
#include <filesystem>
#include <vector>

#include "stream.hpp"

namespace samples {

struct ByteArray {
  sinter::Shape shape;
  std::vector<std::uint8_t> elements;
};

/// Reads a file of unsigned bytes, plain or gzipped whatever its name says.
ByteArray read_idx(const std::filesystem::path& path);

}  // namespace samples
