// Expression templates. An expression's type holds its tree, and its value only the leaves.
#pragma once

#include <sinter/autodiff/differentiate.hpp>
#include <sinter/detail/leaves.hpp>
#include <sinter/runtime/api/autocast.hpp>
#include <sinter/tensor.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sinter::detail {

/// A leaf that was a C++ number. Like a tensor it is an input, never a literal, but it has no gradient.
/// Among halves its value is a float: in their own type 1e-8 could be 0, and 0.999 could be 1.
template <class T>
struct Scalar {
  using Element = T;

  [[nodiscard]] const Shape& shape() const { return value->shape; }
  [[nodiscard]] runtime::ValueRef handle() const { return value; }

  runtime::ValueRef value;
};

/// A scalar of type `T` that belongs to no device.
template <class T, ir::Number N>
runtime::ValueRef number_of(N number, ir::Location at = {}) {
  static_assert(ir::Floating<T> || !ir::Floating<N>,
                "sinter: an integer or bool tensor cannot meet a floating number. Use cast<float>(x) first.");
  if constexpr (std::is_integral_v<T> && std::is_integral_v<N> && !std::is_same_v<N, bool>) {
    if (std::cmp_less(+number, +std::numeric_limits<T>::min()) ||
        std::cmp_greater(+number, +std::numeric_limits<T>::max())) {
      throw Error(ir::text(+number, " does not fit in ", ir::name_of(ir::dtype_of<T>),
                           ". Cast the tensor to a wider type.", at));
    }
  }
  return runtime::number(ir::dtype_of<T>, ir::to_word(static_cast<T>(number)));
}

template <class T, ir::Number N>
Scalar<T> scalar(N number, ir::Location at = {}) {
  return {number_of<ir::Widened<T>>(number, at)};
}

/// Marks an op that has an attribute.
template <class Op>
struct With : Op {
  using Bare = Op;
};

/// A statement's program while it is being built: leaves and attributes are numbered from left to right.
struct Emission {
  ir::Builder builder;
  ir::Flags is_tensor;
  int attributes = 0;
};

/// What an operand adds to a tree. This is a leaf.
template <class Operand>
struct Tree {
  static constexpr std::size_t leaves = 1, attributes = 0, nodes = 1;

  static constexpr Symbol emit(Emission& to) {
    using T = typename Operand::Element;
    constexpr bool is_tensor = !std::is_same_v<Operand, Scalar<T>>;
    const int slot = to.is_tensor.size();
    to.is_tensor.push_back(is_tensor);
    if constexpr (is_tensor || !ir::Half<T>) {
      return to.builder.input(slot, ir::dtype_of<T>);
    } else {
      return ir::op<ir::DeferredCast>(to.builder.input(slot, ir::DType::f32), ir::dtype_of<T>);
    }
  }
};

template <class Op, class T, class... Operands>
class Expr;

template <class Op, class T, class... Operands>
struct Tree<Expr<Op, T, Operands...>> {
  static constexpr bool has_attribute = requires { typename Op::Bare; };
  static constexpr std::size_t leaves = (Tree<Operands>::leaves + ...);
  static constexpr std::size_t attributes = (Tree<Operands>::attributes + ...) + (has_attribute ? 1 : 0);
  static constexpr std::size_t nodes = (Tree<Operands>::nodes + ...) + 1;

  static constexpr Symbol emit(Emission& to) {
    const Symbol operands[] = {Tree<Operands>::emit(to)...};
    if constexpr (requires { Op::emit(operands); }) {
      return Op::emit(operands);
    } else {
      ir::Instruction instruction{.dtype = ir::dtype_of<T>};
      for (std::size_t i = 0; i < sizeof...(Operands); ++i) instruction.operands[i] = operands[i].id;
      if constexpr (has_attribute) {
        instruction.op = ir::id_of<typename Op::Bare>;
        instruction.slot = to.attributes++;
      } else {
        instruction.op = ir::id_of<Op>;
      }
      return to.builder.append(instruction);
    }
  }
};

/// The program of an expression type together with its derivative, both made by the C++ compiler.
template <class E>
struct Statement {
  static constexpr std::size_t size_hint = 32 + 6 * Tree<E>::nodes;

  static constexpr ir::Program build() {
    Emission emission;
    const Symbol result = Tree<E>::emit(emission);
    ir::Program program = emission.builder.program();
    program.outputs.push_back(result.id);
    return autodiff::differentiate(program, emission.is_tensor);
  }

  static const runtime::RoutineRef& routine() {
    static constexpr ir::ProgramView joint = ir::frozen<Statement, 1 + Tree<E>::leaves>.view();
    if constexpr (runtime::is_autocast(joint)) {
      const Precision precision = autocast_precision();
      if (precision == Precision::bfloat16) return autocast_to<ir::DType::bf16>(joint);
      if (precision == Precision::float16) return autocast_to<ir::DType::f16>(joint);
    }
    static const runtime::RoutineRef& defined = runtime::define_statement(joint);
    return defined;
  }

  template <ir::DType Half>
  static const runtime::RoutineRef& autocast_to(const ir::ProgramView& joint) {
    static const runtime::RoutineRef& defined = runtime::define_autocast_statement(joint, Half);
    return defined;
  }
};

/// About how many instructions a tree and its derivative take: the sum of what each op takes alone.
template <class Leaf>
inline constexpr int instructions_in = 1;

template <class Op, class T, class... Elements>
inline constexpr int instructions_of_op = Statement<Expr<Op, T, Tensor<Elements>...>>::build().size();

template <class Op, class T, class... Operands>
inline constexpr int instructions_in<Expr<Op, T, Operands...>> =
    (instructions_of_op<Op, T, typename Operands::Element...> + ... + (instructions_in<Operands> - 1));

/// An expression owns its leaves, so `auto` never dangles. Nothing runs until it becomes a `Tensor` that is
/// read.
template <class Op, class T, class... Operands>
class Expr
    : public Readable<Expr<Op, T, Operands...>, T>,
      public Leaves<Tree<Expr<Op, T, Operands...>>::leaves, Tree<Expr<Op, T, Operands...>>::attributes> {
 public:
  template <class... Arguments>
  Expr(Shape&& shape, ir::Location at, const ir::Attribute* attribute, Arguments&&... operands)
      : Expr::Leaves(std::move(shape), at, Tree<Expr>::has_attribute ? attribute : nullptr) {
    LeafCursor next(*this);
    (next.take(std::forward<Arguments>(operands)), ...);
  }

  [[nodiscard]] Device device() const { return handle()->device; }

  /// `at` is the statement's line unless a function in it has given one. Operators cannot.
  [[nodiscard]] runtime::ValueRef handle(ir::Location at = {}) const& {
    return this->run(Statement<Expr>::routine(), at);
  }

  [[nodiscard]] runtime::ValueRef handle(ir::Location at = {}) && {
    return std::move(*this).run(Statement<Expr>::routine(), at);
  }

  [[nodiscard]] std::string explanation(runtime::Medium medium) const {
    return this->explain(Statement<Expr>::routine(), medium);
  }
};

/// Variables enter a tree as the tensors that they hold, so all leaves of one element type are alike.
template <class X, class Plain = std::remove_cvref_t<X>>
using TreeOf =
    std::conditional_t<TensorLike<X> && Tree<Plain>::nodes == 1, Tensor<typename Plain::Element>, Plain>;

/// A tree that outgrows these becomes a tensor, which bounds compile times: `y = y * y + y` triples it. One
/// op can join three such trees, and Clang by default gives up on differentiating about 1,000 instructions.
template <class E>
inline constexpr bool is_overgrown = Tree<E>::nodes > 64 || instructions_in<E> > 256;

template <class Op, class T, class... Operands>
auto assemble(Shape&& shape, ir::Location at, const ir::Attribute* attribute, Operands&&... operands) {
  using E = Expr<Op, T, TreeOf<Operands>...>;
  if constexpr (is_overgrown<E>) {
    return Tensor<T>(E(std::move(shape), at, attribute, std::forward<Operands>(operands)...));
  } else {
    return E(std::move(shape), at, attribute, std::forward<Operands>(operands)...);
  }
}

template <class Op, class T>
constexpr void require_domain() {
  static_assert(Op::domain != ir::Domain::floating || ir::Floating<T>,
                "sinter: this operation takes floating tensors. Use cast<float>(x) first.");
  static_assert(Op::domain != ir::Domain::numeric || !std::is_same_v<T, bool>,
                "sinter: there is no arithmetic on bool tensors. Use cast<float>(x) or where() first.");
  static_assert(Op::domain != ir::Domain::logical || std::is_same_v<T, bool>,
                "sinter: logical operators take bool tensors. Compare first, as in x != 0.");
}

/// Ops that share their rules, as most elementwise ones do, share this.
template <auto Check, auto ShapeOf>
[[gnu::noinline]] Shape checked_shape(const ir::Call& call) {
  Check(call);
  Shape shape = ShapeOf(call);
  ir::require_possible(shape, call.name, call.at);
  return shape;
}

/// Checks the shapes at once, and returns the expression, whose elements are of type `T`.
template <class Op, class T, class... Operands>
auto make(ir::Location at, const ir::Attribute* attribute, Operands&&... operands) {
  return assemble<Op, T>(
      checked_shape<&Op::check, &Op::shape>({Op::name, {&operands.shape()...}, attribute, at}), at, attribute,
      std::forward<Operands>(operands)...);
}

/// An op with an attribute, whose result has the element type of its first operand.
template <class Op, class X, class... Rest>
auto make_with(const ir::Attribute& attribute, ir::Location at, X&& x, Rest&&... rest) {
  require_domain<Op, ElementOf<X>>();
  return make<With<Op>, ElementOf<X>>(at, &attribute, std::forward<X>(x), std::forward<Rest>(rest)...);
}

/// The element type of the tensors among the arguments. Numbers alone are float, or else int64.
template <class First, class... Rest>
constexpr auto common_element() {
  if constexpr (TensorLike<First>) {
    const auto agrees = []<class X>(std::type_identity<X>) {
      if constexpr (TensorLike<X>) return std::is_same_v<ElementOf<X>, ElementOf<First>>;
      return true;
    };
    static_assert((agrees(std::type_identity<Rest>{}) && ...),
                  "sinter: the operands have different element types. Convert one with cast<T>(x).");
    static_cast<void>(agrees);
    return ElementOf<First>{};
  } else if constexpr ((TensorLike<Rest> || ...)) {
    return common_element<Rest...>();
  } else {
    constexpr bool is_floating =
        (ir::Floating<std::remove_cvref_t<First>> || ... || ir::Floating<std::remove_cvref_t<Rest>>);
    return std::conditional_t<is_floating, float, std::int64_t>{};
  }
}

/// A number as a leaf of type `T`; anything else as it is. One that is to be compared must be rounded as the
/// elements were, for `x == 0.1` to find them.
template <class T, bool IsCompared = false, class X>
decltype(auto) as_operand(X&& x, ir::Location at) {
  if constexpr (ir::Number<X> && ir::Half<T> && IsCompared) {
    return scalar<T>(static_cast<T>(x), at);
  } else if constexpr (ir::Number<X>) {
    return scalar<T>(x, at);
  } else {
    static_assert(TensorLike<X>, "sinter::formula: a formula cannot capture a tensor. Make it a parameter.");
    return std::forward<X>(x);
  }
}

struct TensorLanguage {
  template <class Op, class First, class... Rest>
  static auto elementwise(ir::Location at, First&& first, Rest&&... rest) {
    if constexpr (Op::conditions == 1) {
      static_assert(std::is_same_v<ElementOf<First>, bool>,
                    "sinter::where: the condition must be bool. Compare first, as in x != 0.");
      using T = decltype(common_element<Rest...>());
      return make<Op, T>(at, nullptr, std::forward<First>(first),
                         as_operand<T>(std::forward<Rest>(rest), at)...);
    } else {
      using T = decltype(common_element<First, Rest...>());
      require_domain<Op, T>();
      return make<Op, std::conditional_t<Op::is_predicate, bool, T>>(
          at, nullptr, as_operand<T, Op::is_predicate>(std::forward<First>(first), at),
          as_operand<T, Op::is_predicate>(std::forward<Rest>(rest), at)...);
    }
  }
};

}  // namespace sinter::detail
