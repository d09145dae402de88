// What a `Value` is behind the face, and the lazy graph that pending ones hang from.
#pragma once

#include <sinter/runtime/api.hpp>
#include <sinter/runtime/devices/storage.hpp>
#include <sinter/runtime/form.hpp>
#include <sinter/runtime/modes.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace sinter::runtime {

inline std::uint64_t next_serial() {
  static constinit std::atomic<std::uint64_t> last{0};
  return solo.fetch_add<std::uint64_t>(last, 1) + 1;
}

/// An operation, and all that it takes to run it.
struct Work : Operation {
  Values inputs;
  Device device;
  Modes modes{};
  ir::Location at = calling_line;
};

template <class T>
void prefetch_objects(const T* first, std::size_t count) {
  const auto* bytes = reinterpret_cast<const std::byte*>(first);
  for (std::size_t at = 0; at < count * sizeof(T); at += Recycler::cache_line) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + count * sizeof(T) - 1);
}

class Node;

/// Pending until its node has run; a stand-in if it has a `trace`; and otherwise computed.
struct Cell final : Value {
  using Value::Value;

  /// Once this is false, any thread may read `storage`.
  [[nodiscard]] bool is_pending() const { return state.load(std::memory_order_acquire) != State::settled; }
  /// The node that has yet to compute it, if any. Needs `lock_devices`.
  [[nodiscard]] Node* producer() const { return is_pending() ? node : nullptr; }

  Storage storage;
  std::uint64_t trace = 0;              ///< The serial of the trace that it is a value of.
  std::uint64_t tape = 0;               ///< The serial of the first tape to follow it.
  int symbol = ir::none;                ///< Its instruction in that trace.
  int number = ir::none;                ///< Its number on that tape.
  int idle_owners = 0;                  ///< Those that will not read it. Needs `lock_devices`.
  bool is_portable = false;             ///< Belongs to no device.
  std::atomic<bool> is_weight = false;  ///< It has been a variable's value, so many nodes may share it.

  // For its node. One thread may drop a cell just as another computes it; whichever is second deletes it.
  enum class State : std::uint8_t { settled, pending, abandoned };
  std::atomic<State> state = State::settled;
  Node* node = nullptr;
  Cell* next_output = nullptr;
};

inline Cell& cell_of(const ValueRef& value) { return static_cast<Cell&>(*value); }

/// Work that has yet to run. It owns its inputs, and its pending outputs own it. After its last owner it is
/// an empty shell, which lasts while it has a watcher.
class Node final : public Work, public Recycled {
 public:
  /// Makes a node with one watcher, and puts its outputs in `outputs`.
  static Node& make(Work&& work, Values& outputs) {
    const std::size_t count = work.form->outputs.size();
    outputs.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      outputs.emplace_back(new Cell(work.form->shared_outputs[i], work.routine->output_type(i), work.device));
    return *new Node(std::move(work), outputs);
  }

  /// Gives each output that is still wanted `storage_of(its place)`, and lets go of the inputs. That may be
  /// the end of the node. Needs `lock_devices`, like the next two.
  template <class StorageOf>
  void finish(const StorageOf& storage_of) {
    int settled = 0;
    Cell* next = std::exchange(first_output_, nullptr);
    for (std::size_t i = 0; next != nullptr; ++i) {
      Cell* cell = std::exchange(next, next->next_output);
      if (cell->state.load(std::memory_order_relaxed) == Cell::State::pending) cell->storage = storage_of(i);
      if (solo.exchange(cell->state, Cell::State::settled) == Cell::State::pending) {
        ++settled;
      } else {
        delete cell;
      }
    }
    inputs.clear();
    disown(settled);
  }

  void finish_with(Storages results) {
    finish([&](std::size_t i) { return std::move(results[i]); });
  }

  /// Adds an owner, unless it has run or is not wanted any more. Only for the thread that made it.
  bool try_to_own() {
    int known = owners_.load(std::memory_order_relaxed);
    while (known > 0 && !owners_.compare_exchange_weak(known, known + 1, std::memory_order_acquire)) {
    }
    if (known == 0) return false;
    if (first_output_ != nullptr) return true;
    disown(1);
    return false;
  }

  void disown(int owners) noexcept {
    if (solo.fetch_add(owners_, -owners) != owners) return;
    // A long chain of nodes would overflow the stack if each freed the next. The outermost frees them all.
    static constinit thread_local Node* doomed = nullptr;
    static constinit thread_local bool is_freeing = false;
    next_doomed_ = std::exchange(doomed, this);
    if (std::exchange(is_freeing, true)) return;
    while (doomed != nullptr) std::exchange(doomed, doomed->next_doomed_)->retire();
    is_freeing = false;
  }

  [[nodiscard]] bool is_shell() const { return owners_.load(std::memory_order_relaxed) == 0; }

  void unwatch() noexcept {
    if (solo.fetch_add(watchers_, -1) == 1) delete this;
  }

  /// Made together, they mostly lie together.
  void prefetch_outputs() const { prefetch_objects(first_output_, form->outputs.size()); }

  bool sums = false;  ///< It has many sets of inputs, and its one output is the sum of the results for all.
  const std::uint64_t serial = next_serial();  ///< Orders nodes as the program made them.

  // For the agenda.
  std::uint64_t last_visit = 0;
  int place = 0;

 private:
  Node(Work&& work, const Values& outputs)
      : Work(std::move(work)), owners_(static_cast<int>(outputs.size())) {
    Cell** link = &first_output_;
    for (const ValueRef& output : outputs) {
      Cell& cell = cell_of(output);
      cell.state.store(Cell::State::pending, std::memory_order_relaxed);
      cell.node = this;
      *std::exchange(link, &cell.next_output) = &cell;
    }
  }

  void retire() noexcept {
    while (first_output_ != nullptr) delete std::exchange(first_output_, first_output_->next_output);
    inputs = Values();
    form.reset();
    routine.reset();
    unwatch();
  }

  std::atomic<int> owners_;
  std::atomic<int> watchers_{2};  // The owners together count as one.
  Cell* first_output_ = nullptr;
  Node* next_doomed_ = nullptr;
};

SINTER_DEFINITION void dispose(Value* value) noexcept {
  auto* cell = static_cast<Cell*>(value);
  if (cell->is_pending()) {
    Node* node = cell->node;
    if (solo.exchange(cell->state, Cell::State::abandoned) == Cell::State::pending) return node->disown(1);
  }
  delete cell;
}

/// Whether nothing else can see a computed value's memory, so that it may be overwritten. Needs
/// `lock_devices`.
inline bool is_unobservable(const ValueRef& value) {
  const Cell& cell = cell_of(value);
  return value.use_count() == 1 + cell.idle_owners && cell.storage.block.use_count() == 1;
}

inline ValueRef computed(SharedAxes shape, ir::DType dtype, Device device, Storage storage) {
  auto* cell = new Cell(std::move(shape), dtype, device);
  cell->storage = std::move(storage);
  return ValueRef(cell);
}

inline ValueRef computed(const Shape& shape, ir::DType dtype, Device device, Storage storage) {
  return computed(SharedAxes(shape), dtype, device, std::move(storage));
}

/// A computed value's elements under a new identity.
inline ValueRef twin_of(const ValueRef& value) {
  return computed(value->shared_shape, value->dtype, value->device, cell_of(value).storage);
}

/// One number in every element, on no device in particular.
inline ValueRef portable(const Shape& shape, ir::DType dtype, ir::Word bits = 0) {
  ValueRef value = computed(shape, dtype, Device::cpu(), Storage::number(bits));
  cell_of(value).is_portable = true;
  return value;
}

}  // namespace sinter::runtime
