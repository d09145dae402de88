// Telling UTF-8 from other bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace samples {

/// How many bytes at the start are whole, valid characters.
std::size_t valid_utf8_length(std::string_view bytes);

/// Makes text of bytes that come in pieces, which may end within a character. What is not UTF-8 becomes
/// U+FFFD, as in Python's `errors="replace"`.
class Utf8Decoder {
 public:
  /// The characters that these bytes complete.
  std::string add(std::string_view bytes);
  /// What stands for a character that was never completed, if there is one.
  std::string finish();

 private:
  std::string unfinished_;
};

}  // namespace samples
