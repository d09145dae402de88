// Chooses two columns of a CSV file, and reads their numbers.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace samples::fitting {

struct Observations {
  std::vector<double> x, y;
  std::string x_name{}, y_name{};  ///< Their headings, or else "column 1" and the like.
  bool had_choice = false;         ///< A column was taken for its place alone, and there were others.

  /// At most `count` of them, evenly spread.
  [[nodiscard]] Observations thinned(std::size_t count) const;
};

/// What the user has said about a file. Anything left empty is found from its content.
struct Reading {
  std::string x{}, y{};  ///< A heading, or a column's number from 1.
  char decimal_mark = 0;
};

/// Throws a `DataError` that names the line of a bad row, or a `UsageError` for a column that is not there.
Observations read_observations(const std::filesystem::path& file, const Reading& reading = {});

}  // namespace samples::fitting
