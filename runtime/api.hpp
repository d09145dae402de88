// The runtime's face: all that the templates in include/sinter know of it. None of it is a template, so
// that `sinter::compiled` can build everything behind it once.
#pragma once

#include <sinter/ir/program.hpp>
#include <sinter/runtime/api/caller.hpp>
#include <sinter/runtime/api/device.hpp>
#include <sinter/runtime/api/ref.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

/// `SINTER_DEFINITION` marks a body that `sinter::compiled` builds once. A file sees those bodies only
/// `SINTER_WITH_DEFINITIONS`: if it is header-only, or that library's source.
#ifdef SINTER_COMPILED
#define SINTER_DEFINITION
#else
#define SINTER_DEFINITION inline
#define SINTER_WITH_DEFINITIONS
#endif

namespace sinter {

/// Totals since the program started.
struct Stats {
  std::int64_t launches = 0;       ///< Of generated kernels. An interpreted program counts as one.
  std::int64_t library_calls = 0;  ///< Matrix products, whatever routine makes them, and calls to cuDNN.
  std::int64_t compilations = 0;   ///< Kernels compiled.
  std::int64_t disk_hits = 0;      ///< Kernels found in the cache directory.
  std::int64_t allocations = 0;    ///< Blocks taken from the driver or, if over 4 KB, from the system.
  std::int64_t live_bytes = 0;     ///< Tensor memory in use now.
  std::int64_t peak_bytes = 0;     ///< The most that has been in use at once.
};

/// The totals now. Statements that have yet to run are not in them.
Stats stats();

/// Where new tensors go: SINTER_DEVICE, or else the first GPU, or else the CPU.
Device default_device();
/// Throws a `DeviceError`, and changes nothing, if the device cannot be used.
void set_default_device(Device device);

/// Restarts the random numbers. A program that never calls this behaves as after `seed(0)`.
void seed(std::uint64_t value);

}  // namespace sinter

namespace sinter::runtime {

/// An immutable tensor, which may not have been computed yet.
struct Value : Counted {
  Value(SharedAxes extents, ir::DType type, Device on)
      : dtype(type), device(on), shared_shape(std::move(extents)) {}
  Value(const Shape& extents, ir::DType type, Device on) : Value(SharedAxes(extents), type, on) {}

  ir::DType dtype;
  Device device;
  SharedAxes shared_shape;
  const Shape& shape = *shared_shape;
};

void dispose(Value* value) noexcept;

using ValueRef = Ref<Value>;
using Values = List<ValueRef>;

/// A scalar that belongs to no device and so mixes with all.
ValueRef number(ir::DType dtype, ir::Word bits);
/// One number in every element. It takes no memory: kernels get it as an argument.
ValueRef filled(const Shape& shape, ir::DType dtype, ir::Word bits, Device device);
ValueRef upload(const Shape& shape, ir::DType dtype, const void* elements, Device device);
/// Copies the elements in row-major order, computing them first if need be.
void download(const ValueRef& value, void* elements);
/// Computes the values and waits for their devices.
void evaluate(std::span<const ValueRef> values);
ValueRef transfer(const ValueRef& value, Device device);
/// Lets the function being compiled keep a value from outside it.
ValueRef capture(const ValueRef& value);

/// A program, with its derivatives and its plans.
class Routine;
using RoutineRef = Ref<Routine>;

/// `joint` is what `autodiff::differentiate` made of a statement. The result is never destroyed.
const RoutineRef& define_statement(const ir::ProgramView& joint);
ValueRef run_statement(const RoutineRef& statement, Values leaves, std::span<const ir::Attribute> attributes,
                       ir::Location at);
ValueRef concatenate(Values parts, std::int64_t axis, ir::Location at);
ValueRef add_all(Values terms, ir::Location at);

/// What makes one random tensor differ from every other: two int64 scalars.
struct RandomKey {
  ValueRef seed, draw;
};

RandomKey next_random_key();

/// The generator's whole state.
struct RandomState {
  std::uint64_t seed = 0, draws = 0;
};

RandomState random_state();
void set_random_state(RandomState state);

/// A plain number that decides what a function does, such as whether a layer is in training.
struct Switch {
  std::atomic<std::int64_t> position{0};
};

using SwitchRef = std::shared_ptr<Switch>;

/// The switch's position. A compiled function keeps a trace for each position that it has met.
std::int64_t consult(const SwitchRef& which);
/// `caller` is the public function to name if this is done while tracing, which is an error.
void turn(const SwitchRef& which, std::int64_t position, const char* caller);

/// The mutable cell behind a `Parameter` or a `State`. Its value is always computed, and dense.
struct Variable {
  ValueRef value;
  /// How often an assignment has taken it from, or given it to, a `Parameter` or `State`.
  int rebindings = 0;
  bool was_written = false;
  /// 0 if all of it is trained, 1 if none. Each new `frozen_elements` comes with a new, higher position.
  SwitchRef frozen = std::make_shared<Switch>();
  ValueRef frozen_elements{};           ///< A mask, if only a part is frozen.
  std::function<void()> after_write{};  ///< Called, if there is one, when `write` has changed the value.
  bool is_synchronized = false;         ///< All the ranks of a job have once had the same value.
  std::int64_t sharded_rows = 0;        ///< Of the whole table, if this is one rank's shard of it.
  std::string name{};                   ///< For `explain`, once an optimizer has named it.
};

using VariableRef = std::shared_ptr<Variable>;

VariableRef make_variable(const ValueRef& initial);
ValueRef read(const VariableRef& variable);
/// `value` must be dense: an upload, or the result of `ir::Commit`. If computing it fails, nothing changes.
void write(const VariableRef& variable, ValueRef value);
/// Writes any value of the variable's shape and type.
void assign(const VariableRef& variable, const ValueRef& value);

class Tape;

/// While one exists, this thread records what depends on the things that it watches.
class GradientScope {
 public:
  GradientScope();
  GradientScope(const GradientScope&) = delete;
  GradientScope& operator=(const GradientScope&) = delete;
  ~GradientScope();

  /// Returns the value to compute with in place of `value`.
  ValueRef watch(const ValueRef& value);
  void watch(const VariableRef& variable);
  [[nodiscard]] const std::shared_ptr<Tape>& tape() const { return tape_; }

 private:
  std::shared_ptr<Tape> tape_;
};

/// The gradient of each thing that the tape watched, in order; null for one that `outputs` do not reach.
/// Call it after the scope has ended.
Values backward(const Tape& tape, std::span<const ValueRef> outputs, std::span<const ValueRef> upstream);

/// What a traced function gives.
struct Outcome {
  Values results;
  std::shared_ptr<const void> form;  ///< Whatever the caller needs to rebuild its result from `results`.
};

/// A function to be called on stand-ins for its arguments.
using Traceable = std::function<Outcome(Values)>;

/// The first axis of each argument, and of each result, is the batch.
Outcome map_over_batch(Values arguments, const Traceable& function);
Outcome run_recomputed(const Traceable& function);
/// `backward` gets the upstream gradient and the arguments, and gives a gradient or null for each of those.
ValueRef run_with_gradient(Values arguments, const std::function<ValueRef(Values)>& forward,
                           const std::function<Values(const ValueRef&, const Values&)>& backward);

/// How many steps a scan takes, and in which direction.
struct Course {
  std::int64_t length = 0;
  bool reverse = false;
};

/// `step` gets the states and a row of each sequence, and gives the new states and then its outputs. The
/// results are the last states and the stacked outputs.
Outcome run_scan(Values states, const Values& sequences, Course course, const Traceable& step,
                 ir::Location at);

/// The plain values that choose among the traces of a function.
using Signature = List<std::int64_t>;

/// The traces of one function, by signature.
class TraceCache {
 public:
  /// If `checks`, each call traces again, and throws unless it gets the trace that is kept.
  explicit TraceCache(bool checks = false);

  /// Runs the trace for this signature and these arguments' shapes, first making it from `function` if
  /// there is none. Inside another trace, `function` simply becomes part of that one.
  Outcome call(Signature signature, Values arguments, const Traceable& function);

 private:
  struct Entries;
  std::shared_ptr<Entries> entries_;
};

enum class Medium : std::uint8_t { text, graph };

std::string explain(const RoutineRef& statement, Values leaves, std::span<const ir::Attribute> attributes,
                    Medium medium);
std::string explain(const ValueRef& tensor, Medium medium);
std::string explain(Values arguments, const Traceable& function, Medium medium);

/// Runs `action` now or, in a function being compiled, after each call of that function.
void on_each_call(std::function<void()> action);

}  // namespace sinter::runtime
