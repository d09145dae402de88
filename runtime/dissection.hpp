// Tools for cutting a program, whose shapes are known, into parts that run apart.
#pragma once

#include <sinter/runtime/form.hpp>
#include <sinter/runtime/shared_routine.hpp>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Where `id` is in `ids`, to which it is added if need be.
inline int place_in(ir::Ids& ids, int id) {
  const auto place = static_cast<int>(std::find(ids.begin(), ids.end(), id) - ids.begin());
  if (place == ids.size()) ids.push_back(id);
  return place;
}

/// A custom gradient's instructions refer to each other in ways that no part could keep.
inline bool can_dissect(const ir::Program& program) {
  return std::none_of(program.instructions.begin(), program.instructions.end(),
                      [](const ir::Instruction& instruction) { return instruction.is<ir::Redirect>(); });
}

/// Whether summing its operands first would give the sum of its results.
inline bool commutes_with_sums(const ir::Instruction& instruction) {
  return Form::is_view(instruction) || instruction.is<ir::Add>() || instruction.is<ir::Unslice>() ||
         instruction.is<ir::Concat>();
}

/// `id`, or its operand if it changes nothing at these shapes, and so on.
inline int without_idle_ops(const ir::Program& program, const ir::Inference& shapes, int id) {
  while (true) {
    const ir::Instruction& next = program[id];
    const bool may_be_idle = (ir::info(next.op).kind == ir::Kind::reshape && !next.is<ir::Redirect>()) ||
                             next.is<ir::SumTo>() || next.is<ir::BroadcastLike>();
    if (!may_be_idle || shapes.shape(id) != shapes.shape(next.operands[0])) return id;
    id = next.operands[0];
  }
}

/// The first instructions that `stops` holds for on each way back from `roots`.
template <class Stops>
ir::Ids frontier(const ir::Program& program, const ir::Ids& roots, Stops stops) {
  ir::Flags reached = ir::Flags::filled(program.size(), false);
  for (const int id : roots) reached[id] = true;
  ir::Ids found;
  for (int id = program.size() - 1; id >= 0; --id) {
    if (!reached[id]) continue;
    if (stops(id)) {
      found.push_back(id);
    } else {
      for (const int operand : program[id].read_operands()) reached[operand] = true;
    }
  }
  return found;
}

/// The program for `outputs` in which the instructions `given` are inputs, numbered from `first`.
inline ir::Program with_inputs(const ir::Program& program, const ir::Ids& outputs, const ir::Ids& given,
                               int first) {
  ir::Builder builder;
  const ir::Ids renamed = builder.replay(program, [&](ir::Instruction instruction, int id) {
    const auto place = static_cast<int>(std::find(given.begin(), given.end(), id) - given.begin());
    if (place < given.size()) return builder.input(first + place, instruction.dtype);
    // An input that is numbered from `first` already is not among those that the outputs need.
    return instruction.is<ir::Input>() && instruction.slot >= first ? builder.constant(0, instruction.dtype)
                                                                    : builder.append(instruction);
  });
  ir::Program part = ir::prune(builder.program(), ir::rename(outputs, renamed));
  part.inputs = first + given.size();
  return part;
}

/// Starts a builder off with a program, and returns the ids of its outputs.
inline ir::Ids copy_into(ir::Builder& builder, const ir::Program& program) {
  builder.reserve_inputs(program.inputs);
  return ir::rename(program.outputs, builder.replay(program, [&](const ir::Instruction& next, int /*id*/) {
    return builder.append(next);
  }));
}

inline ir::Slot slot_for(std::vector<ir::Attribute>& attributes, const ir::Attribute& attribute) {
  const auto slot = std::find(attributes.begin(), attributes.end(), attribute) - attributes.begin();
  if (slot == std::ssize(attributes)) attributes.push_back(attribute);
  return {static_cast<int>(slot)};
}

inline Symbol shape_only(ir::Builder& builder, std::vector<ir::Attribute>& attributes, const Shape& shape,
                         ir::DType dtype) {
  return ir::op<ir::BroadcastTo>(builder.constant(0, dtype), slot_for(attributes, shape));
}

/// The same program with no idle ops, in which no op borrows a shape from another value: those become
/// attributes. So a part needs only the values whose data it reads.
inline ir::Program self_contained(const ir::Program& program, std::span<const Shape> inputs,
                                  std::vector<ir::Attribute>& attributes) {
  const ir::Inference shapes(program, inputs, attributes);
  ir::Builder builder;
  builder.reserve_inputs(program.inputs);
  const ir::Ids renamed = builder.replay(program, [&](ir::Instruction instruction, int id) {
    if (without_idle_ops(program, shapes, id) != id) return builder.symbol(instruction.operands[0]);
    const int* operands = program[id].operands;
    for (int i = ir::info(instruction.op).reads; i < ir::max_arity && operands[i] != ir::none; ++i)
      instruction.operands[i] =
          shape_only(builder, attributes, shapes.shape(operands[i]), program[operands[i]].dtype).id;
    return builder.append(instruction);
  });
  return ir::prune(builder.program(), ir::rename(program.outputs, renamed));
}

/// The operation for a part, in a form that does not show what it was cut from: its instructions and
/// attributes are in the order of their use. So equal parts of different programs can be batched together.
inline Operation shared_operation(const ir::Program& part, std::span<const Shape> inputs,
                                  std::span<const ir::Attribute> attributes) {
  ir::Program program = ir::renumber(part, part.outputs);
  std::vector<ir::Attribute> used;
  for (ir::Instruction& instruction : program.instructions) {
    if (instruction.slot != ir::none && !instruction.is<ir::Input>())
      instruction.slot = slot_for(used, attributes[static_cast<std::size_t>(instruction.slot)]).index;
  }
  return operation_of(shared_routine(std::move(program)), inputs, used);
}

/// A total over rows is a linear function of terms, so each term can be summed first. That makes one matrix
/// product of a product in each row.
inline ir::Ids terms_of(const ir::Program& program, const ir::Ids& totals) {
  return frontier(program, totals, [&](int id) { return !commutes_with_sums(program[id]); });
}

/// What to sum over rows for a term: the term itself, unless that is a sum already.
inline int summand_of(const ir::Program& program, int term) {
  return program[term].is<ir::SumTo>() ? program[term].operands[0] : term;
}

/// A term of more elements than this is too large to store for each row.
inline constexpr std::int64_t most_elements_per_row = 4096;

/// Whether `summand` is a product whose sum over rows, of shape `total`, is a single product.
inline bool sums_to_one_product(const ir::Program& program, const ir::Inference& shapes, int summand,
                                const Shape& total) {
  if (!program[summand].is<ir::MatrixProduct>()) return false;
  const Shape& shape = shapes.shape(summand);
  return total.elements() == shape[shape.rank() - 2] * shape.back();
}

}  // namespace sinter::runtime
