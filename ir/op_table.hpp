// The registry of ops: a Hana tuple of their declarations, and the table that is made from it.
#pragma once

#include <sinter/ir/ops/arithmetic.hpp>
#include <sinter/ir/ops/attention.hpp>
#include <sinter/ir/ops/collectives.hpp>
#include <sinter/ir/ops/convolution.hpp>
#include <sinter/ir/ops/custom.hpp>
#include <sinter/ir/ops/custom_gradient.hpp>
#include <sinter/ir/ops/indexing.hpp>
#include <sinter/ir/ops/integer.hpp>
#include <sinter/ir/ops/math.hpp>
#include <sinter/ir/ops/matmul.hpp>
#include <sinter/ir/ops/random.hpp>
#include <sinter/ir/ops/reductions.hpp>
#include <sinter/ir/ops/rounding.hpp>
#include <sinter/ir/ops/scans.hpp>
#include <sinter/ir/ops/trigonometry.hpp>
#include <sinter/ir/ops/views.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace sinter::ir {

/// The program's input number `slot`.
struct Input : Op<Kind::leaf, 0> {
  static constexpr std::string_view name = "input";
};

/// A literal of a rule or a formula. The numbers in a user's statements are inputs instead.
struct Constant : Op<Kind::leaf, 0> {
  static constexpr std::string_view name = "constant";
};

// Joining the tuples as values would instantiate each one along the way, which is slow to compile.
template <class Tuple, class... Rest>
struct Joined : std::type_identity<Tuple> {};

template <class... As, class... Bs, class... Rest>
struct Joined<boost::hana::basic_tuple<As...>, boost::hana::basic_tuple<Bs...>, Rest...>
    : Joined<boost::hana::basic_tuple<As..., Bs...>, Rest...> {};

inline constexpr Joined<boost::hana::basic_tuple<Input, Constant>, ArithmeticOps, MathOps, TrigonometryOps,
                        RoundingOps, IntegerOps, CustomOps, ViewOps, IndexingOps, ReductionOps, MatmulOps,
                        RandomOps, ScanOps, CustomGradientOps, ConvolutionOps, attention::Ops,
                        CollectiveOps>::type registry{};

inline constexpr std::size_t op_count =
    boost::hana::unpack(registry, [](auto... ops) { return sizeof...(ops); });

/// An op's place in the registry.
enum class OpId : std::uint8_t {};

/// A table with `entry(Op{})` for each op. `OpId` indexes it.
template <class Entry>
constexpr auto tabulate(Entry entry) {
  return boost::hana::unpack(registry, [&](auto... ops) { return std::array{entry(ops)...}; });
}

// An op's place is deduced from a base class. Comparing it with every other op is slow to compile.
template <class Op, std::size_t Place>
struct Placed {};

template <class Ops, class Places = std::make_index_sequence<op_count>>
struct Register;

template <class... Ops, std::size_t... Places>
struct Register<const boost::hana::basic_tuple<Ops...>, std::index_sequence<Places...>>
    : Placed<Ops, Places>... {};

template <class Op, std::size_t Place>
constexpr OpId find_op(const Placed<Op, Place>* /*ops*/) {
  return OpId{Place};
}

template <class Op>
constexpr OpId find_op(const void* /*ops*/) {
  static_assert(sizeof(Op) == 0, "This op is not registered. Add it, once, to its file's tuple of ops.");
  return {};
}

template <class Op>
inline constexpr OpId id_of = find_op<Op>(static_cast<Register<decltype(registry)>*>(nullptr));

/// What an op's declaration says, as data.
struct OpInfo {
  std::string_view name, infix;
  Kind kind;
  Domain domain;
  int arity, reads, conditions;
  bool is_predicate, is_commutative, is_costly, is_product;
  OpId combine{};  ///< Reductions only, like `identity`.
  double identity = 0;
};

inline constexpr auto op_table = tabulate([]<class Op>(Op) {
  OpInfo info{Op::name,       Op::infix,        Op::kind,           Op::domain,    Op::arity,     Op::reads,
              Op::conditions, Op::is_predicate, Op::is_commutative, Op::is_costly, Op::is_product};
  if constexpr (Op::kind == Kind::reduce) {
    info.combine = id_of<typename Op::Combine>;
    info.identity = Op::identity;
  }
  return info;
});

constexpr const OpInfo& info(OpId op) { return op_table[static_cast<std::size_t>(op)]; }

}  // namespace sinter::ir

// Every op has its function by now.
#undef SINTER_UNARY_FUNCTION
#undef SINTER_BINARY_FUNCTION
