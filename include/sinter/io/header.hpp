// The header of a safetensors file: eight bytes that give its length, then JSON that says where each tensor
// lies in the data after it.
#pragma once

#include <sinter/io/elements.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

namespace sinter::detail {

struct StoredTensor {
  std::string type;  ///< As the file spells it. It may be one that Sinter lacks.
  Shape shape;
  std::uint64_t begin = 0, end = 0;  ///< From the start of the data.

  [[nodiscard]] const StoredType* known_type() const { return find_type(&StoredType::safetensors, type); }

  /// The type as Sinter's messages name it.
  [[nodiscard]] std::string type_name() const {
    return known_type() != nullptr ? std::string(known_type()->name) : type;
  }

  [[nodiscard]] Shape shape_as(bool transposed) const {
    Shape result = shape;
    if (transposed) std::reverse(result.begin(), result.end());
    return result;
  }
};

struct Header {
  static constexpr std::uint64_t length_bytes = 8;
  static constexpr std::uint64_t longest = 100'000'000;  ///< The format's limit.
  static constexpr const char* metadata_key = "__metadata__";

  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::uint64_t data_start = 0;
};

}  // namespace sinter::detail
