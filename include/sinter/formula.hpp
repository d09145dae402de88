// Elementwise formulas that the C++ compiler differentiates and simplifies.
#pragma once

#include <sinter/elementwise.hpp>

#ifdef SINTER_WITH_DEFINITIONS
#include <sinter/ir/print.hpp>
#endif

#include <cstddef>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>

namespace sinter {
namespace detail {

inline constexpr int most_variables = 16;

template <class Lambda, class... Symbols>
constexpr int arity_of() {
  if constexpr (sizeof...(Symbols) > 0 && std::is_invocable_v<Lambda, Symbols...>) {
    return sizeof...(Symbols);
  } else if constexpr (sizeof...(Symbols) < most_variables) {
    return arity_of<Lambda, Symbol, Symbols...>();
  } else {
    return 0;
  }
}

/// Converts between numbers and truth values wherever C++ would, as in `x * (x > 0)`.
constexpr ir::Program with_conversions(const ir::Program& program) {
  ir::Builder builder;
  const auto convert = [&](int id, ir::DType dtype) {
    if (!builder[id].is<ir::Constant>()) return ir::op<ir::Cast>(builder.symbol(id), dtype).id;
    const double value = builder[id].constant;
    return builder.constant(dtype == ir::DType::f64 || value == 0 ? value : 1, dtype).id;
  };
  const ir::Ids renamed = builder.replay(program, [&](ir::Instruction instruction, int /*id*/) {
    const ir::OpInfo& op = ir::info(instruction.op);
    if (op.kind == ir::Kind::leaf || instruction.is<ir::Cast>()) return builder.append(instruction);
    const bool is_logical = op.domain == ir::Domain::logical;
    for (int i = 0; i < op.arity; ++i) {
      int& operand = instruction.operands[i];
      operand = convert(operand, is_logical || i < op.conditions ? ir::DType::boolean : ir::DType::f64);
    }
    instruction.dtype = is_logical || op.is_predicate ? ir::DType::boolean : ir::DType::f64;
    return builder.append(instruction);
  });
  builder.reserve_inputs(program.inputs);
  const int result = convert(renamed[program.outputs[0]], ir::DType::f64);
  return ir::prune(builder.program(), {result});
}

// A formula's program is written for doubles, and takes its operands' type when it is applied.
template <class Lambda>
struct Written {
  static constexpr int arity = arity_of<Lambda>();
  static constexpr std::size_t size_hint = 64;

  static constexpr ir::Program build() {
    ir::Builder builder;
    const auto result = [&]<int... I>(std::integer_sequence<int, I...>) {
      return Lambda{}(builder.input(I, ir::DType::f64)...);
    }(std::make_integer_sequence<int, arity>{});
    int id = 0;
    if constexpr (ir::Number<decltype(result)>) {
      id = builder.constant(static_cast<double>(result), ir::DType::f64).id;
    } else {
      id = result.id;
    }
    return autodiff::simplify(with_conversions(ir::prune(builder.program(), {id})));
  }
};

template <class Source>
constexpr ir::Program program_of() {
  return ir::frozen<Source, 1>.view().thaw();
}

template <class Source, int Variable>
struct Derived {
  static constexpr int arity = Source::arity;
  static constexpr std::size_t size_hint = 2 * Source::size_hint;

  static constexpr ir::Program build() {
    ir::Flags wanted = ir::Flags::filled(arity, false);
    wanted[Variable] = true;
    ir::Program joint = autodiff::differentiate(program_of<Source>(), wanted, autodiff::Values::scalars);
    int slope = joint.outputs[1 + Variable];
    if (slope == ir::none) {
      slope = joint.size();
      joint.instructions.push_back({.op = ir::id_of<ir::Constant>, .dtype = ir::DType::f64});
    }
    return ir::renumber(joint, {slope});
  }
};

/// What to do with the products of the chain rule, in which a zero gradient beats an infinite slope.
enum class Guards { keep, drop };

/// Appends a formula's instructions, with `operands` for its variables.
template <class Source>
constexpr Symbol substitute(const Symbol* operands, Guards guards = Guards::keep) {
  ir::Builder& builder = *operands[0].builder;
  const ir::Program program = program_of<Source>();
  const ir::Ids renamed = builder.replay(program, [&](ir::Instruction instruction, int /*id*/) {
    if (instruction.dtype == ir::DType::f64) instruction.dtype = operands[0].dtype;
    if (guards == Guards::drop && instruction.is<ir::Chain>()) instruction.op = ir::id_of<ir::Multiply>;
    return instruction.is<ir::Input>() ? operands[instruction.slot] : builder.append(instruction);
  });
  return builder.symbol(renamed[program.outputs[0]]);
}

/// A formula as a node of an expression.
template <class Source>
struct Applied {
  /// A derivative may have lost a variable, but keeps the shape that all of them broadcast to.
  static constexpr Symbol emit(const Symbol* operands) {
    Symbol result = substitute<Source>(operands);
    for (int i = 0; i < Source::arity; ++i) result = ir::op<ir::BroadcastLike>(result, operands[i]);
    return result;
  }
};

std::ostream& print_formula(std::ostream& out, const ir::ProgramView& program, int arity);

#ifdef SINTER_WITH_DEFINITIONS
SINTER_DEFINITION std::ostream& print_formula(std::ostream& out, const ir::ProgramView& program, int arity) {
  const auto variable = [&](int i) { return arity <= 3 ? ir::text("xyz"[i]) : ir::text('x', i); };
  const char* separator = "";
  for (const std::string& line : ir::formula_lines(program.thaw(), variable, [](int) { return ""; }))
    out << std::exchange(separator, "; ") << line;
  return out;
}
#endif

}  // namespace detail

/// An elementwise function, known in full to the C++ compiler. Make one with `formula` or `derivative`.
template <class Source>
class Formula {
 public:
  static constexpr int arity = Source::arity;

  /// Applies it to tensors and numbers, giving an expression; or to the variables of another formula.
  template <class... Xs>
    requires(sizeof...(Xs) == arity && ir::Operands<Xs...>)
  constexpr auto operator()(Xs&&... xs) const {
    if constexpr ((detail::TensorLike<Xs> || ...)) {
      using T = decltype(detail::common_element<Xs...>());
      static_assert(ir::Floating<T>, "sinter::formula takes floating tensors. Use cast<float>(x) first.");
      return on_tensors<T>(detail::as_operand<T>(std::forward<Xs>(xs), {})...);
    } else {
      return on_symbols(xs...);
    }
  }

  /// Whether two formulas print the same after simplification, up to the order of `+` and `*` operands.
  template <class Other>
  constexpr bool operator==(Formula<Other> /*other*/) const {
    ir::Builder builder;
    Symbol variables[detail::most_variables];
    for (int i = 0; i < detail::most_variables; ++i) variables[i] = builder.input(i, ir::DType::f64);
    return arity == Other::arity && detail::substitute<Source>(variables, detail::Guards::drop).id ==
                                        detail::substitute<Other>(variables, detail::Guards::drop).id;
  }

  /// Prints the variables as x, y and z or, if there are more, as x0, x1, ...
  friend std::ostream& operator<<(std::ostream& out, Formula /*formula*/) {
    return detail::print_formula(out, ir::frozen<Source, 1>.view(), arity);
  }

 private:
  template <class T, class... Operands>
  static auto on_tensors(Operands&&... operands) {
    const ir::Call call{"formula", {}, nullptr, {}};
    Shape shape;
    ((shape = call.broadcast(shape, operands.shape())), ...);
    ir::require_possible(shape, call.name);
    return detail::assemble<detail::Applied<Source>, T>(std::move(shape), {}, nullptr,
                                                        std::forward<Operands>(operands)...);
  }

  template <class... Xs>
  static constexpr Symbol on_symbols(const Xs&... xs) {
    Symbol any;
    const auto find = [&]<class X>(const X& x) {
      if constexpr (!ir::Number<X>) any = x;
    };
    const auto as_symbol = [&]<class X>(const X& x) {
      if constexpr (ir::Number<X>) {
        return any.builder->constant(static_cast<double>(x), ir::DType::f64);
      } else {
        return ir::op<ir::Cast>(x, ir::DType::f64);
      }
    };
    (find(xs), ...);
    const Symbol operands[] = {as_symbol(xs)...};
    return detail::substitute<Source>(operands);
  }
};

/// A formula from a generic lambda of elementwise ops: `formula([](auto x, auto y) { return x * sin(y); })`.
template <class Lambda>
constexpr auto formula(Lambda /*lambda*/) {
  static_assert(std::is_empty_v<Lambda>,
                "sinter::formula: the lambda cannot capture. Make what it needs a parameter.");
  static_assert(detail::arity_of<Lambda>() > 0,
                "sinter::formula: the lambda must take from 1 to 16 `auto` parameters.");
  return Formula<detail::Written<Lambda>>{};
}

/// The partial derivative in one variable, counted from 0.
template <int Variable = 0, class Source>
constexpr auto derivative(Formula<Source> /*formula*/) {
  static_assert(Variable >= 0 && Variable < Source::arity,
                "sinter::derivative<N>: the formula has no variable N.");
  return Formula<detail::Derived<Source, Variable>>{};
}

}  // namespace sinter
