// A kernel's statements and parameters, before they have an entry point.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/plan.hpp>

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter::jit {

using ir::text;

struct Parameter {
  enum class Kind { output, input, number, index };

  Kind kind;
  DType dtype;
  std::string name;
  Argument argument;
};

struct Listing {
  std::string name, comment, statements;
  std::vector<Parameter> parameters;  ///< In the order of their kinds.
  Grid grid;
  int lanes = 1;
  bool may_overwrite_inputs = true;

  /// Listings of one form differ only in their arguments and their number of tasks.
  [[nodiscard]] std::string form() const {
    std::string all = text(comment, statements, grid.threads, ' ', lanes);
    for (const Parameter& parameter : parameters) all += text(' ', ir::short_name_of(parameter.dtype));
    return all;
  }

  [[nodiscard]] std::vector<Argument> arguments() const {
    std::vector<Argument> all;
    all.reserve(parameters.size());
    for (const Parameter& parameter : parameters) all.push_back(parameter.argument);
    return all;
  }

  /// The formula as a comment, then `code`.
  [[nodiscard]] KernelSource source(const std::string& code) const { return {name, comment + '\n' + code}; }
};

/// Listings of one form that share a launch.
using Batch = std::span<const Listing>;

}  // namespace sinter::jit
