// One step of a scan, as a program whose shapes are known.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/runtime/transforms/transforms.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Its outputs are the new states, in the order of their inputs; then those to stack; then those to sum.
struct ScanStep {
  enum class Role {
    state,     ///< What the step before gave.
    sequence,  ///< A row of the input.
    fixed,     ///< The same in every step.
  };

  ir::Program program;
  std::vector<ir::Attribute> attributes;
  Course course;
  Device device;
  Values inputs{};  ///< Of the whole scan: first states, and whole sequences.
  std::vector<Role> roles{};
  int totals = 0;  ///< How many outputs are summed.

  int add_input(Role role, ValueRef value) {
    roles.push_back(role);
    inputs.push_back(std::move(value));
    program.inputs = static_cast<int>(inputs.size());
    return program.inputs - 1;
  }

  [[nodiscard]] int states() const {
    return static_cast<int>(std::count(roles.begin(), roles.end(), Role::state));
  }

  [[nodiscard]] ir::Flags inputs_that_are(Role role) const {
    ir::Flags flags;
    for (const Role each : roles) flags.push_back(each == role);
    return flags;
  }

  /// The inputs' shapes as one step sees them.
  [[nodiscard]] std::vector<Shape> row_shapes() const {
    std::vector<Shape> shapes = shapes_of(inputs);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      if (roles[i] == Role::sequence) shapes[i] = shapes[i].part(1, shapes[i].rank());
    }
    return shapes;
  }

  [[nodiscard]] Shape stacked(const Shape& row) const {
    Shape shape{course.length};
    shape.append(row);
    ir::require_possible(shape, "scan");
    return shape;
  }

  /// The row that step number `turn` reads and writes.
  [[nodiscard]] std::int64_t row_at(std::int64_t turn) const {
    return course.reverse ? course.length - 1 - turn : turn;
  }
};

inline Values apply_program(ir::Program program, std::span<const ir::Attribute> attributes, Values inputs) {
  return program.outputs.empty() ? Values()
                                 : apply(shared_routine(std::move(program)), std::move(inputs), attributes);
}

}  // namespace sinter::runtime
