// NumPy-style subscripts: `x[1]`, `x(Range{1, 4}, ellipsis, newaxis, -1)` and `x.at(0, ids) = value`.
//
// Integer tensors among the subscripts broadcast together. Their shape takes the place of their axes if those
// are adjacent, and otherwise comes first. As in PyTorch, plain integers are applied before that is decided.
#pragma once

#include <sinter/cumulative.hpp>
#include <sinter/detail/subscript_plan.hpp>
#include <sinter/gather.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <utility>

namespace sinter::detail {

/// The axes that tensors index, brought together and merged into one, so that a single gather serves.
template <class I>
struct MergedAxes {
  explicit MergedAxes(const SubscriptPlan& plan) {
    const auto& lookups = plan.lookups;
    const int count = static_cast<int>(lookups.size());
    axis = lookups.back().axis - lookups[0].axis < count ? lookups[0].axis : 0;
    ir::AxisSet indexed;
    ir::Ints indexed_axes;
    for (const SubscriptPlan::Lookup& lookup : lookups) {
      indexed.insert(lookup.axis);
      indexed_axes.push_back(lookup.axis);
      const std::int64_t extent = plan.viewed[lookup.axis];
      const auto valid = checked(plan.call, Tensor<I>(lookup.indices), extent, Negatives::from_end);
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
      : plan_(x.shape(), subscripts), at_(plan_.call.at), x_(std::move(x)) {}

  [[nodiscard]] Tensor<T> read() const {
    if (plan_.lookups.empty()) return view();
    const MergedAxes<Position> merged(plan_);
    return make_with<ir::Gather>(ir::AlongAxes::one(merged.axis), at_, table(merged), merged.indices);
  }

  /// Calls `keep` with all of the tensor, with `value` in place of these elements. This lets go of the
  /// tensor, so that the result may take its memory.
  template <class Keep>
  void replace(const Tensor<T>& value, const Keep& keep) && {
    const Shape shape = x_.shape();
    const ir::Layout whole = ir::Layout::dense(shape);
    ir::Window window = plan_.window;
    Tensor<Position> first(scalar<Position>(whole.through(window).offset).value);
    const auto move_along = [&](int axis, const auto& distance) { first += distance * whole.strides[axis]; };
    for (const auto& span : plan_.spans) move_along(span.axis, start_of(span));

    // Single indices cannot repeat, so they only move the window.
    const bool are_single = std::all_of(plan_.lookups.begin(), plan_.lookups.end(),
                                        [](const auto& lookup) { return lookup.indices->shape.empty(); });
    ir::AxisSet dropped;
    for (const auto& [axis, source, index] : plan_.lookups) {
      if (!are_single) break;
      move_along(source, checked(plan_.call, Tensor<Position>(index), shape[source], Negatives::from_end));
      window.shape[source] = 1;
      dropped.insert(axis);
    }
    Tensor<T> part =
        reshaped(are_single ? fitted(value, dropped.remove(plan_.viewed)) : scattered(value), window.shape);
    if (part.size() == 0) return;
    if (dropped.empty() && plan_.spans.empty() && plan_.slices.empty()) return keep(std::move(part));

    auto places = make_with<ir::StridedPositions>(whole.through(window).strides, at_,
                                                  outline<Position>(window.shape, at_)) +
                  std::move(first);
    keep(reshape(make_with<ir::Put>(ir::AlongAxes::one(0), at_, std::move(part), std::move(places),
                                    reshape(std::move(x_), {shape.elements()}, at_)),
                 shape, at_));
  }

 private:
  using Position = Int64For<T>;

  [[nodiscard]] Tensor<T> reshaped(const Tensor<T>& x, const Shape& shape) const {
    return x.shape() == shape ? x : Tensor<T>(reshape(x, shape, at_));
  }

  [[nodiscard]] auto start_of(const SubscriptPlan::MovingSpan& span) const {
    const std::int64_t starts = x_.shape()[span.axis] - plan_.window.shape[span.axis] + 1;
    return checked(plan_.call, Tensor<Position>(span.start), starts, Negatives::refused);
  }

  [[nodiscard]] Tensor<T> view() const {
    Tensor<T> part = x_;
    for (const ir::Attribute& range : plan_.slices) part = make_with<ir::Slice>(range, at_, part);
    for (const auto& span : plan_.spans) {
      part =
          make_with<ir::Gather>(ir::AlongAxes::one(span.axis), at_, part,
                                positions<Position>({plan_.window.shape[span.axis]}, at_) + start_of(span));
    }
    return reshaped(part, plan_.viewed);
  }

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

  SubscriptPlan plan_;
  ir::Location at_;
  Tensor<T> x_;
};

/// What `x.at(...)` returns. It can be assigned to only in the statement that made it.
template <class Target>
class [[nodiscard]] Destination {
  using T = typename Target::Element;

 public:
  Destination(Target& x, std::span<const Subscript> subscripts) : x_(x), selection_(x, subscripts) {}
  Destination(const Destination&) = delete;

  template <class X>
    requires TensorLike<X> || ir::Number<X>
  void operator=(X&& value) && {
    const auto keep = [&]<class Whole>(Whole&& whole) {
      if constexpr (std::same_as<Target, Tensor<T>>) {
        x_ = std::forward<Whole>(whole);
      } else {
        x_.assign(std::forward<Whole>(whole));
      }
    };
    if constexpr (ir::Number<X>) {
      std::move(selection_).replace(filled_on(x_.device(), {}, ir::convert<T>(value)), keep);
    } else {
      static_assert(std::same_as<ElementOf<X>, T>,
                    "sinter: at(...) takes a value of the same element type. Use cast<T>(x).");
      std::move(selection_).replace(Tensor<T>(std::forward<X>(value)), keep);
    }
  }

  // clang-format off
  template <class X> void operator+=(X&& x) && { std::move(*this) = selection_.read() + std::forward<X>(x); }
  template <class X> void operator-=(X&& x) && { std::move(*this) = selection_.read() - std::forward<X>(x); }
  template <class X> void operator*=(X&& x) && { std::move(*this) = selection_.read() * std::forward<X>(x); }
  template <class X> void operator/=(X&& x) && { std::move(*this) = selection_.read() / std::forward<X>(x); }
  // clang-format on

 private:
  Target& x_;
  Selection<T> selection_;
};

}  // namespace sinter::detail
