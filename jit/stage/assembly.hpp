// The nodes that are put together from pieces, as a concatenation is.
#pragma once

#include <sinter/jit/stage/area.hpp>

#include <algorithm>
#include <optional>

namespace sinter::jit {

/// The whole, if its pieces are already in their places in a buffer of the plan's own.
inline std::optional<Access> assembled_already(StagingArea& area, const Node& node) {
  const auto is_stored = [&](int x) { return is_only(area.value(x), Access::Kind::memory); };
  if (node.operands.size() < 2 || !std::all_of(node.operands.begin(), node.operands.end(), is_stored))
    return std::nullopt;
  const int axis = node.index;
  Access whole = area.value(node.operands[0]).loads[0];
  const std::int64_t start = node.windows[0].start[axis], distance = node.windows[1].start[axis] - start;
  if (distance == 0 || area.buffer_of(whole).role == Buffer::Role::given) return std::nullopt;
  whole.layout.strides[axis] =
      (area.value(node.operands[1]).loads[0].layout.offset - whole.layout.offset) / distance;
  whole.layout.offset -= start * whole.layout.strides[axis];
  for (int i = 0; i < node.operands.size(); ++i) {
    const Access& piece = area.value(node.operands[i]).loads[0];
    if (piece.buffer != whole.buffer ||
        piece.layout != whole.layout.through(node.windows[static_cast<std::size_t>(i)]))
      return std::nullopt;
  }
  return whole;
}

inline Kernel stage_assemble(StagingArea& area, const Node& node) {
  std::int64_t covered = 0;
  for (const ir::Window& window : node.windows) covered += window.shape.elements();
  const bool has_gaps = covered < node.shape.elements();
  if (const auto whole = has_gaps ? std::nullopt : assembled_already(area, node))
    return loaded(node.shape, *whole);
  const Access place = area.allocate(node.shape, node.dtype, "it is put together from pieces");
  if (has_gaps) area.emit(constant(node.shape, 0, node.dtype), {place});
  for (int i = 0; i < node.operands.size(); ++i) {
    Access part = place;
    part.layout = place.layout.through(node.windows[static_cast<std::size_t>(i)]);
    area.emit(area.value(node.operands[i]), {part, has_gaps ? Store::Kind::over_zeros : Store::Kind::plain});
  }
  return loaded(node.shape, place);
}

}  // namespace sinter::jit
