// Programs that the runtime writes for itself.
#pragma once

#include <sinter/runtime/apply.hpp>
#include <sinter/runtime/shared_routine.hpp>

#include <array>
#include <tuple>
#include <vector>

namespace sinter::runtime {

/// Applies what `build` makes of one symbol for each operand.
template <class Build, class... Operands>
ValueRef apply_symbolic(Build build, const std::vector<ir::Attribute>& attributes,
                        const Operands&... operands) {
  ir::Builder builder;
  int slot = 0;
  const std::array symbols{builder.input(slot++, operands->dtype)...};
  const Symbol result = std::apply(build, symbols);
  return apply(shared_routine(ir::prune(builder.program(), {result.id})), {operands...}, attributes)[0];
}

}  // namespace sinter::runtime
