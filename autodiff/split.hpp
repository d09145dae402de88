// Cuts a differentiated program in two: what runs forward, and what runs when the gradient arrives.
#pragma once

#include <sinter/ir/builder.hpp>

#include <vector>

namespace sinter::autodiff {

struct Split {
  /// Where an input of `backward` comes from.
  struct Source {
    enum class From { input, output, upstream };

    From from;
    int index;
    bool shape_only;  ///< Its data need not be kept.
  };

  ir::Program forward;   ///< The original outputs, then the residuals: values too costly to recompute.
  ir::Program backward;  ///< One output for each input in `reached`.
  std::vector<Source> sources;
  ir::Ids reached;
};

/// The values that the gradients read and that are kept rather than recomputed: matrix products,
/// convolutions and collectives, and any output that follows one, which is in memory anyway and may spare
/// keeping the product.
inline ir::Flags choose_residuals(const ir::Program& joint, const ir::Ids& outputs,
                                  const ir::Ids& gradients) {
  const ir::Flags is_forward = ir::needed_by(joint, outputs, true);
  ir::Flags follows_product, keepable;
  for (int id = 0; id < joint.size(); ++id) {
    bool follows = ir::info(joint[id].op).is_product || joint[id].communicates();
    keepable.push_back(follows && is_forward[id]);
    for (const int operand : joint[id].read_operands()) follows = follows || follows_product[operand];
    follows_product.push_back(follows);
  }
  // The gradient of max compares the result with its recomputed operand, so both must be recomputed.
  for (const int id : outputs) {
    keepable[id] = follows_product[id] && ir::info(joint[id].op).kind != ir::Kind::reduce;
  }

  ir::Flags read = ir::Flags::filled(joint.size(), false), kept = read;
  for (const int id : gradients) read[id] = true;
  for (int id = joint.size() - 1; id >= 0; --id) {
    kept[id] = read[id] && keepable[id];
    if (!read[id] || kept[id]) continue;
    for (const int operand : joint[id].read_operands()) read[operand] = true;
  }
  return kept;
}

/// `joint` is what `differentiate` made of a program with `inputs` inputs.
inline Split split(const ir::Program& joint, int inputs, const ir::Flags& wanted) {
  using From = Split::Source::From;
  Split result;
  const int output_count = joint.inputs - inputs;
  ir::Ids outputs = joint.outputs.part(0, output_count), gradients;
  for (int input = 0; input < inputs; ++input) {
    if (!wanted[input] || joint.outputs[output_count + input] == ir::none) continue;
    result.reached.push_back(input);
    gradients.push_back(joint.outputs[output_count + input]);
  }

  const ir::Flags kept = choose_residuals(joint, outputs, gradients);
  ir::Builder builder;
  const ir::Ids renamed = builder.replay(joint, [&](const ir::Instruction& instruction, int id) {
    if (!kept[id]) return builder.append(instruction);
    int place = 0;
    while (place < outputs.size() && outputs[place] != id) ++place;
    if (place == outputs.size()) outputs.push_back(id);
    return builder.input(joint.inputs + place, instruction.dtype);
  });
  result.forward = ir::prune(joint, outputs);
  result.forward.inputs = inputs;

  result.backward = ir::prune(builder.program(), ir::rename(gradients, renamed));
  result.backward.inputs = 0;
  const ir::Flags has_data = ir::needed_by(result.backward, result.backward.outputs, true);
  for (int id = 0; id < result.backward.size(); ++id) {
    if (!result.backward[id].is<ir::Input>()) continue;
    const int slot = std::exchange(result.backward.instructions[id].slot, result.backward.inputs++);
    if (slot < inputs) {
      result.sources.push_back({From::input, slot, !has_data[id]});
    } else if (slot < joint.inputs) {
      result.sources.push_back({From::upstream, slot - inputs, !has_data[id]});
    } else {
      result.sources.push_back({From::output, slot - joint.inputs, !has_data[id]});
    }
  }
  return result;
}

/// A backward program for when only some of its upstream gradients arrive. What depends on none but the
/// missing ones is not computed, and as an output it is `none`. Zeros in their place could become NaN.
inline ir::Program without_gradients(const ir::Program& backward, const ir::Flags& arrives,
                                     const ir::Flags& is_missing) {
  ir::Flags follows_arrival, is_zero;
  ir::Builder builder;
  builder.reserve_inputs(backward.inputs);
  const ir::Ids renamed = builder.replay(backward, [&](const ir::Instruction& instruction, int id) {
    const bool is_input = instruction.is<ir::Input>();
    bool arrived = is_input && arrives[instruction.slot], missed = is_input && is_missing[instruction.slot];
    for (const int operand : backward[id].read_operands()) {
      arrived = arrived || follows_arrival[operand];
      missed = missed || is_zero[operand];
    }
    follows_arrival.push_back(arrived);
    is_zero.push_back(missed && !arrived);
    const Symbol value = builder.append(instruction);
    return is_zero[id] ? ir::op<ir::BroadcastLike>(0, value) : value;
  });
  ir::Ids outputs;
  for (const int id : backward.outputs) outputs.push_back(is_zero[id] ? ir::none : renamed[id]);
  return ir::prune(builder.program(), outputs);
}

}  // namespace sinter::autodiff
