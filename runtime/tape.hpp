// The record of what depends on the things being differentiated.
#pragma once

#include <sinter/runtime/cell.hpp>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

namespace sinter::runtime {

/// A tape numbers the values that it follows, and holds none but those that a backward step will read.
class Tape {
 public:
  struct Entry {
    ir::Ids inputs, outputs;  ///< Numbers; `none` for an output that is not floating.
    std::shared_ptr<Halves> halves;
    Values kept;  ///< By source of the backward half; null where no data is needed.
    ir::Location at;
    /// If there are no halves: from the gradients of `outputs`, null where there is none, to those of
    /// `inputs`.
    std::function<Values(const Values&)> pull_back{};
  };

  struct Watched {
    int number = ir::none;
    std::uint64_t source = 0;  ///< The serial of the variable's value that `alias` stands for.
    ValueRef alias;
  };

  [[nodiscard]] int number_of(const ValueRef& value) const {
    const Cell& cell = cell_of(value);
    if (cell.tape == serial_) return cell.number;
    const auto found = cell.tape == 0 ? numbers_.end() : numbers_.find(cell.serial);
    return found == numbers_.end() ? ir::none : found->second;
  }

  int new_number() { return count++; }

  /// `value` must be new, and so not yet known to another thread.
  int follow(const ValueRef& value, int number) {
    Cell& cell = cell_of(value);
    if (cell.tape != 0 && cell.tape != serial_) return numbers_[cell.serial] = number;
    cell.tape = serial_;
    return cell.number = number;
  }

  Entry& record(ir::Ids inputs, const Values& outputs, std::function<Values(const Values&)> pull_back = {}) {
    Entry& entry = entries.emplace_back();
    entry.inputs = std::move(inputs);
    entry.pull_back = std::move(pull_back);
    for (const ValueRef& output : outputs)
      entry.outputs.push_back(ir::is_floating(output->dtype) ? follow(output, new_number()) : ir::none);
    return entry;
  }

  Tape* outer = nullptr;  ///< The scope around this one, while this one lasts.
  int count = 0;
  int tables = 0;  ///< The numbers below this keep the gradients of their lookups as rows.
  ir::Ids roots;
  std::deque<Entry> entries;
  std::map<VariableRef, Watched> variables;

 private:
  std::uint64_t serial_ = next_serial();
  std::unordered_map<std::uint64_t, int>
      numbers_;  // By serial, for the values that another tape followed first.
};

}  // namespace sinter::runtime
