// Positions, and reading, adding or writing at positions that are data.
#pragma once

#include <sinter/ir/ops/arithmetic.hpp>

#include <boost/hana/basic_tuple.hpp>

namespace sinter::ir {

/// How many elements of the operand lie along the axes: a scalar that kernels take as an argument.
struct Count : Op<Kind::special, 1, 0> {
  static constexpr std::string_view name = "count";
  static Shape shape(const Call& /*call*/) { return {}; }
};

/// 0, 1, 2, ... in row-major order along the axes, ready to broadcast against the operand.
struct Positions : Op<Kind::special, 1, 0> {
  static constexpr std::string_view name = "positions";
  static Shape shape(const Call& call) { return call.axes(call[0]).isolate(call[0]); }
};

/// For each element of the operand, the sum of its indices times the strides that are the attribute.
struct StridedPositions : Op<Kind::special, 1, 0> {
  static constexpr std::string_view name = "strided_positions";
  static Shape shape(const Call& call) { return call[0]; }
};

/// (index, low, high): the index if it is in [low, high). If not, 0, and the device records the fault.
struct CheckIndex : Elementwise<3, Domain::numeric> {
  static constexpr std::string_view name = "check_index";
  static constexpr auto eval(auto index, auto low, auto high) {
    return index >= low && index < high ? index : 0;
  }
};

/// (new, old): the new value of a variable, or the old one while the device has a fault on record.
struct Commit : Op<Kind::special, 2> {
  static constexpr std::string_view name = "commit";
  static Shape shape(const Call& call) { return call[1]; }

  static void check(const Call& call) {
    if (call[0] == call[1]) return;
    throw ShapeError(text("assign: a value of shape ", call[0], " cannot replace one of shape ", call[1],
                          ". Use reshape or broadcast_to.", call.at));
  }
};

/// (x, indices): the indices' shape takes the place of the axis. The indices are known to be in range.
struct Gather : Op<Kind::special, 2> {
  static constexpr std::string_view name = "gather";

  static Shape shape(const Call& call) {
    const int axis = call.only_axis(call[0]);
    Shape result = call[0].part(0, axis);
    result.append(call[1]);
    result.append(call[0].part(axis + 1, call[0].rank()));
    return result;
  }
};

/// (values, indices, x): zeros shaped like x, plus each value where `Gather` would have read it.
struct ScatterAdd : Op<Kind::special, 3, 2> {
  static constexpr std::string_view name = "scatter_add";
  static Shape shape(const Call& call) { return call[2]; }
};

/// (values, indices, x): x, with each value where `Gather` would have read it. No index may repeat.
struct Put : Op<Kind::special, 3> {
  static constexpr std::string_view name = "put";
  static Shape shape(const Call& call) { return call[2]; }
};

struct Take : Op<Kind::composite, 2> {
  static constexpr std::string_view name = "take";

  static Shape shape(const Call& call) { return Gather::shape(call); }

  static void check(const Call& call) {
    if (call[0][call.only_axis(call[0])] > 0 || call[1].elements() == 0) return;
    throw IndexError(
        text("take: no index is in range for an axis of size 0, in shape ", call[0], '.', call.at));
  }

  static constexpr auto define(Slot axis, auto x, auto indices) {
    const auto bound = op<Count>(x, axis, DType::i64);
    const auto index = op<CheckIndex>(op<Cast>(indices, DType::i64), -bound, bound);
    return op<Gather>(x, where(index < 0, index + bound, index), axis);
  }
};

using IndexingOps = boost::hana::basic_tuple<Count, Positions, StridedPositions, CheckIndex, Commit, Gather,
                                             ScatterAdd, Put, Take>;

}  // namespace sinter::ir
