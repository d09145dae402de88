// Finds the gradients of lookups in a backward program, so that they need not be spread over whole tables.
#pragma once

#include <sinter/ir/infer.hpp>

#include <algorithm>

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

/// The `ScatterAdd`s whose sum a gradient is, if it is that of a table which only lookups have read.
inline ir::Ids lookups_behind(const ir::Program& program, const ir::Inference& shapes, int gradient) {
  const ir::Ids terms = sum_of_scatters(program, gradient);
  if (!adds_rows(program, shapes, terms, shapes.shape(gradient))) return {};
  ir::Ids lookups;
  for (const int id : terms) {
    if (program[id].is<ir::ScatterAdd>()) lookups.push_back(id);
  }
  return lookups;
}

}  // namespace sinter::runtime
