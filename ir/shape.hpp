// Shapes, and sets of their axes.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/ir/small_vector.hpp>

#include <concepts>
#include <cstdint>
#include <ostream>
#include <utility>
#include <vector>

namespace sinter {

/// A tensor's extents, outermost first. `Shape{}` is a scalar's.
class Shape : public ir::Ints {
 public:
  Shape() = default;
  Shape(std::integral auto... extents) : ir::Ints{static_cast<std::int64_t>(extents)...} {}
  Shape(ir::Ints extents) : ir::Ints(std::move(extents)) {}
  template <std::integral I>
  Shape(const std::vector<I>& extents) {
    append(extents);
  }

  /// A negative axis counts from the end.
  std::int64_t& operator[](std::integral auto axis) {
    return begin()[checked(static_cast<std::int64_t>(axis))];
  }
  const std::int64_t& operator[](std::integral auto axis) const {
    return begin()[checked(static_cast<std::int64_t>(axis))];
  }

  [[nodiscard]] int rank() const { return size(); }

  /// The number of elements.
  [[nodiscard]] std::int64_t elements() const {
    std::int64_t product = 1;
    for (const std::int64_t extent : *this) product *= extent;
    return product;
  }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    out << '(';
    for (int axis = 0; axis < shape.rank(); ++axis) out << (axis == 0 ? "" : ", ") << shape[axis];
    return out << (shape.rank() == 1 ? ",)" : ")");
  }

 private:
  [[nodiscard]] std::int64_t checked(std::int64_t axis) const {
    if (axis < -rank() || axis >= rank()) refuse(axis);
    return axis < 0 ? axis + rank() : axis;
  }

  [[noreturn]] void refuse(std::int64_t axis) const {
    throw ShapeError(ir::text("shape ", *this, " has no axis ", axis, ". Its rank() is ", rank(), '.'));
  }
};

namespace ir {

/// Two fewer than an `AxisSet` holds: the compiler adds axes when it splits a reduction or a product.
inline constexpr int max_rank = 62;

/// Throws unless a tensor of this shape could exist.
inline void require_possible(const Shape& shape, std::string_view op, Location at = {}) {
  const auto fail = [&](const char* why) { throw ShapeError(text(op, ": shape ", shape, ' ', why, at)); };
  if (shape.rank() > max_rank) fail("has more than 62 axes. Merge some with reshape.");
  std::int64_t bytes = 16;  // Twice the widest element, so that sums of offsets cannot overflow either.
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail("has a negative size. Sizes must be 0 or more.");
    if (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes))
      fail("has too many elements to address.");
  }
}

/// `shape` in three axes: all before `axis` as one, that axis, and all after it as one.
inline Shape around(const Shape& shape, int axis) {
  return {Shape(shape.part(0, axis)).elements(), shape[axis],
          Shape(shape.part(axis + 1, shape.rank())).elements()};
}

class AxisSet {
 public:
  /// Just `axis`, or none if that is negative.
  static AxisSet of(int axis) {
    AxisSet set;
    if (axis >= 0) set.insert(axis);
    return set;
  }

  [[nodiscard]] bool contains(int axis) const { return ((bits_ >> axis) & 1U) != 0; }
  [[nodiscard]] bool empty() const { return bits_ == 0; }
  [[nodiscard]] std::uint64_t bits() const { return bits_; }
  void insert(int axis) { bits_ |= std::uint64_t{1} << axis; }
  bool operator==(const AxisSet&) const = default;

  /// `shape` with these axes at extent 1.
  [[nodiscard]] Shape collapse(Shape shape) const {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (contains(axis)) shape[axis] = 1;
    }
    return shape;
  }

  /// `shape` with every other axis at extent 1.
  [[nodiscard]] Shape isolate(const Shape& shape) const {
    AxisSet others;
    others.bits_ = ~bits_;
    return others.collapse(shape);
  }

  /// `shape` without these axes.
  [[nodiscard]] Shape remove(const Shape& shape) const {
    Shape rest;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!contains(axis)) rest.push_back(shape[axis]);
    }
    return rest;
  }

 private:
  std::uint64_t bits_ = 0;
};

}  // namespace ir
}  // namespace sinter
