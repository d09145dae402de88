// A loop nest as C with vector extensions. A value that is the same in all lanes is simply computed outside
// the loop over them.
#pragma once

#include <sinter/jit/cpu/tasks.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::jit::cpu {

class Generator : Tasks {
 public:
  Generator(const LoopNest& loop_nest, const Geometry& loop_geometry)
      : Tasks(loop_nest, loop_geometry), sections_(divide(true)) {
    constexpr std::int64_t stack_budget = 128 << 10;
    const auto kept = std::count(sections_.is_kept.begin(), sections_.is_kept.end(), true);
    const bool row_fits =
        nest.rank() == nest.kept_rank + 1 && kept * nest.row_length() * geometry.lane_bytes <= stack_budget;
    if (!nest.across_rows && !row_fits) sections_ = divide(false);
  }

  Listing run() && {
    for (int id = 0; id < body.size(); ++id) {
      if (is_uniform(id)) define(id, "LANES");
    }
    declare_arrays();
    if (geometry.is_folded()) declare_fold();
    open_tasks();
    geometry.walk == Walk::rows ? each_row() : geometry.walk == Walk::tiles ? one_tile() : each_vector();
    close_tasks();
    if (std::any_of(kernel.stores.begin(), kernel.stores.end(),
                    [&](const Store& store) { return geometry.streams(store); }))
      line("finish_streams();");
    return listing(grid(), geometry.lanes);
  }

 private:
  using Walk = Geometry::Walk;

  [[nodiscard]] bool is_uniform(int id) const {
    return !nest.value(id).per_row && !nest.value(id).per_element;
  }

  [[nodiscard]] int cost_of(int id) const { return ir::info(body[id].op).is_costly ? 8 : 1; }

  /// A cheap value is not worth a store to the stack, which may have to queue behind stores to memory.
  [[nodiscard]] Sections divide(bool keep_rows) const {
    return {nest, [&](int id) {
              const LoopNest::Value& value = nest.value(id);
              if (!value.per_element)
                return value.per_lane && geometry.walk == Walk::tiles ? Reuse::kept : Reuse::in_scope;
              const bool is_costly = ir::info(body[id].op).is_costly;
              return keep_rows && !nest.across_rows && value.per_lane && is_costly ? Reuse::kept
                                                                                   : Reuse::recomputed;
            }};
  }

  [[nodiscard]] Grid grid() const {
    std::int64_t cost = nest.store_count();
    for (int id = 0; id < body.size(); ++id) cost += is_uniform(id) ? 0 : cost_of(id);
    return {.tasks = geometry.tasks(), .work = geometry.padded_points() * cost};
  }

  [[nodiscard]] bool takes_rows_in_step() const { return is_interleaving() && geometry.interleaves_rows; }

  [[nodiscard]] std::string kept(int id) const {
    return text(Writer::name(id), "_kept[vector", takes_rows_in_step() ? " * WAYS" : "",
                is_interleaving() ? " + way]" : "]");
  }

  void declare_arrays() {
    for (int id = 0; id < body.size(); ++id) {
      if (!sections_.is_kept[id]) continue;
      const std::string size =
          (nest.across_rows ? tile(geometry.axis) : extent(geometry.axis)) + " / LANES + 1";
      line(vector_type(body[id].dtype), ' ', name(id), "_kept[",
           geometry.interleaves_rows ? text('(', size, ") * WAYS") : size, "];");
    }
  }

  /// Each lane's place on the two axes that a vector covers.
  void declare_fold() {
    const std::string length = extent(nest.vector_axis);
    line("const i64 i", nest.vector_axis, " = 0;");
    line("const boolv outer = lanes_over(", length, "), inner = lane_numbers() - outer * (int)", length, ';');
  }

  /// Advances an index that is declared already, by points or by whole vectors.
  template <class Body>
  void loop(int axis, const std::string& end, bool by_vectors, bool interleaves, const Body& loop_body) {
    const std::string i = text('i', axis), unit = by_vectors ? " * LANES" : "";
    if (interleaves) {
      open("for (; ", i, " + WAYS", unit, " <= ", end, "; ", i, " += WAYS", unit,
           by_vectors ? ", vector += WAYS)" : ")");
      interleave(axis, unit);
      loop_body();
      stop_interleaving();
      close();
    }
    by_vectors ? open("for (; ", i, " + LANES <= ", end, "; ", i, " += LANES, ++vector)")
               : open("for (; ", i, " < ", end, "; ++", i, ')');
    loop_body();
    close();
  }

  void each_row() {
    const int axis = nest.kept_rank - 1;
    const bool is_tiled = geometry.is_tiled(axis);
    if (!is_tiled && !kernel.sums_columns()) return all_sections("LANES");
    line("i64 i", axis, " = ", is_tiled ? first(axis) : "0", ';');
    loop(axis, is_tiled ? last(axis) : extent(axis), false, geometry.interleaves_rows,
         [&] { all_sections("LANES"); });
  }

  void one_tile() {
    if (!geometry.takes_squares) return all_sections("LANES");
    const int across = geometry.axis, down = across - 1;
    for (const ir::Instruction& instruction : body.instructions) {
      if (!geometry.turns(instruction)) continue;
      const Access& load = kernel.load_of(instruction);
      line(vector_type(load.dtype), ' ', square_of(instruction), "[SIDE][SIDE / LANES];");
      open();
      line("const i64 i", down, " = ", first(down), ", i", across, " = ", first(across), ';');
      line(call("turn_" + type(load.dtype),
                {square_of(instruction), at(origin(instruction), load), stride(load, across),
                 last(down) + " - " + first(down), last(across) + " - " + first(across)}),
           ';');
      close();
    }
    line("i64 i", down, " = ", first(down), ';');
    loop(down, last(down), false, false, [&] { all_sections("LANES"); });
  }

  void each_vector() {
    const std::string i = text('i', geometry.axis);
    const std::string step = geometry.is_folded() ? index_parameter("step", geometry.step) : "LANES";
    open("for (i64 ", i, " = ", first(geometry.axis), "; ", i, " < ", last(geometry.axis), "; ", i,
         " += ", step, ')');
    const std::string points = text("least(", last(geometry.axis), " - ", i, ", ", step, ')');
    geometry.is_folded()
        ? line("const int points = ", points, ", live = points * ", extent(nest.vector_axis), ';')
        : line("const int live = ", points, ';');
    open("if (live == LANES)");
    all_sections("LANES");
    line("continue;");
    close();
    all_sections("live");
    close();
  }

  /// `live` matters only when walking vectors. Otherwise each section has its own loop over them.
  void all_sections(const std::string& live) {
    for (const Section& section : sections_.all)
      section.is_pass ? pass(section, live) : per_row(section, live);
  }

  void per_row(const Section& section, const std::string& live) {
    if (geometry.walk == Walk::tiles) return sweep(section);
    for (const int id : section.computed) {
      if (!is_uniform(id)) define(id, live);
    }
    for (const int store : section.stores) write(store, nest.across_rows ? live : "1");
  }

  void pass(const Section& section, const std::string& live) {
    for (const int id : section.reductions) {
      const std::string identity = splat(body[id].dtype, ir::info(body[id].op).identity);
      if (geometry.walk == Walk::tiles) {
        line("for (i64 vector = 0; vector * LANES < ", tile(geometry.axis), "; ++vector) ", kept(id), " = ",
             identity, ';');
      } else {
        define_as(id, identity, "");
      }
    }
    const int loops_end = nest.rank() - (geometry.walk == Walk::tiles ? 0 : 1);
    for (int axis = nest.kept_rank; axis < loops_end; ++axis) open_loop(axis, "i64");
    geometry.walk == Walk::vectors ? descend(section, live) : sweep(section);
    for (int axis = nest.kept_rank; axis < loops_end; ++axis) close();
    for (const int id : section.reductions) {
      const std::string_view combine = ir::info(ir::info(body[id].op).combine).name;
      if (!nest.across_rows)
        statement(name(id), " = reduce_", combine, '_', type(body[id].dtype), '(', name(id), ')');
    }
  }

  /// Runs a pass along the last axis, for one vector of rows.
  void descend(const Section& section, const std::string& live) {
    const int axis = nest.rank() - 1;
    open();
    line("i64 i", axis, " = 0;");
    loop(axis, extent(axis), false, waits_on_itself(section), [&] {
      define_scalars(section);
      lanes(section, live);
    });
    close();
  }

  /// Runs a section along the vector axis: whole vectors, then the tail.
  void sweep(const Section& section) {
    define_scalars(section);
    if (section.stores.empty() && section.reductions.empty() &&
        std::none_of(section.computed.begin(), section.computed.end(),
                     [&](int id) { return nest.value(id).per_lane; }))
      return;
    const std::string i = text('i', geometry.axis),
                      end = nest.across_rows ? last(geometry.axis) : extent(geometry.axis);
    open();
    line("i64 ", i, " = ", nest.across_rows ? first(geometry.axis) : "0", ", vector = 0;");
    for (const int store : section.stores) open_stream(store);
    loop(geometry.axis, end, true, waits_on_itself(section), [&] {
      fetch_next_row(section);
      lanes(section, "LANES");
    });
    for (const int store : section.stores) close_stream(store);
    open("if (", i, " < ", end, ')');
    line("const int live = ", end, " - ", i, ';');
    lanes(section, "live");
    close();
    close();
  }

  /// A function such as `exp` is one long chain of instructions. The processor looks too short a way ahead to
  /// overlap one vector's chain with the next, so several are written out in step.
  [[nodiscard]] bool waits_on_itself(const Section& section) const {
    if (!geometry.may_interleave() || geometry.interleaves_rows) return false;
    return std::any_of(section.computed.begin(), section.computed.end(), [&](int id) {
      const ir::OpInfo& op = ir::info(body[id].op);
      return nest.value(id).per_lane && op.is_costly && op.infix.empty() &&
             op.domain == ir::Domain::floating && !body[id].is<ir::Sqrt>();
    });
  }

  /// Memory would be idle during the passes that find their row in the cache. So the next row's streams are
  /// dealt out among the passes, the busiest first, and each fetches its own.
  void fetch_next_row(const Section& section) {
    if (geometry.walk != Walk::rows || nest.passes < 2 || nest.kept_rank == 0 ||
        nest.rank() != nest.kept_rank + 1)
      return;
    std::vector<int> idleness;
    for (const Section& each : sections_.all) {
      int cost = each.is_pass ? 1 + each.stores.size() : 0;
      for (const int id : each.computed) cost += each.is_pass ? cost_of(id) : 0;
      idleness.push_back(16 * cost);
    }
    const auto deal = [&](const Access& access, const std::string& base, const char* hint) {
      if (lane_stride(access) != 1 || access.layout.strides[nest.kept_rank - 1] == 0) return;
      const auto idlest = std::max_element(idleness.begin(), idleness.end());
      *idlest = *idlest * 5 / 8;
      if (&sections_.all[static_cast<std::size_t>(idlest - idleness.begin())] != &section) return;
      statement(hint, '(', at(base, access), takes_rows_in_step() ? " + WAYS * " : " + ",
                stride(access, nest.kept_rank - 1), ')');
    };
    for (const ir::Instruction& instruction : body.instructions) {
      if (instruction.is<ir::Input>() && kernel.load_of(instruction).kind == Access::Kind::memory)
        deal(kernel.load_of(instruction), origin(instruction), "will_read");
    }
    for (int store = 0; store < nest.store_count(); ++store) {
      if (!geometry.streams(nest.store(store)) && !kernel.scatters())
        deal(nest.store(store).access, destination(store), "will_write");
    }
  }

  void define_scalars(const Section& section) {
    for (const int id : section.computed) {
      if (!nest.value(id).per_lane && !is_uniform(id)) define(id, "LANES");
    }
  }

  void lanes(const Section& section, const std::string& live) {
    for (const int id : section.reloaded) define_as(id, kept(id));
    for (const int id : section.computed) {
      if (nest.value(id).per_lane) define(id, live);
      if (sections_.is_kept[id]) statement(kept(id), " = ", name(id));
    }
    for (const int id : section.reductions) accumulate(id, live);
    for (const int store : section.stores) write(store, live);
  }

  void accumulate(int id, const std::string& live) {
    const ir::OpInfo& reduction = ir::info(body[id].op);
    const DType dtype = body[id].dtype;
    const std::string total = geometry.walk == Walk::tiles ? kept(id) : name(id);
    std::string term = name(body[id].operands[0]);
    if (!nest.across_rows && live != "LANES") {
      term = text("where_", type(dtype), "(first_lanes(live), ", term, ", ", splat(dtype, reduction.identity),
                  ')');
    }
    statement(total, " = ", apply(ir::info(reduction.combine), dtype, {total, term}));
  }

  Sections sections_;
};

inline Listing listing_of(LoopNest nest, const Target& target) {
  const Geometry geometry(nest, target);
  return Generator(nest, geometry).run();
}

}  // namespace sinter::jit::cpu
