// Splits a table of numbers into cells, whatever its encoding and its delimiter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace samples::fitting {

struct Row {
  std::int64_t line;               ///< Where it begins, from 1.
  std::vector<std::string> cells;  ///< UTF-8, unquoted and trimmed. The last is not empty.

  /// Empty beyond the last.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

struct Csv {
  /// Throws a `DataError` unless some row has two numbers. The file may be gzipped.
  explicit Csv(const std::filesystem::path& file);

  /// Throws a `DataError` that names the row's line.
  [[noreturn]] void fail(const Row& row, const std::string& cause) const;

  std::filesystem::path path;
  char delimiter = ',';
  std::vector<Row> headings;  ///< The rows of words above the data: titles, names and units.
  std::vector<Row> rows;      ///< Without those that are blank, or comments.
};

}  // namespace samples::fitting
