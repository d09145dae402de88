// Pieces of text that the reports share.
#pragma once

#include <sinter/ir/print.hpp>
#include <sinter/runtime/cell.hpp>

#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::runtime {

using Lines = std::vector<std::string>;

/// As "float32 (2, 3)".
inline std::string type_text(ir::DType dtype, const Shape& shape) {
  return ir::text(ir::name_of(dtype), ' ', shape);
}

/// The value as it would be written in a formula, if it is a C++ number or, if `any_scalar`, a scalar that
/// the host knows.
inline std::optional<std::string> number_text(const ValueRef& value, bool any_scalar = false) {
  const Cell& cell = cell_of(value);
  if (cell.trace != 0 || cell.is_pending() || cell.storage.block) return std::nullopt;
  if (!cell.is_portable && !(any_scalar && cell.shape.empty())) return std::nullopt;
  return ir::shortest(cell.dtype, cell.storage.fill);
}

inline std::string counted(std::size_t count, std::string_view noun) {
  return ir::text(count, ' ', noun, count == 1 ? "" : "s");
}

inline std::string with_decimals(double value, int decimals) {
  return ir::text(std::fixed, std::setprecision(decimals), value);
}

inline std::string indented(const Lines& lines) {
  std::string all;
  for (const std::string& line : lines) all += "  " + line + '\n';
  return all;
}

/// The rows, in columns. `alignments` has an 'l' or an 'r' for each.
inline Lines in_columns(const std::vector<Lines>& rows, std::string_view alignments) {
  std::vector<std::size_t> widths(alignments.size());
  for (const Lines& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  Lines lines;
  for (const Lines& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += alignments[i] == 'r' ? ir::text(padding, row[i], "  ") : ir::text(row[i], padding, "  ");
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

/// For use between the quotes of JSON or of Graphviz.
inline std::string escaped(std::string_view raw) {
  std::string safe;
  for (const char c : raw) {
    if (c == '"' || c == '\\') safe += '\\';
    safe += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return safe;
}

}  // namespace sinter::runtime
