// Finds the files of a text data set, and reads them a line at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/stream.hpp"

namespace samples {

struct Line {
  const std::filesystem::path& file;
  std::int64_t number;    ///< From 1, counting blank lines.
  std::string_view text;  ///< Not blank, and without its ending.

  /// Throws a `DataError` that names this line.
  [[noreturn]] void fail(const std::string& cause) const;
  [[nodiscard]] std::vector<std::string_view> words() const;
};

/// What parts words. No other space does: the treebank has words with a no-break space in them.
constexpr std::string_view blanks = " \t";

/// `text` in quotes for a message, cut short if it is long.
std::string excerpt(std::string_view text);

/// Visits each line that is not blank; there must be one. The file may be gzipped, whatever its name says.
void for_each_line(const std::filesystem::path& file, const std::function<void(const Line&)>& visit);

/// Where a data set comes from, and what its folder is called there and elsewhere.
struct Source {
  std::string name, folder, benchmark_folder;
  std::string repository = "neulab/dynet-benchmark";
};

struct Splits {
  std::filesystem::path train, dev;
};

/// Looks in `directory`, and in the set's usual folders below it. The error says where to get the set.
Splits find_splits(const std::filesystem::path& directory, const Source& source);

}  // namespace samples
