// Records the statements of a function that is being compiled into one program.
#pragma once

#include <sinter/ir/builder.hpp>
#include <sinter/ir/origins.hpp>
#include <sinter/runtime/api/rows.hpp>
#include <sinter/runtime/cell.hpp>
#include <sinter/runtime/collectives/agreements.hpp>
#include <sinter/runtime/devices/devices.hpp>
#include <sinter/runtime/routine.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// A traced function, ready to be called.
struct Recipe : Counted {
  /// Where each call gets one of the routine's inputs.
  struct Input {
    enum class Kind { argument, variable, constant, captured, random_seed, random_draw };

    Kind kind;
    std::size_t argument = 0;
    std::weak_ptr<Variable> variable{};
    const Variable* address = nullptr;  ///< Of the variable. It is quicker to use while that has not expired.
    int rebindings = 0;                 ///< Of the variable, when it was traced.
    ValueRef value{};
  };

  /// A switch that was consulted, and where it stood.
  struct Guard {
    std::weak_ptr<Switch> which;
    std::int64_t position;
  };

  RoutineRef routine;  ///< Its outputs are the results, then the new value of each of `writes`.
  std::vector<Input> inputs;
  std::vector<ir::Attribute> attributes;
  std::vector<Shape> input_shapes, shapes;
  Ref<Form> call_form;  ///< The routine's form, in a recipe that is kept for many calls.
  std::vector<std::weak_ptr<Variable>> writes;
  /// The last outputs are the values and the indices of the rows to put in each of these.
  std::vector<std::weak_ptr<Variable>> row_writes;
  bool communicates = false;  ///< Then one more output, its last collective, keeps them all in the routine.
  std::vector<Guard> guards;
  std::vector<Agreement> agreements;
  std::optional<Device> device;
  std::int64_t random_draws = 0;
  std::vector<std::function<void()>> actions;
  std::shared_ptr<const void> form;

  [[nodiscard]] std::size_t result_count() const {
    return shapes.size() - writes.size() - 2 * row_writes.size() - (communicates ? 1 : 0);
  }
};

class Trace {
 public:
  /// A trace that is kept for later calls must refuse tensors from outside: it would not see them change.
  enum class Captures { refused, allowed };

  /// Only a trace that has a `negotiation` can hold collectives.
  explicit Trace(Captures captures, Negotiation* negotiation = nullptr)
      : captures_(captures), negotiation_(negotiation) {}

  [[nodiscard]] Device device() const { return recipe_.device ? *recipe_.device : default_device(); }

  /// A stand-in for `like`, which each call will get as `input` says.
  ValueRef add_input(Recipe::Input input, const ValueRef& like) {
    const Symbol symbol = builder_.input(static_cast<int>(recipe_.inputs.size()), like->dtype);
    recipe_.inputs.push_back(std::move(input));
    recipe_.input_shapes.push_back(like->shape);
    return stand_in(symbol.id, like->shape,
                    cell_of(like).is_portable ? std::nullopt : std::optional(like->device));
  }

  ValueRef add_constant(const ValueRef& value) {
    // Equal numbers are one constant, so that what is computed from them is computed once.
    const Cell& cell = cell_of(value);
    const bool is_number = cell.is_portable && cell.shape.empty();
    ValueRef& known = constants_[is_number ? Identity(cell.dtype, cell.storage.fill)
                                           : Identity(std::nullopt, ir::to_word(&cell))];
    if (!known) known = add_input({.kind = Recipe::Input::Kind::constant, .value = value}, value);
    return known;
  }

  ValueRef read(const VariableRef& variable) {
    ValueRef& current = variables_[variable];
    if (!current)
      current = add_input({.kind = Recipe::Input::Kind::variable,
                           .variable = variable,
                           .address = variable.get(),
                           .rebindings = variable->rebindings},
                          variable->value);
    return current;
  }

  void write(const VariableRef& variable, ValueRef value) {
    if (std::find(written_.begin(), written_.end(), variable) == written_.end()) written_.push_back(variable);
    variables_[variable] = std::move(value);
    withdraw_rows(variable);
    ++writes_made_;
  }

  /// Leaves the rows to be put in place after each call. Returns false, and does nothing, if the trace is for
  /// a transform, which needs every write to be in its program.
  bool defer_rows(const VariableRef& variable, Rows rows) {
    if (captures_ == Captures::allowed) return false;
    deferred_rows_.emplace_back(variable, std::move(rows));
    return true;
  }

  /// Takes back the variable's deferred rows, if it has any.
  Rows withdraw_rows(const VariableRef& variable) {
    const auto found = std::find_if(deferred_rows_.begin(), deferred_rows_.end(),
                                    [&](const auto& entry) { return entry.first == variable; });
    if (found == deferred_rows_.end()) return {};
    Rows rows = std::move(found->second);
    deferred_rows_.erase(found);
    return rows;
  }

  [[nodiscard]] int writes_made() const { return writes_made_; }

  /// The generator's state when a call begins, and how many draws the call has made before these.
  std::pair<RandomKey, std::int64_t> reserve_draws(std::int64_t count) {
    if (!random_key_.seed) {
      const ValueRef like = portable({}, ir::DType::i64);
      random_key_ = {add_input({Recipe::Input::Kind::random_seed}, like),
                     add_input({Recipe::Input::Kind::random_draw}, like)};
    }
    return {random_key_, std::exchange(recipe_.random_draws, recipe_.random_draws + count)};
  }

  void guard(const SwitchRef& which, std::int64_t position) {
    if (consulted_.insert(which).second) recipe_.guards.push_back({which, position});
  }

  Key agree_on_largest(const Key& own) {
    require_negotiation();
    recipe_.agreements.push_back({own, negotiation_->answer(recipe_.agreements.size(), own)});
    return recipe_.agreements.back().largest;
  }

  void on_each_call(std::function<void()> action) { recipe_.actions.push_back(std::move(action)); }

  Values append(const Operation& operation, const Values& values, std::optional<Device> device,
                ir::Location at) {
    ir::Ids inputs;
    for (const ValueRef& input : values) inputs.push_back(symbol_of(input, at));
    const ir::Program& program = operation.routine->program;
    builder_.origin = ir::Origins::number_of(at);
    const ir::Ids renamed = builder_.replay(program, [&](ir::Instruction instruction, int /*id*/) {
      if (instruction.is<ir::Input>()) return builder_.symbol(inputs[instruction.slot]);
      if (instruction.slot != ir::none)
        instruction.slot = slot_of(operation.form->attributes[static_cast<std::size_t>(instruction.slot)]);
      return instruction.communicates() ? append_collective(instruction) : builder_.append(instruction);
    });
    builder_.origin = 0;
    Values outputs;
    for (const int id : program.outputs)
      outputs.push_back(stand_in(renamed[id], operation.form->outputs[outputs.size()], device));
    return outputs;
  }

  /// What a stack was made of. Whoever wants one of its rows then does not depend on all the others.
  void note_rows(const ValueRef& stack, Values rows) { rows_[cell_of(stack).symbol] = std::move(rows); }

  [[nodiscard]] const Values* rows_of(const ValueRef& stack) const {
    const auto found = rows_.find(cell_of(stack).symbol);
    return cell_of(stack).trace == serial_ && found != rows_.end() ? &found->second : nullptr;
  }

  Recipe finish(Values outputs) && {
    for (const VariableRef& variable : written_) {
      outputs.push_back(variables_[variable]);
      recipe_.writes.push_back(variable);
    }
    for (const auto& [variable, rows] : deferred_rows_) {
      outputs.insert(outputs.end(), {rows.values, rows.indices});
      recipe_.row_writes.push_back(variable);
    }
    ir::Ids ids;
    for (const ValueRef& output : outputs) {
      ids.push_back(symbol_of(output, {}));
      recipe_.shapes.push_back(output->shape);
    }
    if (recipe_.communicates) {
      ids.push_back(last_collective_);
      recipe_.shapes.emplace_back();
    }
    recipe_.routine = make_ref<Routine>(ir::prune(builder_.program(), ids));
    return std::move(recipe_);
  }

 private:
  using Identity =
      std::pair<std::optional<ir::DType>, std::uint64_t>;  // A number's type and bits, or an address.

  void require_negotiation() const {
    if (negotiation_ != nullptr) return;
    throw TraceError(
        "a collective cannot be used inside vmap, scan, recompute or custom_gradient. Apply it to the "
        "function's "
        "arguments or to its results.");
  }

  Symbol append_collective(ir::Instruction instruction) {
    require_negotiation();
    if (std::exchange(recipe_.communicates, true)) instruction.operands[1] = last_collective_;
    last_collective_ = builder_.append(instruction).id;
    return builder_.symbol(last_collective_);
  }

  ValueRef stand_in(int symbol, const Shape& shape, std::optional<Device> device) {
    if (device && recipe_.device.value_or(*device) != *device) {
      throw DeviceError(ir::text("a traced function uses tensors on both ", *recipe_.device, " and ", *device,
                                 ". Move them to one device before calling it."));
    }
    if (device) recipe_.device = device;
    auto* cell = new Cell(shape, builder_[symbol].dtype, this->device());
    cell->is_portable = !device;
    cell->trace = serial_;
    cell->symbol = symbol;
    return ValueRef(cell);
  }

  int symbol_of(const ValueRef& value, ir::Location at) {
    const Cell& cell = cell_of(value);
    if (cell.trace == serial_) return cell.symbol;
    if (cell.trace == 0 && cell.is_portable) return cell_of(add_constant(value)).symbol;
    if (captures_ == Captures::allowed) {
      ValueRef& known = captured_[&cell];
      if (!known) known = add_input({.kind = Recipe::Input::Kind::captured, .value = value}, value);
      return cell_of(known).symbol;
    }
    throw TraceError(
        ir::text("compile: the function uses a captured tensor of shape ", cell.shape,
                 ", and would not notice if it changed. Pass it as an argument, keep it in a State, "
                 "or write constant(t) if it never changes.",
                 at));
  }

  int slot_of(const ir::Attribute& attribute) {
    const auto [entry, is_new] =
        slots_.try_emplace({attribute.begin(), attribute.end()}, static_cast<int>(slots_.size()));
    if (is_new) recipe_.attributes.push_back(attribute);
    return entry->second;
  }

  Captures captures_;
  Negotiation* negotiation_;
  int last_collective_ = ir::none;
  std::uint64_t serial_ = next_serial();
  ir::Builder builder_;
  Recipe recipe_;
  std::map<Identity, ValueRef> constants_;
  std::map<const Cell*, ValueRef> captured_;
  std::map<VariableRef, ValueRef> variables_;  // Each one's value at this point.
  std::vector<VariableRef> written_;
  std::vector<std::pair<VariableRef, Rows>> deferred_rows_;
  std::set<SwitchRef> consulted_;
  std::map<Key, int> slots_;    // By attribute.
  std::map<int, Values> rows_;  // By symbol.
  int writes_made_ = 0;
  RandomKey random_key_;
};

}  // namespace sinter::runtime
