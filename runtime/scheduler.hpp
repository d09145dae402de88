// Runs pending nodes: when a value is read, or when too many have piled up.
#pragma once

#include <sinter/jit/planner.hpp>
#include <sinter/runtime/executable.hpp>
#include <sinter/runtime/interpreter.hpp>
#include <sinter/runtime/rehearsal.hpp>
#include <sinter/runtime/routine.hpp>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

namespace sinter::runtime {

inline std::vector<Shape> shapes_of(const Values& values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (const ValueRef& value : values) shapes.push_back(value->shape);
  return shapes;
}

inline bool is_aligned(const Cell& cell) {
  return cell.storage.layout.offset * ir::size_of(cell.dtype) % 16 == 0;
}

/// Inputs that are still pending are taken to be dense.
inline jit::Plan plan_for(const Application& application, Device device, Modes modes = {}) {
  std::vector<jit::InputSpec> specs;
  for (const ValueRef& input : application.inputs) {
    const Cell& cell = cell_of(input);
    const bool is_computed = !cell.node && cell.trace == 0;
    specs.push_back({cell.shape, (is_computed ? cell.storage.layout : ir::Layout::dense(cell.shape)).strides,
                     is_computed && !cell.storage.block, is_aligned(cell)});
  }
  const ir::Program& program = application.routine->expanded();
  const ir::Inference shapes(program, shapes_of(application.inputs), application.attributes);
  jit::Target target = state_of(device).backend.target();
  target.deterministic = modes.deterministic;
  target.tf32 = modes.tf32;
  return jit::make_plan(program, shapes, specs, target);
}

/// Everything that a plan depends on, but for its routine.
inline Key plan_key(const Node& node, Device device) {
  Key key{static_cast<std::int64_t>(device.kind()), device.index(), node.modes.deterministic,
          node.modes.tf32};
  key.reserve(8 * (node.inputs.size() + node.attributes.size()));
  for (const ValueRef& input : node.inputs) {
    const Cell& cell = cell_of(input);
    key.push_back(4 * cell.shape.rank() + (cell.storage.block ? 2 : 0) + (is_aligned(cell) ? 1 : 0));
    key.insert(key.end(), cell.shape.begin(), cell.shape.end());
    key.insert(key.end(), cell.storage.layout.strides.begin(), cell.storage.layout.strides.end());
  }
  for (const ir::Attribute& attribute : node.attributes) {
    key.push_back(attribute.size());
    key.insert(key.end(), attribute.begin(), attribute.end());
  }
  return key;
}

inline std::vector<Storage> interpret(const Node& node) {
  DeviceState& device = state_of(node.device);
  const ir::Program& program = node.routine->expanded();
  const ir::Inference shapes(program, shapes_of(node.inputs), node.attributes);
  std::vector<const Storage*> inputs;
  for (const ValueRef& input : node.inputs) inputs.push_back(&cell_of(input).storage);
  device.may_have_faulted = true;
  ++counters.launches;
  return Interpreter(program, shapes, *static_cast<jit::Status*>(device.status)).run(inputs, device.backend);
}

inline std::vector<Storage> run_planned(const Node& node, Device device) {
  std::shared_ptr<Executable>& executable = node.routine->executables[plan_key(node, device)];
  try {
    if (!executable)
      executable = std::make_shared<Executable>(plan_for(node, device, node.modes), state_of(device));
  } catch (const jit::cpu::NoCompiler& error) {
    ir::warn_once("compiler", ir::text("interpreting, which is very slow. ", error.what()));
    return interpret(node);
  }
  return executable->run(node.inputs);
}

inline std::vector<Storage> execute(const Node& node) {
  if (node.device.kind() == Device::Kind::reference) return interpret(node);
  return state_of(node.device).is_stand_in ? rehearse(node, run_planned) : run_planned(node, node.device);
}

/// Runs these nodes and those that they need, in the order that the program made them, and lets go of each
/// one's inputs as soon as it has run. A node that fails stays pending. Needs `lock_devices`.
inline void run_nodes(std::vector<std::shared_ptr<Node>> nodes) {
  const std::uint64_t visit = next_serial();
  std::erase_if(nodes,
                [&](const auto& node) { return !node || std::exchange(node->last_visit, visit) == visit; });
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    for (const ValueRef& input : nodes[next]->inputs) {
      const std::shared_ptr<Node>& producer = cell_of(input).node;
      if (producer && std::exchange(producer->last_visit, visit) != visit) nodes.push_back(producer);
    }
  }
  std::sort(nodes.begin(), nodes.end(), [](const auto& a, const auto& b) { return a->serial < b->serial; });

  for (std::shared_ptr<Node>& node : nodes) {
    std::vector<Storage> results = execute(*node);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (const std::shared_ptr<Cell> output = node->outputs[i].lock()) {
        output->storage = std::move(results[i]);
        output->node.reset();
      }
    }
    node.reset();
  }
}

/// Issues the work that the values need, without waiting for it. Needs `lock_devices`.
inline void compute(std::span<const ValueRef> values) {
  std::vector<std::shared_ptr<Node>> nodes;
  for (const ValueRef& value : values) {
    if (cell_of(value).node) nodes.push_back(cell_of(value).node);
  }
  if (!nodes.empty()) run_nodes(std::move(nodes));
}

/// The nodes that one thread has made lately. A loop that never reads a result would otherwise pile up
/// nodes, and the inputs that they hold, without limit.
class Backlog {
 public:
  static void add(const std::shared_ptr<Node>& node) {
    static thread_local Backlog backlog;
    if (!is_gone) backlog.push(node);
  }

  Backlog() = default;
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog() { is_gone = true; }  // Static destructors run later, and may still compute.

 private:
  static constexpr std::size_t most_nodes = 4096;
  static constexpr std::int64_t most_bytes = std::int64_t{128} << 20;

  void push(const std::shared_ptr<Node>& node) {
    nodes_.push_back(node);
    const std::int64_t live_bytes = counters.live_bytes.load(std::memory_order_relaxed);
    low_water_ = std::min(low_water_, live_bytes);
    if (nodes_.size() >= 2 * most_nodes || live_bytes - low_water_ >= most_bytes) review();
  }

  /// Most nodes have run or been dropped by now. The rest run if they are many, or alone hold much memory.
  void review() {
    const auto lock = lock_devices();
    std::vector<std::shared_ptr<Node>> pending;
    std::int64_t held_bytes = 0;
    for (const std::weak_ptr<Node>& entry : nodes_) {
      std::shared_ptr<Node> node = entry.lock();
      if (!node) continue;
      for (const ValueRef& input : node->inputs) {
        const std::shared_ptr<Block>& block = cell_of(input).storage.block;
        if (input.use_count() == 1 && block.use_count() == 1) held_bytes += block->bytes();
      }
      pending.push_back(std::move(node));
    }
    // The newest is left, because a variable may be about to give it its old value to overwrite.
    nodes_.assign(pending.begin(), pending.end());
    pending.pop_back();
    if (pending.size() >= most_nodes || held_bytes >= most_bytes / 2) {
      nodes_.erase(nodes_.begin(), nodes_.end() - 1);
      run_nodes(std::move(pending));
    }
    low_water_ = counters.live_bytes;
  }

  static inline thread_local bool is_gone = false;
  std::vector<std::weak_ptr<Node>> nodes_;
  std::int64_t low_water_ = counters.live_bytes;
};

/// Makes a node of `application`, and returns its pending outputs.
inline Values defer(Application application, Device device) {
  const auto node = std::make_shared<Node>(std::move(application), device);
  Values outputs;
  outputs.reserve(node->shapes.size());
  node->outputs.reserve(node->shapes.size());
  for (std::size_t i = 0; i < node->shapes.size(); ++i) {
    auto cell = std::make_shared<Cell>(node->shapes[i], node->routine->output_type(i), device);
    cell->node = node;
    node->outputs.push_back(cell);
    outputs.push_back(std::move(cell));
  }
  Backlog::add(node);
  return outputs;
}

}  // namespace sinter::runtime
