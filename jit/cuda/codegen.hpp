// A loop nest as CUDA C++.
#pragma once

#include <sinter/jit/cuda/geometry.hpp>
#include <sinter/jit/cuda/prelude.hpp>
#include <sinter/jit/writer.hpp>

#include <span>
#include <string>

namespace sinter::jit::cuda {

class Generator : Writer {
 public:
  Generator(const LoopNest& loop_nest, std::span<const Buffer> buffers, const Target& target)
      : Writer(loop_nest),
        geometry_(loop_nest, buffers, target),
        sections_(loop_nest, [this](int id) { return reuse(id); }) {}

  Step run() && {
    if (crosses_warps()) line("__shared__ u64 scratch[", geometry_.threads, "];");
    locate_team();
    if (kernel.sums_columns()) begin_column_sums();
    for (const Section& section : sections_.all) section.is_pass ? pass(section) : straight_line(section);
    if (kernel.sums_columns()) end_column_sums();

    std::string list;
    for (const Parameter& parameter : parameters)
      list += (list.empty() ? "\n    " : ",\n    ") + declaration(parameter);
    const std::string function =
        text("using Index = ", geometry_.has_wide_indices ? "i64" : "i32",
             ";\n\nextern \"C\" __global__ void __launch_bounds__(", geometry_.threads, ") ", title(), '(',
             list, ") {\n", take_code(), "}\n");
    return step(prelude(function, geometry_.lanes) + function, {geometry_.blocks(), geometry_.threads});
  }

 private:
  [[nodiscard]] bool is_resident() const { return geometry_.resident_chunks > 0; }
  [[nodiscard]] bool is_prefetched(int id) const { return is_resident() && Geometry::is_stream(nest, id); }
  [[nodiscard]] bool is_array(int id) const { return is_prefetched(id) || sections_.is_kept[id]; }
  [[nodiscard]] bool is_pack(int id) const { return geometry_.lanes > 1 && nest.value(id).per_lane; }

  /// The distance between neighbouring members of a team, in thread numbers.
  [[nodiscard]] int member_stride() const { return nest.across_rows ? geometry_.teams_per_block : 1; }
  [[nodiscard]] bool crosses_warps() const {
    return geometry_.team > 1 && member_stride() * geometry_.team > 32;
  }

  [[nodiscard]] Reuse reuse(int id) const {
    if (!nest.value(id).per_element || is_prefetched(id)) return Reuse::in_scope;
    // What all rows share is in the cache, and masks are quickly made again: neither need hold registers.
    return is_resident() && (nest.value(id).reads_row || nest.value(id).is_costly) ? Reuse::kept
                                                                                   : Reuse::recomputed;
  }

  [[nodiscard]] std::string declaration(const Parameter& parameter) const {
    // Only a kernel without passes is ever asked to overwrite an input, and it loads before it stores.
    const std::string pointer = type(parameter.dtype) + (nest.passes > 0 ? "* __restrict__ " : "* ");
    if (parameter.kind == Parameter::Kind::input) return "const " + pointer + parameter.name;
    if (parameter.kind == Parameter::Kind::output) return pointer + parameter.name;
    return (parameter.kind == Parameter::Kind::index ? "Index" : type(parameter.dtype)) + ' ' +
           parameter.name;
  }

  void locate_team() {
    const int per_block = geometry_.teams_per_block;
    index_parameter("teams", geometry_.teams);
    const std::string own = geometry_.team == 1 ? "threadIdx.x"
                            : nest.across_rows  ? text("threadIdx.x % ", per_block)
                                                : text("threadIdx.x / ", geometry_.team);
    line("Index team = Index(blockIdx.x) * ", per_block, " + ", own, ';');
    if (geometry_.team == 1) {
      line("if (team >= teams) return;");
    } else {
      line("const int member = threadIdx.x ",
           nest.across_rows ? text("/ ", per_block) : text("% ", geometry_.team), ';');
      line("const bool active = team < teams;");
      line(
          "if (!active) team = teams - 1;  // Spare teams repeat the last row: shuffles and barriers need "
          "them.");
    }
    unravel("team", 0, nest.parallel_rank());
  }

  /// Turns a count of chunks into the indices of the axes from `first` up to `last`.
  void unravel(std::string flat, int first, int last) {
    for (int axis = last - 1; axis >= first; --axis) {
      const int lanes = axis == nest.vector_axis ? geometry_.lanes : 1;
      std::string digit = flat;
      if (axis > first) {
        const std::int64_t steps = kernel.domain[axis] / lanes;
        const std::string size = index_parameter(text("steps", axis), steps), rest = text("rest", axis);
        const Argument reciprocal = Argument::literal(geometry_.has_wide_indices ? 0 : reciprocal_of(steps));
        line("const Index ", rest, " = ",
             geometry_.has_wide_indices ? text(flat, " / ", size)
                                        : call("quotient", {flat, declare(Parameter::Kind::number, DType::i64,
                                                                          "by_" + size, reciprocal)}),
             ';');
        digit = text(lanes > 1 ? "(" : "", flat, " - ", rest, " * ", size, lanes > 1 ? ")" : "");
        flat = rest;
      }
      line("const Index i", axis, " = ", digit, lanes > 1 ? " * lanes;" : ";");
    }
  }

  /// Emits `work` for each of this thread's chunks of the row.
  template <class Work>
  void for_each_chunk(Work work) {
    index_parameter("chunks", geometry_.chunks);
    const std::string member = geometry_.team > 1 ? "member" : "0";
    if (is_resident()) {
      open("UNROLL for (int c = 0; c < ", geometry_.resident_chunks, "; ++c)");
      line("const Index chunk = ", member, " + c * ", geometry_.team, ';');
      line("if (chunk >= chunks) break;");
    } else {
      line("#pragma unroll 4");
      open("for (Index chunk = ", member, "; chunk < chunks; chunk += ", geometry_.team, ')');
    }
    unravel("chunk", nest.kept_rank, nest.rank());
    work();
    close();
  }

  void declare_array(int id) { line(variable_type(id), ' ', name(id), '[', geometry_.resident_chunks, "];"); }

  /// All of the row's loads are issued before any is waited for.
  void prefetch() {
    ir::Ids streams;
    for (int id = 0; id < body.size(); ++id) {
      if (is_prefetched(id)) streams.push_back(id);
    }
    if (streams.empty()) return;
    for (const int id : streams) declare_array(id);
    for_each_chunk([&] {
      for (const int id : streams) define(id);
    });
  }

  /// A thread has the same columns in every row, so it sums them in registers.
  void begin_column_sums() {
    for (int i = 0; i < nest.store_count(); ++i) {
      if (nest.store(i).kind != Store::Kind::column_sum) continue;
      line("Pack<", type(nest.store(i).access.dtype), "> columns", i, '[', geometry_.resident_chunks,
           "] = {};");
    }
    open_loop(nest.parallel_rank(), "Index");
  }

  void end_column_sums() {
    close();
    if (geometry_.team > 1) line("if (!active) return;");
    for_each_chunk([&] {
      for (int i = 0; i < nest.store_count(); ++i) {
        if (nest.store(i).kind != Store::Kind::column_sum) continue;
        line("store(", at(destination(i), nest.store(i).access), ", columns", i, "[c]);");
      }
    });
  }

  void pass(const Section& section) {
    if (&section == &sections_.all[1]) prefetch();
    for (const int id : section.computed) {
      if (sections_.is_kept[id]) declare_array(id);
    }
    for (const int id : section.reductions) {
      const std::string identity = literal(body[id].dtype, ir::info(body[id].op).identity);
      line(variable_type(id), ' ', name(id), " = ",
           is_pack(id) ? text("splat<", type(body[id].dtype), ">(", identity, ')') : identity, ';');
    }
    for_each_chunk([&] { straight_line(section); });
    for (const int id : section.reductions) {
      if (geometry_.team == 1) continue;
      const std::string element = type(body[id].dtype);
      const std::string combine = text("[](", element, " a, ", element, " b) -> ", element, " { return ",
                                       apply(ir::info(ir::info(body[id].op).combine), {"a", "b"}), "; }");
      line(each_lane(id), use(id), " = reduce_in_", crosses_warps() ? "block<" : "warp<", member_stride(),
           ", ", member_stride() * geometry_.team, ">(", use(id), ", ", combine,
           crosses_warps() ? ", scratch);" : ");");
    }
  }

  void straight_line(const Section& section) {
    for (const int id : section.computed) {
      if (!is_prefetched(id)) define(id);
    }
    for (const int id : section.reductions) {
      const ir::OpInfo& combine = ir::info(ir::info(body[id].op).combine);
      line(geometry_.lanes > 1 ? "EACH_LANE " : "", use(id), " = ",
           apply(combine, {use(id), use(body[id].operands[0])}), ';');
    }
    if (section.stores.empty()) return;
    if (geometry_.team > 1) open(section.is_pass ? "if (active)" : "if (active && member == 0)");
    for (const int store : section.stores) write(store);
    if (geometry_.team > 1) close();
  }

  [[nodiscard]] std::string variable_type(int id) const {
    return is_pack(id) ? text("Pack<", type(body[id].dtype), '>') : type(body[id].dtype);
  }

  [[nodiscard]] std::string each_lane(int id) const { return is_pack(id) ? "EACH_LANE " : ""; }
  [[nodiscard]] std::string whole(int id) const { return name(id) + (is_array(id) ? "[c]" : ""); }
  [[nodiscard]] std::string use(int id) const { return whole(id) + (is_pack(id) ? "[v]" : ""); }

  static std::string apply(const ir::OpInfo& op, const std::vector<std::string>& operands) {
    return op.infix.empty() ? call(std::string(op.name), operands) : infix(op, operands);
  }

  void define(int id) {
    const ir::Instruction& instruction = body[id];
    const std::string declaration = is_array(id) ? "" : variable_type(id) + ' ';
    if (is_pack(id) && is_contiguous_load(instruction)) {
      line(declaration, whole(id), " = load(", address(instruction), ");");
    } else if (is_pack(id)) {
      line(is_array(id) ? "" : declaration + name(id) + "; ", "EACH_LANE ", use(id), " = ",
           expression(instruction), ';');
    } else {
      line(declaration, whole(id), " = ", expression(instruction), ';');
    }
  }

  [[nodiscard]] bool is_contiguous_load(const ir::Instruction& instruction) const {
    if (!is_load(instruction) || (instruction.is<ir::Gather>() && is_pack(instruction.operands[0])))
      return false;
    return kernel.load_of(instruction).kind == Access::Kind::memory &&
           lane_stride(kernel.load_of(instruction)) == 1;
  }

  std::string address(const ir::Instruction& instruction) {
    const Access& load = kernel.load_of(instruction);
    const std::string base = origin(instruction);
    std::string place = at(base, load);
    if (!instruction.is<ir::Gather>()) return place;
    return text(place, " + ", use(instruction.operands[0]), " * ", index_stride(load, base));
  }

  std::string lane_offset(const Access& access) {
    if (geometry_.lanes == 1 || lane_stride(access) == 0) return "";
    return lane_stride(access) == 1 ? " + v" : " + v * " + stride(access, nest.vector_axis);
  }

  std::string expression(const ir::Instruction& instruction) {
    if (instruction.is<ir::Constant>()) return literal(instruction.dtype, instruction.constant);
    if (is_load(instruction)) {
      const Access& load = kernel.load_of(instruction);
      const std::string place = address(instruction);
      return load.kind == Access::Kind::memory ? text("*(", place, lane_offset(load), ')')
                                               : place + lane_offset(load);
    }
    std::vector<std::string> operands;
    if (instruction.is<ir::CheckIndex>()) operands.push_back(status());
    for (const int operand : instruction.read_operands()) operands.push_back(use(operand));
    if (instruction.is<ir::Cast>()) return call(type(instruction.dtype), operands);
    if (instruction.is<ir::Uniform>()) return call("uniform_" + type(instruction.dtype), operands);
    return apply(ir::info(instruction.op), operands);
  }

  void write(int store) {
    const Access& access = nest.store(store).access;
    const int value = body.outputs[store];
    if (nest.store(store).kind == Store::Kind::column_sum)
      return line("EACH_LANE columns", store, "[c][v] += ", use(value), ';');
    const std::string base = destination(store), place = at(base, access);
    if (kernel.scatters()) {
      const std::string target =
          text(place, " + ", use(body.outputs.back()), " * ", index_stride(access, base));
      // There is no signed 64-bit form, and the unsigned one gives the same bits.
      line(call("atomicAdd", {access.dtype == DType::i64 ? "(u64*)(" + target + ')' : target, use(value)}),
           ';');
    } else if (geometry_.lanes > 1 && lane_stride(access) == 1) {
      line("store(", place, ", ", is_pack(value) ? whole(value) : call("splat", {whole(value)}), ");");
    } else {
      const std::string offset = lane_offset(access);
      line(offset.empty() ? "" : "EACH_LANE ", "*(", place, offset, ") = ", use(value), ';');
    }
  }

  Geometry geometry_;
  Sections sections_;
};

}  // namespace sinter::jit::cuda
