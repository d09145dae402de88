// Cuts the kernels whose column sums were left whole for the fuser. See `Pieces`.
#pragma once

#include <sinter/jit/stage/stage.hpp>

#include <cstdint>
#include <utility>
#include <vector>

namespace sinter::jit {

/// The part of `kernel` that makes `count` pieces of `size` rows each, from piece `first` on.
inline Kernel pieces_of(Kernel kernel, std::int64_t first, std::int64_t count, std::int64_t size) {
  kernel.view(ir::Window::slice(kernel.domain, 0, first * kernel.pieces().size, count * size));
  Shape domain{count, size};
  domain.append(kernel.domain.part(1, kernel.domain.rank()));
  ir::AxisSet reduced;
  for (int axis = 0; axis < kernel.domain.rank(); ++axis) {
    if (kernel.reduced.contains(axis)) reduced.insert(axis + 1);
  }
  kernel.reshape(domain);
  kernel.reduced = reduced;
  for (Store& store : kernel.stores) {
    if (!std::exchange(store.pieces, {})) continue;
    ir::Layout& layout = store.access.layout;
    const std::int64_t width = layout.footprint(domain);
    layout.offset += first * width;
    layout.strides[0] = count > 1 ? width : 0;
  }
  kernel.coalesce();
  return kernel;
}

inline void cut_into_pieces(Staged& staged) {
  std::vector<Stage> stages;
  for (Stage& stage : staged.stages) {
    if (const Pieces pieces = stage.kernel.pieces()) {
      stages.push_back({pieces_of(stage.kernel, 0, pieces.whole(), pieces.size), std::nullopt, stage.origin,
                        stage.boundaries});
      stage.kernel = pieces_of(stage.kernel, pieces.whole(), 1, pieces.rest());
    }
    stages.push_back(std::move(stage));
  }
  staged.stages = std::move(stages);
}

}  // namespace sinter::jit
