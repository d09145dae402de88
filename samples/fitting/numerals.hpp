// Numbers as spreadsheets in different countries write them.
#pragma once

#include <optional>
#include <string_view>

namespace samples::fitting {

/// The finite number that `cell` is, if `mark` ('.' or ',') comes before its decimals. The other of the two,
/// a space or an apostrophe may part its thousands. It may be formatted as money, or as a percentage: "5%" is
/// 0.05.
std::optional<double> read_numeral(std::string_view cell, char mark);

/// Whether it is a number with either mark.
bool is_numeral(std::string_view cell);

}  // namespace samples::fitting
