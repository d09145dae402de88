#include "numerals.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>

namespace samples::fitting {
namespace {

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

bool drop_any_of(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    return true;
  }
  return false;
}

bool drop_ending(std::string_view& text, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    if (!text.ends_with(ending)) continue;
    text.remove_suffix(ending.size());
    return true;
  }
  return false;
}

/// Takes off the sign, and what a cell's format adds: a currency, a percent sign, or an accountant's
/// brackets. Returns what the digits must be divided by.
double undress(std::string_view& cell) {
  const std::initializer_list<std::string_view> currencies = {"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9"},
                                                blanks = {" ", "\u00a0", "\u202f"};
  const auto drop_currency = [&] {
    if (!drop_any_of(cell, currencies)) return false;
    while (drop_any_of(cell, blanks)) continue;
    return true;
  };
  bool has_format = drop_currency();
  // "(1)" is more likely to head a column.
  const bool is_owed = cell.size() > 4 && cell.starts_with('(') && cell.ends_with(')');
  if (is_owed) cell = cell.substr(1, cell.size() - 2);
  const bool is_negative = is_owed || drop_any_of(cell, {"-", "\u2212"});
  if (!is_negative) drop_any_of(cell, {"+"});
  has_format = has_format || drop_currency();
  const bool is_percent = !has_format && drop_ending(cell, {"%"});
  if (is_percent || (!has_format && drop_ending(cell, currencies))) drop_ending(cell, blanks);
  return (is_negative ? -1 : 1) * (is_percent ? 100 : 1);
}

}  // namespace

std::optional<double> read_numeral(std::string_view cell, char mark) {
  const double divisor = undress(cell);
  std::string plain(cell.substr(0, leading_digits(cell)));
  cell.remove_prefix(plain.size());
  const bool may_be_grouped = !plain.empty() && plain.size() <= 3 && plain[0] != '0';
  while (may_be_grouped &&
         drop_any_of(cell, {mark == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"})) {
    if (leading_digits(cell) != 3) return {};
    plain += cell.substr(0, 3);
    cell.remove_prefix(3);
  }
  if (cell.starts_with(mark)) {
    // A comma with no digit on one side is more likely to part two cells.
    if (mark == ',' && (plain.empty() || leading_digits(cell.substr(1)) == 0)) return {};
    plain += '.';
    cell.remove_prefix(1);
  } else if (plain.empty() || cell.starts_with('.')) {
    return {};
  }
  plain += cell;

  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc() || end != plain.data() + plain.size() || !std::isfinite(value)) return {};
  return value / divisor;
}

bool is_numeral(std::string_view cell) { return read_numeral(cell, '.') || read_numeral(cell, ','); }

}  // namespace samples::fitting
