// What the CPU and CUDA generators share: indented text, names, parameters and addresses.
#pragma once

#include <sinter/ir/print.hpp>
#include <sinter/jit/codegen/listing.hpp>
#include <sinter/jit/codegen/sections.hpp>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

namespace sinter::jit {

/// Extents, strides and numbers all become parameters, declared as the text first mentions them. So the
/// source depends only on the kernel's rank and on which strides are 0, 1 or equal.
class Writer {
 protected:
  Writer(const LoopNest& loop_nest, DType index_type)
      : nest(loop_nest), kernel(loop_nest.kernel), body(kernel.body), index_type_(index_type) {}

  template <class... Parts>
  void line(const Parts&... parts) {
    add_line(text(parts...));
  }

  template <class... Parts>
  void open(const Parts&... parts) {
    line(parts..., sizeof...(Parts) == 0 ? "{" : " {");
    ++depth_;
  }

  void close() {
    --depth_;
    line('}');
  }

  void open_loop(int axis, std::string_view index_type) {
    open("for (", index_type, " i", axis, " = 0; i", axis, " < ", extent(axis), "; ++i", axis, ')');
  }

  std::string declare(Parameter::Kind kind, DType dtype, const std::string& name, const Argument& argument) {
    if (std::none_of(parameters_.begin(), parameters_.end(),
                     [&](const Parameter& old) { return old.name == name; })) {
      const auto comes_later = [&](const Parameter& old) { return old.kind > kind; };
      parameters_.insert(std::find_if(parameters_.begin(), parameters_.end(), comes_later),
                         {kind, dtype, name, argument});
    }
    return name;
  }

  std::string index_parameter(const std::string& name, std::int64_t value) {
    return declare(Parameter::Kind::index, index_type_, name, Argument::literal(ir::to_word(value)));
  }

  std::string extent(int axis) { return index_parameter(text('n', axis), kernel.domain[axis]); }

  std::string status() {
    return declare(Parameter::Kind::output, DType::i32, "status",
                   Argument::address(status_buffer, 0, DType::i32));
  }

  /// The pointer to a load's first element, the first position, or the number.
  std::string origin(const ir::Instruction& instruction) {
    const Access& load = kernel.load_of(instruction);
    const std::string name = input_name(instruction.slot);
    if (load.kind == Access::Kind::number)
      return declare(Parameter::Kind::number, load.dtype, name, load.number);
    if (load.kind == Access::Kind::position) return index_parameter(name + "_start", load.layout.offset);
    return declare(Parameter::Kind::input, load.dtype, name, address_of(load));
  }

  std::string destination(int store) {
    const Access& access = nest.store(store).access;
    return declare(Parameter::Kind::output, access.dtype, text("out", store), address_of(access));
  }

  /// Accesses with the same strides share parameters.
  std::string stride(const Access& access, int axis) {
    const std::int64_t value = access.layout.strides[axis];
    if (value == 0 || value == 1) return text(value);
    const auto layout = std::find(layouts_.begin(), layouts_.end(), access.layout.strides) - layouts_.begin();
    if (layout == std::ssize(layouts_)) layouts_.push_back(access.layout.strides);
    return index_parameter(text("stride", layout, '_', axis), value);
  }

  std::string index_stride(const Access& access, const std::string& pointer) {
    return index_parameter(pointer + "_step", access.index_stride);
  }

  /// `base`, moved to the current point: its first lane, unless the indices have a `subscript`.
  std::string at(const std::string& base, const Access& access, const char* subscript = "") {
    std::string offset;
    for (int axis = 0; axis < nest.rank(); ++axis) {
      const std::string step = stride(access, axis);
      if (step != "0")
        offset += text(offset.empty() ? "i" : " + i", axis, subscript, step == "1" ? "" : " * " + step);
    }
    if (offset.empty()) return base;
    return offset.find('+') == std::string::npos ? text(base, " + ", offset)
                                                 : text(base, " + (", offset, ')');
  }

  [[nodiscard]] std::int64_t lane_stride(const Access& access) const {
    return access.layout.strides[nest.vector_axis];
  }

  [[nodiscard]] std::string name(int id) const {
    const ir::Instruction& instruction = body[id];
    const ir::OpInfo& op = ir::info(instruction.op);
    if (instruction.is<ir::Input>()) return text('x', id);
    if (instruction.is<ir::Constant>()) return text('c', id);
    return op.infix.empty() ? text(op.name, '_', id) : text('t', id);
  }

  static std::string type(DType dtype) { return std::string(ir::short_name_of(dtype)); }

  static std::string call(const std::string& function, const std::vector<std::string>& arguments) {
    std::string list;
    for (const std::string& argument : arguments) list += (list.empty() ? "" : ", ") + argument;
    return text(function, '(', list, ')');
  }

  static std::string infix(const ir::OpInfo& op, const std::vector<std::string>& operands) {
    return operands.size() == 1 ? text(op.infix, operands[0])
                                : text(operands[0], ' ', op.infix, ' ', operands[1]);
  }

  /// A scalar literal. A floating one is its bit pattern, which no locale or compiler can misread.
  static std::string literal(DType dtype, double value) {
    const ir::Word word = ir::literal_word(dtype, value);
    char digits[24];
    std::snprintf(digits, sizeof digits, "0x%llx", static_cast<unsigned long long>(word));
    if (ir::is_floating(dtype))
      return text("bits_", type(dtype), '(', digits, "u) /* ", ir::shortest(value), " */");
    return word < 256 ? text(word) : text('(', type(dtype), ')', digits, 'u');
  }

  /// The kernel's name, as profilers show it: its most telling ops.
  [[nodiscard]] std::string title() const {
    std::string telling, plain;
    for (const ir::Instruction& instruction : body.instructions) {
      const ir::OpInfo& op = ir::info(instruction.op);
      std::string& words =
          op.kind != ir::Kind::elementwise || (op.is_costly && op.infix.empty()) ? telling : plain;
      const std::string word = text('_', op.name);
      if (op.kind != ir::Kind::leaf && words.size() < 24 && words.find(word) == std::string::npos)
        words += word;
    }
    return "fused" + (kernel.scatters()  ? "_scatter"
                      : !telling.empty() ? telling
                      : !plain.empty()   ? plain
                                         : "_copy");
  }

  Listing listing(const Grid& grid, int lanes) {
    const auto output_name = [&](int i) {
      if (i == nest.store_count()) return std::string("index = ");
      const Store::Kind kind = nest.store(i).kind;
      return text("out", i,
                  kind == Store::Kind::scatter      ? "[index] += "
                  : kind == Store::Kind::put        ? "[index] = "
                  : kind == Store::Kind::column_sum ? " += "
                                                    : " = ");
    };
    std::string comment;
    for (const std::string& formula :
         ir::formula_lines(body, [&](int slot) { return input_name(slot); }, output_name)) {
      comment += "// " + formula + '\n';
    }
    return {title(), comment, std::move(code_), std::move(parameters_), grid, lanes};
  }

  const LoopNest& nest;
  const Kernel& kernel;
  const ir::Program& body;

 private:
  [[gnu::noinline]] void add_line(const std::string& words) {
    code_.append(2 * depth_, ' ').append(words).push_back('\n');
  }

  static Argument address_of(const Access& access) {
    return Argument::address(access.buffer, access.layout.offset, access.dtype);
  }

  [[nodiscard]] std::string input_name(int slot) const {
    const Access& load = kernel.loads[static_cast<std::size_t>(slot)];
    if (load.is_in(status_buffer)) return "faulted";
    return text(load.kind == Access::Kind::memory   ? "in"
                : load.kind == Access::Kind::number ? "number"
                                                    : "position",
                slot);
  }

  DType index_type_;
  std::vector<Parameter> parameters_;
  std::string code_;
  std::size_t depth_ = 1;
  std::vector<ir::Ints> layouts_;
};

}  // namespace sinter::jit
