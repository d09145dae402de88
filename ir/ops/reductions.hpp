// Reductions, and the ops that are built from them. All take an `AlongAxes` attribute but `SumTo`.
#pragma once

#include <sinter/ir/ops/indexing.hpp>
#include <sinter/ir/ops/math.hpp>
#include <sinter/ir/ops/views.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <limits>

namespace sinter::ir {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <Kind K, Domain D>
struct Reduction : Op<K, 1> {
  static constexpr Domain domain = D;
  static AxisSet axes(const Call& call) { return call.axes(call[0]); }
  static Shape shape(const Call& call) {
    return call.keepdims() ? axes(call).collapse(call[0]) : axes(call).remove(call[0]);
  }
};

/// A reduction that picks an element, and so needs one to pick.
template <Kind K>
struct Selection : Reduction<K, Domain::any> {
  static void check(const Call& call) {
    if (call.axes(call[0]).isolate(call[0]).elements() > 0) return;
    call.fail("an axis of size 0 in shape ", call[0], " has no element to pick. Test for empty input first.");
  }
};

// An infinite `identity` stands for an integer type's extreme.
struct Sum : Reduction<Kind::reduce, Domain::numeric> {
  static constexpr std::string_view name = "sum";
  using Combine = Add;
  static constexpr double identity = 0;
};

struct Prod : Reduction<Kind::reduce, Domain::numeric> {
  static constexpr std::string_view name = "prod";
  using Combine = Multiply;
  static constexpr double identity = 1;
};

struct Max : Selection<Kind::reduce> {
  static constexpr std::string_view name = "max";
  using Combine = Maximum;
  static constexpr double identity = -infinity;
};

struct Min : Selection<Kind::reduce> {
  static constexpr std::string_view name = "min";
  using Combine = Minimum;
  static constexpr double identity = infinity;
};

/// Undoes broadcasting: sums the first operand down to the shape of the second.
struct SumTo : Op<Kind::reduce, 2, 1> {
  static constexpr std::string_view name = "sum_to";
  using Combine = Add;
  static constexpr double identity = 0;

  static Shape shape(const Call& call) { return call[1]; }

  static AxisSet axes(const Call& call) {
    const Window spread = Window::broadcast(call[1], call[0]);
    AxisSet axes;
    for (int axis = 0; axis < call[0].rank(); ++axis) {
      if (spread.source[axis] < 0) axes.insert(axis);
    }
    return axes;
  }
};

/// A reduction of `x` that broadcasts against `x`, whatever the attribute says about keeping axes.
template <class Reduce>
constexpr auto along(Slot axes, auto x) {
  return op<KeepDims>(op<Reduce>(x, axes), x, axes);
}

struct Mean : Reduction<Kind::composite, Domain::floating> {
  static constexpr std::string_view name = "mean";
  static constexpr auto define(Slot axes, auto x) { return op<Sum>(x, axes) / op<Count>(x, axes); }
};

struct LogSumExp : Reduction<Kind::composite, Domain::floating> {
  static constexpr std::string_view name = "logsumexp";

  static constexpr auto define(Slot axes, auto x) {
    const auto peak = op<Max>(x, axes);
    const auto shift = where(abs(peak) == infinity, 0, peak);
    return shift + log(op<Sum>(exp(x - op<KeepDims>(shift, x, axes)), axes));
  }
};

struct Normalization : Op<Kind::composite, 1> {
  static constexpr Domain domain = Domain::floating;
  static Shape shape(const Call& call) { return call[0]; }
  static void check(const Call& call) { static_cast<void>(call.axes(call[0])); }
};

struct Softmax : Normalization {
  static constexpr std::string_view name = "softmax";

  static constexpr auto define(Slot axis, auto x) {
    const auto weights = exp(x - along<Max>(axis, x));
    return weights * (1 / along<Sum>(axis, weights));
  }
};

struct LogSoftmax : Normalization {
  static constexpr std::string_view name = "log_softmax";

  static constexpr auto define(Slot axis, auto x) {
    const auto shifted = x - along<Max>(axis, x);
    return shifted - log(along<Sum>(axis, exp(shifted)));
  }
};

/// The first position that holds the extreme. A NaN is the extreme of any row that has one.
template <class Extreme>
struct ArgExtreme : Selection<Kind::composite> {
  static constexpr auto define(Slot axes, auto x) {
    const auto wins = (x == along<Extreme>(axes, x)) | op<NotEqual>(x, x);
    return op<Min>(where(wins, op<Positions>(x, axes, DType::i64), op<Count>(x, axes, DType::i64)), axes);
  }
};

struct ArgMax : ArgExtreme<Max> {
  static constexpr std::string_view name = "argmax";
};

struct ArgMin : ArgExtreme<Min> {
  static constexpr std::string_view name = "argmin";
};

/// (logits, labels): each example's loss, with the class axis kept at extent 1.
struct CrossEntropy : Op<Kind::composite, 2> {
  static constexpr std::string_view name = "cross_entropy";

  static Shape shape(const Call& call) { return call.axes(call[0]).collapse(call[0]); }

  static void check(const Call& call) {
    const Shape examples = call.axes(call[0]).remove(call[0]);
    if (call[1] != examples)
      call.fail("logits ", call[0], " need labels of shape ", examples, ", not ", call[1], '.');
    const std::int64_t classes = call[0][call.only_axis(call[0])];
    if (classes == 0 || classes > std::numeric_limits<std::int32_t>::max()) {
      call.fail("logits ", call[0], " have ", classes, " classes. There must be from 1 to 2^31 - 1.");
    }
  }

  /// Compared in 32 bits, which fill a vector register exactly as floats do.
  static constexpr auto is_label(Slot axis, auto logits, auto labels) {
    const auto label = op<CheckIndex>(op<Cast>(labels, DType::i64), 0, op<Count>(logits, axis, DType::i64));
    return op<Positions>(logits, axis, DType::i32) == op<KeepDims>(op<Cast>(label, DType::i32), logits, axis);
  }

  static constexpr auto define(Slot axis, auto logits, auto labels) {
    const auto shifted = logits - along<Max>(axis, logits);
    const auto picked = along<Sum>(axis, where(is_label(axis, logits, labels), shifted, 0));
    return log(along<Sum>(axis, exp(shifted))) - picked;
  }
};

using ReductionOps = boost::hana::basic_tuple<Sum, Prod, Max, Min, SumTo, Mean, LogSumExp, Softmax,
                                              LogSoftmax, ArgMax, ArgMin, CrossEntropy>;

}  // namespace sinter::ir
