// What it takes to declare an op. The declarations are in ir/ops/, their derivatives in autodiff/.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/error.hpp>
#include <sinter/ir/layout.hpp>
#include <sinter/ir/shape.hpp>

#include <array>
#include <string_view>
#include <type_traits>

namespace sinter::ir {

inline constexpr int max_arity = 3;

/// An op's run-time options, such as its axes. A program refers to them by slot.
using Attribute = Ints;

/// The attribute of every op that works along axes.
struct AlongAxes {
  static Attribute all(bool keepdims) { return {keepdims, true}; }

  static Attribute some(const Ints& axes, bool keepdims) {
    Attribute attribute{keepdims, false};
    attribute.append(axes);
    return attribute;
  }

  static Attribute one(std::int64_t axis) { return {true, false, axis}; }
};

/// One use of an op, as its shape rule sees it.
struct Call {
  std::string_view name;
  std::array<const Shape*, max_arity> operands{};
  const Attribute* attribute = nullptr;
  Location at;

  const Shape& operator[](std::size_t i) const { return *operands[i]; }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw ShapeError(text(name, ": ", parts..., at));
  }

  /// Counts a negative axis from the end.
  [[nodiscard]] int axis(std::int64_t given, const Shape& shape) const {
    if (given >= -shape.rank() && given < shape.rank()) {
      return static_cast<int>(given < 0 ? given + shape.rank() : given);
    }
    if (shape.empty()) fail("axis ", given, " is out of range: a scalar has no axes.");
    fail("axis ", given, " is out of range for shape ", shape, ". Use ", -shape.rank(), " to ",
         shape.rank() - 1, '.');
  }

  // These read an `AlongAxes` attribute.
  [[nodiscard]] bool keepdims() const { return (*attribute)[0] != 0; }
  [[nodiscard]] int only_axis(const Shape& shape) const { return axis((*attribute)[2], shape); }
  [[nodiscard]] AxisSet axes(const Shape& shape) const {
    AxisSet set;
    for (int i = 0; (*attribute)[1] != 0 && i < shape.rank(); ++i) set.insert(i);
    for (int i = 2; i < attribute->size(); ++i) {
      const int next = axis((*attribute)[i], shape);
      if (set.contains(next)) fail("axis ", next, " is named twice. Name each axis once.");
      set.insert(next);
    }
    return set;
  }

  [[nodiscard]] Shape broadcast(const Shape& a, const Shape& b) const {
    const bool a_is_longer = a.rank() >= b.rank();
    const Shape& shorter = a_is_longer ? b : a;
    Shape result = a_is_longer ? a : b;
    for (int i = 0; i < shorter.rank(); ++i) {
      std::int64_t& extent = result[i + result.rank() - shorter.rank()];
      if (shorter[i] == extent || shorter[i] == 1) continue;
      if (extent != 1) {
        fail("shapes ", a, " and ", b,
             " do not broadcast. Aligned at the last axis, sizes must be equal or 1.");
      }
      extent = shorter[i];
    }
    return result;
  }
};

/// How the compiler and the interpreter treat an op, and so what its declaration must provide.
enum class Kind : std::uint8_t {
  leaf,
  elementwise,  ///< `eval` (and `infix`, or a C function of the same name), or `define`.
  reshape,      ///< `shape`: the first operand's elements, in order, under that shape.
  window,       ///< `window`: a strided view of the first operand.
  reduce,       ///< `shape`, `axes`, `Combine` and `identity`.
  composite,    ///< `shape`, and `define` in terms of other ops.
  special,      ///< `shape`; each is lowered and interpreted by code of its own.
};

/// The element types that an op takes.
enum class Domain : std::uint8_t { any, numeric, floating, logical };

/// The defaults of every declaration. Operands past `Reads` lend only their shape: they are never
/// computed for this op's sake, nor kept for the backward pass.
template <Kind K, int Arity, int Reads = Arity>
struct Op {
  static constexpr Kind kind = K;
  static constexpr int arity = Arity;
  static constexpr int reads = Reads;
  static constexpr Domain domain = Domain::any;
  static constexpr std::string_view infix{};
  static constexpr bool is_predicate = false;
  static constexpr bool is_commutative = false;
  static constexpr bool is_costly = false;   ///< Worth storing rather than computing twice.
  static constexpr bool is_product = false;  ///< A matrix product or a convolution, which is never repeated.
  static constexpr int conditions = 0;       ///< Leading operands that are bool whatever the result is.

  /// Refuses calls that have a shape but no meaning. Only the user's own calls are checked.
  static void check(const Call& /*call*/) {}
};

/// An attribute's place in a program.
struct Slot {
  int index = -1;
};

class Builder;
struct SymbolLanguage;

}  // namespace sinter::ir

namespace sinter {

/// A value in a program that is being built: what the parameters of a `formula` are bound to. It is in
/// this namespace so that `sin(x)` finds Sinter's function. Its members are for Sinter's own use.
struct Symbol {
  using sinter_language = ir::SymbolLanguage;

  ir::Builder* builder = nullptr;
  int id = -1;
  ir::DType dtype = ir::DType::f64;
};

}  // namespace sinter

namespace sinter::ir {

/// Appends an op to the program of its operands. Besides symbols and numbers, the arguments may
/// include a `Slot` and the `DType` of the result.
template <class Op, class... Arguments>
constexpr Symbol op(const Arguments&... arguments);

/// A symbol, tensor or expression. Its language says what applying an op to it builds.
template <class T>
concept Operand = requires { typename std::remove_cvref_t<T>::sinter_language; };

template <class T>
concept Number = std::is_arithmetic_v<std::remove_cvref_t<T>> || Half<std::remove_cvref_t<T>>;

/// Operands and numbers, with at least one operand.
template <class... Ts>
concept Operands = ((Operand<Ts> || Number<Ts>) && ...) && (Operand<Ts> || ...);

template <class First, class... Rest>
constexpr auto language_of() {
  if constexpr (Operand<First>) {
    return std::type_identity<typename std::remove_cvref_t<First>::sinter_language>{};
  } else {
    return language_of<Rest...>();
  }
}

/// The body of every elementwise function, which so serves tensors, formulas and derivative rules.
template <class Op, class... Arguments>
constexpr auto dispatch(Location at, Arguments&&... arguments) {
  using Language = typename decltype(language_of<Arguments...>())::type;
  return Language::template elementwise<Op>(at, static_cast<Arguments&&>(arguments)...);
}

}  // namespace sinter::ir
