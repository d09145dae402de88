// Places a plan's temporaries in one arena by liveness, and finds the inputs that results may overwrite.
#pragma once

#include <sinter/jit/schedule/launches.hpp>
#include <sinter/jit/system/environment.hpp>

#include <algorithm>
#include <map>
#include <span>
#include <vector>

namespace sinter::jit {

inline const Stage& stage_at(const Staged& staged, int id) {
  return staged.stages[static_cast<std::size_t>(id)];
}

/// A temporary that is copied and never read again is made where its copy would be, so a chain of puts works
/// in one buffer.
inline void drop_needless_copies(Staged& staged) {
  ir::Ids taken_over_by = ir::Ids::filled(static_cast<int>(staged.buffers.size()), none);
  ir::Flags is_read_later = ir::Flags::filled(taken_over_by.size(), false);
  const auto buffer_at = [&](int id) -> Buffer& { return staged.buffers[static_cast<std::size_t>(id)]; };
  std::vector<Stage> kept;
  for (auto stage = staged.stages.rbegin(); stage != staged.stages.rend(); ++stage) {
    const ir::Ids reads = stage->reads();
    stage->kernel.for_each_access([&](Access& access) {
      if (access.kind == Access::Kind::memory && taken_over_by[access.buffer] != none)
        access.buffer = taken_over_by[access.buffer];
    });
    const int from = stage->kernel.copies() ? reads[0] : none;
    if (from != none && !is_read_later[from] && buffer_at(from).role == Buffer::Role::temporary &&
        buffer_at(from).bytes == buffer_at(stage->writes()[0]).bytes) {
      taken_over_by[from] = stage->writes()[0];
    } else {
      kept.push_back(std::move(*stage));
    }
    for (const int buffer : reads) is_read_later[buffer] = true;
  }
  std::reverse(kept.begin(), kept.end());
  staged.stages = std::move(kept);
}

/// The last launch that touches each buffer, or `none`.
inline ir::Ids last_uses(const Staged& staged, const Launches& launches) {
  ir::Ids last = ir::Ids::filled(static_cast<int>(staged.buffers.size()), none);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    for (const int stage : launches[i]) {
      for (const int buffer : stage_at(staged, stage).reads()) last[buffer] = static_cast<int>(i);
      for (const int buffer : stage_at(staged, stage).writes()) last[buffer] = static_cast<int>(i);
    }
  }
  return last;
}

/// First fit, in the order of execution. Returns the arena's size.
inline std::int64_t place_temporaries(Staged& staged, const Launches& launches) {
  constexpr std::int64_t alignment = 256;
  const bool reuses =
      system::flag("SINTER_REUSE_MEMORY", true, "let temporaries that are dead lend their memory");
  const ir::Ids last = last_uses(staged, launches);
  ir::Flags placed = ir::Flags::filled(last.size(), false);
  std::map<std::int64_t, int> live;  // Buffers by offset.
  std::int64_t arena_bytes = 0;
  const auto buffer_at = [&](int id) -> Buffer& { return staged.buffers[static_cast<std::size_t>(id)]; };
  const auto end_of = [&](int id) {
    return buffer_at(id).arena_offset + divide_up(buffer_at(id).bytes, alignment) * alignment;
  };

  for (std::size_t i = 0; i < launches.size(); ++i) {
    std::erase_if(live,
                  [&](const auto& entry) { return reuses && last[entry.second] < static_cast<int>(i); });
    ir::Ids written;
    for (const int stage : launches[i]) written.append(stage_at(staged, stage).writes());
    for (const int id : written) {
      Buffer& buffer = buffer_at(id);
      if (buffer.role != Buffer::Role::temporary || std::exchange(placed[id], true)) continue;
      for (const auto& [offset, other] : live) {
        if (buffer.arena_offset + buffer.bytes <= offset) break;
        buffer.arena_offset = end_of(other);
      }
      live.emplace(buffer.arena_offset, id);
      arena_bytes = std::max(arena_bytes, end_of(id));
    }
  }
  return arena_bytes;
}

/// By buffer: the stage that reads it after all others have, or `none` if the last launch to read it has two.
inline ir::Ids last_readers(const Staged& staged, const Launches& launches) {
  ir::Ids last = ir::Ids::filled(static_cast<int>(staged.buffers.size()), none), last_launch = last;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    for (const int stage : launches[i]) {
      for (const int buffer : stage_at(staged, stage).reads()) {
        const bool is_first = std::exchange(last_launch[buffer], static_cast<int>(i)) != static_cast<int>(i);
        last[buffer] = is_first || last[buffer] == stage ? stage : none;
      }
    }
  }
  return last;
}

/// A result may take an input's memory if its kernel is the last to read that input, and reads each
/// element only where it then writes it. Whether anyone else still holds the input is a run-time matter.
inline void find_donors(Staged& staged, const Launches& launches, std::span<const InputSpec> inputs) {
  ir::Ids last = last_readers(staged, launches), writers = ir::Ids::filled(last.size(), 0);
  for (const Result& result : staged.results) {
    if (result.buffer != none) last[result.buffer] = none;
  }
  for (const Stage& stage : staged.stages) {
    for (const int buffer : stage.writes()) ++writers[buffer];
  }

  for (std::size_t i = 0; i < staged.stages.size(); ++i) {
    const Kernel& kernel = staged.stages[i].kernel;
    // A kernel with reductions passes over its inputs more than once.
    if (staged.stages[i].call || !kernel.reduced.empty()) continue;
    for (const Store& store : kernel.stores) {
      Buffer& result = staged.buffers[static_cast<std::size_t>(store.access.buffer)];
      const bool is_written_first = writers[store.access.buffer] == 1 || kernel.copies();
      if (result.role != Buffer::Role::result || !is_written_first) continue;
      for (const Access& load : kernel.loads) {
        const int slot = load.buffer - buffer_of_input(0);
        if (slot < 0 || slot >= static_cast<int>(inputs.size()) || last[load.buffer] != static_cast<int>(i))
          continue;
        if (store.replaces != none && store.replaces != load.buffer) continue;
        const bool is_out_of_step = kernel.any_access([&](const Access& other) {
          return other.is_in(load.buffer) && (other.layout != store.access.layout ||
                                              other.index_stride != 0 || other.dtype != store.access.dtype);
        });
        if (!is_out_of_step) result.donors.push_back(slot);
      }
    }
  }
}

}  // namespace sinter::jit
