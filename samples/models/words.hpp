// The first step of GPT-2's tokenizer.
#pragma once

#include <string_view>
#include <vector>

namespace samples {

/// Cuts UTF-8 into contractions, and runs of letters, of digits, of other signs and of white space. A run
/// takes along one space before it. No token crosses from one to the next.
std::vector<std::string_view> split_into_words(std::string_view text);

}  // namespace samples
