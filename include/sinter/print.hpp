// Printing tensors.
#pragma once

#include <sinter/detail/printer.hpp>
#include <sinter/views.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// What a summary shows of `x`. It is cut out on the device, so that the rest need not be downloaded.
template <class T>
Tensor<T> edges_of(Tensor<T> x) {
  constexpr std::int64_t edge = Printer::edge;
  while (true) {
    const std::int64_t* longest = std::max_element(x.shape().begin(), x.shape().end());
    if (*longest <= 2 * edge) return x;
    const std::int64_t axis = longest - x.shape().begin();
    x = concat(std::vector<Tensor<T>>{slice(x, axis, 0, edge), slice(x, axis, -edge, INT64_MAX)}, axis);
  }
}

/// Unless `style` fixes the decimals, a half shows only as many digits as identify it: 0.1, not 0.100098.
template <class T>
ir::Widened<T> as_printed(T number, const std::ios_base& style) {
  if constexpr (ir::Half<T>) {
    const float exact = number;
    // Whole numbers keep their digits, or 65504 would show as 65500.
    const bool is_shown_whole = std::abs(exact) < 1e8F && exact == std::trunc(exact);
    if ((style.flags() & std::ios_base::floatfield) != 0 || is_shown_whole) return exact;
    for (int decimals = 0; decimals < std::numeric_limits<T>::max_digits10; ++decimals) {
      char text[16];
      float shorter = exact;
      std::from_chars(text,
                      std::to_chars(text, std::end(text), exact, std::chars_format::scientific, decimals).ptr,
                      shorter);
      if (T(shorter) == number) return shorter;
    }
  }
  return number;
}

}  // namespace detail

/// Prints the elements as NumPy does, with decimal points aligned, and of a large tensor only the edges. The
/// stream's precision limits the decimals, and `std::fixed` and `std::scientific` fix their number.
template <detail::TensorLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  using T = detail::ElementOf<X>;
  const Tensor<T> shown = detail::Printer::summarises(x.shape()) ? detail::edges_of<T>(x) : Tensor<T>(x);
  const std::vector<T> elements = shown.to_vector();
  std::vector<std::string> cells;
  if constexpr (ir::Floating<T>) {
    std::vector<ir::Widened<T>> numbers;
    numbers.reserve(elements.size());
    for (const T element : elements) numbers.push_back(detail::as_printed(element, out));
    if (x.rank() == 0) return out << numbers[0];
    cells = detail::aligned_decimals(numbers, out);
  } else {
    cells.reserve(elements.size());
    for (const T element : elements) {
      cells.push_back(!std::same_as<T, bool> ? std::to_string(element) : element != T{} ? "true" : "false");
    }
  }
  return out << detail::Printer(x.shape(), std::move(cells)).text();
}

#ifdef SINTER_COMPILED
extern template std::ostream& operator<<(std::ostream&, const Tensor<float>&);
#endif

}  // namespace sinter
