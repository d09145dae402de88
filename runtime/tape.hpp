// The record of what depends on the things being differentiated.
#pragma once

#include <sinter/runtime/cell.hpp>

#include <cstdint>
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
    /// From the gradients of `outputs`, null where there is none, to those of `inputs`.
    std::function<Values(const Values&)> pull_back;
  };

  struct Watched {
    int number = ir::none;
    std::uint64_t source = 0;  ///< The serial of the variable's value that `alias` stands for.
    ValueRef alias;
  };

  /// The gradient of one lookup arrives under two numbers of its own, and not under the table's.
  struct Lookup {
    int table;
    Shape shape;  ///< Of the table.
    int values, indices;
  };

  [[nodiscard]] int number_of(const ValueRef& value) const {
    const auto found = numbers_.find(cell_of(value).serial);
    return found == numbers_.end() ? ir::none : found->second;
  }

  int new_number() { return count++; }
  int follow(const ValueRef& value, int number) { return numbers_[cell_of(value).serial] = number; }

  void record(ir::Ids inputs, const Values& outputs, std::function<Values(const Values&)> pull_back) {
    ir::Ids numbers;
    for (const ValueRef& output : outputs)
      numbers.push_back(ir::is_floating(output->dtype) ? follow(output, new_number()) : ir::none);
    entries.push_back({std::move(inputs), std::move(numbers), std::move(pull_back)});
  }

  Tape* outer = nullptr;  ///< The scope around this one, while this one lasts.
  int count = 0;
  int tables = 0;  ///< The numbers below this keep the gradients of their lookups as rows.
  ir::Ids roots;
  std::vector<Lookup> lookups;
  std::vector<Entry> entries;
  std::map<VariableRef, Watched> variables;

 private:
  std::unordered_map<std::uint64_t, int> numbers_;  // By serial.
};

}  // namespace sinter::runtime
