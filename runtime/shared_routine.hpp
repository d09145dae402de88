// One routine for all the programs that are equal, wherever the runtime comes to make them.
#pragma once

#include <sinter/runtime/routine.hpp>

#include <cstdint>
#include <mutex>
#include <utility>

namespace sinter::runtime {

/// Equal for equal programs, and only for those.
inline Key key_of(const ir::Program& program) {
  Key key{program.inputs, program.size()};
  for (const ir::Instruction& next : program.instructions) {
    key.insert(key.end(),
               {static_cast<int>(next.op) * 16 + static_cast<int>(next.dtype), next.slot, next.operands[0],
                next.operands[1], next.operands[2], static_cast<std::int64_t>(ir::to_word(next.constant))});
  }
  key.insert(key.end(), program.outputs.begin(), program.outputs.end());
  return key;
}

/// The routine that an equal program from the same lines already has, with its plans and derivatives; or else
/// a new one.
inline RoutineRef shared_routine(ir::Program program) {
  struct Registry {
    CacheMutex mutex;
    LruCache<RoutineRef> routines{256};
  };
  static Registry& registry = *new Registry;
  const std::lock_guard lock(registry.mutex);
  Key key = key_of(program);
  for (const ir::Instruction& next : program.instructions) key.push_back(next.origin);
  RoutineRef& routine = registry.routines[key];
  if (!routine) routine = make_ref<Routine>(std::move(program));
  return routine;
}

}  // namespace sinter::runtime
