// Tools for the functions that are compositions of ops, and so need no op or derivative rule of their own.
#pragma once

#include <sinter/views.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace sinter::detail {

/// int64, spelled so that a template's expressions of that type are compiled only if it is used.
template <class T>
using Int64For = std::enable_if_t<sizeof(T) != 0, std::int64_t>;

/// double, likewise.
template <class T>
using DoubleFor = std::enable_if_t<sizeof(T) != 0, double>;

/// Checks arguments in the name of the function that the user called, rather than of the ops inside it.
inline ir::Call call_of(std::string_view function, ir::Location at) { return {function, {}, nullptr, at}; }

inline ir::AxisSet axes_of(const ir::Call& call, const ir::Attribute& axes, const Shape& shape) {
  return ir::Call{call.name, {}, &axes, call.at}.axes(shape);
}

/// `shape` with one extent changed.
inline Shape resized(Shape shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// `shape` with the axes from `first` up to `last` replaced by `extents`.
inline Shape spliced(const Shape& shape, int first, int last, const ir::Ints& extents) {
  Shape result = shape.part(0, first);
  result.append(extents);
  result.append(shape.part(last, shape.rank()));
  return result;
}

template <class Definition>
struct Composed {
  template <std::size_t N>
  static constexpr Symbol emit(const Symbol (&operands)[N]) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Definition::define(operands[I]...);
    }(std::make_index_sequence<N>{});
  }
};

/// The elementwise `Definition::define`, which gives `T`. Each operand enters the tree once, however often
/// the definition uses it.
template <class Definition, class T, class... Operands>
auto compose(const ir::Call& call, Operands&&... operands) {
  Shape shape;
  ((shape = call.broadcast(shape, operands.shape())), ...);
  return assemble<Composed<Definition>, T>(std::move(shape), call.at, nullptr,
                                           std::forward<Operands>(operands)...);
}

/// An operand that only lends its shape. It belongs to no device, and so mixes with all.
template <class T>
auto outline(const Shape& shape, ir::Location at) {
  return make<With<ir::BroadcastTo>, T>(at, &shape, scalar<T>(0));
}

/// The row-major position of each element of `shape`.
template <class T>
auto positions(const Shape& shape, ir::Location at) {
  return make_with<ir::Positions>(ir::AlongAxes::all(true), at, outline<T>(shape, at));
}

template <class T>
Tensor<T> filled_on(Device device, const Shape& shape, T value) {
  return Tensor<T>(runtime::filled(shape, ir::dtype_of<T>, ir::to_word(value), device));
}

}  // namespace sinter::detail
