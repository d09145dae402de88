// Replaces the ops that are declared in terms of others by their definitions.
#pragma once

#include <sinter/ir/builder.hpp>

namespace sinter::ir {

using Expander = Symbol (*)(Builder&, const Instruction&);

// These tables are not local, because Clang would evaluate them again in every call that it evaluates.
template <class Keep>
inline constexpr auto expands = tabulate([]<class Op>(Op) { return Defined<Op> && !Keep::template op<Op>; });

template <class Keep>
inline constexpr auto expanders = tabulate([]<class Op>(Op) -> Expander {
  if constexpr (Defined<Op> && !Keep::template op<Op>) return append_definition<Op>;
  return nullptr;
});

/// Expands each op for which `Keep::template op<Op>` is false, until none is left.
template <class Keep>
constexpr Program expand_unless(Program program) {
  const auto is_done = [&] {
    for (const Instruction& instruction : program.instructions) {
      if (expands<Keep>[static_cast<std::size_t>(instruction.op)]) return false;
    }
    return true;
  };
  while (!is_done()) {
    Builder builder;
    builder.reserve_inputs(program.inputs);
    const Ids renamed = builder.replay(program, [&](const Instruction& instruction, int /*id*/) {
      const auto op = static_cast<std::size_t>(instruction.op);
      return expands<Keep>[op] ? expanders<Keep>[op](builder, instruction) : builder.append(instruction);
    });
    program = prune(builder.program(), rename(program.outputs, renamed));
  }
  return program;
}

struct KeepNone {
  template <class Op>
  static constexpr bool op = false;
};

}  // namespace sinter::ir
