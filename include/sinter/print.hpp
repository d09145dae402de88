// Printing tensors, and explaining expressions.
#pragma once

#include <sinter/elementwise.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

namespace sinter {
namespace detail {

/// Nested brackets with aligned columns. Of a large tensor only the edges are shown.
class Printer {
 public:
  Printer(const Shape& shape, std::function<std::string(std::int64_t)> element)
      : shape_(shape), element_(std::move(element)) {
    print(0, 0);  // Once to find the widest element.
    text_.clear();
    print(0, 0);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static constexpr std::int64_t edge = 3, most_elements = 1000;

  void print(int axis, std::int64_t outer) {
    if (axis == shape_.rank()) {
      const std::string element = element_(outer);
      width_ = std::max(width_, element.size());
      text_.append(width_ - element.size(), ' ').append(element);
      return;
    }
    const auto breaks = static_cast<std::size_t>(shape_.rank() - 1 - axis);
    const std::string separator = ',' + std::string(breaks, '\n') +
                                  std::string(breaks > 0 ? static_cast<std::size_t>(axis) + 1 : 1, ' ');
    const std::int64_t extent = shape_.elements() == 0 ? 0 : shape_[axis];
    text_ += '[';
    for (std::int64_t i = 0; i < extent; ++i) {
      if (i > 0) text_ += separator;
      if (i == edge && extent > 2 * edge && shape_.elements() > most_elements) {
        text_ += "..." + separator;
        i = extent - edge;
      }
      print(axis + 1, outer * extent + i);
    }
    text_ += ']';
  }

  const Shape& shape_;
  std::function<std::string(std::int64_t)> element_;
  std::string text_;
  std::size_t width_ = 0;
};

}  // namespace detail

/// Prints the elements, formatting numbers as the stream does.
template <detail::TensorLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  const auto elements = x.to_vector();
  const auto format = [&](std::int64_t i) {
    std::ostringstream text;
    text.flags(out.flags() | std::ios::boolalpha);
    text.precision(out.precision());
    text << std::conditional_t<std::is_same_v<detail::ElementOf<X>, std::uint8_t>, int, detail::ElementOf<X>>(
        elements[static_cast<std::size_t>(i)]);
    return text.str();
  };
  return out << detail::Printer(x.shape(), format).text();
}

/// An expression's formula, and the kernels and library calls that would compute it. Runs nothing.
template <detail::TensorLike X>
std::string explain(const X& x) {
  if constexpr (requires { x.explanation(); }) {
    return x.explanation();
  } else {
    return cast<detail::ElementOf<X>>(x).explanation();
  }
}

}  // namespace sinter
