// Printing tensors, and explaining expressions.
#pragma once

#include <sinter/detail/printer.hpp>
#include <sinter/views.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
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

}  // namespace detail

/// Prints the elements as NumPy does, with decimal points aligned, and of a large tensor only the edges. The
/// stream's precision limits the decimals, and `std::fixed` and `std::scientific` fix their number.
template <detail::TensorLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  using T = detail::ElementOf<X>;
  const Tensor<T> shown = detail::Printer::summarises(x.shape()) ? detail::edges_of<T>(x) : Tensor<T>(x);
  const std::vector<T> elements = shown.to_vector();
  std::vector<std::string> cells;
  if constexpr (std::floating_point<T>) {
    if (x.rank() == 0) return out << elements[0];
    cells = detail::aligned_decimals(elements, out);
  } else {
    cells.reserve(elements.size());
    for (const T element : elements) {
      cells.push_back(!std::same_as<T, bool> ? std::to_string(element) : element != T{} ? "true" : "false");
    }
  }
  return out << detail::Printer(x.shape(), std::move(cells)).text();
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
