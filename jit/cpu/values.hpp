// The statements of a CPU kernel: its loads, its arithmetic and its stores. Every value is a vector.
#pragma once

#include <sinter/jit/codegen/writer.hpp>
#include <sinter/jit/cpu/geometry.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::jit::cpu {

/// `live` is the text of the number of lanes in use.
class Values : protected Writer {
 protected:
  Values(const LoopNest& loop_nest, const Geometry& loop_geometry)
      : Writer(loop_nest, DType::i64), geometry(loop_geometry) {}

  static std::string vector_type(DType dtype) { return type(dtype) + 'v'; }

  static std::string splat(DType dtype, double value) {
    return ir::is_floating(dtype) ? literal(dtype, value)
                                  : text("splat_", type(dtype), '(', literal(dtype, value), ')');
  }

  static std::string apply(const ir::OpInfo& op, DType dtype, const std::vector<std::string>& operands) {
    return op.infix.empty() || op.is_predicate ? call(text(op.name, '_', type(dtype)), operands)
                                               : infix(op, operands);
  }

  /// Until `stop_interleaving`, each statement is made for several vectors, `step` apart along `axis`, and
  /// each value that is defined is an array of them.
  void interleave(int axis, std::string step) {
    ways_ = {axis, std::move(step), ir::Flags::filled(body.size(), false)};
  }
  void stop_interleaving() { ways_.reset(); }
  [[nodiscard]] bool is_interleaving() const { return ways_.has_value(); }

  template <class... Parts>
  void statement(const Parts&... parts) {
    line(ways_ ? "EACH_WAY " : "", parts..., ';');
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): this is what the statements here must use.
  [[nodiscard]] std::string name(int id) const {
    return text(Writer::name(id), ways_ && ways_->is_array[id] ? "[way]" : "");
  }

  void define_as(int id, const std::string& value, const char* qualifier = "const ") {
    const std::string declared = text(vector_type(body[id].dtype), ' ', Writer::name(id));
    if (!ways_) return line(qualifier, declared, " = ", value, ';');
    ways_->is_array[id] = true;
    line(declared, "[WAYS]; EACH_WAY ", name(id), " = ", value, ';');
  }

  void define(int id, const std::string& live) { define_as(id, expression(body[id], live)); }

  std::string at(const std::string& base, const Access& access) {
    const std::string place = Writer::at(base, access), apart = ways_ ? stride(access, ways_->axis) : "0";
    return apart == "0" ? place : text(place, " + way", ways_->step, apart == "1" ? "" : " * " + apart);
  }

  static std::string square_of(const ir::Instruction& load) { return text("square", load.slot); }

  /// A run of stores begins at the current point.
  void open_stream(int store) {
    if (!streams_shifted(store)) return;
    line("Stream stream", store, ways_ ? "[WAYS];" : ";");
    statement(stream_of(store), " = open_stream(", place_of(store), ')');
  }

  void close_stream(int store) {
    if (streams_shifted(store)) statement("close_stream(&", stream_of(store), ", ", place_of(store), ')');
  }

  void write(int store, const std::string& live) {
    const Access& access = nest.store(store).access;
    const std::string element = type(access.dtype), base = destination(store);
    std::string place = at(base, access), value = name(body.outputs[store]);
    if (kernel.scatters()) {
      const int index = body.outputs.back();
      if (nest.value(index).per_lane || (!kernel.puts() && lane_stride(access) != 1)) {
        const std::string function = (kernel.puts() ? "scatter_" : "scatter_add_") + element;
        return statement(call(function, {place, indexed_offsets(access, base, index), value, live}));
      }
      place += text(" + ", name(index), "[0] * ", index_stride(access, base));
      if (!kernel.puts()) value += " + " + call("load_" + element, {place, live});
    }
    if (nest.store(store).kind == Store::Kind::column_sum) {
      value = text('i', nest.parallel_rank(), is_interleaving_along(nest.parallel_rank()) ? " + way" : "",
                   " == 0 ? ", value, " : ", call("load_" + element, {place, live}), " + ", value);
    }
    if (live == "LANES" && streams_shifted(store))
      return statement(call("stream", {'&' + stream_of(store), place, "(boolv)" + value}));
    if (live != "LANES" && geometry.streams(nest.store(store)))
      return statement(call("stream_few", {place, "(boolv)" + value, live}));
    if (geometry.streams(nest.store(store)))
      return statement(call("store_past_caches", {place, "(boolv)" + value}));
    if (lane_stride(access) == 0)
      return statement("*(", place, ") = ", value, "[0]", element == "bool" ? " & 1" : "");
    if (lane_stride(access) == 1) return statement(call("store_" + element, {place, value, live}));
    statement(call("store_strided_" + element, {place, stride(access, nest.vector_axis), value, live}));
  }

  const Geometry& geometry;

 private:
  [[nodiscard]] bool streams_shifted(int store) const {
    return geometry.streams(nest.store(store)) && !geometry.fills_lines(nest.store(store).access);
  }

  [[nodiscard]] bool is_interleaving_along(int axis) const { return ways_ && ways_->axis == axis; }

  [[nodiscard]] std::string stream_of(int store) const {
    return text("stream", store,
                is_interleaving_along(nest.kept_rank - 1) && !nest.across_rows ? "[way]" : "");
  }

  std::string place_of(int store) { return at(destination(store), nest.store(store).access); }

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
    if (const int down = geometry.axis - 1; geometry.turns(instruction))
      return text(square_of(instruction), "[i", down, " - first", down,
                  ways_ ? "][vector + way]" : "][vector]");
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
    if (geometry.is_folded() && lane_stride(load) + load.layout.strides[geometry.axis] == 1) {
      const bool repeats = lane_stride(load) == 1;
      const std::string few =
          call("load_tail_" + element, {place, repeats ? extent(nest.vector_axis) : "points"});
      return text('(', vector_type(load.dtype), ")permute((boolv)", few, repeats ? ", inner)" : ", outer)");
    }
    if (lane_stride(load) == 0) return text("splat_", element, "(*(", place, "))");
    if (lane_stride(load) == 1) return call("load_" + element, {place, live});
    return call("load_strided_" + element, {place, stride(load, nest.vector_axis), live});
  }

  struct Ways {
    int axis;
    std::string step;
    ir::Flags is_array;
  };

  std::optional<Ways> ways_;
};

}  // namespace sinter::jit::cpu
