// Numbers in nested braces.
#pragma once

#include <sinter/ir/op.hpp>

#include <concepts>
#include <initializer_list>
#include <utility>
#include <vector>

namespace sinter::detail {

/// A number, or a braced list of these that all have one shape.
template <class T>
struct Nested {
  template <ir::Number N>
  Nested(N number, ir::Location at = ir::Location::here()) : elements{static_cast<T>(number)} {
    static_assert(ir::Floating<T> || !ir::Floating<N>,
                  "sinter::tensor: an integer or bool tensor cannot hold a floating number.");
    if constexpr (std::integral<T> && std::integral<N>) {
      if (std::cmp_not_equal(+number, +static_cast<T>(number))) {
        throw Error(ir::text("tensor: ", +number, " does not fit in ", ir::name_of(ir::dtype_of<T>),
                             ". Use a wider type.", at));
      }
    }
  }

  Nested(std::initializer_list<Nested> rows, ir::Location at = ir::Location::here()) : shape(rows.size()) {
    if (rows.size() == 0) return;
    const Shape& row_shape = rows.begin()->shape;
    shape.append(row_shape);
    for (const Nested& row : rows) {
      if (row.shape != row_shape) {
        throw ShapeError(ir::text("tensor: the braces are ragged: entry 0 of a list has shape ", row_shape,
                                  ", and entry ", &row - rows.begin(), " has shape ", row.shape,
                                  ". Give all the same shape.", at));
      }
      elements.insert(elements.end(), row.elements.begin(), row.elements.end());
    }
  }

  Shape shape;
  std::vector<T> elements;
};

}  // namespace sinter::detail
