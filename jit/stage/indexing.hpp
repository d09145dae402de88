// The nodes that go by index: gathers, scatters and puts.
#pragma once

#include <sinter/jit/stage/area.hpp>

#include <utility>

namespace sinter::jit {

/// A table and its indices, seen from the indexed elements.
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

inline Kernel stage_gather(StagingArea& area, const Node& node) {
  Indexing indexing(area.in_memory(node.operands[0], "a lookup reads it by index"), node.index,
                    area.value(node.operands[1]), node.shape);
  indexing.make_positions_strides();
  KernelBuilder builder;
  return builder.finish(node.shape,
                        {builder.gather(indexing.table, builder.include(indexing.indices)[0]).id});
}

inline Kernel stage_scatter(StagingArea& area, const Node& node) {
  const Access place = area.allocate(node.shape, node.dtype, "values are added into it by index");
  area.emit(constant(node.shape, 0, node.dtype), {place});
  const Kernel& values = area.value(node.operands[0]);
  const Indexing indexing(place, node.index, area.value(node.operands[1]), values.domain);
  KernelBuilder builder;
  Kernel kernel =
      builder.finish(values.domain, {builder.include(values)[0], builder.include(indexing.indices)[0]});
  // Indices may repeat. A GPU adds atomically; on a CPU one thread walks them all, as in a reduction.
  if (area.target.kind == Target::Kind::cpu) kernel.reduced = indexing.index_axes;
  area.emit(std::move(kernel), {indexing.table, Store::Kind::scatter});
  return loaded(node.shape, place);
}

/// A copy of the whole, which is left out later if nothing else needs the original, and then the values.
inline Kernel stage_put(StagingArea& area, int id) {
  const Node& node = area.graph[id];
  const Kernel& whole = area.value(node.operands[2]);
  const bool is_copy =
      is_only(whole, Access::Kind::memory) && whole.loads[0].layout == ir::Layout::dense(node.shape);
  const Access place = area.allocate(node.shape, node.dtype, "parts of it are overwritten");
  Kernel values = area.value(node.operands[0]);
  Indexing indexing(place, node.index, area.value(node.operands[1]), values.domain);
  indexing.make_positions_strides();
  for (Kernel* part : {&values, &indexing.indices}) {
    const bool reads_original =
        is_copy && part->any_access([&](const Access& load) { return load.is_in(whole.loads[0].buffer); });
    if (reads_original || (area.usage(id).edits_variable && part->has<ir::CheckIndex>()))
      *part = area.stored_now(*part, "it must be complete before a write in place begins");
  }
  area.emit(whole, {place, is_copy ? Store::Kind::copy : Store::Kind::plain});

  KernelBuilder builder;
  const int index = builder.include(indexing.indices)[0];
  Symbol written = builder.body.symbol(builder.include(values)[0]);
  if (area.usage(id).edits_variable)
    written = where(load_status(builder, values.domain) != 0, builder.gather(indexing.table, index), written);
  area.emit(builder.finish(values.domain, {written.id, index}), {indexing.table, Store::Kind::put});
  return loaded(node.shape, place);
}

}  // namespace sinter::jit
