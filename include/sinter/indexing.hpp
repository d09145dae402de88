// NumPy-style subscripts: `x[1]`, `x(Range{1, 4}, ellipsis, newaxis, -1)` and `x.at(0, ids) = value`.
//
// Integer tensors among the subscripts broadcast together. Their shape takes the place of their axes if those
// are adjacent, and otherwise comes first. As in PyTorch, plain integers are applied before that is decided.
#pragma once

#include <sinter/gather.hpp>
#include <sinter/scans.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>
#include <vector>

namespace sinter::detail {

template <TensorLike Indices>
runtime::ValueRef as_subscript(const Indices& indices) {
  static_assert(
      Integer<ElementOf<Indices>>,
      "sinter: a tensor used as a subscript must hold integers. For a mask, use where(mask, a, b).");
  if constexpr (std::same_as<ElementOf<Indices>, std::int64_t>) {
    return indices.handle();
  } else {
    return cast<std::int64_t>(indices).handle();
  }
}

/// What subscripts mean for one shape: slices, then a reshape, then a lookup if there are tensors among them.
class SubscriptPlan {
 public:
  SubscriptPlan(const Shape& shape, std::span<const Subscript> subscripts)
      : call(call_of("subscript", subscripts[0].at)), sliced(shape), shape_(shape) {
    const auto count = [&]<class Kind>(Kind /*kind*/) {
      return static_cast<int>(std::count_if(subscripts.begin(), subscripts.end(), [](const Subscript& one) {
        return std::holds_alternative<Kind>(one.what);
      }));
    };
    const int ellipses = count(ellipsis),
              named = static_cast<int>(subscripts.size()) - ellipses - count(newaxis);
    if (ellipses > 1) fail("there are ", ellipses, " ellipses. Use at most one.");
    if (named > shape.rank()) {
      fail("shape ", shape, " has ", shape.rank(), " axes, but there are subscripts for ", named,
           ". Drop some.");
    }
    unnamed_ = shape.rank() - named;
    for (const Subscript& subscript : subscripts)
      std::visit([&](const auto& what) { add(what); }, subscript.what);
    if (ellipses == 0) add(ellipsis);
    ir::require_possible(viewed, call.name, call.at);
  }

  struct Lookup {
    int axis;  ///< Of `viewed`.
    runtime::ValueRef indices;
  };

  ir::Call call;
  std::vector<ir::Attribute> slices;  ///< Each as `ir::Slice` takes it.
  Shape sliced;                       ///< The shape after them.
  Shape viewed;                       ///< The same with new axes, and without those of plain integers.
  std::vector<Lookup> lookups;

 private:
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw IndexError(ir::text(call.name, ": ", parts..., call.at));
  }

  void add(std::int64_t position) {
    const std::int64_t extent = shape_[axis_];
    if (position < -extent || position >= extent) {
      fail("index ", position, " is out of range for axis ", axis_, ", of size ", extent, ". ",
           extent == 0 ? "Test for empty input first" : ir::text("Use ", -extent, " to ", extent - 1), '.');
    }
    const std::int64_t start = position < 0 ? position + extent : position;
    narrow(start, start + 1, 1);
  }

  void add(const Range& range) {
    const std::int64_t step = range.step.value.value_or(1);
    viewed.push_back(narrow(range.start.value.value_or(step > 0 ? 0 : -1),
                            range.stop.value.value_or(step > 0 ? INT64_MAX : INT64_MIN), step));
  }

  void add(Ellipsis /*tag*/) {
    for (int i = 0; i < unnamed_; ++i) viewed.push_back(shape_[axis_++]);
  }

  void add(NewAxis /*tag*/) { viewed.push_back(1); }

  void add(const runtime::ValueRef& indices) {
    lookups.push_back({viewed.rank(), indices});
    viewed.push_back(shape_[axis_++]);
  }

  /// Slices the next axis, and returns its new extent.
  std::int64_t narrow(std::int64_t start, std::int64_t stop, std::int64_t step) {
    const int axis = axis_++;
    const ir::Attribute range{axis, start, stop, step};
    sliced[axis] = ir::Slice::window_of(shape_, {call.name, {}, &range, call.at}).shape[axis];
    if (sliced[axis] != shape_[axis] || step < 0) slices.push_back(range);
    return sliced[axis];
  }

  Shape shape_;
  int axis_ = 0, unnamed_ = 0;
};

/// The axes that tensors index, brought together and merged into one, so that a single gather serves.
template <class I>
struct MergedAxes {
  explicit MergedAxes(const SubscriptPlan& plan) {
    const auto& lookups = plan.lookups;
    const int count = static_cast<int>(lookups.size());
    axis = lookups.back().axis - lookups[0].axis < count ? lookups[0].axis : 0;
    ir::AxisSet indexed;
    ir::Ints indexed_axes;
    for (const auto& [source, given] : lookups) {
      indexed.insert(source);
      indexed_axes.push_back(source);
      const std::int64_t extent = plan.viewed[source];
      const auto valid = checked(plan.call, Tensor<I>(given), extent, Negatives::from_end);
      if (indexed_axes.size() == 1) {
        indices = valid;
      } else {
        static_cast<void>(plan.call.broadcast(indices.shape(), valid.shape()));
        indices = indices * extent + valid;
      }
    }
    order = spliced(indexed.remove(ir::Window::whole(plan.viewed).source), axis, axis, indexed_axes);
    permuted = ir::Window::permutation(plan.viewed, order).shape;
    shape = spliced(permuted, axis, axis + count, {indexed.isolate(plan.viewed).elements()});
  }

  int axis = 0;
  ir::Ints order;
  Shape permuted, shape;
  Tensor<I> indices;
};

/// For each place along an axis, the last position in `indices` that names it, or -1.
template <class I>
Tensor<I> last_writers(const Tensor<I>& indices, std::int64_t extent, ir::Location at) {
  const std::int64_t count = indices.size();
  const Tensor<I> order = argsort(indices, 0, {}, at), sorted = take(indices, order, 0, at);
  const auto place = positions<I>({count}, at);
  const auto is_last = (place == count - 1) | (sorted != take(sorted, minimum(place + 1, count - 1), 0, at));
  return make_with<ir::ScatterAdd>(ir::AlongAxes::one(0), at, where(is_last, order + 1, 0), sorted,
                                   outline<I>({extent}, at)) -
         1;
}

/// The elements of a tensor that subscripts name.
template <class T>
class Selection {
 public:
  Selection(Tensor<T> x, std::span<const Subscript> subscripts)
      : plan_(x.shape(), subscripts), at_(plan_.call.at) {
    stages_.push_back(std::move(x));
    for (const ir::Attribute& range : plan_.slices)
      stages_.push_back(make_with<ir::Slice>(range, at_, stages_.back()));
  }

  [[nodiscard]] Tensor<T> read() const {
    if (plan_.lookups.empty()) return view();
    const MergedAxes<Position> merged(plan_);
    return make_with<ir::Gather>(ir::AlongAxes::one(merged.axis), at_, table(merged), merged.indices);
  }

  /// All of the tensor, with `value` in place of these elements.
  [[nodiscard]] Tensor<T> replaced_by(const Tensor<T>& value) const {
    Tensor<T> part =
        reshaped(plan_.lookups.empty() ? fitted(value, plan_.viewed) : scattered(value), plan_.sliced);
    for (std::size_t i = plan_.slices.size(); i-- > 0;) part = inserted(part, stages_[i], plan_.slices[i]);
    return part;
  }

 private:
  using Position = Int64For<T>;

  [[nodiscard]] Tensor<T> reshaped(const Tensor<T>& x, const Shape& shape) const {
    return x.shape() == shape ? x : Tensor<T>(reshape(x, shape, at_));
  }

  [[nodiscard]] Tensor<T> view() const { return reshaped(stages_.back(), plan_.viewed); }

  [[nodiscard]] Tensor<T> table(const MergedAxes<Position>& merged) const {
    // A parameter that is looked up directly gets its gradient as a list of rows.
    if (std::is_sorted(merged.order.begin(), merged.order.end())) return reshaped(view(), merged.shape);
    return reshape(make_with<ir::Permute>(merged.order, at_, view()), merged.shape, at_);
  }

  [[nodiscard]] Tensor<T> fitted(const Tensor<T>& value, const Shape& shape) const {
    Shape own = value.shape();
    while (own.rank() > shape.rank() && own[0] == 1) own = own.part(1, own.rank());
    const auto fits = [](std::int64_t from, std::int64_t to) { return from == to || from == 1; };
    if (own.rank() > shape.rank() || !std::equal(own.begin(), own.end(), shape.end() - own.rank(), fits)) {
      plan_.call.fail("a value of shape ", value.shape(), " cannot be written to elements of shape ", shape,
                      ". It must broadcast to that.");
    }
    return broadcast_to(reshaped(value, own), shape, at_);
  }

  /// `view()` with `value` at the places that the tensors name.
  [[nodiscard]] Tensor<T> scattered(const Tensor<T>& value) const {
    const MergedAxes<Position> merged(plan_);
    const int axis = merged.axis;
    const std::int64_t count = merged.indices.size(), extent = merged.shape[axis];
    const Tensor<T> given = fitted(value, spliced(merged.shape, axis, axis + 1, merged.indices.shape()));
    if (given.size() == 0) return view();

    const Tensor<Position> writers =
        last_writers<Position>(reshape(merged.indices, {count}, at_), extent, at_);
    const Shape column = resized(ir::Ints::filled(merged.shape.rank(), 1), axis, extent);
    const auto written =
        make_with<ir::Gather>(ir::AlongAxes::one(axis), at_,
                              reshaped(given, resized(merged.shape, axis, count)), maximum(writers, 0));
    const auto result = where(reshape(writers, column, at_) >= 0, written, table(merged), at_);
    return make_with<ir::Unpermute>(merged.order, at_, reshape(result, merged.permuted, at_));
  }

  /// `whole` with `part` where `range` would slice it.
  [[nodiscard]] Tensor<T> inserted(const Tensor<T>& part, const Tensor<T>& whole,
                                   const ir::Attribute& range) const {
    const int axis = static_cast<int>(range[0]);
    const ir::Window window = ir::Slice::window_of(whole.shape(), {plan_.call.name, {}, &range, at_});
    const std::int64_t start = window.start[axis], count = window.shape[axis], extent = whole.shape()[axis];
    if (window.step[axis] == 1) {
      return concat(std::vector<Tensor<T>>{slice(whole, axis, 0, start, 1, at_), part,
                                           slice(whole, axis, start + count, extent, 1, at_)},
                    axis, at_);
    }
    const Shape line = resized(ir::Ints::filled(whole.rank(), 1), axis, extent);
    const auto marks = make_with<ir::Unslice>(
        range, at_, filled_on(whole.device(), resized(line, axis, count), T{1}), outline<T>(line, at_));
    return where(cast<bool>(marks), make_with<ir::Unslice>(range, at_, part, whole), whole, at_);
  }

  SubscriptPlan plan_;
  ir::Location at_;
  std::vector<Tensor<T>> stages_;  // The tensor, and what each slice leaves of it.
};

/// What `x.at(...)` returns. It can be assigned to only in the statement that made it.
template <class T>
class [[nodiscard]] Destination {
 public:
  Destination(Tensor<T>& x, std::span<const Subscript> subscripts) : x_(x), selection_(x, subscripts) {}
  Destination(const Destination&) = delete;

  template <class X>
    requires TensorLike<X> || ir::Number<X>
  void operator=(X&& value) && {
    if constexpr (ir::Number<X>) {
      x_ = selection_.replaced_by(filled_on(x_.device(), {}, ir::convert<T>(value)));
    } else {
      static_assert(std::same_as<ElementOf<X>, T>,
                    "sinter: at(...) takes a value of the same element type. Use cast<T>(x).");
      x_ = selection_.replaced_by(Tensor<T>(std::forward<X>(value)));
    }
  }

  // clang-format off
  template <class X> void operator+=(X&& x) && { std::move(*this) = selection_.read() + std::forward<X>(x); }
  template <class X> void operator-=(X&& x) && { std::move(*this) = selection_.read() - std::forward<X>(x); }
  template <class X> void operator*=(X&& x) && { std::move(*this) = selection_.read() * std::forward<X>(x); }
  template <class X> void operator/=(X&& x) && { std::move(*this) = selection_.read() / std::forward<X>(x); }
  // clang-format on

 private:
  Tensor<T>& x_;
  Selection<T> selection_;
};

}  // namespace sinter::detail
