// Laying numbers out as text.
#pragma once

#include <sinter/ir/shape.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <ios>
#include <string>
#include <utility>
#include <vector>

namespace sinter::detail {

/// Whether finite numbers are too large, too small or too far apart for one column of plain decimals.
template <class T>
bool needs_exponents(const std::vector<T>& numbers) {
  T smallest = 1e8, largest = 0;
  for (const T number : numbers) {
    if (number == 0 || !std::isfinite(number)) continue;
    smallest = std::min(smallest, std::abs(number));
    largest = std::max(largest, std::abs(number));
  }
  return largest >= T{1e8} || smallest < static_cast<T>(1e-4) || largest > 1000 * smallest;
}

/// A finite number's text, in the parts that are aligned.
struct Decimal {
  /// With `digits` decimals, or with as few as identify the number if that is not given.
  template <class T, class... Digits>
  Decimal(T number, std::chars_format format, Digits... digits) {
    std::string text(400, '\0');  // The longest double has 326 characters.
    const char* end = std::to_chars(text.data(), text.data() + text.size(), number, format, digits...).ptr;
    text.resize(static_cast<std::size_t>(end - text.data()));
    const std::size_t e = std::min(text.find('e'), text.size()), point = std::min(text.find('.'), e);
    whole = text.substr(0, point);
    if (point < e) fraction = text.substr(point + 1, e - point - 1);
    exponent = text.substr(e);
  }

  std::string whole, fraction, exponent;
};

/// The numbers' texts, whose points line up once they are aligned to the right.
template <class T>
std::vector<std::string> aligned_decimals(const std::vector<T>& numbers, const std::ios_base& style) {
  const std::ios_base::fmtflags field = style.flags() & std::ios_base::floatfield;
  const bool is_exact = field == std::ios_base::fixed || field == std::ios_base::scientific;
  const bool has_exponents = is_exact ? field == std::ios_base::scientific : needs_exponents(numbers);
  const auto format = has_exponents ? std::chars_format::scientific : std::chars_format::fixed;
  const int precision = static_cast<int>(std::clamp<std::streamsize>(style.precision(), 0, 64));
  const auto decimal = [&](T number) {
    Decimal shortest(number, format), rounded(number, format, precision);
    if (is_exact) return rounded;
    rounded.fraction.erase(rounded.fraction.find_last_not_of('0') + 1);
    return std::cmp_less_equal(shortest.fraction.size(), precision) ? shortest : rounded;
  };

  std::size_t places = 0, exponent_size = 0;
  for (const T number : numbers) {
    if (!std::isfinite(number)) continue;
    const Decimal parts = decimal(number);
    places = std::max(places, parts.fraction.size());
    exponent_size = std::max(exponent_size, parts.exponent.size());
  }
  std::vector<std::string> cells;
  for (const T number : numbers) {
    if (!std::isfinite(number)) {
      cells.emplace_back(std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
      continue;
    }
    Decimal parts = decimal(number);
    parts.fraction.resize(places, has_exponents ? '0' : ' ');
    if (has_exponents) parts.exponent.insert(2, exponent_size - parts.exponent.size(), '0');
    cells.push_back(parts.whole + '.' + parts.fraction + parts.exponent);
  }
  return cells;
}

/// Nested brackets, with aligned columns and wrapped rows.
class Printer {
 public:
  /// How many entries a summary shows at each end of an axis.
  static constexpr std::int64_t edge = 3;

  static bool summarises(const Shape& shape) { return shape.elements() > 1000; }

  /// `cells` are the elements to show, in row-major order.
  Printer(Shape shape, std::vector<std::string> cells) : shape_(std::move(shape)), cells_(std::move(cells)) {
    for (const std::string& cell : cells_) width_ = std::max(width_, cell.size());
    print(0);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static constexpr std::size_t line_width = 75;

  void print(int axis) {
    if (axis == shape_.rank()) {
      const std::string& cell = cells_[next_++];
      text_.append(width_ - cell.size(), ' ').append(cell);
      return;
    }
    const bool has_gap = summarises(shape_) && shape_[axis] > 2 * edge;
    const std::int64_t entries = cells_.empty() ? 0 : has_gap ? 2 * edge + 1 : shape_[axis];
    text_ += '[';
    for (std::int64_t i = 0; i < entries; ++i) {
      if (i > 0) separate(axis);
      if (has_gap && i == edge) {
        text_ += "...";
      } else {
        print(axis + 1);
      }
    }
    text_ += ']';
  }

  void separate(int axis) {
    text_ += ',';
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    const auto inner_axes = static_cast<std::size_t>(shape_.rank() - 1 - axis);
    if (inner_axes == 0 && column + width_ + 2 <= line_width) {
      text_ += ' ';
    } else {
      text_.append(std::max<std::size_t>(inner_axes, 1), '\n')
          .append(static_cast<std::size_t>(axis) + 1, ' ');
    }
  }

  Shape shape_;
  std::vector<std::string> cells_;
  std::string text_;
  std::size_t width_ = 0, next_ = 0;
};

}  // namespace sinter::detail
