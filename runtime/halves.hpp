// An operation's derivative as two halves, and the ways to run the backward one.
#pragma once

#include <sinter/runtime/cell.hpp>
#include <sinter/runtime/dissection.hpp>
#include <sinter/runtime/rows/lookups.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The form in which a sweep can take a gradient.
enum Wishes : std::uint8_t {
  takes_whole = 0,
  takes_rows = 1,   ///< A table's, as the indices and the values of each lookup.
  takes_terms = 2,  ///< A shared weight's, as an operation and its inputs, to be run for all uses at once.
};

/// What to run when certain gradients have arrived. The *values* are the backward half's inputs, a second
/// part for the gradient of each forward output, and then the outputs of `work`.
class Pullback : public Counted {
 public:
  struct Gradient {
    int target;  ///< Its place among the inputs that the derivative reaches.
    Wishes form;
    ir::Ids values;
    Operation term{};
  };

  /// The outputs of `program` are the gradients, or `none` for those that are zero.
  Pullback(const ir::Program& program, const Form& form, std::span<const std::int64_t> wishes) {
    Parts parts{program, form, ir::Inference(program, form.inputs, form.attributes)};
    for (int target = 0; target < program.outputs.size(); ++target) {
      const int id = program.outputs[target];
      const std::int64_t wish = wishes[static_cast<std::size_t>(target)];
      if (id == ir::none || ((wish & takes_rows) != 0 && add_rows(parts, target))) continue;
      if ((wish & takes_terms) != 0 && add_term(parts, target)) continue;
      gradients.push_back({target, takes_whole, {parts.value_of(id)}});
    }
    if (parts.outputs.empty()) return;

    ir::Program rest = ir::prune(program, parts.outputs);
    std::vector<Shape> shapes;
    for (ir::Instruction& instruction : rest.instructions) {
      if (!instruction.is<ir::Input>()) continue;
      shapes.push_back(form.inputs[static_cast<std::size_t>(instruction.slot)]);
      inputs.push_back(std::exchange(instruction.slot, inputs.size()));
    }
    rest.inputs = inputs.size();
    work = operation_of(make_ref<Routine>(std::move(rest)), shapes, form.attributes);
  }

  Operation work;  ///< It has no routine if the gradients need only what is at hand.
  ir::Ids inputs;  ///< The values that `work` takes.
  std::vector<Gradient> gradients;

 private:
  struct Parts {
    const ir::Program& program;
    const Form& form;
    ir::Inference shapes;
    ir::Ids outputs{};

    int value_of(int id) {
      id = without_idle_ops(program, shapes, id);
      return program[id].is<ir::Input>() ? program[id].slot
                                         : static_cast<int>(form.inputs.size()) + place_in(outputs, id);
    }
  };

  bool add_rows(Parts& parts, int target) {
    const ir::Program& program = parts.program;
    const ir::Ids lookups = lookups_behind(program, parts.shapes, program.outputs[target]);
    for (const int id : lookups) {
      gradients.push_back(
          {target,
           takes_rows,
           {parts.value_of(program[id].operands[0]), parts.value_of(program[id].operands[1])}});
    }
    return !lookups.empty();
  }

  /// Leaves the products and the sums at the end of a gradient undone, unless their operands are large.
  bool add_term(Parts& parts, int target) {
    const ir::Program& program = parts.program;
    if (!can_dissect(program)) return false;
    const int gradient = program.outputs[target];
    const auto is_linear = [&](int id) {
      return commutes_with_sums(program[id]) || without_idle_ops(program, parts.shapes, id) != id;
    };
    ir::Ids operands;
    for (const int term : frontier(program, {gradient}, [&](int id) { return !is_linear(id); })) {
      const int summand = without_idle_ops(program, parts.shapes, summand_of(program, term));
      const bool is_product = sums_to_one_product(program, parts.shapes, summand, parts.shapes.shape(term));
      const ir::Ids roots =
          is_product ? ir::Ids{program[summand].operands[0], program[summand].operands[1]} : ir::Ids{summand};
      for (const int root : roots) {
        int id = root;
        while (Form::is_view(program[id]) || without_idle_ops(program, parts.shapes, id) != id)
          id = program[id].operands[0];
        const std::int64_t most =
            std::max(most_elements_per_row, is_product ? parts.shapes.shape(gradient).elements() : 0);
        if (parts.shapes.shape(id).elements() > most) return false;
        place_in(operands, id);
      }
    }

    // The shapes that the rest borrows must be spelt out while the values that lend them are still there.
    ir::Program whole = program;
    whole.outputs = {gradient};
    whole.outputs.append(operands);
    std::vector<ir::Attribute> attributes = parts.form.attributes;
    whole = self_contained(whole, parts.form.inputs, attributes);
    const ir::Program term =
        with_inputs(whole, {whole.outputs[0]}, whole.outputs.part(1, whole.outputs.size()), 0);

    Gradient& deferred = gradients.emplace_back(Gradient{target, takes_terms, {}});
    std::vector<Shape> shapes;
    for (const int id : operands) {
      deferred.values.push_back(parts.value_of(id));
      shapes.push_back(parts.shapes.shape(id));
    }
    // A last step, to which fewer gradients come, has another pullback. Its term still joins the others' sum.
    deferred.term = shared_operation(term, shapes, attributes);
    return true;
  }
};

class Halves : public Counted {
 public:
  using From = autodiff::Split::Source::From;

  Halves(const Operation& whole, const ir::Flags& wanted) : derivative(whole.routine->derivative(wanted)) {
    const Form& form = *whole.form;
    if (derivative->forward) forward = operation_of(derivative->forward, form.inputs, form.attributes);
    const Operation& maker = derivative->forward ? forward : whole;
    const ir::Program& program = derivative->backward->program;
    placeholders.resize(derivative->sources.size());
    std::vector<Shape> shapes(derivative->sources.size());
    for (const ir::Instruction& instruction : program.instructions) {
      if (!instruction.is<ir::Input>()) continue;
      const auto slot = static_cast<std::size_t>(instruction.slot);
      const auto& [from, index, shape_only] = derivative->sources[slot];
      shapes[slot] =
          (from == From::input ? form.inputs : maker.form->outputs)[static_cast<std::size_t>(index)];
      if (shape_only || from == From::upstream)
        placeholders[slot] = portable(shapes[slot], instruction.dtype);
    }
    shapes.insert(shapes.end(), form.outputs.begin(), form.outputs.end());
    backward_ = make_ref<Form>(program, std::move(shapes), form.attributes);
  }

  /// `key` has a wish for each input that is reached, and then, for each output, in how many parts its
  /// gradient came: up to two, which spares a launch to add them.
  Ref<const Pullback> pullback(const ShortKey& key) {
    const std::lock_guard lock(backward_->mutex);
    Ref<const Pullback>& known = pullbacks_[key];
    if (known) return known;
    const int targets = derivative->reached.size();
    ir::Flags arrives, is_missing;
    for (const autodiff::Split::Source& source : derivative->sources) {
      arrives.push_back(source.from == From::upstream && key[targets + source.index] != 0);
      is_missing.push_back(source.from == From::upstream && !arrives.back());
    }
    const ir::Program rest = autodiff::without_gradients(derivative->backward->program, arrives, is_missing);
    ir::Builder builder;
    const ir::Ids renamed = builder.replay(rest, [&](const ir::Instruction& next, int /*id*/) {
      const Symbol value = builder.append(next);
      if (!next.is<ir::Input>() || !arrives[next.slot]) return value;
      const int output = derivative->sources[static_cast<std::size_t>(next.slot)].index;
      return key[targets + output] == 1 ? value : value + builder.input(arrives.size() + output, next.dtype);
    });
    return known = make_ref<const Pullback>(ir::prune(builder.program(), ir::rename(rest.outputs, renamed)),
                                            *backward_, std::span(key.begin(), key.end()));
  }

  [[nodiscard]] const Shape& shape_of_gradient(int target) const {
    return backward_->outputs[static_cast<std::size_t>(target)];
  }

  const std::shared_ptr<const Derivative> derivative;
  Operation forward;  ///< It has no routine if the whole operation will do.
  Values
      placeholders;  ///< By source: a number, where only a shape is needed or the gradient has yet to come.

 private:
  Ref<Form> backward_;
  LruCache<Ref<const Pullback>> pullbacks_{32};
};

inline Ref<Halves> halves_of(const Operation& operation, const ir::Flags& wanted) {
  const std::lock_guard lock(operation.form->mutex);
  return operation.form->halves[wanted].get([&] { return make_ref<Halves>(operation, wanted); });
}

}  // namespace sinter::runtime
