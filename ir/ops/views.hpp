// Ops that rearrange elements without computing on them.
#pragma once

#include <sinter/ir/op.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <algorithm>
#include <cstdint>

namespace sinter::ir {

/// Attribute: the new shape, in which one extent may be -1.
struct Reshape : Op<Kind::reshape, 1> {
  static constexpr std::string_view name = "reshape";

  static Shape shape(const Call& call) {
    const Shape asked = *call.attribute;
    Shape result = asked;
    std::int64_t* inferred = std::find(result.begin(), result.end(), -1);
    if (std::count(asked.begin(), asked.end(), -1) > 1) call.fail("only one size in ", asked, " may be -1.");
    if (inferred != result.end()) *inferred = 1;
    require_possible(result, name, call.at);
    if (inferred != result.end()) {
      if (result.elements() == 0) call.fail("the -1 in ", asked, " could be anything. Give the size.");
      *inferred = call[0].elements() / result.elements();
    }
    if (result.elements() != call[0].elements()) {
      call.fail("shape ", call[0], " has ", call[0].elements(), " elements, which do not fill ", asked, '.');
    }
    return result;
  }
};

struct ReshapeLike : Op<Kind::reshape, 2, 1> {
  static constexpr std::string_view name = "reshape_like";
  static Shape shape(const Call& call) { return call[1]; }
};

/// Gives a reduction of the second operand its axes back, at extent 1.
struct KeepDims : Op<Kind::reshape, 2, 1> {
  static constexpr std::string_view name = "keep_dims";
  static Shape shape(const Call& call) { return call.axes(call[1]).collapse(call[1]); }
};

template <class Self, int Arity = 1>
struct View : Op<Kind::window, Arity, 1> {  // NOLINT(bugprone-crtp-constructor-accessibility): an empty tag.
  static Shape shape(const Call& call) { return Self::window(call).shape; }
};

/// Attribute: for each axis of the result, the operand's axis.
struct Permute : View<Permute> {
  static constexpr std::string_view name = "permute";

  static Ints order(const Call& call) {
    Ints order;
    AxisSet seen;
    bool repeats = false;
    for (const std::int64_t given : *call.attribute) {
      const int axis = call.axis(given, call[0]);
      repeats = repeats || seen.contains(axis);
      seen.insert(axis);
      order.push_back(axis);
    }
    if (repeats || order.size() != call[0].rank()) {
      call.fail("the order ", Shape(*call.attribute), " must name each axis of shape ", call[0], " once.");
    }
    return order;
  }

  static Window window(const Call& call) { return Window::permutation(call[0], order(call)); }
};

/// Undoes `Permute` with the same attribute.
struct Unpermute : View<Unpermute> {
  static constexpr std::string_view name = "unpermute";

  static Window window(const Call& call) {
    const Ints order = Permute::order(call);
    Ints inverse = order;
    for (int axis = 0; axis < order.size(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
    return Window::permutation(call[0], inverse);
  }
};

struct Transpose : View<Transpose> {
  static constexpr std::string_view name = "transpose";

  static Window window(const Call& call) {
    if (call[0].rank() < 2) call.fail("shape ", call[0], " has no two axes to swap. Use reshape to add one.");
    return Window::transposition(call[0]);
  }
};

/// Attribute: axis, start, stop and step, which mean what they do in Python.
struct Slice : View<Slice> {
  static constexpr std::string_view name = "slice";

  static Window window(const Call& call) { return window_of(call[0], call); }

  static Window window_of(const Shape& shape, const Call& call) {
    const Attribute& range = *call.attribute;
    const int axis = call.axis(range[0], shape);
    const std::int64_t extent = shape[axis];
    if (range[3] == 0) call.fail("the step is 0. Use a positive step, or a negative one to go backwards.");
    const std::int64_t step = std::clamp(range[3], -extent - 1, extent + 1);
    const std::int64_t low = step < 0 ? -1 : 0;
    const auto resolve = [&](std::int64_t i) {
      return std::clamp(i < 0 ? i + extent : i, low, low + extent);
    };
    const std::int64_t start = resolve(range[1]), stop = resolve(range[2]);
    const std::int64_t count = std::max<std::int64_t>(0, (stop - start + step + (step < 0 ? 1 : -1)) / step);
    return Window::slice(shape, axis, count == 0 ? 0 : start, count, step);
  }
};

/// Zeros shaped like the second operand, with the first where `Slice` would have taken it from.
struct Unslice : Op<Kind::special, 2, 1> {
  static constexpr std::string_view name = "unslice";
  static Shape shape(const Call& call) { return call[1]; }
};

struct Flip : View<Flip> {
  static constexpr std::string_view name = "flip";

  static Window window(const Call& call) {
    const int axis = call.only_axis(call[0]);
    return Window::slice(call[0], axis, call[0][axis] - 1, call[0][axis], -1);
  }
};

/// Attribute: the new shape.
struct BroadcastTo : View<BroadcastTo> {
  static constexpr std::string_view name = "broadcast_to";

  static Window window(const Call& call) {
    const Shape to = *call.attribute;
    require_possible(to, name, call.at);
    if (call.broadcast(call[0], to) != to) {
      call.fail("shape ", call[0], " does not fit in ", to,
                ". Only axes of size 1 can grow, and none can go.");
    }
    return Window::broadcast(call[0], to);
  }
};

/// The first operand, broadcast as if it met the second in an elementwise op.
struct BroadcastLike : View<BroadcastLike, 2> {
  static constexpr std::string_view name = "broadcast_like";
  static Window window(const Call& call) {
    return Window::broadcast(call[0], call.broadcast(call[0], call[1]));
  }
};

struct Concat : Op<Kind::special, 2> {
  static constexpr std::string_view name = "concat";

  static Shape shape(const Call& call) {
    const int axis = call.only_axis(call[0]);
    Shape result = call[0];
    if (call[1].rank() == result.rank()) result[axis] = call[1][axis];
    if (result != call[1])
      call.fail("shapes ", call[0], " and ", call[1], " may differ only on axis ", axis, '.');
    result[axis] += call[0][axis];
    return result;
  }
};

/// The part of a concatenation that the second operand gave.
struct Head : View<Head, 2> {
  static constexpr std::string_view name = "head";

  static Window window(const Call& call) {
    const int axis = call.only_axis(call[0]);
    return Window::slice(call[0], axis, 0, call[1][axis]);
  }
};

/// What follows `Head`.
struct Tail : View<Tail, 2> {
  static constexpr std::string_view name = "tail";

  static Window window(const Call& call) {
    const int axis = call.only_axis(call[0]);
    return Window::slice(call[0], axis, call[1][axis], call[0][axis] - call[1][axis]);
  }
};

using ViewOps = boost::hana::basic_tuple<Reshape, ReshapeLike, KeepDims, Permute, Unpermute, Transpose, Slice,
                                         Unslice, Flip, BroadcastTo, BroadcastLike, Concat, Head, Tail>;

}  // namespace sinter::ir
