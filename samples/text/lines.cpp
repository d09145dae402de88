#include "lines.hpp"

#include <sinter/ir/error.hpp>

#include <algorithm>
#include <cstddef>
#include <initializer_list>

#include "common/flags.hpp"

namespace samples {
namespace {

namespace fs = std::filesystem;

/// Empty if there is none.
fs::path first_file(const fs::path& folder, std::initializer_list<const char*> stems) {
  std::error_code unreadable;
  for (const std::string stem : stems) {
    for (const char* extension : {".txt", ".txt.gz"}) {
      fs::path file = folder / (stem + extension);
      if (fs::is_regular_file(file, unreadable)) return file;
    }
  }
  return {};
}

}  // namespace

void Line::fail(const std::string& cause) const {
  throw DataError(sinter::ir::text('"', file.string(), "\", line ", number, ": ", cause));
}

std::vector<std::string_view> Line::words() const {
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(blanks); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(blanks, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(blanks, end);
  }
  return words;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 30;
  return sinter::ir::text('"', text.substr(0, longest), text.size() > longest ? "...\"" : "\"");
}

void for_each_line(const fs::path& file, const std::function<void(const Line&)>& visit) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  Stream stream(file);
  const std::string text = stream.read_all();
  std::string_view rest = text;

  bool is_empty = true;
  for (std::int64_t number = 1; !rest.empty(); ++number) {
    if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
    const Line line{file, number, rest.substr(0, rest.find_first_of("\r\n"))};
    rest.remove_prefix(line.text.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
    if (line.text.find('\0') != std::string_view::npos)
      line.fail("there is a NUL byte, as in UTF-16 or an archive. Save the text as UTF-8.");
    if (line.text.find_first_not_of(blanks) == std::string_view::npos) continue;
    is_empty = false;
    visit(line);
  }
  if (is_empty) stream.fail("has no sentences");
}

Splits find_splits(const fs::path& directory, const Source& source) {
  const std::string remedy = sinter::ir::text(
      "To get ", source.name, ", download train.txt and dev.txt from https://github.com/", source.repository,
      " (", source.benchmark_folder, ")\nand name their directory with --data.");
  if (directory.empty()) throw UsageError("--data is needed.\n" + remedy);
  for (const fs::path& folder : {directory, directory / source.folder, directory / source.benchmark_folder}) {
    Splits splits{first_file(folder, {"train", "ptb.train"}),
                  first_file(folder, {"dev", "valid", "ptb.valid"})};
    if (splits.train.empty()) continue;
    if (!splits.dev.empty()) return splits;
    throw DataError(sinter::ir::text('"', folder.string(), "\" has no dev.txt, plain or gzipped.\n", remedy));
  }
  throw DataError(
      sinter::ir::text('"', directory.string(), "\" has no train.txt, plain or gzipped.\n", remedy));
}

}  // namespace samples
