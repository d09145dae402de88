// Where a tensor's elements lie in a buffer, and how views change that.
#pragma once

#include <sinter/ir/shape.hpp>

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

namespace sinter::ir {

/// A strided view. Every permutation, slice, flip and broadcast is one.
struct Window {
  Shape shape;
  Ints source;  ///< Per axis of the view: the operand's axis that it walks, or -1 for none.
  Ints step;    ///< Per axis of the view: how far it moves along that axis.
  Ints start;   ///< Per axis of the operand.

  static Window whole(const Shape& shape) {
    Window window{shape, {}, Ints::filled(shape.rank(), 1), Ints::filled(shape.rank(), 0)};
    for (int axis = 0; axis < shape.rank(); ++axis) window.source.push_back(axis);
    return window;
  }

  static Window slice(const Shape& shape, int axis, std::int64_t start, std::int64_t count,
                      std::int64_t step = 1) {
    Window window = whole(shape);
    window.shape[axis] = count;
    window.start[axis] = start;
    window.step[axis] = step;
    return window;
  }

  static Window permutation(const Shape& shape, const Ints& order) {
    Window window = whole(shape);
    window.source = order;
    for (int axis = 0; axis < shape.rank(); ++axis) window.shape[axis] = shape[static_cast<int>(order[axis])];
    return window;
  }

  /// Swaps the last two axes.
  static Window transposition(const Shape& shape) {
    Ints order = whole(shape).source;
    std::swap(order[shape.rank() - 1], order[shape.rank() - 2]);
    return permutation(shape, order);
  }

  static Window broadcast(const Shape& from, const Shape& to) {
    Window window{to, {}, Ints::filled(to.rank(), 1), Ints::filled(from.rank(), 0)};
    for (int axis = 0; axis < to.rank(); ++axis) {
      const int source = axis - (to.rank() - from.rank());
      window.source.push_back(source >= 0 && from[source] == to[axis] ? source : -1);
    }
    return window;
  }

  bool operator==(const Window&) const = default;
};

/// Element (i, j, ...) is at `offset + i * strides[0] + j * strides[1] + ...`. An axis of extent 1
/// always has stride 0, so that layouts that address the same elements compare equal.
struct Layout {
  std::int64_t offset = 0;
  Ints strides;

  /// Row-major, with no gaps.
  static Layout dense(const Shape& shape) {
    Layout layout{0, Ints::filled(shape.rank(), 0)};
    std::int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1) layout.strides[axis] = stride;
      stride *= shape[axis];
    }
    return layout;
  }

  /// No gaps, the last axis innermost, and the others in the order of `model`, where 0 is outermost.
  static Layout rows_like(const Shape& shape, const Ints& model) {
    const auto place = [&](int axis) {
      return axis + 1 == shape.rank()
                 ? std::pair(std::uint64_t{0}, -axis)
                 : std::pair(static_cast<std::uint64_t>(std::abs(model[axis])) - 1, -axis);
    };
    Layout layout{0, Ints::filled(shape.rank(), 1)};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      for (int other = 0; other < shape.rank(); ++other)
        layout.strides[axis] *= place(other) < place(axis) ? shape[other] : 1;
      if (shape[axis] == 1) layout.strides[axis] = 0;
    }
    return layout;
  }

  [[nodiscard]] bool is_dense(const Shape& shape) const { return strides == dense(shape).strides; }

  [[nodiscard]] Layout through(const Window& window) const {
    Layout view{offset, {}};
    for (int axis = 0; axis < strides.size(); ++axis) view.offset += window.start[axis] * strides[axis];
    for (int axis = 0; axis < window.shape.rank(); ++axis) {
      const int source = static_cast<int>(window.source[axis]);
      view.strides.push_back(source < 0 || window.shape[axis] == 1 ? 0 : strides[source] * window.step[axis]);
    }
    return view;
  }

  /// The same elements in the same order under another shape, if strides can express that.
  [[nodiscard]] std::optional<Layout> reshaped(const Shape& from, const Shape& to) const {
    Layout view{offset, Ints::filled(to.rank(), 0)};
    int source = from.rank() - 1;
    std::int64_t run = 1, stride = 0;  // Evenly spaced elements that no axis of `to` has claimed yet.
    for (int axis = to.rank() - 1; axis >= 0; --axis) {
      if (to[axis] == 1) continue;
      for (; run % to[axis] != 0; run *= from[source--]) {
        if (run == 1) stride = strides[source];
        if (from[source] != 1 && strides[source] != stride * run) return std::nullopt;
      }
      view.strides[axis] = stride;
      stride *= to[axis];
      run /= to[axis];
    }
    return view;
  }

  /// How many distinct elements it addresses.
  [[nodiscard]] std::int64_t footprint(const Shape& shape) const {
    std::int64_t elements = 1;
    for (int axis = 0; axis < shape.rank(); ++axis) elements *= strides[axis] == 0 ? 1 : shape[axis];
    return elements;
  }

  /// Calls `visit` with the position of each element, in row-major order.
  template <class Visit>
  void for_each(const Shape& shape, Visit&& visit) const {
    Ints index = Ints::filled(shape.rank(), 0);
    std::int64_t position = offset;
    for (std::int64_t left = shape.elements(); left > 0; --left) {
      visit(position);
      for (int axis = shape.rank() - 1; axis >= 0; --axis) {
        position += strides[axis];
        if (++index[axis] < shape[axis]) break;
        position -= strides[axis] * shape[axis];
        index[axis] = 0;
      }
    }
  }

  bool operator==(const Layout&) const = default;
};

}  // namespace sinter::ir
