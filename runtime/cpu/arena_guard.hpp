// Under AddressSanitizer, catches a kernel that strays from its temporaries into the rest of the arena.
#pragma once

#include <sinter/jit/plan.hpp>
#include <sinter/jit/system/sanitizers.hpp>
#include <sinter/runtime/devices/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace sinter::runtime::cpu {

/// Leaves open only the temporaries that `step` is given. `addresses` are those of the plan's buffers.
inline void guard_arena(const Backend& backend, const jit::Plan& plan, const jit::Step& step,
                        std::span<const std::int64_t> addresses) {
  static const jit::system::Poisoner poisoner;
  if (!poisoner || backend.target().kind != jit::Target::Kind::cpu) return;
  bool is_closed = false;
  for (const jit::Argument& argument : step.arguments) {
    if (argument.kind != jit::Argument::Kind::address) continue;
    const auto id = static_cast<std::size_t>(argument.source);
    const jit::Buffer& buffer = plan.buffers[id];
    if (buffer.role != jit::Buffer::Role::temporary) continue;
    const auto* first = reinterpret_cast<const char*>(addresses[id]);
    if (!is_closed) poisoner.forbid(first - buffer.arena_offset, static_cast<std::size_t>(plan.arena_bytes));
    is_closed = true;
    poisoner.allow(first, static_cast<std::size_t>(buffer.bytes));
  }
}

}  // namespace sinter::runtime::cpu
