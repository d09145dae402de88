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

class ReverseSweep {
 public:
  /// `kept` is the tape's, or a copy if the tape will be swept again. Each value is let go after its step.
  ReverseSweep(const Tape& tape, Values kept, std::span<const ValueRef> outputs,
               std::span<const ValueRef> upstream)
      : tape_(tape),
        kept_(std::move(kept)),
        gradients_(static_cast<std::size_t>(tape.count)),
        second_parts_(gradients_.size()) {
    choose_wishes();
    for (std::size_t i = 0; i < outputs.size(); ++i) accumulate(tape.number_of(outputs[i]), upstream[i]);
    for (auto entry = tape.entries.rbegin(); entry != tape.entries.rend(); ++entry) {
      arriving_.clear();
      for (int number = entry->first_output; number < entry->first_output + entry->outputs; ++number) {
        if (!entry->halves) join_parts(number);
        arriving_.push_back(std::move(gradient(number)));
      }
      if (std::all_of(arriving_.begin(), arriving_.end(), std::logical_not<>())) continue;
      const CalledFrom called_from(entry->at.backward());
      if (entry->halves) {
        pull_back(*entry);
        continue;
      }
      Values leaving = tape.pull_backs[entry->place](arriving_);
      for (std::size_t i = 0; i < leaving.size(); ++i)
        accumulate(tape.inputs_of(*entry)[i], std::move(leaving[i]));
    }
    arriving_.clear();
    kept_.clear();
    for (std::size_t number = 0; number < terms_.size(); ++number) {
      for (Terms& terms : terms_[number]) {
        const CalledFrom called_from(terms.at);
        const std::optional<Device> device = common_device(terms.inputs, {});
        accumulate(static_cast<int>(number),
                   defer_sum(terms.operation, std::move(terms.inputs), device ? *device : default_device()));
      }
    }
  }

  /// Null for what the outputs do not reach, or reach only through `lookups`.
  ValueRef& gradient(int number) { return gradients_[static_cast<std::size_t>(number)]; }

  struct Table {
    Shape shape;
    std::vector<Rows> parts;
  };

  std::map<int, Table> lookups;  ///< By number.

 private:
  /// The inputs of each use of an operation, whose results are to be summed.
  struct Terms {
    Operation operation;
    Values inputs{};
    ir::Location at = calling_line;
  };

  void choose_wishes() {
    const int roots = tape_.roots.empty() ? 0 : 1 + *std::max_element(tape_.roots.begin(), tape_.roots.end());
    wishes_.resize(static_cast<std::size_t>(roots));
    terms_.resize(wishes_.size());
    std::vector<int> uses(wishes_.size());
    for (const int number : tape_.links) {
      if (number != ir::none && number < roots) ++uses[static_cast<std::size_t>(number)];
    }
    for (const int root : tape_.roots) {
      const auto i = static_cast<std::size_t>(root);
      wishes_[i] = (root < tape_.tables ? takes_rows : 0) | (is_lazy_ && uses[i] > 1 ? takes_terms : 0);
    }
  }

  ValueRef& second_part(int number) { return second_parts_[static_cast<std::size_t>(number)]; }

  void join_parts(int number) {
    if (second_part(number))
      gradient(number) = add(std::move(gradient(number)), std::move(second_part(number)));
  }

  void accumulate(int number, ValueRef part) {
    if (number == ir::none || !part) return;
    join_parts(number);
    (gradient(number) ? second_part(number) : gradient(number)) = std::move(part);
    if (!is_lazy_ || number < std::ssize(wishes_)) join_parts(number);
  }

  void pull_back(const Tape::Entry& entry) {
    const std::span<const int> numbers = tape_.inputs_of(entry);
    const std::span<ValueRef> kept(kept_.data() + entry.place, entry.halves->placeholders.size());
    ShortKey key;
    for (const int number : numbers)
      key.push_back(number < std::ssize(wishes_) ? wishes_[static_cast<std::size_t>(number)] : 0);
    const std::size_t count = arriving_.size();
    for (std::size_t i = 0; i < count; ++i) {
      arriving_.push_back(arriving_[i] ? std::move(second_part(entry.first_output + static_cast<int>(i)))
                                       : nullptr);
      key.push_back(arriving_.back() ? 2 : arriving_[i] ? 1 : 0);
    }
    const Ref<const Pullback> pullback = entry.halves->pullback(key);

    Values outputs;
    const auto value = [&](int id) -> const ValueRef& {
      const auto i = static_cast<std::size_t>(id);
      if (i >= kept.size() + count) return outputs[i - kept.size() - count];
      if (i >= kept.size()) return arriving_[count + i - kept.size()];
      if (kept[i]) return kept[i];
      const autodiff::Split::Source& source = entry.halves->derivative->sources[i];
      const auto output = static_cast<std::size_t>(source.index);
      return source.from == Halves::From::upstream && arriving_[output] ? arriving_[output]
                                                                        : entry.halves->placeholders[i];
    };
    if (pullback->work.routine) {
      Values inputs;
      inputs.reserve(static_cast<std::size_t>(pullback->inputs.size()));
      for (const int id : pullback->inputs) inputs.push_back(value(id));
      if (context.trace == nullptr) anchor(inputs);
      outputs = apply(pullback->work, std::move(inputs), calling_line, context.tape);
    }

    for (const auto& [target, form, values, term] : pullback->gradients) {
      const int number = numbers[static_cast<std::size_t>(target)];
      if (form == takes_whole) {
        accumulate(number, value(values[0]));
      } else if (form == takes_rows) {
        Table& table = lookups[number];
        if (table.parts.empty()) table.shape = entry.halves->shape_of_gradient(target);
        table.parts.push_back({value(values[0]), value(values[1])});
      } else {
        Values& inputs = inputs_for(number, term);
        for (const int id : values) inputs.push_back(value(id));
      }
    }
    for (ValueRef& spent : kept) spent.reset();
  }

  /// Work on numbers alone, such as checking an index, would run on the default device, not the gradients'.
  void anchor(Values& inputs) const {
    const auto is_portable = [](const ValueRef& input) { return cell_of(input).is_portable; };
    if (inputs.empty() || !std::all_of(inputs.begin(), inputs.end(), is_portable)) return;
    inputs[0] = twin_of(inputs[0]);
    inputs[0]->device = (*std::find_if_not(arriving_.begin(), arriving_.end(), std::logical_not<>()))->device;
  }

  Values& inputs_for(int number, const Operation& term) {
    std::vector<Terms>& all = terms_[static_cast<std::size_t>(number)];
    const auto known = std::find_if(all.begin(), all.end(),
                                    [&](const Terms& terms) { return terms.operation.form == term.form; });
    return known != all.end() ? known->inputs : all.emplace_back(Terms{term}).inputs;
  }

  const Tape& tape_;
  Values kept_;
  // Neither a trace nor an outer scope could follow a node that sums.
  bool is_lazy_ = context.tape == nullptr && context.trace == nullptr && Modes().batches;
  Values gradients_, second_parts_;  // By number.
  Values arriving_;
  std::vector<int> wishes_;  // By number, up to the last root; like `terms_`.
  std::vector<std::vector<Terms>> terms_;
};

}  // namespace sinter::runtime
