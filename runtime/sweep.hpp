// The reverse sweep over what a tape recorded.
#pragma once

#include <sinter/runtime/api/rows.hpp>
#include <sinter/runtime/apply.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The gradients so far, and what each entry of the tape does to them. An entry's turn may come at any time
/// after the turns of all that read its outputs.
class ReverseSweep {
 public:
  using Entry = Tape::Entry;

  /// `kept` is the tape's, or a copy if the tape will be swept again. Each value is let go after its step.
  ReverseSweep(const Tape& recorded, Values kept, std::span<const ValueRef> outputs,
               std::span<const ValueRef> upstream)
      : tape(recorded), kept_(std::move(kept)), gradients_(static_cast<std::size_t>(tape.count)) {
    choose_wishes();
    for (std::size_t i = 0; i < outputs.size(); ++i) accumulate(tape.number_of(outputs[i]), upstream[i]);
  }

  /// Null for what the outputs do not reach, or reach only through `lookups`.
  ValueRef& gradient(int number) { return parts(number).first; }

  /// Makes a node for each entry, the last first.
  void run_in_order() {
    for (auto entry = tape.entries.rbegin(); entry != tape.entries.rend(); ++entry) {
      if (const Ref<const Pullback> pullback = begin_turn(*entry)) defer_turn(*entry, *pullback);
    }
  }

  /// What the entry must run. Null if there is nothing, and its turn is over.
  Ref<const Pullback> begin_turn(const Entry& entry) {
    const std::span<Parts> arriving = outputs_of(entry);
    if (std::none_of(arriving.begin(), arriving.end(), has_arrived)) return nullptr;
    if (!entry.halves) return pull_back_by_function(entry), nullptr;
    ShortKey key;
    for (const int number : tape.inputs_of(entry))
      key.push_back(number < std::ssize(wishes_) ? wishes_[static_cast<std::size_t>(number)] : 0);
    for (const Parts& output : arriving) key.push_back(output.second ? 2 : output.first ? 1 : 0);
    Ref<const Pullback> pullback = entry.halves->pullback(key);
    if (pullback->work.routine) return pullback;
    end_turn(entry, *pullback, {});
    return nullptr;
  }

  /// Starts to fetch what `append_inputs` will read.
  void prefetch(const Entry& entry) {
    for (const ValueRef& value : kept_by(entry)) {
      if (value) prefetch_objects(&cell_of(value), 1);
    }
  }

  void append_inputs(const Entry& entry, const Pullback& pullback, Values& inputs) {
    for (const int id : pullback.inputs) inputs.push_back(value(entry, id, {}));
    if (context.trace == nullptr)
      anchor(entry, std::span(inputs).last(static_cast<std::size_t>(pullback.inputs.size())));
  }

  /// Hands on the gradients, given the results of the pullback's work.
  void end_turn(const Entry& entry, const Pullback& pullback, std::span<const ValueRef> results) {
    const CalledFrom called_from(entry.at.backward());
    for (const auto& [target, form, ids, term] : pullback.gradients) {
      const int number = tape.inputs_of(entry)[static_cast<std::size_t>(target)];
      if (form == takes_whole) {
        accumulate(number, value(entry, ids[0], results));
      } else if (form == takes_rows) {
        Table& table = lookups[number];
        if (table.parts.empty()) table.shape = entry.halves->shape_of_gradient(target);
        table.parts.push_back({value(entry, ids[0], results), value(entry, ids[1], results)});
      } else {
        Values& inputs = inputs_for(number, term);
        for (const int id : ids) inputs.push_back(value(entry, id, results));
      }
    }
    for (ValueRef& spent : kept_by(entry)) spent.reset();
    for (Parts& spent : outputs_of(entry)) spent = {};
  }

  /// Ends the turn with a node for the pullback's work.
  void defer_turn(const Entry& entry, const Pullback& pullback) {
    Values inputs;
    inputs.reserve(static_cast<std::size_t>(pullback.inputs.size()));
    append_inputs(entry, pullback, inputs);
    end_turn(entry, pullback, apply(pullback.work, std::move(inputs), entry.at.backward(), context.tape));
  }

  /// Makes a node for each sum that has gathered at least so many terms, and returns those sums.
  Values sum_terms(std::size_t fewest) {
    Values sums;
    for (Terms& terms : terms_) {
      if (terms.inputs.size() < fewest * terms.operation.form->inputs.size()) continue;
      const CalledFrom called_from(terms.at);
      const std::optional<Device> device = common_device(terms.inputs, {});
      sums.push_back(
          defer_sum(terms.operation, std::exchange(terms.inputs, {}), device ? *device : default_device()));
      accumulate(terms.number, sums.back());
    }
    return sums;
  }

  /// After the last turn.
  void finish() {
    sum_terms(1);
    kept_.clear();
  }

  struct Table {
    Shape shape;
    std::vector<Rows> parts;
  };

  const Tape& tape;
  /// Neither a trace nor an outer scope could follow a batch, or a node that sums.
  const bool may_batch = context.tape == nullptr && context.trace == nullptr && Modes().batches;
  std::map<int, Table> lookups;  ///< By number.

 private:
  /// A pullback takes a gradient in up to two parts, which spares a launch to add them.
  struct Parts {
    ValueRef first, second;
  };

  /// The inputs of each use of an operation, whose results are to be summed into a gradient.
  struct Terms {
    int number;
    Operation operation;
    Values inputs{};
    ir::Location at = calling_line;
  };

  static bool has_arrived(const Parts& gradient) { return static_cast<bool>(gradient.first); }
  Parts& parts(int number) { return gradients_[static_cast<std::size_t>(number)]; }

  std::span<Parts> outputs_of(const Entry& entry) {
    return {gradients_.data() + entry.first_output, static_cast<std::size_t>(entry.outputs)};
  }

  std::span<ValueRef> kept_by(const Entry& entry) {
    return {kept_.data() + entry.place, entry.halves->placeholders.size()};
  }

  void choose_wishes() {
    const int roots = tape.roots.empty() ? 0 : 1 + *std::max_element(tape.roots.begin(), tape.roots.end());
    wishes_.resize(static_cast<std::size_t>(roots));
    terms_of_.resize(wishes_.size());
    List<int> uses(wishes_.size());
    for (const int number : tape.links) {
      if (number != ir::none && number < roots) ++uses[static_cast<std::size_t>(number)];
    }
    for (const int root : tape.roots) {
      const auto i = static_cast<std::size_t>(root);
      wishes_[i] = (root < tape.tables ? takes_rows : 0) | (may_batch && uses[i] > 1 ? takes_terms : 0);
    }
  }

  static void join(Parts& gradient) {
    if (gradient.second) gradient.first = add(std::move(gradient.first), std::move(gradient.second));
  }

  void accumulate(int number, ValueRef part) {
    if (number == ir::none || !part) return;
    Parts& gradient = parts(number);
    join(gradient);
    (gradient.first ? gradient.second : gradient.first) = std::move(part);
    if (!may_batch || number < std::ssize(wishes_)) join(gradient);
  }

  void pull_back_by_function(const Entry& entry) {
    const CalledFrom called_from(entry.at.backward());
    Values arriving;
    for (Parts& output : outputs_of(entry)) {
      join(output);
      arriving.push_back(std::move(output.first));
    }
    Values leaving = tape.pull_backs[entry.place](arriving);
    for (std::size_t i = 0; i < leaving.size(); ++i)
      accumulate(tape.inputs_of(entry)[i], std::move(leaving[i]));
  }

  /// One of the values that a `Pullback` names.
  const ValueRef& value(const Entry& entry, int id, std::span<const ValueRef> results) {
    const std::span<ValueRef> kept = kept_by(entry);
    const std::span<Parts> arriving = outputs_of(entry);
    const auto i = static_cast<std::size_t>(id);
    if (i >= kept.size() + arriving.size()) return results[i - kept.size() - arriving.size()];
    if (i >= kept.size()) return arriving[i - kept.size()].second;
    if (kept[i]) return kept[i];
    const autodiff::Split::Source& source = entry.halves->derivative->sources[i];
    const auto output = static_cast<std::size_t>(source.index);
    return source.from == Halves::From::upstream && arriving[output].first ? arriving[output].first
                                                                           : entry.halves->placeholders[i];
  }

  /// Work on numbers alone, such as checking an index, would run on the default device, not the gradients'.
  void anchor(const Entry& entry, std::span<ValueRef> inputs) {
    const auto is_portable = [](const ValueRef& input) { return cell_of(input).is_portable; };
    if (inputs.empty() || !std::all_of(inputs.begin(), inputs.end(), is_portable)) return;
    const std::span<Parts> arriving = outputs_of(entry);
    inputs[0] = twin_of(inputs[0]);
    inputs[0]->device = std::find_if(arriving.begin(), arriving.end(), has_arrived)->first->device;
  }

  Values& inputs_for(int number, const Operation& term) {
    List<std::size_t>& places = terms_of_[static_cast<std::size_t>(number)];
    for (const std::size_t place : places) {
      if (terms_[place].operation.form == term.form) return terms_[place].inputs;
    }
    places.push_back(terms_.size());
    return terms_.emplace_back(Terms{number, term}).inputs;
  }

  Values kept_;
  List<Parts> gradients_;  // By number.
  List<Terms> terms_;
  List<int> wishes_;                  // By number, up to the last root.
  List<List<std::size_t>> terms_of_;  // Likewise: places in `terms_`.
};

}  // namespace sinter::runtime
