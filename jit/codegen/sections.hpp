// Divides a loop nest's values among the sections of the kernel's text.
#pragma once

#include <sinter/jit/codegen/loop_nest.hpp>

#include <functional>
#include <vector>

namespace sinter::jit {

/// How a later section gets a value that an earlier one computed.
enum class Reuse {
  in_scope,    ///< Its variable is still there.
  kept,        ///< From an array on the chip.
  recomputed,  ///< From its operands.
};

/// Straight-line work: done once per row or, in a pass, once per element. An online sum is among its
/// pass's `reductions`, and among what the next section `computed`, which finishes it.
struct Section {
  bool is_pass = false;
  ir::Ids reloaded, computed, reductions, stores;
};

/// Row, pass, row, ..., pass, row.
struct Sections {
  Sections(const LoopNest& nest, const std::function<Reuse(int)>& reuse)
      : is_kept(ir::Flags::filled(nest.kernel.body.size(), false)), is_done_(is_kept) {
    for (int phase = 0; phase <= nest.passes; ++phase) {
      add(nest, phase, false, reuse);
      if (phase < nest.passes) add(nest, phase, true, reuse);
    }
  }

  std::vector<Section> all;
  ir::Flags is_kept;

 private:
  void add(const LoopNest& nest, int phase, bool is_pass, const std::function<Reuse(int)>& reuse) {
    const ir::Program& body = nest.kernel.body;
    Section section{is_pass, {}, {}, {}, {}};
    ir::Flags needed = ir::Flags::filled(body.size(), false);
    for (int id = 0; id < body.size(); ++id) {
      const LoopNest::Value& value = nest.value(id);
      if (is_pass && nest.is_reduction(id) && value.phase == phase + 1) {
        section.reductions.push_back(id);
        needed[nest.term_of(id)] = true;
      }
      if (!is_pass && !value.per_element && value.phase == phase && !nest.is_reduction(id)) needed[id] = true;
    }
    for (int i = 0; i < nest.store_count(); ++i) {
      if (nest.stores_per_element(i) != is_pass || nest.value(body.outputs[i]).phase != phase) continue;
      section.stores.push_back(i);
      needed[body.outputs[i]] = true;
      if (nest.kernel.scatters()) needed[body.outputs.back()] = true;
    }

    for (int id = body.size() - 1; id >= 0; --id) {
      if (!needed[id] || (is_done_[id] && reuse(id) != Reuse::recomputed)) continue;
      for (const int operand : body[id].operands) {
        if (operand != none) needed[operand] = true;
      }
    }
    for (int id = 0; id < body.size(); ++id) {
      if (!is_pass && nest.is_online(id) && nest.value(id).phase == phase) section.computed.push_back(id);
      if (!needed[id]) continue;
      if (!is_done_[id] || reuse(id) == Reuse::recomputed) {
        section.computed.push_back(id);
      } else if (reuse(id) == Reuse::kept) {
        section.reloaded.push_back(id);
        is_kept[id] = true;
      }
    }
    for (const int id : section.computed) is_done_[id] = true;
    for (const int id : section.reductions) is_done_[id] = true;
    all.push_back(std::move(section));
  }

  ir::Flags is_done_;
};

}  // namespace sinter::jit
