// One thread's loads, arithmetic and stores as CUDA C++. The classes derived from this place the threads.
#pragma once

#include <sinter/jit/codegen/writer.hpp>
#include <sinter/jit/cuda/route.hpp>

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace sinter::jit::cuda {

/// What `quotient` in the prelude needs to divide by `divisor` (Granlund and Montgomery, 1994).
inline std::uint64_t reciprocal_of(std::int64_t divisor) {
  const auto d = static_cast<std::uint64_t>(divisor);
  const std::uint64_t power = std::bit_ceil(d);
  const auto shift = static_cast<std::uint64_t>(std::countr_zero(power));
  return shift << 32U | (((power - d) << 32U) / d + 1);
}

class ValueWriter : protected Writer {
 public:
  ValueWriter(const ValueWriter&) = delete;
  ValueWriter& operator=(const ValueWriter&) = delete;
  virtual ~ValueWriter() = default;

 protected:
  ValueWriter(const LoopNest& loop_nest, const Route& chosen)
      : Writer(loop_nest, chosen.has_wide_indices ? DType::i64 : DType::i32), route(chosen) {}

  /// Whether a value differs among a chunk's lanes.
  [[nodiscard]] virtual bool varies(int id) const { return nest.value(id).per_lane; }
  /// What follows the name of a value that is declared elsewhere; nothing for an ordinary local.
  [[nodiscard]] virtual std::string subscript(int /*id*/) const { return ""; }
  /// Whether a chunk of it is one access, at `chunk_address`.
  [[nodiscard]] virtual bool moves_whole(const Access& access) const { return route.is_contiguous(access); }
  virtual std::string chunk_address(const std::string& base, const Access& access) {
    return at(base, access);
  }

  /// Of lane `v`, or of the one element.
  virtual std::string lane_address(const std::string& base, const Access& access) {
    if (!has_lanes() || lane_stride(access) == 0) return at(base, access);
    return at(base, access) +
           (lane_stride(access) == 1 ? " + v" : " + v * " + stride(access, nest.vector_axis));
  }

  virtual std::string element(const std::string& base, const Access& access) {
    return text("*(", lane_address(base, access), ')');
  }

  [[nodiscard]] bool has_lanes() const { return route.lanes > 1 && !is_by_element_; }
  [[nodiscard]] bool is_pack(int id) const { return has_lanes() && varies(id); }
  [[nodiscard]] std::string each_lane() const { return has_lanes() ? "EACH_LANE " : ""; }
  [[nodiscard]] std::string each_lane(int id) const { return is_pack(id) ? "EACH_LANE " : ""; }
  [[nodiscard]] std::string whole(int id) const { return name(id) + subscript(id); }
  [[nodiscard]] std::string use(int id) const { return whole(id) + (is_pack(id) ? "[v]" : ""); }

  [[nodiscard]] std::string variable_type(int id) const {
    return is_pack(id) ? text("Pack<", type(body[id].dtype), '>') : type(body[id].dtype);
  }

  /// Emits `work` for a thread that takes one element, not a chunk.
  template <class Work>
  void by_element(Work work) {
    is_by_element_ = true;
    work();
    is_by_element_ = false;
  }

  /// Calls `visit(pointer, access, is_store)` for each load from memory, and each store.
  template <class Visit>
  void for_each_pointer(Visit visit) {
    for (const ir::Instruction& instruction : body.instructions) {
      if (is_load(instruction) && kernel.load_of(instruction).kind == Access::Kind::memory)
        visit(origin(instruction), kernel.load_of(instruction), false);
    }
    for (int i = 0; i < nest.store_count(); ++i) visit(destination(i), nest.store(i).access, true);
  }

  /// Splits `count` into a digit for each of the axes from `first` up to `last`, which has `steps[axis]` of
  /// them, and calls `take(axis, digit)`.
  template <class Take>
  void unravel(std::string count, const Shape& steps, int first, int last, Take take) {
    for (int axis = last - 1; axis > first; --axis) {
      const std::string size = index_parameter(text("steps", axis), steps[axis]), rest = text("rest", axis);
      line("const Index ", rest, " = ", quotient(count, size, steps[axis]), ';');
      take(axis, text('(', count, " - ", rest, " * ", size, ')'));
      count = rest;
    }
    if (first < last) take(first, count);
  }

  static std::string apply(const ir::OpInfo& op, const std::vector<std::string>& operands) {
    return op.infix.empty() ? call(std::string(op.name), operands) : infix(op, operands);
  }

  void define(int id) {
    const ir::Instruction& instruction = body[id];
    const bool is_local = subscript(id).empty();
    const std::string declaration = is_local ? variable_type(id) + ' ' : "";
    if (is_pack(id) && loads_whole(instruction)) {
      const std::string base = origin(instruction), place = chunk_address(base, kernel.load_of(instruction));
      line(declaration, whole(id), " = load(", place, gathered(instruction), ");");
    } else if (is_pack(id)) {
      line(is_local ? declaration + name(id) + "; " : "", "EACH_LANE ", use(id), " = ",
           expression(instruction), ';');
    } else {
      line(declaration, whole(id), " = ", expression(instruction), ';');
    }
  }

  void write(int store) {
    const Access& access = nest.store(store).access;
    const int value = body.outputs[store];
    const std::string base = destination(store);
    if (kernel.scatters()) {
      const std::string place = at(base, access);
      const std::string target =
          text(place, " + ", use(body.outputs.back()), " * ", index_stride(access, base));
      if (kernel.puts()) return line("*(", target, ") = ", use(value), ';');
      // There is no signed 64-bit form, and the unsigned one gives the same bits.
      line(call("atomicAdd", {access.dtype == DType::i64 ? "(u64*)(" + target + ')' : target, use(value)}),
           ';');
    } else if (has_lanes() && moves_whole(access)) {
      line("store(", chunk_address(base, access), ", ",
           is_pack(value) ? whole(value) : call("splat", {whole(value)}), ");");
    } else {
      line(lane_stride(access) == 0 ? "" : each_lane(), element(base, access), " = ", use(value), ';');
    }
  }

  /// Only a kernel without passes is ever asked to overwrite an input, and it loads before it stores.
  Listing finish(std::int64_t blocks, int threads) {
    Listing result = listing({blocks, threads}, route.lanes);
    result.may_overwrite_inputs = nest.passes == 0;
    return result;
  }

  const Route& route;

 private:
  std::string quotient(const std::string& count, const std::string& divisor, std::int64_t value) {
    if (route.has_wide_indices) return text(count, " / ", divisor);
    const Argument reciprocal = Argument::literal(reciprocal_of(value));
    return call("quotient",
                {count, declare(Parameter::Kind::number, DType::i64, "by_" + divisor, reciprocal)});
  }

  [[nodiscard]] bool loads_whole(const ir::Instruction& instruction) const {
    if (!is_load(instruction) || (instruction.is<ir::Gather>() && is_pack(instruction.operands[0])))
      return false;
    return moves_whole(kernel.load_of(instruction));
  }

  /// What a gather adds to its address.
  std::string gathered(const ir::Instruction& instruction) {
    if (!instruction.is<ir::Gather>()) return "";
    return text(" + ", use(instruction.operands[0]), " * ",
                index_stride(kernel.load_of(instruction), origin(instruction)));
  }

  std::string read(const ir::Instruction& instruction) {
    const Access& load = kernel.load_of(instruction);
    const std::string base = origin(instruction);
    if (load.kind == Access::Kind::memory && !instruction.is<ir::Gather>()) return element(base, load);
    std::string place = lane_address(base, load);
    return instruction.is<ir::Gather>() ? text("*(", place, gathered(instruction), ')') : place;
  }

  std::string expression(const ir::Instruction& instruction) {
    if (instruction.is<ir::Constant>()) return literal(instruction.dtype, instruction.constant);
    if (is_load(instruction)) return read(instruction);
    std::vector<std::string> operands;
    if (instruction.is<ir::CheckIndex>()) operands.push_back(status());
    for (const int operand : instruction.read_operands()) operands.push_back(use(operand));
    if (instruction.is<ir::Cast>()) return call(type(instruction.dtype), operands);
    if (instruction.is<ir::Uniform>()) return call("uniform_" + type(instruction.dtype), operands);
    return apply(ir::info(instruction.op), operands);
  }

  bool is_by_element_ = false;
};

}  // namespace sinter::jit::cuda
