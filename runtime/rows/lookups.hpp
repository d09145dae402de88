// Finds the gradients of lookups in a backward program, and keeps them from being spread over whole tables.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/runtime/scheduler.hpp>
#include <sinter/runtime/tape.hpp>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The instructions by which a gradient is a sum of `ScatterAdd`s, those included, if it is one. Views on the
/// way have yet to be shown to change nothing.
inline ir::Ids sum_of_scatters(const ir::Program& program, int gradient) {
  ir::Ids terms{gradient};
  for (int next = 0; next < terms.size(); ++next) {
    const ir::Instruction& term = program[terms[next]];
    if (term.is<ir::ScatterAdd>()) continue;
    const ir::Kind kind = ir::info(term.op).kind;
    const bool passes_on =
        term.is<ir::Add>() || term.is<ir::SumTo>() || kind == ir::Kind::reshape || kind == ir::Kind::window;
    // Sums that share their terms can stand for exponentially many.
    if (!passes_on || terms.size() > 2 * program.size()) return {};
    for (const int operand : term.read_operands()) terms.push_back(operand);
  }
  return terms;
}

/// Whether those instructions add whole rows to a table of this shape, and do nothing else.
inline bool adds_rows(const ir::Program& program, const ir::Inference& shapes, const ir::Ids& terms,
                      const Shape& table) {
  return table.elements() > 0 && std::all_of(terms.begin(), terms.end(), [&](int id) {
           const ir::Instruction& term = program[id];
           if (shapes.shape(id) != table) return false;
           if (term.is<ir::ScatterAdd>())
             return shapes.call(id).only_axis(table) == 0 &&
                    program[term.operands[1]].dtype == ir::DType::i64;
           return ir::info(term.op).kind != ir::Kind::window || shapes.window(id) == ir::Window::whole(table);
         });
}

/// Output i of `backward` is the gradient of the tape's number `targets[i]`. Where that is a table which only
/// lookups have read, this puts the values and the indices of each lookup in its place, under new numbers.
inline void split_lookups(Application& backward, ir::Ids& targets, Tape& tape) {
  const ir::Program& program = backward.routine->program;
  std::optional<ir::Inference> shapes;
  ir::Ids outputs, numbers;
  for (int i = 0; i < targets.size(); ++i) {
    const int gradient = program.outputs[i];
    const ir::Ids terms = targets[i] < tape.tables ? sum_of_scatters(program, gradient) : ir::Ids{};
    if (!terms.empty() && !shapes) shapes.emplace(program, shapes_of(backward.inputs), backward.attributes);
    if (terms.empty() || !adds_rows(program, *shapes, terms, shapes->shape(gradient))) {
      outputs.push_back(gradient);
      numbers.push_back(targets[i]);
      continue;
    }
    for (const int id : terms) {
      if (!program[id].is<ir::ScatterAdd>()) continue;
      const Tape::Lookup& lookup = tape.lookups.emplace_back(
          Tape::Lookup{targets[i], shapes->shape(id), tape.new_number(), tape.new_number()});
      outputs.append(ir::Ids{program[id].operands[0], program[id].operands[1]});
      numbers.append(ir::Ids{lookup.values, lookup.indices});
    }
  }
  if (numbers == targets) return;
  targets = std::move(numbers);
  backward.shapes.clear();
  for (const int id : outputs) backward.shapes.push_back(shapes->shape(id));
  backward.routine = backward.routine->with_outputs(outputs);
}

}  // namespace sinter::runtime
