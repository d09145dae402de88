// The operation that does the work of many nodes at once.
#pragma once

#include <sinter/runtime/dissection.hpp>
#include <sinter/runtime/transforms/vmap.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Batches are padded to one of four sizes per doubling, so that few plans serve them all.
inline std::int64_t padded_size(std::size_t rows) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(rows) / 4, 2);
  return static_cast<std::int64_t>((rows + step - 1) / step * step);
}

/// The rows of an input lie anywhere in memory, and kernels gather them from there. They see memory as a
/// table whose rows start one element apart, so that a row's index is its distance from the table's first
/// element. It runs backwards: a table of scalars would otherwise pass for dense, and might be moved.
inline Shape table_shape(const Shape& row) {
  Shape table{2};
  table.append(row);
  return table;
}

/// The program that gives the sum, over all rows, of the one output of a self-contained `program`.
inline Batching::Result summed_over_rows(const ir::Program& program, const Form& form, std::int64_t size) {
  const ir::Inference shapes(program, form.inputs, form.attributes);
  const ir::Ids terms = terms_of(program, program.outputs);
  ir::Ids summands;
  for (const int id : terms) summands.push_back(summand_of(program, id));
  const ir::Flags all = ir::Flags::filled(program.inputs, true);
  auto [rows, attributes] =
      Batching(ir::prune(program, summands), form.inputs, form.attributes, all, size).run(terms.size());

  ir::Builder builder;
  const ir::Ids batched = copy_into(builder, rows);
  const ir::Program rest = with_inputs(program, program.outputs, terms, 0);
  const ir::Ids renamed =
      builder.replay(rest, [&, &attributes = attributes](const ir::Instruction& next, int /*id*/) {
        if (!next.is<ir::Input>()) return builder.append(next);
        return ir::op<ir::SumTo>(builder.symbol(batched[next.slot]),
                                 shape_only(builder, attributes, shapes.shape(terms[next.slot]), next.dtype));
      });
  return {ir::prune(builder.program(), ir::rename(rest.outputs, renamed)), std::move(attributes)};
}

/// Its inputs are those of `one`, with a table in place of each that `varies`; then the indices into each
/// table; then, if it `sums`, the number of rows that are not padding.
inline Operation make_batched(const Operation& one, const ir::Flags& varies, std::int64_t size, bool sums) {
  const ir::Program& program = one.routine->program;
  const Form& form = *one.form;
  Batching::Result batched =
      sums ? summed_over_rows(program, form, size)
           : Batching(program, form.inputs, form.attributes, varies, size).run(program.outputs.size());
  std::vector<Shape> shapes = form.inputs;
  ir::Ids index_slots;
  for (int slot = 0; slot < varies.size(); ++slot) {
    index_slots.push_back(static_cast<int>(shapes.size()));
    if (!varies[slot]) continue;
    Shape& shape = shapes[static_cast<std::size_t>(slot)];
    shape = table_shape(shape);
    shapes.push_back({size});
  }
  if (sums) shapes.emplace_back();

  ir::Builder builder;
  builder.reserve_inputs(static_cast<int>(shapes.size()));
  const ir::Slot first_axis = slot_for(batched.attributes, ir::AlongAxes::one(0));
  const ir::Ids renamed = builder.replay(batched.program, [&](const ir::Instruction& next, int /*id*/) {
    const Symbol value = builder.append(next);
    if (!next.is<ir::Input>() || !varies[next.slot]) return value;
    const Symbol rows =
        ir::op<ir::Gather>(value, builder.input(index_slots[next.slot], ir::DType::i64), first_axis);
    if (!sums) return rows;
    const Symbol count = builder.input(static_cast<int>(shapes.size()) - 1, ir::DType::i32);
    return where(ir::op<ir::Positions>(rows, first_axis, ir::DType::i32) < count, rows, 0);
  });
  return operation_of(
      make_ref<Routine>(ir::prune(builder.program(), ir::rename(batched.program.outputs, renamed))), shapes,
      batched.attributes);
}

/// Needs `lock_devices`.
inline Operation batched(const Operation& one, const ir::Flags& varies, std::int64_t size, bool sums) {
  ShortKey key{size, sums};
  key.append(varies);
  Operation& known = one.form->batches[key];
  if (!known.routine) known = make_batched(one, varies, size, sums);
  return known;
}

}  // namespace sinter::runtime
