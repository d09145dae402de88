// The record of what depends on the things being differentiated.
#pragma once

#include <sinter/runtime/halves.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// A tape numbers the values that it follows, and holds none but those that a backward step will read.
class Tape {
 public:
  /// From the gradients of a step's outputs, null where there is none, to those of its inputs.
  using PullBack = std::function<Values(const Values&)>;

  /// One step. Its lists are parts of the tape's, so that it takes no memory of its own.
  struct Entry {
    Ref<Halves> halves;
    ir::Location at;
    std::size_t first_link;  ///< Where its inputs' numbers begin in `links`.
    std::size_t place;  ///< Where its part of `kept` begins or, with no halves, its place in `pull_backs`.
    int inputs;
    std::uint64_t shared_inputs = 0;    ///< Their hash. Steps that differ in it cannot run together.
    int first_output = 0, outputs = 0;  ///< Their numbers are consecutive.
  };

  struct Watched {
    VariableRef variable;
    int number = ir::none;
    ValueRef source{}, alias{};  ///< The variable's value, and what stands for it here.
  };

  [[nodiscard]] int number_of(const ValueRef& value) const {
    const Cell& cell = cell_of(value);
    if (cell.tape == serial_) return cell.number;
    const auto found = cell.tape == 0 ? numbers_.end() : numbers_.find({cell.tape, cell.number});
    return found == numbers_.end() ? ir::none : found->second;
  }

  int new_number() { return count++; }

  /// `value` must be new, and so not yet known to another thread.
  int follow(const ValueRef& value, int number) {
    Cell& cell = cell_of(value);
    if (cell.tape != 0 && cell.tape != serial_) return numbers_[{cell.tape, cell.number}] = number;
    cell.tape = serial_;
    return cell.number = number;
  }

  /// Adds an entry whose inputs are in `links` already.
  void record(Entry entry, std::span<const ValueRef> outputs) {
    entry.first_output = count;
    entry.outputs = static_cast<int>(outputs.size());
    for (const ValueRef& output : outputs) {
      const int number = new_number();
      if (ir::is_floating(output->dtype)) follow(output, number);
    }
    entries.push_back(std::move(entry));
  }

  /// A step that has no halves.
  void record(const ir::Ids& inputs, const Values& outputs, PullBack pull_back) {
    Entry entry{nullptr, calling_line, links.size(), pull_backs.size(), inputs.size()};
    links.insert(links.end(), inputs.begin(), inputs.end());
    pull_backs.push_back(std::move(pull_back));
    record(std::move(entry), outputs);
  }

  [[nodiscard]] std::span<const int> inputs_of(const Entry& entry) const {
    return {links.data() + entry.first_link, static_cast<std::size_t>(entry.inputs)};
  }

  Tape* outer = nullptr;  ///< The scope around this one, while this one lasts.
  int count = 0;
  int tables = 0;  ///< The numbers below this keep the gradients of their lookups as rows.
  bool has_only_small_steps = true;
  ir::Ids roots;
  List<Entry> entries;
  List<int> links;
  Values kept;  ///< For each entry, by source of its backward half; null where no data is needed.
  std::vector<PullBack> pull_backs;
  std::unordered_map<const Variable*, Watched> variables;

 private:
  std::uint64_t serial_ = next_serial();
  // Of the values that another tape followed first, by that tape and their number there.
  std::map<std::pair<std::uint64_t, int>, int> numbers_;
};

}  // namespace sinter::runtime
