// What gathers, scatters and puts share: a table and its indices, seen from the indexed elements.
#pragma once

#include <sinter/jit/kernel.hpp>

#include <utility>

namespace sinter::jit {

struct Indexing {
  /// The indices' axes take the place of the table's `axis` in `domain`.
  Indexing(Access whole, int axis, Kernel given, const Shape& domain)
      : table(std::move(whole)), indices(std::move(given)) {
    const int index_rank = indices.domain.rank();
    const ir::Ints strides = table.layout.strides;
    table.index_stride = strides[axis];
    table.layout.strides = strides.part(0, axis);
    table.layout.strides.append(ir::Ints::filled(index_rank, 0));
    table.layout.strides.append(strides.part(axis + 1, strides.size()));

    ir::Window spread{domain, ir::Ints::filled(domain.rank(), none), ir::Ints::filled(domain.rank(), 1),
                      ir::Ints::filled(index_rank, 0)};
    for (int i = 0; i < index_rank; ++i) {
      spread.source[axis + i] = i;
      index_axes.insert(axis + i);
    }
    indices.view(spread);
  }

  /// Indices that are positions plus one offset name a window, which is walked by strides and in whole
  /// vectors.
  void make_positions_strides() {
    const ir::Instruction sum = indices.body[indices.body.outputs[0]];
    if (!sum.is<ir::Add>()) return;
    for (const int side : {0, 1}) {
      const ir::Instruction& term = indices.body[sum.operands[side]];
      if (!term.is<ir::Input>() || indices.load_of(term).kind != Access::Kind::position) continue;
      Kernel rest = indices;
      rest.body.outputs = {sum.operands[1 - side]};
      KernelBuilder builder;
      rest = builder.finish(rest.domain, builder.include(rest));
      if (rest.any_access([&](const Access& load) { return load.layout.footprint(rest.domain) > 1; }))
        continue;

      const ir::Layout& positions = indices.load_of(term).layout;
      table.layout.offset += positions.offset * table.index_stride;
      for (int axis = 0; axis < rest.domain.rank(); ++axis)
        table.layout.strides[axis] += positions.strides[axis] * table.index_stride;
      indices = std::move(rest);
      return;
    }
  }

  Access table;
  Kernel indices;
  ir::AxisSet index_axes;
};

}  // namespace sinter::jit
