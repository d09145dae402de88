// A program whose shapes are known, written as the user would write it.
#pragma once

#include <sinter/runtime/debug/text.hpp>
#include <sinter/runtime/dissection.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The chain rule's guarded product is a plain one to the user.
inline std::string_view name_for_user(const ir::Instruction& op) {
  if (op.is<ir::Chain>()) return ir::Multiply::name;
  if (op.is<ir::MatrixProduct>()) return ir::Matmul::name;
  if (op.is<ir::BroadcastLike>()) return ir::BroadcastTo::name;
  if (op.is<ir::Cast>()) return ir::name_of(op.dtype);
  return ir::info(op.op).kind == ir::Kind::reshape ? ir::Reshape::name : ir::info(op.op).name;
}

/// It computes what the program does, without the ops that change nothing at these shapes.
class Formula {
 public:
  Formula(const ir::Program& whole, std::vector<Shape> inputs, std::vector<ir::Attribute> options)
      : input_shapes(std::move(inputs)), attributes(std::move(options)) {
    const ir::Inference shapes(whole, input_shapes, attributes);
    ir::Builder builder;
    builder.reserve_inputs(whole.inputs);
    const ir::Ids renamed = builder.replay(whole, [&](const ir::Instruction& next, int id) {
      if (next.is<ir::Commit>() || next.is<ir::Redirect>()) return builder.symbol(next.operands[0]);
      if (!next.is<ir::Count>()) return builder.append(next);
      const ir::Call call = shapes.call(id);
      return builder.constant(static_cast<double>(call.axes(call[0]).isolate(call[0]).elements()),
                              next.dtype);
    });
    program = self_contained(ir::prune(builder.program(), ir::rename(whole.outputs, renamed)), input_shapes,
                             attributes);
  }

  /// It refers to this formula, which must stay as it is.
  [[nodiscard]] ir::Inference shapes() const { return {program, input_shapes, attributes}; }

  /// What computes `outputs` from the values `given`, which become the inputs from `first` on.
  [[nodiscard]] Formula part(const ir::Ids& outputs, const ir::Ids& given, int first) const {
    const ir::Inference all = shapes();
    std::vector<Shape> inputs(input_shapes.begin(), input_shapes.begin() + first);
    for (const int id : given) inputs.push_back(all.shape(id));
    return {with_inputs(program, outputs, given, first), std::move(inputs), attributes};
  }

  /// `remark` is as for `ir::formula_lines`.
  [[nodiscard]] Lines lines(const Lines& inputs, const Lines& outputs,
                            const std::function<std::string(int)>& remark = nullptr) const {
    const ir::Inference all = shapes();
    return ir::formula_lines(
        program, [&](int slot) { return inputs[static_cast<std::size_t>(slot)]; },
        [&](int place) { return outputs[static_cast<std::size_t>(place)] + " = "; }, remark,
        [&](int id, const std::string& operands) {
          const std::string options = options_of(id, all);
          return ir::text(name_for_user(program[id]), '(', operands,
                          operands.empty() || options.empty() ? "" : ", ", options, ')');
        });
  }

  std::vector<Shape> input_shapes;
  std::vector<ir::Attribute> attributes;
  ir::Program program;

 private:
  template <class... Ops>
  [[nodiscard]] bool is_any(int id) const {
    return (program[id].is<Ops>() || ...);
  }

  static std::string listed(const ir::Ints& numbers) {
    std::string all;
    for (const std::int64_t number : numbers) all += ir::text(all.empty() ? "" : ", ", number);
    return all;
  }

  /// The arguments that come after the operands: a shape, or axes.
  [[nodiscard]] std::string options_of(int id, const ir::Inference& all) const {
    using namespace ir;
    const Kind kind = info(program[id].op).kind;
    if (kind == Kind::reshape || is_any<BroadcastTo, BroadcastLike, SumTo, Positions, Head, Tail>(id))
      return text(all.shape(id));
    const Call call = all.call(id);
    if (call.attribute == nullptr) return "";
    Attribute given = *call.attribute;
    if (is_any<Permute, Unpermute>(id)) return '{' + listed(given) + '}';
    if (is_any<Slice, Unslice>(id)) {
      const Shape& whole = is_any<Slice>(id) ? call[0] : call[1];
      const std::int64_t extent = whole[call.axis(given[0], whole)];
      for (const int end : {1, 2}) given[end] = std::clamp(given[end], -extent - 1, extent);
      return listed(given.part(0, given[3] == 1 ? 3 : 4));
    }
    if (is_any<Softmax, LogSoftmax, Cumsum, Cumprod, ArgSort, ArgSortDescending, Flip, Concat, Gather, Take,
               ScatterAdd, Put>(id))
      return listed(given.part(2, given.size()));
    if (kind != Kind::reduce && !is_any<Mean, LogSumExp, ArgMax, ArgMin>(id)) return "";
    if (given[1] != 0) return call.keepdims() ? "keepdims" : "";
    return '{' + listed(given.part(2, given.size())) + (call.keepdims() ? "}, keepdims" : "}");
  }
};

}  // namespace sinter::runtime
