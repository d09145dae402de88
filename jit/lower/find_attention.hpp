// Finds the chains of attention's ops that are whole, before their definitions are expanded, and leaves a
// note on each result that a fused kernel can make.
#pragma once

#include <sinter/ir/builder.hpp>
#include <sinter/jit/attention.hpp>

#include <algorithm>
#include <array>
#include <optional>

namespace sinter::jit {

/// What a chain of `ir::attention::Note`s says. Its top one has the flags in its `constant`.
struct AttentionNote {
  Attention::Part result = Attention::output;
  bool is_causal = false;
  ir::DType dtype = ir::DType::f32;  ///< Of queries, keys and values.
  /// By part: an instruction, which is a constant if the part is not in use.
  std::array<int, Attention::backward_operands> operands{};

  [[nodiscard]] bool is_backward() const { return result >= Attention::backward_operands; }

  /// `x` with this note on it.
  [[nodiscard]] Symbol attach(Symbol x) const {
    const int all_flags = 32 * static_cast<int>(dtype) + 2 * result + int{is_causal};
    for (std::size_t i = 0; i < operands.size(); i += 2) {
      const double flags = i + 2 < operands.size() ? 0 : all_flags;
      x = x.builder->append({ir::id_of<ir::attention::Note>,
                             x.dtype,
                             ir::none,
                             {x.id, operands[i], operands[i + 1]},
                             0,
                             flags});
    }
    return x;
  }

  /// The note whose top is instruction `id`, if there is one.
  static std::optional<AttentionNote> at(const ir::Program& program, int id) {
    const auto flags = static_cast<int>(program[id].is<ir::attention::Note>() ? program[id].constant : 0);
    if (flags == 0) return std::nullopt;
    AttentionNote note{static_cast<Attention::Part>(flags % 32 / 2), flags % 2 != 0,
                       static_cast<ir::DType>(flags / 32)};
    for (std::size_t i = note.operands.size(); i > 0; i -= 2, id = program[id].operands[0]) {
      note.operands[i - 2] = program[id].operands[1];
      note.operands[i - 1] = program[id].operands[2];
    }
    return note;
  }
};

/// Each function tells whether an instruction is the top of what it is named after, and notes its operands.
class AttentionMatcher {
 public:
  explicit AttentionMatcher(const ir::Program& program) : program_(program) { note_.operands.fill(ir::none); }

  /// Parts that are not in use are `none`.
  std::optional<AttentionNote> run(int id) && {
    using namespace ir::attention;  // NOLINT(google-build-using-namespace)
    const auto [a, b, c] = program_[id].operands;
    if (is<Statistics>(id) && scores(a) && dropout(c)) return forward(statistics, b);
    if (is<Mix>(id) && weights(a)) return forward(output, b);
    if (is<Mix>(id) && pair_gradient(a) && b == part(key)) return making(query_gradient);
    if (is<MixTransposed>(id) && pair_gradient(a) && b == part(query)) return making(key_gradient);
    if (is<MixTransposed>(id) && weights(a) && weight_gradient(c) && b == part(output_gradient))
      return making(value_gradient);
    return std::nullopt;
  }

 private:
  using enum Attention::Part;

  template <class Op>
  [[nodiscard]] bool is(int id) const {
    return program_[id].template is<Op>();
  }

  int& part(Attention::Part which) { return note_.operands[which]; }

  AttentionNote making(Attention::Part result) {
    note_.result = result;
    note_.dtype = program_[part(query)].dtype;
    return note_;
  }

  AttentionNote forward(Attention::Part result, int values) {
    part(value) = values;
    part(statistics) = ir::none;
    return making(result);
  }

  bool scores(int id) {
    note_.is_causal = is<ir::attention::Causal>(id);
    if (note_.is_causal) id = program_[id].operands[0];
    const auto [pairs, factor, terms] = program_[id].operands;
    if (!is<ir::attention::Scores>(id) || !is<ir::attention::Pairs>(pairs)) return false;
    part(query) = program_[pairs].operands[0];
    part(key) = program_[pairs].operands[1];
    part(scale) = factor;
    part(mask) = program_[terms].is_constant(0) ? ir::none : terms;
    return true;
  }

  bool dropout(int id) {
    if (!is<ir::attention::Dropout>(id)) return program_[id].is_constant(1);
    part(seeds) = program_[id].operands[0];
    part(probability) = program_[id].operands[1];
    return true;
  }

  bool weights(int id) {
    const int* operands = program_[id].operands;
    part(statistics) = operands[1];
    return is<ir::attention::Weights>(id) && scores(operands[0]) && dropout(operands[2]);
  }

  bool weight_gradient(int id) {
    const auto [upstream, values, clue] = program_[id].operands;
    part(output_gradient) = upstream;
    part(value) = values;
    part(output) = clue;
    return is<ir::attention::Pairs>(id) && !is<ir::Constant>(clue);
  }

  bool pair_gradient(int id) {
    const auto [unscaled, factor, terms] = program_[id].operands;
    return is<ir::attention::Scores>(id) && is<ir::attention::ScoreGradient>(unscaled) &&
           weights(program_[unscaled].operands[0]) && weight_gradient(program_[unscaled].operands[2]) &&
           factor == part(scale) && program_[terms].is_constant(0);
  }

  const ir::Program& program_;
  AttentionNote note_;
};

inline ir::Program with_attention_noted(const ir::Program& program) {
  if (std::none_of(program.instructions.begin(), program.instructions.end(),
                   [](const ir::Instruction& instruction) { return instruction.attends(); }))
    return program;
  ir::Builder builder;
  builder.reserve_inputs(program.inputs);
  ir::Ids renamed;
  builder.replay(program, [&](const ir::Instruction& instruction, int id) {
    Symbol result = builder.append(instruction);
    if (std::optional<AttentionNote> note = AttentionMatcher(program).run(id)) {
      for (int& operand : note->operands)
        operand = operand == ir::none ? builder.constant(0, ir::DType::f32).id : renamed[operand];
      result = note->attach(result);
    }
    renamed.push_back(result.id);
    return result;
  });
  return ir::prune(builder.program(), ir::rename(program.outputs, renamed));
}

}  // namespace sinter::jit
