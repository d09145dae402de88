// A routine's use on certain shapes. All that follows from those is worked out once, and not for each node.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/runtime/routine.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

class Executable;
class Halves;
struct Form;

/// A routine owns its forms, so a form does not own its routine.
struct Operation {
  RoutineRef routine;
  Ref<Form> form;
};

struct Form : Counted {
  Form(const ir::Program& program, std::vector<Shape> input_shapes, std::span<const ir::Attribute> given)
      : attributes(given.begin(), given.end()), inputs(std::move(input_shapes)) {
    const ir::Inference shapes(program, inputs, attributes);
    for (const int id : program.outputs) shared_outputs.emplace_back(outputs.emplace_back(shapes.shape(id)));

    const ir::Flags has_data = ir::needed_by(program, program.outputs, true);
    ir::Flags is_given;  // An input, or a view of one.
    for (int id = 0; id < program.size(); ++id) {
      is_given.push_back(program[id].is<ir::Input>() ||
                         (is_view(program[id]) && is_given[program[id].operands[0]]));
      if (has_data[id] && !is_given[id]) widest = std::max(widest, shapes.shape(id).elements());
      assigns = assigns || program[id].is<ir::Commit>();
    }
    is_addition = program.size() == 3 && program[2].is<ir::Add>() && ir::is_floating(program[2].dtype) &&
                  program.outputs == ir::Ids{2} && inputs.size() == 2 && inputs[0] == inputs[1] &&
                  program[0].is<ir::Input>() && program[1].is<ir::Input>();
  }

  static bool is_view(const ir::Instruction& instruction) {
    const ir::Kind kind = ir::info(instruction.op).kind;
    return kind == ir::Kind::reshape || kind == ir::Kind::window;
  }

  std::vector<ir::Attribute> attributes;
  std::vector<Shape> inputs, outputs;
  std::vector<SharedAxes> shared_outputs;
  std::int64_t widest = 0;  ///< The elements of the largest value that it computes.
  bool assigns = false;
  bool is_addition = false;  ///< Of its two inputs, which are floats of one shape.

  CacheMutex mutex;
  LruCache<MadeOnce<Halves>> halves{16};  ///< Needs `mutex`.

  // These need `lock_devices`.
  LruCache<std::shared_ptr<Executable>> executables{32};
  LruCache<Operation> batches{256};
};

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is only given the elements of a container.
inline const Shape& shape_of(const Shape& shape) { return shape; }
inline const Shape& shape_of(const ValueRef& value) { return value->shape; }

inline std::vector<Shape> shapes_of(const auto& values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (const auto& value : values) shapes.push_back(shape_of(value));
  return shapes;
}

/// `inputs` are values or shapes.
inline Operation operation_of(RoutineRef routine, const auto& inputs,
                              std::span<const ir::Attribute> attributes) {
  ShortKey key;
  const auto add = [&](const ir::Ints& numbers) {
    key.push_back(numbers.size());
    key.append(numbers);
  };
  for (const auto& input : inputs) add(shape_of(input));
  for (const ir::Attribute& attribute : attributes) add(attribute);
  Ref<Form> form =
      routine->form(key, [&] { return make_ref<Form>(routine->program, shapes_of(inputs), attributes); });
  return {std::move(routine), std::move(form)};
}

/// The sum of two values like this one.
inline Operation addition_of(const Value& like) {
  return operation_of(builtin_routine(like.dtype, 2, [](auto x) { return x[0] + x[1]; }),
                      std::array{like.shape, like.shape}, {});
}

/// Gives a row-major copy in a block of its own, as `Commit` always does.
inline Operation dense_copy_of(const Value& like) {
  const auto commit = [](auto x) { return ir::op<ir::Commit>(x[0], x[0]); };
  return operation_of(builtin_routine(like.dtype, 1, commit), std::span(&like.shape, 1), {});
}

inline Operation identity_of(const Value& like) {
  return operation_of(builtin_routine(like.dtype, 1, [](auto x) { return x[0]; }), std::span(&like.shape, 1),
                      {});
}

}  // namespace sinter::runtime
