// What may stand between the brackets of `x[i]` or `x(i, j)`. Their meaning is in indexing.hpp.
#pragma once

#include <sinter/runtime/runtime.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

namespace sinter {
namespace detail {

template <ir::Number N>
constexpr std::int64_t as_position(N number) {
  static_assert(std::integral<N> && !std::same_as<N, bool>,
                "sinter: an index or a range's bound must be an integer.");
  if constexpr (std::unsigned_integral<N>) {
    if (!std::in_range<std::int64_t>(+number)) return INT64_MAX;
  }
  return static_cast<std::int64_t>(number);
}

template <ir::Operand Indices>
runtime::ValueRef as_subscript(const Indices& indices);

/// A part of a `Range`, which may be left out.
struct RangePart {
  constexpr RangePart() = default;
  constexpr RangePart(ir::Number auto number) : value(as_position(number)) {}

  std::optional<std::int64_t> value;
};

/// Where a `Span` starts.
struct Offset {
  Offset(ir::Number auto number) : value(as_position(number)) {}
  Offset(const ir::Operand auto& scalar) : value(as_subscript(scalar)) {}

  std::variant<std::int64_t, runtime::ValueRef> value;
};

struct Ellipsis {};
struct NewAxis {};

}  // namespace detail

/// Python's `start:stop:step`: `Range{}` is `:`, `Range{1, 4}` is `1:4`, `Range{2}` is `2:`,
/// `Range{.stop = -1}` is `:-1` and `Range{.step = -1}` is `::-1`.
struct Range {
  detail::RangePart start{}, stop{}, step{};
};

/// Python's `start:start + size`, which must lie within its axis. The start may be an integer tensor with no
/// axes, so that a compiled function needs no new trace when it moves.
struct Span {
  detail::Offset start;
  std::int64_t size;
};

/// Python's `...`: all of each axis that the other subscripts leave.
inline constexpr detail::Ellipsis ellipsis;
/// Python's `None`: a new axis of size 1.
inline constexpr detail::NewAxis newaxis;

namespace detail {

/// One subscript. It notes the user's line, which an operator has no way to ask for.
struct Subscript {
  Subscript(ir::Number auto position, ir::Location place = ir::Location::here())
      : what(as_position(position)), at(place) {}
  Subscript(Range range, ir::Location place = ir::Location::here()) : what(range), at(place) {}
  Subscript(Span span, ir::Location place = ir::Location::here()) : what(std::move(span)), at(place) {}
  Subscript(Ellipsis tag, ir::Location place = ir::Location::here()) : what(tag), at(place) {}
  Subscript(NewAxis tag, ir::Location place = ir::Location::here()) : what(tag), at(place) {}
  Subscript(const ir::Operand auto& indices, ir::Location place = ir::Location::here())
      : what(as_subscript(indices)), at(place) {}

  std::variant<std::int64_t, Range, Span, Ellipsis, NewAxis, runtime::ValueRef> what;
  ir::Location at;
};

template <class T>
class Selection;

template <class Target>
class Destination;

}  // namespace detail
}  // namespace sinter
