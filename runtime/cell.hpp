// What a `Value` is behind the face, and the lazy graph that pending ones hang from.
#pragma once

#include <sinter/runtime/api.hpp>
#include <sinter/runtime/form.hpp>
#include <sinter/runtime/modes.hpp>
#include <sinter/runtime/recycling.hpp>
#include <sinter/runtime/storage.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace sinter::runtime {

inline std::uint64_t next_serial() {
  static constinit std::atomic<std::uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

/// An operation, and all that it takes to run it.
struct Work : Operation {
  Values inputs;
  Device device;
  Modes modes{};
};

struct Cell;

/// Work that has yet to run. Its outputs own it, and it owns its inputs.
struct Node : Work {
  explicit Node(Work work) : Work(std::move(work)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// A long chain of nodes would overflow the stack if each freed the next. The outermost frees them all.
  ~Node() {
    static thread_local Values* doomed = nullptr;
    if (doomed != nullptr) {
      for (ValueRef& input : inputs) doomed->push_back(std::move(input));
      return;
    }
    doomed = &inputs;
    while (!inputs.empty()) {
      const ValueRef last = std::move(inputs.back());
      inputs.pop_back();
    }
    doomed = nullptr;
  }

  /// Makes an output computed, if anything still wants it.
  void deliver(std::size_t output, Storage storage);

  void deliver(std::vector<Storage> results) {
    for (std::size_t i = 0; i < results.size(); ++i) deliver(i, std::move(results[i]));
  }

  std::vector<std::weak_ptr<Cell>> outputs;
  std::uint64_t serial = next_serial();  ///< Orders nodes as the program made them.
  bool sums = false;  ///< It has many sets of inputs, and its one output is the sum of the results for all.

  // For the scheduler.
  std::uint64_t last_visit = 0;
  int place = 0;
};

/// Pending if it has a `node`, a stand-in if it has a `trace`, and otherwise computed.
struct Cell : Value {
  Cell(const Shape& extents, ir::DType type, Device on) : Value{extents, type, on} {}

  std::uint64_t serial = next_serial();  ///< Its identity on a tape; unlike an address, never reused.
  bool is_portable = false;              ///< Belongs to no device.
  std::uint64_t trace = 0;               ///< The serial of the trace that it is a value of.
  int symbol = ir::none;                 ///< Its instruction in that trace.
  std::uint64_t tape = 0;                ///< The serial of the first tape to follow it.
  int number = ir::none;                 ///< Its number on that tape.
  std::atomic<bool> is_weight = false;   ///< It has been a variable's value, so many nodes may share it.

  // Once the cell is shared, these two need `lock_devices`.
  std::shared_ptr<Node> node;
  Storage storage;
};

inline void Node::deliver(std::size_t output, Storage storage) {
  if (const std::shared_ptr<Cell> cell = outputs[output].lock()) {
    cell->storage = std::move(storage);
    cell->node.reset();
  }
}

inline Cell& cell_of(const ValueRef& value) { return static_cast<Cell&>(*value); }

inline ValueRef computed(const Shape& shape, ir::DType dtype, Device device, Storage storage) {
  auto cell = make_recycled<Cell>(shape, dtype, device);
  cell->storage = std::move(storage);
  return cell;
}

/// One number in every element, on no device in particular.
inline ValueRef portable(const Shape& shape, ir::DType dtype, ir::Word bits = 0) {
  ValueRef value = computed(shape, dtype, Device::cpu(), {nullptr, {}, bits});
  cell_of(value).is_portable = true;
  return value;
}

}  // namespace sinter::runtime
