// Ops that all the ranks of a job do together.
#pragma once

#include <sinter/ir/op.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <algorithm>
#include <cstdint>

namespace sinter::ir {

/// What the ranks do together, and with what.
struct Collective {
  enum class Kind {
    all_reduce,
    broadcast,
    all_gather,      ///< Stacks the ranks' operands along a new first axis.
    reduce_scatter,  ///< Sums the operands, and gives each rank its own place on their first axis.
    barrier,         ///< An `all_reduce` whose result nobody needs.
  };
  enum class Reduction { sum, max, min };

  Kind kind = Kind::all_reduce;
  Reduction reduction = Reduction::sum;
  int root = 0;
  int ranks = 1;
  DType dtype = DType::u8;
  Shape shape{};  ///< Of the operand.

  [[nodiscard]] Attribute attribute() const {
    return {static_cast<std::int64_t>(kind), static_cast<std::int64_t>(reduction), root, ranks};
  }

  /// What the call's attribute names or, if `is_adjoint`, what carries that one's gradient back.
  static Collective of(const Call& call, DType dtype, bool is_adjoint) {
    const Attribute& given = *call.attribute;
    auto kind = static_cast<Kind>(given[0]);
    if (is_adjoint) {
      kind = kind == Kind::all_gather       ? Kind::reduce_scatter
             : kind == Kind::reduce_scatter ? Kind::all_gather
                                            : Kind::all_reduce;
    }
    return {kind,
            static_cast<Reduction>(given[1]),
            static_cast<int>(given[2]),
            static_cast<int>(given[3]),
            dtype,
            call[0]};
  }

  [[nodiscard]] Shape result_shape() const {
    if (kind == Kind::reduce_scatter) return shape.part(1, shape.rank());
    Shape result = kind == Kind::all_gather ? Shape{ranks} : Shape{};
    result.append(shape);
    return result;
  }

  /// The count that MPI and NCCL take: of the operand's elements or the result's, whichever are fewer.
  [[nodiscard]] std::int64_t count() const { return std::min(shape.elements(), result_shape().elements()); }

  bool operator==(const Collective&) const = default;
};

/// (x, after): a `Collective` on x, which is not empty. A trace makes `after` the collective before this one,
/// so that none is dropped or taken for a repeat. A gradient is right only for sums, and for a broadcast of
/// what is zero on the other ranks.
struct Communicate : Op<Kind::special, 2> {
  static constexpr std::string_view name = "communicate";
  static Shape shape(const Call& call) { return Collective::of(call, {}, false).result_shape(); }
};

/// The adjoint of `Communicate`, with the same attribute.
struct CommunicateBack : Op<Kind::special, 2> {
  static constexpr std::string_view name = "communicate_back";
  static Shape shape(const Call& call) { return Collective::of(call, {}, true).result_shape(); }
};

using CollectiveOps = boost::hana::basic_tuple<Communicate, CommunicateBack>;

}  // namespace sinter::ir
