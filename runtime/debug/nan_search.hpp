// Finds the op that made a NaN in an operation's results, and words the error. Needs `lock_devices`.
//
// The search runs the program again on its own device and in its own types, since an overflow in float would
// not happen in the interpreter's doubles.
#pragma once

#include <sinter/ir/origins.hpp>
#include <sinter/runtime/debug/formula.hpp>
#include <sinter/runtime/devices/devices.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Of a tensor: that of its worst element.
enum class Health : std::uint8_t { finite, infinite, nan };

inline Symbol health_symbol(Symbol x, ir::Slot all_axes) {
  const auto is_nan = [](Symbol y) { return ir::op<ir::Cast>(ir::op<ir::IsNan>(y), ir::DType::f32); };
  return ir::op<ir::Max>(is_nan(x) + is_nan(x * 0), all_axes);
}

inline bool can_hold_nan(ir::DType dtype, const Shape& shape) {
  return ir::is_floating(dtype) && shape.elements() > 0;
}

inline bool only_moves(const ir::Instruction& op) {
  return ir::info(op.op).kind == ir::Kind::leaf || Form::is_view(op) || op.is<ir::Gather>() ||
         op.is<ir::Concat>() || op.is<ir::Unslice>() || op.is<ir::Put>() || op.is<ir::Where>() ||
         op.is<ir::Cast>() || op.is<ir::DeferredCast>() || op.is<ir::StopGradient>() || op.is<ir::Commit>() ||
         op.is<ir::Afresh>();
}

/// Runs other programs where and as `work` ran.
struct Rerun {
  using Execute = Storages (*)(const Work&);

  /// The routine's outputs are float or double scalars.
  [[nodiscard]] std::vector<double> numbers(const RoutineRef& routine, const Values& inputs,
                                            std::span<const ir::Attribute> attributes) const {
    std::vector<double> all;
    for (const Storage& storage :
         execute({operation_of(routine, inputs, attributes), inputs, work.device, work.modes, work.at})) {
      const ir::DType dtype = routine->output_type(all.size());
      all.push_back(dtype == ir::DType::f64 ? read<double>(storage, dtype) : read<float>(storage, dtype));
    }
    return all;
  }

  template <class T>
  [[nodiscard]] double read(const Storage& storage, ir::DType dtype) const {
    T value = ir::from_word<T>(storage.fill);
    if (storage.block) state_of(work.device).backend.download(&value, storage.first(dtype), sizeof value);
    return value;
  }

  const Work& work;
  Execute execute;
};

class NanSearch {
 public:
  explicit NanSearch(const Rerun& rerun)
      : rerun_(rerun), formula_(work_.routine->program, work_.form->inputs, work_.form->attributes) {
    examine();
  }

  /// Throws, unless the NaN in the outputs at these places was only handed on.
  void accuse(const ir::Ids& spoilt) const {
    const ir::Ids all = carriers(ir::rename(spoilt, program_.outputs), Health::nan);
    if (all.empty()) {
      throw NanError(ir::text("a result has a NaN that does not come back when each op is computed by itself",
                              work_.at, ". Look for a sum or a product that is close to overflowing."));
    }
    const int* culprit = std::find_if(all.begin(), all.end(), [&](int id) { return is_fresh(id); });
    if (culprit == all.end())
      culprit = std::find_if(all.begin(), all.end(), [&](int id) { return !only_moves(program_[id]); });
    if (culprit == all.end()) return;
    if (program_[*culprit].communicates()) {
      throw NanError("a NaN arose in or after a collective" + place_of(*culprit) +
                     ". See what the other ranks report, or run on one rank.");
    }
    throw NanError(ir::text(name_for_user(program_[*culprit]), is_fresh(*culprit) ? " made" : " was given",
                            " a NaN", place_of(*culprit), example(*culprit), '\n',
                            indented(statement_around(*culprit)), advice(*culprit)));
  }

 private:
  /// Scalars about the program's values: `ask(symbol_of, all_axes)` returns their ids.
  template <class Ask>
  [[nodiscard]] std::vector<double> measure(const Ask& ask) const {
    std::vector<ir::Attribute> attributes = formula_.attributes;
    const ir::Slot all_axes = slot_for(attributes, ir::AlongAxes::all(false));
    ir::Builder builder;
    builder.reserve_inputs(program_.inputs);
    const ir::Ids copies = builder.replay(
        program_, [&](const ir::Instruction& next, int /*id*/) { return builder.append(next); });
    const ir::Ids outputs = ask([&](int id) { return builder.symbol(copies[id]); }, all_axes);
    if (outputs.empty()) return {};
    return rerun_.numbers(make_ref<Routine>(ir::prune(builder.program(), outputs)), work_.inputs, attributes);
  }

  /// Finds the health of every value. One rank cannot repeat a collective, so what follows one is suspect.
  void examine() {
    ir::Ids examined;
    for (int id = 0; id < program_.size(); ++id) {
      const auto operands = program_[id].read_operands();
      const bool is_suspect =
          program_[id].communicates() ||
          std::any_of(operands.begin(), operands.end(), [&](int x) { return health(x) == Health::nan; });
      healths_.push_back(is_suspect ? Health::nan : Health::finite);
      if (!is_suspect && runs_[id] && can_hold_nan(program_[id].dtype, shapes_.shape(id)))
        examined.push_back(id);
    }
    const std::vector<double> found = measure([&](const auto& symbol_of, ir::Slot all_axes) {
      ir::Ids outputs;
      for (const int id : examined) outputs.push_back(health_symbol(symbol_of(id), all_axes).id);
      return outputs;
    });
    auto next = found.begin();
    for (const int id : examined)
      healths_[static_cast<std::size_t>(id)] = static_cast<Health>(static_cast<int>(*next++));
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

  [[nodiscard]] ir::Location line_of(int id) const {
    return program_[id].origin != 0 ? ir::Origins::place_of(program_[id].origin) : work_.at;
  }

  /// As " in the backward pass (train.cpp:41)".
  static std::string place_text(ir::Location at) {
    return ir::text(at.is_backward ? " in the backward pass" : "", at);
  }

  [[nodiscard]] std::string place_of(int id) const { return place_text(line_of(id)); }

  /// For an elementwise op, its operands at the first NaN, as ": log(-1) at index (0, 3)".
  [[nodiscard]] std::string example(int id) const {
    const ir::Instruction& op = program_[id];
    const auto operands = op.read_operands();
    if (ir::info(op.op).kind != ir::Kind::elementwise) return "";
    const std::vector<double> found = measure([&](const auto& symbol_of, ir::Slot all_axes) {
      const auto wide = [](Symbol x) { return ir::op<ir::Cast>(x, ir::DType::f64); };
      const Symbol first = ir::op<ir::ArgMax>(symbol_of(id), all_axes, ir::DType::i64);
      const Symbol is_first = ir::op<ir::Positions>(symbol_of(id), all_axes, ir::DType::i64) == first;
      ir::Ids outputs{wide(first).id};
      for (const int x : operands) {
        const Symbol only = ir::op<ir::Where>(is_first, wide(symbol_of(x)), -ir::infinity);
        outputs.push_back(ir::op<ir::Max>(only, all_axes).id);
      }
      return outputs;
    });
    Lines values;
    for (const int x : operands) {
      const double value = found[values.size() + 1];
      const bool is_double = program_[x].dtype == ir::DType::f64;
      values.push_back(std::isnan(value) ? "nan"
                       : is_double       ? ir::shortest(value)
                                         : ir::shortest(static_cast<float>(value)));
    }
    Shape index = shapes_.shape(id);
    auto rest = static_cast<std::int64_t>(found[0]);
    for (int axis = index.rank() - 1; axis >= 0; --axis)
      rest /= std::exchange(index[axis], rest % index[axis]);
    const std::string_view infix = op.is<ir::Chain>() ? "*" : ir::info(op.op).infix;
    return ir::text(": ",
                    !infix.empty() && values.size() == 2
                        ? ir::text(values[0], ' ', infix, ' ', values[1])
                        : ir::text(name_for_user(op), '(', jit::system::join(values, ", "), ')'),
                    index.empty() ? "" : ir::text(" at index ", index));
  }

  [[nodiscard]] std::string advice(int id) const {
    if (!is_fresh(id))
      return "No checked op made it. Look at the data, and at what ran before the checks were on.";
    ir::Ids operands;
    for (const int operand : program_[id].read_operands()) operands.push_back(operand);
    const ir::Ids overflowed = carriers(operands, Health::infinite);
    if (overflowed.empty()) return "Keep its operands within its domain, as with clip or where.";
    const auto remedy = [](ir::Location at) {
      return at.is_backward
                 ? ". The slope of that line is too steep, as that of sqrt is at 0. Clip its operand."
                 : ". Keep that finite.";
    };
    for (const int x : overflowed) {
      if (!is_fresh(x)) continue;
      return ir::text("It was given an infinity, which ", program_[x].is<ir::Cast>() ? "a cast to " : "",
                      name_for_user(program_[x]), " made", place_of(x), remedy(line_of(x)));
    }
    for (const int x : overflowed) {
      if (!program_[x].is<ir::Input>()) continue;
      const Ref<Block>& block = cell_of(input_of(x)).storage.block;
      if (!block || block->infinite_since == 0) continue;
      const ir::Location at = ir::Origins::place_of(block->infinite_since);
      return "It was given an infinity, which an earlier statement made" + place_text(at) + remedy(at);
    }
    return "It was given an infinity, which no checked op made. Keep that finite.";
  }

  [[nodiscard]] const ValueRef& input_of(int id) const {
    return work_.inputs[static_cast<std::size_t>(program_[id].slot)];
  }

  /// The instructions of the same line that `id` is tied to. A loop could make those very many.
  [[nodiscard]] ir::Ids neighbours_of(int id) const {
    constexpr int most_users = 8, most = 20;
    const auto is_same_line = [&](int x) { return program_[x].origin == program_[id].origin; };
    ir::Ids found{id};
    for (int user = id + 1; user < program_.size() && found.size() <= most_users; ++user) {
      const auto operands = program_[user].read_operands();
      if (runs_[user] && is_same_line(user) && std::ranges::count(operands, found.back()) > 0)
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
  [[nodiscard]] Lines statement_around(int id) const {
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
      const auto number = program_[x].is<ir::Input>() ? number_text(input_of(x)) : std::nullopt;
      names.push_back(number.value_or(ir::text('x', notes.size())));
      if (number) continue;
      constexpr const char* contents[] = {"", ", with an infinity", ", with a NaN"};
      notes.push_back(ir::text(names.back(), ": ", type_text(program_[x].dtype, shapes_.shape(x)),
                               contents[static_cast<int>(health(x))]));
    }
    Lines lines = formula_.part({*std::max_element(own.begin(), own.end())}, given, 0).lines(names, {"y"});
    lines.insert(lines.end(), notes.begin(), notes.end());
    return lines;
  }

  const Rerun& rerun_;
  const Work& work_ = rerun_.work;
  Formula formula_;
  const ir::Program& program_ = formula_.program;
  ir::Inference shapes_ = formula_.shapes();
  ir::Flags runs_ = ir::needed_by(program_, program_.outputs, true);
  std::vector<Health> healths_;  // By instruction.
};

}  // namespace sinter::runtime
