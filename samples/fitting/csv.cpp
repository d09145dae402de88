#include "csv.hpp"

#include <iconv.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "common/stream.hpp"
#include "numerals.hpp"

namespace samples::fitting {
namespace {

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
  std::string converted(3 * bytes.size(), '\0');
  char *from = bytes.data(), *to = converted.data();
  std::size_t unread = bytes.size(), room = converted.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return {};
  converted.resize(converted.size() - room);
  return converted;
}

/// Excel saves "Unicode text" as UTF-16 with a byte order mark, and plain "CSV" in a Windows code page.
std::string read_text(const std::filesystem::path& file) {
  Stream stream(file);
  const std::string bytes = stream.read_all();
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    stream.fail("is a workbook or an archive. Save the sheet as CSV");
  const bool is_wide = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::optional<std::string> text = to_utf8(bytes, is_wide ? "UTF-16" : "UTF-8");
  if (!text && !is_wide) text = to_utf8(bytes, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos)
    stream.fail("is not text in a known encoding. Save it as CSV, in UTF-8");
  return text->substr(text->starts_with("\uFEFF") ? 3 : 0);
}

/// RFC 4180, with any line ending. The delimiter ' ' stands for any run of blanks.
class Splitter {
 public:
  Splitter(std::string_view text, char delimiter)
      : rest_(text), blanks_(delimiter == '\t' ? " " : " \t"), ends_("\r\n") {
    ends_ += delimiter == ' ' ? blanks_ : std::string(1, delimiter);
  }

  std::vector<Row> rows(std::size_t most) {
    std::vector<Row> found;
    while (!rest_.empty() && found.size() < most) {
      Row row{line_, {}};
      for (bool has_more = true; has_more;) {
        skip(past_blanks(0));
        std::optional<std::string> cell = quoted_cell();
        row.cells.push_back(trimmed(cell ? *cell : skip(rest_.find_first_of(ends_))));
        has_more = !rest_.empty() && rest_[0] != '\r' && rest_[0] != '\n';
        skip(rest_.starts_with("\r\n") ? 2 : 1);
      }
      while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
      if (!row.cells.empty()) found.push_back(std::move(row));
    }
    return found;
  }

 private:
  static std::string trimmed(std::string_view cell) {
    for (std::size_t before = 0; std::exchange(before, cell.size()) != cell.size();) {
      for (const std::string_view blank : {" ", "\t", "\u00a0"}) {
        if (cell.starts_with(blank)) cell.remove_prefix(blank.size());
        if (cell.ends_with(blank)) cell.remove_suffix(blank.size());
      }
    }
    return std::string(cell);
  }

  [[nodiscard]] std::size_t past_blanks(std::size_t from) const {
    return rest_.find_first_not_of(blanks_, from);
  }

  std::string_view skip(std::size_t count) {
    const std::string_view skipped = rest_.substr(0, count);
    for (std::size_t i = 0; i < skipped.size(); ++i)
      line_ += rest_[i] == '\n' || (rest_[i] == '\r' && rest_.substr(i, 2) != "\r\n") ? 1 : 0;
    rest_.remove_prefix(skipped.size());
    return skipped;
  }

  /// A quote that is not closed at the end of a cell is an ordinary character, so it cannot swallow rows.
  std::optional<std::string> quoted_cell() {
    if (!rest_.starts_with('"')) return {};
    std::string cell;
    for (std::size_t i = 1; i < rest_.size(); ++i) {
      const bool is_quote = rest_[i] == '"';
      if (is_quote) ++i;
      if (is_quote && !rest_.substr(i).starts_with('"')) {
        const std::size_t end = rest_.find_first_of(ends_, i);
        if (past_blanks(i) < end) return {};
        skip(end);
        return cell;
      }
      cell += rest_[i];
    }
    return {};
  }

  std::string_view rest_;
  std::string blanks_, ends_;
  std::int64_t line_ = 1;
};

std::ptrdiff_t numerals_in(const Row& row) {
  return std::count_if(row.cells.begin(), row.cells.end(), is_numeral);
}

/// A spreadsheet's errors, such as #DIV/0!, begin like a comment.
bool is_comment(const Row& row) {
  return row[0].starts_with('#') && (row[0] == "#" || row[0][1] == ' ' || numerals_in(row) == 0);
}

/// Prose has spaces and numbers too, so a row that spaces part must be all numbers.
bool looks_like_data(const Row& row, char delimiter) {
  return !is_comment(row) &&
         numerals_in(row) >= (delimiter == ' ' ? std::max<std::ptrdiff_t>(std::ssize(row.cells), 2) : 2);
}

/// The comma comes last, because "1,5;2,5" falls into numbers at its commas too.
char find_delimiter(std::string_view text) {
  constexpr std::string_view delimiters = "\t;| ,";
  constexpr std::size_t sampled_rows = 1000;
  std::vector<std::ptrdiff_t> scores;
  for (const char delimiter : delimiters) {
    const std::vector<Row> rows = Splitter(text, delimiter).rows(sampled_rows);
    scores.push_back(std::count_if(rows.begin(), rows.end(),
                                   [&](const Row& row) { return looks_like_data(row, delimiter); }));
  }
  const std::ptrdiff_t best = *std::max_element(scores.begin(), scores.end());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (2 * scores[i] > best) return delimiters[i];
  }
  return ',';
}

/// Drops what introduces the names in "# x y" and "Data: y x".
void drop_label(Row& heading, char delimiter) {
  std::string& first = heading.cells[0];
  if (delimiter == ' ' && (first == "#" || first.ends_with(':'))) {
    heading.cells.erase(heading.cells.begin());
  } else if (first.size() > 1) {
    first.erase(0, first.find_first_not_of("# "));
  }
}

}  // namespace

Csv::Csv(const std::filesystem::path& file) : path(file) {
  const std::string text = read_text(file);
  delimiter = find_delimiter(text);
  rows = Splitter(text, delimiter).rows(SIZE_MAX);
  if (rows.empty()) throw DataError('"' + file.string() + "\" is empty. Give it a row for each point.");

  auto first =
      std::find_if(rows.begin(), rows.end(), [&](const Row& row) { return looks_like_data(row, delimiter); });
  if (first == rows.end()) {
    fail(rows.back(),
         "neither this row nor any other has two numbers. Put x and y in columns of their own, as plain "
         "numbers, parted by commas, semicolons or tabs.");
  }
  // Rows with a number just above are damaged data, to be reported and not passed over.
  while (first != rows.begin() && !is_comment(first[-1]) && numerals_in(first[-1]) > 0 && delimiter != ' ')
    --first;
  std::copy_if(rows.begin(), first, std::back_inserter(headings),
               [](const Row& row) { return row.cells.size() > 1; });
  for (Row& heading : headings) drop_label(heading, delimiter);
  rows.erase(rows.begin(), first);
  std::erase_if(rows, is_comment);
}

void Csv::fail(const Row& row, const std::string& cause) const {
  throw DataError(sinter::ir::text('"', path.string(), "\", line ", row.line, ": ", cause));
}

}  // namespace samples::fitting
