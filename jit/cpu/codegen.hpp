// A loop nest as C with vector extensions. Every value is a vector; one that is the same in all lanes
// is simply computed outside the loop over them.
#pragma once

#include <sinter/jit/writer.hpp>

#include <algorithm>
#include <string>
#include <string_view>

namespace sinter::jit::cpu {

/// A task is one row or, when lanes run across rows, a tile of neighbouring rows.
class Generator : Writer {
 public:
  Generator(const LoopNest& loop_nest, const Target& target)
      : Writer(loop_nest, DType::i64),
        vector_bytes_(target.vector_bytes),
        lanes_(target.vector_bytes / (kernel.has_doubles() ? 8 : 4)),
        sections_(divide(true)) {
    constexpr std::int64_t stack_budget = 128 << 10;
    const auto kept = std::count(sections_.is_kept.begin(), sections_.is_kept.end(), true);
    const bool row_fits = nest.rank() == nest.kept_rank + 1 &&
                          kept * nest.row_length() * (vector_bytes_ / lanes_) <= stack_budget;
    if (!nest.across_rows && !row_fits) sections_ = divide(false);
  }

  Listing run() && {
    for (int id = 0; id < body.size(); ++id) {
      if (is_uniform(id)) define(id, "LANES");
    }
    declare_arrays();
    open("for (i64 task = begin; task < end; ++task)");
    locate_task();
    if (kernel.sums_columns()) open_loop(nest.parallel_rank(), "i64");
    for (const Section& section : sections_.all) section.is_pass ? pass(section) : per_row(section);
    if (kernel.sums_columns()) close();
    close();
    return listing(grid(), lanes_);
  }

 private:
  static constexpr int tile_vectors = 16;  // Of a tile of rows that are reduced side by side.

  [[nodiscard]] bool is_uniform(int id) const {
    return !nest.value(id).per_row && !nest.value(id).per_element;
  }

  [[nodiscard]] Sections divide(bool keep_rows) const {
    return {nest, [&](int id) {
              const LoopNest::Value& value = nest.value(id);
              if (!value.per_element) return value.per_lane ? Reuse::kept : Reuse::in_scope;
              return keep_rows && !nest.across_rows && value.per_lane && value.is_costly ? Reuse::kept
                                                                                         : Reuse::recomputed;
            }};
  }

  [[nodiscard]] std::int64_t tile() const {
    if (nest.passes == 0) return 4096;
    const std::int64_t vectors = kernel.domain[nest.vector_axis] / lanes_;
    return lanes_ * std::clamp<std::int64_t>(vectors / 4, 4, tile_vectors);
  }

  [[nodiscard]] std::int64_t tiles() const { return (kernel.domain[nest.vector_axis] + tile() - 1) / tile(); }

  [[nodiscard]] Grid grid() const {
    const std::int64_t along = kernel.domain[nest.vector_axis];
    std::int64_t cost = nest.store_count();
    for (int id = 0; id < body.size(); ++id)
      cost += is_uniform(id) ? 0 : ir::info(body[id].op).is_costly ? 8 : 1;
    const std::int64_t padded = kernel.domain.elements() / along * ((along + lanes_ - 1) / lanes_ * lanes_);
    return {.tasks = nest.across_rows ? nest.parallel_points() / along * tiles() : nest.parallel_points(),
            .work = padded * cost};
  }

  static std::string vector_type(DType dtype) { return type(dtype) + 'v'; }
  [[nodiscard]] std::string kept(int id) const { return name(id) + "_kept[vector]"; }

  void declare_arrays() {
    for (int id = 0; id < body.size(); ++id) {
      if (!sections_.is_kept[id]) continue;
      const std::string size =
          nest.across_rows ? text(tile_vectors) : extent(nest.vector_axis) + " / LANES + 1";
      line(vector_type(body[id].dtype), ' ', name(id), "_kept[", size, "];");
    }
  }

  void locate_task() {
    std::string rest = "task";
    const auto take = [&](int axis, const std::string& size) {
      const std::string digit = axis == 0 ? rest : text(rest, " % ", size);
      if (axis > 0) rest += " / " + size;
      return digit;
    };
    for (int axis = nest.parallel_rank() - 1; axis >= 0; --axis) {
      if (axis != nest.vector_axis) {
        line("const i64 i", axis, " = ", take(axis, axis == 0 ? "" : extent(axis)), ';');
        continue;
      }
      const std::string size = index_parameter("tile", tile());
      line("const i64 first = ", take(axis, axis == 0 ? "" : index_parameter("tiles", tiles())), " * ", size,
           ';');
      line("const i64 last = first + tile < ", extent(axis), " ? first + tile : ", extent(axis), ';');
    }
  }

  void per_row(const Section& section) {
    if (nest.across_rows) return sweep(section);
    for (const int id : section.computed) {
      if (!is_uniform(id)) define(id, "LANES");
    }
    for (const int store : section.stores) write(store, "1");
  }

  void pass(const Section& section) {
    for (const int id : section.reductions) {
      const std::string identity = splat(body[id].dtype, ir::info(body[id].op).identity);
      if (nest.across_rows) {
        line("for (int vector = 0; vector < ", tile_vectors, "; ++vector) ", kept(id), " = ", identity, ';');
      } else {
        line(vector_type(body[id].dtype), ' ', name(id), " = ", identity, ';');
      }
    }
    const int loops_end = nest.rank() - (nest.across_rows ? 0 : 1);
    for (int axis = nest.kept_rank; axis < loops_end; ++axis) open_loop(axis, "i64");
    sweep(section);
    for (int axis = nest.kept_rank; axis < loops_end; ++axis) close();
    for (const int id : section.reductions) {
      const std::string_view combine = ir::info(ir::info(body[id].op).combine).name;
      if (!nest.across_rows)
        line(name(id), " = reduce_", combine, '_', type(body[id].dtype), '(', name(id), ");");
    }
  }

  /// Runs a section along the vector axis: whole vectors, then the tail.
  void sweep(const Section& section) {
    bool has_lane_work = !section.stores.empty() || !section.reductions.empty();
    for (const int id : section.computed) {
      has_lane_work |= nest.value(id).per_lane;
      if (!nest.value(id).per_lane && !is_uniform(id)) define(id, "LANES");
    }
    if (!has_lane_work) return;
    const std::string i = text('i', nest.vector_axis),
                      last = nest.across_rows ? "last" : extent(nest.vector_axis);
    open();
    line("i64 ", i, " = ", nest.across_rows ? "first" : "0", ", vector = 0;");
    open("for (; ", i, " + LANES <= ", last, "; ", i, " += LANES, ++vector)");
    lanes(section, "LANES");
    close();
    open("if (", i, " < ", last, ')');
    line("const int live = ", last, " - ", i, ';');
    lanes(section, "live");
    close();
    close();
  }

  void lanes(const Section& section, const std::string& live) {
    for (const int id : section.reloaded)
      line("const ", vector_type(body[id].dtype), ' ', name(id), " = ", kept(id), ';');
    for (const int id : section.computed) {
      if (nest.value(id).per_lane) define(id, live);
      if (sections_.is_kept[id]) line(kept(id), " = ", name(id), ';');
    }
    for (const int id : section.reductions) accumulate(id, live);
    for (const int store : section.stores) write(store, live);
  }

  void accumulate(int id, const std::string& live) {
    const ir::OpInfo& reduction = ir::info(body[id].op);
    const DType dtype = body[id].dtype;
    const std::string total = nest.across_rows ? kept(id) : name(id);
    std::string term = name(body[id].operands[0]);
    if (!nest.across_rows && live != "LANES") {
      term = text("where_", type(dtype), "(first_lanes(live), ", term, ", ", splat(dtype, reduction.identity),
                  ')');
    }
    line(total, " = ", apply(ir::info(reduction.combine), dtype, {total, term}), ';');
  }

  static std::string splat(DType dtype, double value) {
    return ir::is_floating(dtype) ? literal(dtype, value)
                                  : text("splat_", type(dtype), '(', literal(dtype, value), ')');
  }

  static std::string apply(const ir::OpInfo& op, DType dtype, const std::vector<std::string>& operands) {
    return op.infix.empty() || op.is_predicate ? call(text(op.name, '_', type(dtype)), operands)
                                               : infix(op, operands);
  }

  void define(int id, const std::string& live) {
    line("const ", vector_type(body[id].dtype), ' ', name(id), " = ", expression(body[id], live), ';');
  }

  std::string expression(const ir::Instruction& instruction, const std::string& live) {
    if (instruction.is<ir::Constant>()) return splat(instruction.dtype, instruction.constant);
    if (is_load(instruction)) return read(instruction, live);
    std::vector<std::string> operands;
    for (const int operand : instruction.read_operands()) operands.push_back(name(operand));
    const DType operand_type = body[instruction.operands[0]].dtype;
    if (instruction.is<ir::Cast>())
      return call(text("cast_", type(operand_type), '_', type(instruction.dtype)), operands);
    if (instruction.is<ir::CheckIndex>()) {
      const bool varies = nest.value(instruction.operands[0]).per_lane;
      return call("check_index", {status(), operands[0], operands[1], operands[2], varies ? live : "1"});
    }
    const ir::OpInfo& op = ir::info(instruction.op);
    return apply(op, op.is_predicate ? operand_type : instruction.dtype, operands);
  }

  /// Each lane's distance from the first.
  std::string lane_offsets(const Access& access, DType dtype) {
    const std::string iota = text("iota_", type(dtype), "()"), step = stride(access, nest.vector_axis);
    return step == "1" ? iota : text(iota, " * (", type(dtype), ')', step);
  }

  std::string indexed_offsets(const Access& access, const std::string& pointer, int index) {
    const std::string offsets = text(name(index), " * ", index_stride(access, pointer));
    return lane_stride(access) == 0 ? offsets : text(offsets, " + ", lane_offsets(access, DType::i64));
  }

  std::string read(const ir::Instruction& instruction, const std::string& live) {
    const Access& load = kernel.load_of(instruction);
    const std::string element = type(load.dtype), base = origin(instruction);
    std::string place = at(base, load);
    if (load.kind != Access::Kind::memory) {
      const std::string first = call("splat_" + element, {place});
      return lane_stride(load) == 0 ? first : text(first, " + ", lane_offsets(load, load.dtype));
    }
    if (instruction.is<ir::Gather>()) {
      const int index = instruction.operands[0];
      if (nest.value(index).per_lane)
        return call("gather_" + element, {place, indexed_offsets(load, base, index), live});
      place += text(" + ", name(index), "[0] * ", index_stride(load, base));
    }
    if (lane_stride(load) == 0) return text("splat_", element, "(*(", place, "))");
    if (lane_stride(load) == 1) return call("load_" + element, {place, live});
    return call("load_strided_" + element, {place, stride(load, nest.vector_axis), live});
  }

  void write(int store, const std::string& live) {
    const Access& access = nest.store(store).access;
    const std::string element = type(access.dtype), base = destination(store);
    std::string place = at(base, access), value = name(body.outputs[store]);
    if (kernel.scatters()) {
      const int index = body.outputs.back();
      if (nest.value(index).per_lane || (!kernel.puts() && lane_stride(access) != 1)) {
        const std::string function = (kernel.puts() ? "scatter_" : "scatter_add_") + element;
        return line(call(function, {place, indexed_offsets(access, base, index), value, live}), ';');
      }
      place += text(" + ", name(index), "[0] * ", index_stride(access, base));
      if (!kernel.puts()) value += " + " + call("load_" + element, {place, live});
    }
    if (nest.store(store).kind == Store::Kind::column_sum) {
      value = text('i', nest.parallel_rank(), " == 0 ? ", value, " : ",
                   call("load_" + element, {place, live}), " + ", value);
    }
    if (lane_stride(access) == 0)
      return line('*', '(', place, ") = ", value, "[0]", element == "bool" ? " & 1;" : ";");
    if (lane_stride(access) == 1) return line(call("store_" + element, {place, value, live}), ';');
    line(call("store_strided_" + element, {place, stride(access, nest.vector_axis), value, live}), ';');
  }

  int vector_bytes_;
  int lanes_;
  Sections sections_;
};

}  // namespace sinter::jit::cpu
