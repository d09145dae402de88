// A program, and everything that is derived from it on demand.
#pragma once

#include <sinter/autodiff/differentiate.hpp>
#include <sinter/autodiff/split.hpp>
#include <sinter/ir/expand.hpp>
#include <sinter/jit/lower/find_attention.hpp>
#include <sinter/runtime/api.hpp>
#include <sinter/runtime/lru_cache.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace sinter::runtime {

struct Form;

/// The two halves of a routine's derivative with respect to some of its inputs.
struct Derivative {
  RoutineRef forward;  ///< Null if the routine itself will do, because nothing more needs to be kept.
  RoutineRef backward;
  std::vector<autodiff::Split::Source> sources;
  ir::Ids reached;
};

class Routine : public Counted {
 public:
  /// `joint` is the program as the C++ compiler differentiated it, if it did.
  explicit Routine(ir::Program source, std::optional<ir::Program> joint = std::nullopt)
      : program(std::move(source)), runs_at_once(cannot_wait(program)), joint_(std::move(joint)) {}

  /// The routine whose outputs are the first few of `joint`.
  static RoutineRef from_joint(const ir::Program& joint, int inputs) {
    ir::Program forward = ir::prune(joint, joint.outputs.part(0, joint.inputs - inputs));
    forward.inputs = inputs;
    return make_ref<Routine>(std::move(forward), joint);
  }

  [[nodiscard]] ir::DType output_type(std::size_t i) const {
    return program[program.outputs[static_cast<int>(i)]].dtype;
  }

  const ir::Program& expanded() {
    const std::lock_guard lock(mutex_);
    if (!expanded_) expanded_ = ir::expand_unless<ir::KeepNone>(jit::with_attention_noted(program));
    return *expanded_;
  }

  std::shared_ptr<const Derivative> derivative(const ir::Flags& wanted) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Derivative>& cached = derivatives_[Key(wanted.begin(), wanted.end())];
    if (cached) return cached;
    autodiff::Split split =
        autodiff::split(joint_ ? *joint_ : autodiff::differentiate(program, wanted), program.inputs, wanted);
    const bool keeps_more = split.forward.outputs.size() > program.outputs.size();
    return cached = std::make_shared<Derivative>(Derivative{
               keeps_more ? make_ref<Routine>(std::move(split.forward)) : nullptr,
               make_ref<Routine>(std::move(split.backward)), std::move(split.sources), split.reached});
  }

  /// The form that is known by this key, or else the one that `make` gives.
  template <class Make>
  Ref<Form> form(const ShortKey& key, const Make& make) {
    const std::lock_guard lock(mutex_);
    return forms_[key].get(make);
  }

  /// This routine with input i renumbered `aliases[i]`, and attribute j renumbered `aliases[inputs + j]`.
  RoutineRef merged(const Key& aliases) {
    const std::lock_guard lock(mutex_);
    RoutineRef& cached = merged_[aliases];
    if (!cached) cached = merge(aliases);
    return cached;
  }

  const ir::Program program;
  const bool runs_at_once;

 private:
  /// All ranks must issue their collectives in the same order, so none is lazy. A routine that assigns is run
  /// by the write, which first lets go of the old values.
  static bool cannot_wait(const ir::Program& some) {
    const auto has = [&](auto holds) {
      return std::any_of(some.instructions.begin(), some.instructions.end(), holds);
    };
    return has([](const ir::Instruction& next) { return next.communicates(); }) &&
           !has([](const ir::Instruction& next) { return next.is<ir::Commit>(); });
  }

  [[nodiscard]] RoutineRef merge(const Key& aliases) const {
    const auto alias = [&](int i) { return static_cast<int>(aliases[static_cast<std::size_t>(i)]); };
    const int inputs =
        1 + static_cast<int>(*std::max_element(aliases.begin(), aliases.begin() + program.inputs));
    const int outputs = program.outputs.size();
    ir::Builder builder;
    builder.reserve_inputs(inputs + outputs);
    const ir::Ids renamed = builder.replay(*joint_, [&](ir::Instruction instruction, int /*id*/) {
      int& slot = instruction.slot;
      if (instruction.is<ir::Input>()) {
        slot = slot < program.inputs ? alias(slot) : slot - program.inputs + inputs;
      } else if (slot != ir::none) {
        slot = alias(program.inputs + slot);
      }
      return builder.append(instruction);
    });

    const ir::Ids before = ir::rename(joint_->outputs, renamed);
    ir::Ids after = before.part(0, outputs);
    after.append(ir::Ids::filled(inputs, ir::none));
    for (int input = 0; input < program.inputs; ++input) {
      const int part = before[outputs + input];
      int& total = after[outputs + alias(input)];
      if (part != ir::none)
        total = total == ir::none ? part : (builder.symbol(total) + builder.symbol(part)).id;
    }
    RoutineRef routine = from_joint(ir::prune(builder.program(), after), inputs);
    // Each copy of a product was differentiated apart. Now that they are one, so should its gradient be.
    if (products_in(routine->program) < products_in(program)) routine->joint_.reset();
    return routine;
  }

  static std::ptrdiff_t products_in(const ir::Program& some) {
    return std::count_if(
        some.instructions.begin(), some.instructions.end(),
        [](const ir::Instruction& instruction) { return ir::info(instruction.op).is_product; });
  }

  CacheMutex mutex_;
  std::optional<ir::Program> joint_, expanded_;
  LruCache<std::shared_ptr<const Derivative>> derivatives_{64};
  LruCache<RoutineRef> merged_{64};
  LruCache<MadeOnce<Form>> forms_{128};
};

/// The routine that `build` makes of `inputs` symbols of one type. There is one for each `Build` and
/// signature.
template <class Build>
RoutineRef builtin_routine(ir::DType dtype, int inputs, Build build) {
  struct Registry {
    CacheMutex mutex;
    LruCache<RoutineRef> routines{256};
  };
  static Registry& registry = *new Registry;
  const std::lock_guard lock(registry.mutex);
  RoutineRef& routine = registry.routines[std::array{static_cast<int>(dtype), inputs}];
  if (routine) return routine;
  ir::Builder builder;
  std::vector<Symbol> symbols;
  symbols.reserve(static_cast<std::size_t>(inputs));
  for (int slot = 0; slot < inputs; ++slot) symbols.push_back(builder.input(slot, dtype));
  const Symbol result = build(std::span<const Symbol>(symbols));
  return routine = make_ref<Routine>(ir::prune(builder.program(), {result.id}));
}

}  // namespace sinter::runtime
