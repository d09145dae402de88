// Text to train a language model on.
#pragma once

#include <sinter/tensor.hpp>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace samples {

using Token = std::int64_t;
using Tokens = std::vector<Token>;

/// A file of UTF-8, plain or gzipped, without its byte order mark and with "\n" for every line ending.
std::string read_utf8(const std::filesystem::path& file);

/// The text that --data names: that file, or input.txt in that folder. The error says where to get some.
std::string read_corpus(const std::filesystem::path& given);

/// A token for each byte.
Tokens bytes_of(std::string_view text);

/// The tokens in rows of `context` + 1, each of which begins with the last of the row before. There must be
/// enough for `fewest` rows; `what` names the text in the error.
sinter::Tensor<Token> cut_into_windows(std::span<const Token> tokens, std::int64_t context,
                                       std::int64_t fewest, const std::string& what);

}  // namespace samples
