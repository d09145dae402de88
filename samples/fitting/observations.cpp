#include "observations.hpp"

#include <strings.h>

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "common/flags.hpp"
#include "common/stream.hpp"
#include "csv.hpp"
#include "numerals.hpp"

namespace samples::fitting {
namespace {

using sinter::ir::text;

struct Column {
  std::size_t index;
  std::string name;
};

std::string in_quotes(std::string_view cell) {
  constexpr std::size_t longest = 40;
  return text('"', cell.substr(0, longest), cell.size() > longest ? "...\"" : "\"");
}

bool is_same_word(const std::string& a, const std::string& b) {
  return ::strcasecmp(a.c_str(), b.c_str()) == 0;
}

std::size_t width_of(const std::vector<Row>& rows) {
  std::size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row.cells.size());
  return width;
}

bool is_unit(const std::string& cell) {
  const auto usual = {"-",  "s", "ms", "sec", "min", "h",  "hr", "days", "m",  "mm", "cm",  "nm",
                      "km", "g", "kg", "mg",  "V",   "mV", "mA", "K",    "Hz", "Pa", "kPa", "mL"};
  return cell.starts_with('(') || cell.starts_with('[') || cell.find_first_of("/%") != std::string::npos ||
         cell.starts_with("\u00b0") || cell.starts_with("\u00b5") ||
         std::find(usual.begin(), usual.end(), cell) != usual.end();
}

/// The last row above the data, unless that gives the units of the one before it. Null if there is none.
const Row* row_of_names(const std::vector<Row>& headings) {
  if (headings.empty()) return nullptr;
  const Row& last = headings.back();
  const auto units = std::count_if(last.cells.begin(), last.cells.end(), is_unit);
  if (headings.size() == 1 || units == 0) return &last;
  const Row& above = headings.end()[-2];
  return above.line + 1 == last.line && above.cells.size() >= last.cells.size() ? &above : &last;
}

class Columns {
 public:
  explicit Columns(const Csv& csv) : csv_(csv), width_(width_of(csv.rows)) {}

  [[nodiscard]] std::optional<Column> named(const std::string& name) const {
    for (auto row = csv_.headings.rbegin(); row != csv_.headings.rend(); ++row) {
      if (csv_.delimiter == ' ' && row->cells.size() != width_) continue;  // Prose.
      for (const bool is_exact : {true, false}) {
        for (std::size_t i = 0; i < row->cells.size(); ++i) {
          if (is_exact ? row->cells[i] == name : is_same_word(row->cells[i], name))
            return Column{i, row->cells[i]};
        }
      }
    }
    return {};
  }

  [[nodiscard]] Column asked_for(const char* flag, const std::string& word) const {
    if (const std::optional<Column> column = named(word)) return *column;
    std::string names;
    for (std::size_t i = 0; i < width_; ++i) {
      if (word == text(i + 1)) return at(i);
      if (!heading(i).empty()) names += (names.empty() ? ", or one of " : ", ") + in_quotes(heading(i));
    }
    throw UsageError(
        text("--", flag, " is \"", word, "\". Give a column's number from 1 to ", width_, names, '.'));
  }

  /// Those whose cells are mostly numbers, with any that only counts the rows last.
  [[nodiscard]] std::vector<Column> numeric() const {
    std::vector<Column> found;
    for (std::size_t i = 0; i < width_; ++i) {
      std::size_t filled = 0, numerals = 0;
      for (const Row& row : csv_.rows) {
        filled += row[i].empty() ? 0U : 1U;
        numerals += is_numeral(row[i]) ? 1U : 0U;
      }
      if (numerals > 0 && 2 * numerals >= filled) found.push_back(at(i));
    }
    if (found.size() > 2 && is_row_number(found[0].index))
      std::rotate(found.begin(), found.begin() + 1, found.end());
    return found;
  }

 private:
  [[nodiscard]] std::string heading(std::size_t index) const {
    const Row* names = row_of_names(csv_.headings);
    if (names == nullptr || (csv_.delimiter == ' ' && names->cells.size() != width_)) return {};
    return std::string((*names)[index]);
  }

  [[nodiscard]] Column at(std::size_t index) const {
    return {index, heading(index).empty() ? text("column ", index + 1) : heading(index)};
  }

  /// pandas and R leave the heading of their row numbers empty.
  [[nodiscard]] bool is_row_number(std::size_t index) const {
    const auto names = {"", "#", "id", "index", "no", "no.", "row"};
    return !heading(index + 1).empty() && std::any_of(names.begin(), names.end(), [&](const char* name) {
      return is_same_word(heading(index), name);
    });
  }

  const Csv& csv_;
  std::size_t width_;
};

/// One cell such as "0,5" or "1,234.5" settles the mark. With only the likes of "1,234", the delimiter may.
char find_decimal_mark(const Csv& csv, std::initializer_list<std::size_t> columns) {
  const Row* doubtful_row = nullptr;
  std::string_view doubtful;
  std::int64_t points = 0, commas = 0;
  const char usual = csv.delimiter == ';' ? ',' : '.';
  for (const Row& row : csv.rows) {
    for (const std::size_t column : columns) {
      const auto with_point = read_numeral(row[column], '.'), with_comma = read_numeral(row[column], ',');
      points += with_point && !with_comma ? 1 : 0;
      commas += with_comma && !with_point ? 1 : 0;
      if (doubtful_row == nullptr && with_point != with_comma &&
          row[column].find(usual) == std::string_view::npos) {
        doubtful_row = &row;
        doubtful = row[column];
      }
    }
  }
  if (points + commas > 0) return commas > points ? ',' : '.';
  if (doubtful_row == nullptr) return usual;
  csv.fail(*doubtful_row, text(in_quotes(doubtful),
                               " may have decimals or thousands. Say which mark comes before "
                               "decimals, with --decimal point or --decimal comma."));
}

double read_cell(const Csv& csv, const Row& row, const Column& column, char mark) {
  const std::string_view cell = row[column.index];
  if (const std::optional<double> value = read_numeral(cell, mark)) return *value;
  const std::string where =
      column.name.starts_with("column ") ? column.name : "column " + in_quotes(column.name);
  if (cell.empty()) csv.fail(row, where + " is empty. Fill it in, or delete the row.");
  if (is_numeral(cell)) {
    csv.fail(row, text(in_quotes(cell), " in ", where, " does not fit the decimal ",
                       mark == '.' ? "point" : "comma",
                       ". Write all numbers alike, or choose the mark with --decimal."));
  }
  csv.fail(row, text(in_quotes(cell), " in ", where,
                     " is not a finite number. Write a plain number, with no unit, or "
                     "delete the row."));
}

/// A delimiter within a number would shift the cells after it, and leave numbers in the wrong columns.
void require_even_rows(const Csv& csv) {
  const std::size_t named = csv.delimiter == ' ' ? 0 : width_of(csv.headings);
  std::vector<std::size_t> widths(csv.rows.size());
  std::transform(csv.rows.begin(), csv.rows.end(), widths.begin(),
                 [](const Row& row) { return row.cells.size(); });
  std::sort(widths.begin(), widths.end());
  const std::size_t width = named > 0 ? named : widths[widths.size() / 2];
  for (const Row& row : csv.rows) {
    if (row.cells.size() <= width || !is_numeral(row[width])) continue;
    csv.fail(row, text("there are ", row.cells.size(), " cells, but the table has ", width,
                       " columns. Give each column "
                       "a heading, and put quotes around a cell with a '",
                       csv.delimiter, "' in it."));
  }
}

}  // namespace

Observations Observations::thinned(std::size_t count) const {
  if (x.size() <= count) return *this;
  Observations few{std::vector<double>(count), std::vector<double>(count)};
  for (std::size_t i = 0; i < count; ++i) {
    few.x[i] = x[i * x.size() / count];
    few.y[i] = y[i * x.size() / count];
  }
  return few;
}

Observations read_observations(const std::filesystem::path& file, const Reading& reading) {
  const Csv csv(file);
  require_even_rows(csv);
  const Columns columns(csv);
  std::optional<Column> x, y;
  if (!reading.x.empty()) x = columns.asked_for("x-column", reading.x);
  if (!reading.y.empty()) y = columns.asked_for("y-column", reading.y);
  if (x && y && x->index == y->index)
    throw UsageError("--x-column and --y-column are the same column. Name two.");

  const auto is_taken = [&](const Column& c) {
    return (x && x->index == c.index) || (y && y->index == c.index);
  };
  if (const auto column = columns.named("x"); !x && column && !is_taken(*column)) x = column;
  if (const auto column = columns.named("y"); !y && column && !is_taken(*column)) y = column;
  bool had_choice = false;
  for (const Column& column : x&& y ? std::vector<Column>() : columns.numeric()) {
    if (is_taken(column)) continue;
    had_choice = x && y;
    if (!had_choice) (x ? y : x) = column;
  }
  if (!x || !y)
    csv.fail(csv.rows[0],
             "fewer than two columns are mostly numbers. Choose them with --x-column and --y-column.");

  const char mark =
      reading.decimal_mark != 0 ? reading.decimal_mark : find_decimal_mark(csv, {x->index, y->index});
  Observations data{{}, {}, x->name, y->name, had_choice};
  for (const Row& row : csv.rows) {
    if (row[x->index].empty() && row[y->index].empty()) continue;  // Other columns are longer.
    data.x.push_back(read_cell(csv, row, *x, mark));
    data.y.push_back(read_cell(csv, row, *y, mark));
  }
  return data;
}

}  // namespace samples::fitting
