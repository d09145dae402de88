// What a list of subscripts means for one shape.
#pragma once

#include <sinter/detail/compose.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace sinter::detail {

template <ir::Operand Indices>
runtime::ValueRef as_subscript(const Indices& indices) {
  static_assert(
      Integer<ElementOf<Indices>>,
      "sinter: a tensor used as a subscript must hold integers. For a mask, use where(mask, a, b).");
  if constexpr (std::same_as<ElementOf<Indices>, std::int64_t>) {
    return handle_of(indices);
  } else {
    return handle_of(cast<std::int64_t>(indices));
  }
}

/// Slices, then spans that start at a tensor, then a reshape, then a lookup if there are tensors of indices.
class SubscriptPlan {
 public:
  SubscriptPlan(const Shape& shape, std::span<const Subscript> subscripts)
      : call(call_of("subscript", subscripts[0].at)), window(ir::Window::whole(shape)), shape_(shape) {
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
    int axis;    ///< Of `viewed`.
    int source;  ///< The same axis of the tensor.
    runtime::ValueRef indices;
  };

  struct MovingSpan {
    int axis;
    runtime::ValueRef start;
  };

  ir::Call call;
  std::vector<ir::Attribute> slices;  ///< Each as `ir::Slice` takes it.
  std::vector<MovingSpan> spans;
  ir::Window window;  ///< What the slices and the spans leave, if the spans start at 0.
  Shape viewed;       ///< Its shape with new axes, and without those of plain integers.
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

  void add(const Span& span) {
    const std::int64_t extent = shape_[axis_];
    const auto* moving = std::get_if<runtime::ValueRef>(&span.start.value);
    const std::int64_t start = moving != nullptr ? 0 : std::get<std::int64_t>(span.start.value);
    if (span.size < 0 || start < 0 || start > extent - span.size) {
      fail("a span of ", span.size, " from ", start, " does not lie within axis ", axis_, ", of size ",
           extent, ". Use a Range to have it cut to fit.");
    }
    if (moving == nullptr) return viewed.push_back(narrow(start, start + span.size, 1));
    if (!(*moving)->shape.empty())
      call.fail("a span's start has shape ", (*moving)->shape,
                ". It must have no axes: use reshape(start, {}).");
    spans.push_back({axis_, *moving});
    viewed.push_back(window.shape[axis_++] = span.size);
  }

  void add(Ellipsis /*tag*/) {
    for (int i = 0; i < unnamed_; ++i) viewed.push_back(shape_[axis_++]);
  }

  void add(NewAxis /*tag*/) { viewed.push_back(1); }

  void add(const runtime::ValueRef& indices) {
    lookups.push_back({viewed.rank(), axis_, indices});
    viewed.push_back(shape_[axis_++]);
  }

  /// Slices the next axis, and returns its new extent.
  std::int64_t narrow(std::int64_t start, std::int64_t stop, std::int64_t step) {
    const int axis = axis_++;
    const ir::Attribute range{axis, start, stop, step};
    const ir::Window part = ir::Slice::window_of(shape_, {call.name, {}, &range, call.at});
    window.start[axis] = part.start[axis];
    window.step[axis] = part.step[axis];
    window.shape[axis] = part.shape[axis];
    if (part.shape[axis] != shape_[axis] || step < 0) slices.push_back(range);
    return part.shape[axis];
  }

  Shape shape_;
  int axis_ = 0, unnamed_ = 0;
};

}  // namespace sinter::detail
