// A program as a formula that people can read.
#pragma once

#include <sinter/ir/program.hpp>

#include <charconv>
#include <functional>
#include <string>
#include <vector>

namespace sinter::ir {

/// The shortest text that reads back as `value`, in any locale.
template <class T>
std::string shortest(T value) {
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, value).ptr};
}

inline std::string shortest(DType dtype, Word bits) {
  return visit(dtype, [&]<class T>(T) { return shortest(+from_word<T>(bits)); });
}

/// One line for each value that is used more than once, `t0 = ...`, then one for each output.
/// `input_name` names an input's slot, and `output_name` gives what precedes an output's formula. With a
/// `remark`, a line holds the work of only one origin, and ends with the remark on that. `call` may
/// write an op that has no infix sign, given its id and the text of its operands.
inline std::vector<std::string> formula_lines(
    const Program& program, const std::function<std::string(int)>& input_name,
    const std::function<std::string(int)>& output_name,
    const std::function<std::string(int)>& remark = nullptr,
    const std::function<std::string(int, const std::string&)>& call = nullptr) {
  enum Binding { relation, sum, product, prefix, atom };
  struct Text {
    std::string text;
    Binding binding = atom;
    std::string remark{};

    [[nodiscard]] std::string at_least(int needed) const {
      return binding >= needed ? text : "(" + text + ")";
    }
  };
  constexpr std::size_t longest_inline = 80;

  const Flags needed = needed_by(program, program.outputs, true);
  Ids uses = Ids::filled(program.size(), 0);
  for (int id = 0; id < program.size(); ++id) {
    if (!needed[id]) continue;
    for (const int operand : program[id].read_operands())
      uses[operand] += remark && program[operand].origin != program[id].origin ? 2 : 1;
  }
  for (const int id : program.outputs) {
    if (id != none && uses[id] > 0) ++uses[id];
  }

  std::vector<std::string> lines;
  std::vector<Text> texts(static_cast<std::size_t>(program.size()));
  const auto text_of = [&](int id) -> Text& { return texts[static_cast<std::size_t>(id)]; };
  for (int id = 0; id < program.size(); ++id) {
    if (!needed[id]) continue;
    const Instruction& instruction = program[id];
    const OpInfo& op = info(instruction.op);
    const std::string infix(instruction.is<Chain>() ? "*" : op.infix);
    Text& result = text_of(id);
    if (instruction.is<Input>()) {
      result.text = input_name(instruction.slot);
    } else if (instruction.is<Gather>() && instruction.operands[1] == none) {  // As a kernel has it.
      result.text = text(input_name(instruction.slot), '[', text_of(instruction.operands[0]).text, ']');
    } else if (instruction.is<Constant>()) {
      result = {shortest(instruction.constant), instruction.constant < 0 ? prefix : atom};
    } else if (!infix.empty() && op.arity == 1) {
      result = {infix + text_of(instruction.operands[0]).at_least(atom), prefix};
    } else if (!infix.empty()) {
      const Binding binding = infix == "*" || infix == "/"   ? product
                              : infix == "+" || infix == "-" ? sum
                                                             : relation;
      result = {text(text_of(instruction.operands[0]).at_least(binding == relation ? sum : binding), ' ',
                     infix, ' ', text_of(instruction.operands[1]).at_least(binding + 1)),
                binding};
    } else {
      std::string arguments;
      for (const int operand : instruction.read_operands()) {
        arguments += (arguments.empty() ? "" : ", ") + text_of(operand).text;
      }
      const std::string_view name = instruction.is<Cast>() ? name_of(instruction.dtype) : op.name;
      result.text = call ? call(id, arguments) : text(name, '(', arguments, ')');
    }
    if (remark && op.kind != Kind::leaf) result.remark = remark(instruction.origin);
    if (op.kind != Kind::leaf && (uses[id] > 1 || (uses[id] == 1 && result.text.size() > longest_inline))) {
      const std::string name = text('t', lines.size());
      lines.push_back(name + " = " + result.text + result.remark);
      result = {name, atom};
    }
  }
  for (int i = 0; i < program.outputs.size(); ++i) {
    const Text output = program.outputs[i] == none ? Text{"0"} : text_of(program.outputs[i]);
    lines.push_back(output_name(i) + output.text + output.remark);
  }
  return lines;
}

}  // namespace sinter::ir
