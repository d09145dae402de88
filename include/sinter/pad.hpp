// Padding.
#pragma once

#include <sinter/detail/compose.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace sinter {

/// How many entries to add at the two ends of an axis.
struct PadWidth {
  detail::Axis before, after;
};

/// What to pad with, shown for two entries at each end of `abc`.
enum class PadMode : std::uint8_t {
  edge,     ///< `aa abc cc`
  reflect,  ///< `cb abc ba`. The width must be less than the axis.
  wrap,     ///< `bc abc ab`. The width may not be more than the axis.
};

namespace detail {

/// Pads one axis after another with the two tensors that `borders(x, axis, before, after)` gives.
template <class T, class Borders>
Tensor<T> pad_axes(const ir::Call& call, Tensor<T> x, const std::vector<PadWidth>& widths, Borders borders) {
  if (std::ssize(widths) > x.rank()) {
    call.fail("there are widths for ", widths.size(), " axes, but shape ", x.shape(), " has ", x.rank(),
              ". Give a pair for each of the last axes.");
  }
  int axis = x.rank() - static_cast<int>(widths.size());
  for (const auto& [before, after] : widths) {
    for (const std::int64_t width : {before.index, after.index}) {
      if (width < 0) call.fail("a width of axis ", axis, " is ", width, ". Use slice to crop.");
      ir::require_possible(resized(x.shape(), axis, width), call.name, call.at);
    }
    if (before.index > 0 || after.index > 0) {
      const auto [head, tail] = borders(x, axis, before.index, after.index);
      x = concat(std::vector{head, x, tail}, axis, call.at);
    }
    ++axis;
  }
  return x;
}

}  // namespace detail

/// Surrounds `x` with `value`. The pairs of widths are for its last axes, in order, so
/// `pad(images, {{1, 1}, {2, 2}})` adds a row and two columns on each side.
template <detail::TensorLike X, ir::Number N = int, class T = detail::ElementOf<X>>
Tensor<T> pad(X&& x, const std::vector<PadWidth>& widths, N value = 0,
              ir::Location at = ir::Location::here()) {
  const auto borders = [&](const Tensor<T>& inner, int axis, std::int64_t before, std::int64_t after) {
    const auto border = [&](std::int64_t width) {
      return detail::filled_on(inner.device(), detail::resized(inner.shape(), axis, width),
                               ir::convert<T>(value));
    };
    return std::pair(border(before), border(after));
  };
  return detail::pad_axes(detail::call_of("pad", at), Tensor<T>(std::forward<X>(x)), widths, borders);
}

/// Surrounds `x` with its own elements.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> pad(X&& x, const std::vector<PadWidth>& widths, PadMode mode,
              ir::Location at = ir::Location::here()) {
  const ir::Call call = detail::call_of("pad", at);
  const auto borders = [&](const Tensor<T>& inner, int axis, std::int64_t before,
                           std::int64_t after) -> std::pair<Tensor<T>, Tensor<T>> {
    const std::int64_t n = inner.shape()[axis], widest = std::max(before, after);
    const std::int64_t needed = mode == PadMode::edge ? 1 : mode == PadMode::wrap ? widest : widest + 1;
    if (n < needed) {
      call.fail("a width of ", widest, " in this mode needs ", needed, " entries, but axis ", axis, " has ",
                n, ". Pad in steps, or with a number.");
    }
    const auto part = [&](std::int64_t start, std::int64_t stop) {
      return slice(inner, axis, start, stop, 1, at);
    };
    if (mode == PadMode::wrap) return {part(n - before, n), part(0, after)};
    if (mode == PadMode::reflect) {
      return {flip(part(1, before + 1), axis, at), flip(part(n - 1 - after, n - 1), axis, at)};
    }
    return {broadcast_to(part(0, 1), detail::resized(inner.shape(), axis, before), at),
            broadcast_to(part(n - 1, n), detail::resized(inner.shape(), axis, after), at)};
  };
  return detail::pad_axes(call, Tensor<T>(std::forward<X>(x)), widths, borders);
}

}  // namespace sinter
