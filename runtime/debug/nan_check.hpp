// Looks for NaN in an operation's results, and then for the op that made it. Needs `lock_devices`.
//
// The search runs the program again on its own device and in its own types, since an overflow in float would
// not happen in the interpreter's doubles.
#pragma once

#include <sinter/ir/origins.hpp>
#include <sinter/runtime/debug/text.hpp>
#include <sinter/runtime/devices/devices.hpp>
#include <sinter/runtime/dissection.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::runtime {

class NanCheck {
 public:
  using Execute = Storages (*)(const Work&);

  /// Its copy of `work` is a second owner of the inputs, which keeps them from being overwritten.
  NanCheck(Work work, Execute execute) : work_(std::move(work)), execute_(execute) {
    work_.modes.checks_nan = false;
  }

  /// The results, unless one holds a NaN that an op has made or computed with.
  Storages run() && {
    Storages results = execute_(work_);
    if (std::all_of(program_.instructions.begin(), program_.instructions.end(), only_moves)) return results;
    ir::Ids spoilt;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const int id = program_.outputs[static_cast<int>(i)];
      const Shape& shape = work_.form->outputs[i];
      if (can_hold_nan(id, shape) &&
          health_of(computed(shape, program_[id].dtype, work_.device, results[i])) == nan)
        spoilt.push_back(id);
    }
    if (!spoilt.empty()) accuse(spoilt);
    return results;
  }

 private:
  /// Of a tensor: that of its worst element.
  enum Health : std::uint8_t { finite, infinite, nan };

  static bool only_moves(const ir::Instruction& op) {
    return ir::info(op.op).kind == ir::Kind::leaf || Form::is_view(op) || op.is<ir::Gather>() ||
           op.is<ir::Concat>() || op.is<ir::Unslice>() || op.is<ir::Put>() || op.is<ir::Where>() ||
           op.is<ir::Cast>() || op.is<ir::DeferredCast>() || op.is<ir::StopGradient>() ||
           op.is<ir::Commit>() || op.is<ir::Afresh>();
  }

  [[nodiscard]] bool can_hold_nan(int id, const Shape& shape) const {
    return ir::is_floating(program_[id].dtype) && shape.elements() > 0;
  }

  static Symbol health_symbol(Symbol x, ir::Slot all_axes) {
    const auto is_nan = [](Symbol y) { return ir::op<ir::Cast>(ir::op<ir::IsNan>(y), ir::DType::f32); };
    return ir::op<ir::Max>(is_nan(x) + is_nan(x * 0), all_axes);
  }

  [[nodiscard]] Health read(const Storage& storage) const {
    float health = ir::from_word<float>(storage.fill);
    if (storage.block)
      state_of(work_.device).backend.download(&health, storage.first(ir::DType::f32), sizeof health);
    return health == 0 ? finite : health == 1 ? infinite : nan;
  }

  [[nodiscard]] Health health_of(const ValueRef& value) const {
    const RoutineRef routine =
        builtin_routine(value->dtype, 1, [](auto x) { return health_symbol(x[0], {0}); });
    const Values inputs{value};
    const ir::Attribute all_axes = ir::AlongAxes::all(false);
    return read(
        execute_({operation_of(routine, inputs, {&all_axes, 1}), inputs, work_.device, work_.modes})[0]);
  }

  /// Finds the health of every value. One rank cannot repeat a collective, so what follows one is suspect.
  void examine(const ir::Inference& shapes) {
    const ir::Flags runs = ir::needed_by(program_, program_.outputs, true);
    std::vector<ir::Attribute> attributes = work_.form->attributes;
    const ir::Slot all_axes = slot_for(attributes, ir::AlongAxes::all(false));
    ir::Builder builder;
    builder.reserve_inputs(program_.inputs);
    const ir::Ids copies = builder.replay(
        program_, [&](const ir::Instruction& next, int /*id*/) { return builder.append(next); });
    ir::Ids examined, outputs;
    for (int id = 0; id < program_.size(); ++id) {
      const auto operands = program_[id].read_operands();
      const bool is_suspect =
          program_[id].communicates() ||
          std::any_of(operands.begin(), operands.end(), [&](int x) { return health(x) == nan; });
      healths_.push_back(is_suspect ? nan : finite);
      if (is_suspect || !runs[id] || !can_hold_nan(id, shapes.shape(id))) continue;
      examined.push_back(id);
      outputs.push_back(health_symbol(builder.symbol(copies[id]), all_axes).id);
    }
    if (outputs.empty()) return;
    const auto routine = make_ref<Routine>(ir::prune(builder.program(), outputs));
    const Storages found =
        execute_({operation_of(routine, work_.inputs, attributes), work_.inputs, work_.device, work_.modes});
    for (int i = 0; i < examined.size(); ++i)
      healths_[static_cast<std::size_t>(examined[i])] = read(found[static_cast<std::size_t>(i)]);
  }

  [[nodiscard]] Health health(int id) const { return healths_[static_cast<std::size_t>(id)]; }

  /// The instructions, in order, through which `roots` have come to be so ill. That leaves out what a
  /// `where` has discarded.
  [[nodiscard]] ir::Ids carriers(const ir::Ids& roots, Health illness) const {
    ir::Flags reached = ir::Flags::filled(program_.size(), false);
    for (const int id : roots) reached[id] = true;
    ir::Ids found;
    for (int id = program_.size() - 1; id >= 0; --id) {
      if (!reached[id] || health(id) != illness) continue;
      found.push_back(id);
      for (const int operand : program_[id].read_operands()) reached[operand] = true;
    }
    std::reverse(found.begin(), found.end());
    return found;
  }

  [[nodiscard]] bool is_fresh(int id) const {
    const auto operands = program_[id].read_operands();
    return !operands.empty() &&
           std::all_of(operands.begin(), operands.end(), [&](int x) { return health(x) < health(id); });
  }

  /// Throws, unless the NaN in these outputs was only handed on.
  void accuse(const ir::Ids& spoilt) {
    const ir::Inference shapes(program_, work_.form->inputs, work_.form->attributes);
    examine(shapes);
    const ir::Ids all = carriers(spoilt, nan);
    if (all.empty()) {
      throw NanError(ir::text("a result has a NaN that does not come back when each op is computed by itself",
                              work_.at, ". Look for a sum or a product that is close to overflowing."));
    }
    const int* culprit = std::find_if(all.begin(), all.end(), [&](int id) { return is_fresh(id); });
    if (culprit == all.end())
      culprit = std::find_if(all.begin(), all.end(), [&](int id) { return !only_moves(program_[id]); });
    if (culprit != all.end())
      throw NanError(verdict(*culprit) + indented(statement_around(*culprit, shapes)) + advice(*culprit));
  }

  /// The chain rule's guarded product is a product to the user, as it is in formulas.
  [[nodiscard]] std::string_view op_of(int id) const {
    return program_[id].is<ir::Chain>() ? ir::Multiply::name : ir::info(program_[id].op).name;
  }

  /// As " in the backward pass (train.cpp:41)".
  [[nodiscard]] std::string place_of(int id) const {
    const ir::Location at = program_[id].origin != 0 ? ir::Origins::place_of(program_[id].origin) : work_.at;
    return ir::text(at.is_backward ? " in the backward pass" : "", at);
  }

  [[nodiscard]] std::string verdict(int id) const {
    if (program_[id].communicates()) return "a NaN arose in or after a collective" + place_of(id) + '\n';
    return ir::text(op_of(id), is_fresh(id) ? " made" : " was given", " a NaN", place_of(id), '\n');
  }

  [[nodiscard]] std::string advice(int id) const {
    if (program_[id].communicates()) return "See what the other ranks report, or run on one rank.";
    if (!is_fresh(id))
      return "No checked op made it. Look at the data, and at what ran before the checks were on.";
    const auto read = program_[id].read_operands();
    ir::Ids operands;
    for (const int operand : read) operands.push_back(operand);
    const ir::Ids overflowed = carriers(operands, infinite);
    if (overflowed.empty()) return "Keep its operands within its domain, as with clip or where.";
    const int* first = std::find_if(overflowed.begin(), overflowed.end(), [&](int x) { return is_fresh(x); });
    return ir::text(
        "It was given an infinity",
        first == overflowed.end() ? "" : ir::text(", which ", op_of(*first), " made", place_of(*first)),
        ". Keep that finite.");
  }

  /// The instructions of the same line that `id` is tied to. A loop could make those very many.
  [[nodiscard]] ir::Ids neighbours_of(int id) const {
    constexpr int most_users = 12, most = 40;
    const ir::Flags runs = ir::needed_by(program_, program_.outputs, true);
    const auto is_same_line = [&](int x) { return program_[x].origin == program_[id].origin; };
    ir::Ids found{id};
    for (int user = id + 1; user < program_.size() && found.size() <= most_users; ++user) {
      const auto operands = program_[user].read_operands();
      if (runs[user] && is_same_line(user) && std::ranges::count(operands, found.back()) > 0)
        found.push_back(user);
    }
    for (int i = 0; i < found.size() && found.size() < most; ++i) {
      for (const int operand : program_[found[i]].read_operands()) {
        if (is_same_line(operand) && !program_[operand].is<ir::Input>()) place_in(found, operand);
      }
    }
    return found;
  }

  /// Its formula, and what it was given.
  [[nodiscard]] Lines statement_around(int id, const ir::Inference& shapes) const {
    const ir::Ids own = neighbours_of(id);
    ir::Ids given;
    for (const int member : own) {
      for (const int x : program_[member].read_operands()) {
        if (!program_[x].is<ir::Constant>() && std::ranges::count(own, x) == 0) place_in(given, x);
      }
    }
    std::sort(given.begin(), given.end());
    Lines names, notes;
    for (const int x : given) {
      const auto number = program_[x].is<ir::Input>()
                              ? number_text(work_.inputs[static_cast<std::size_t>(program_[x].slot)])
                              : std::nullopt;
      names.push_back(number.value_or(ir::text('x', notes.size())));
      if (number) continue;
      constexpr const char* contents[] = {"", ", with an infinity", ", with a NaN"};
      notes.push_back(
          ir::text(names.back(), ": ", type_text(program_[x].dtype, shapes.shape(x)), contents[health(x)]));
    }
    Lines lines = ir::formula_lines(
        with_inputs(program_, {*std::max_element(own.begin(), own.end())}, given, 0),
        [&](int slot) { return names[static_cast<std::size_t>(slot)]; },
        [](int /*output*/) { return "y = "; });
    lines.insert(lines.end(), notes.begin(), notes.end());
    return lines;
  }

  Work work_;
  Execute execute_;
  const ir::Program& program_ = work_.routine->program;
  std::vector<Health> healths_;  // By instruction.
};

}  // namespace sinter::runtime
