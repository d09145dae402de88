// Graph to stages. Elementwise ops, views and gathers are inlined into whatever uses them; each value
// that must be stored gets a stage and a buffer. The fuser then joins stages and drops most buffers again.
#pragma once

#include <sinter/jit/stage/assembly.hpp>
#include <sinter/jit/stage/calls.hpp>
#include <sinter/jit/stage/indexing.hpp>

#include <algorithm>
#include <span>
#include <utility>

namespace sinter::jit {

class Staging : StagingArea {
 public:
  Staging(const Graph& nodes, std::span<const InputSpec> inputs, const Target& machine)
      : StagingArea(nodes, inputs, machine), inputs_(inputs) {}

  Staged run() && {
    for (int id = 0; id < graph.size(); ++id) {
      if (usage(id).users == 0) continue;
      origin = graph[id].origin;
      value(id) = build(id);
      if (const char* cause = cause_to_store(id)) store(id, cause);
    }
    for (const int output : graph.outputs) staged.results.push_back(result_of(output));
    return std::move(staged);
  }

 private:
  using Kind = Node::Kind;

  static bool is_costly(const Kernel& value) {
    return value.any_instruction(
        [](const ir::Instruction& instruction) { return ir::info(instruction.op).is_costly; });
  }

  /// Whether recomputing it moves no more memory than loading it would, and takes few operations.
  static bool is_cheap(const Kernel& value) {
    const auto streams = std::count_if(value.loads.begin(), value.loads.end(), [&](const Access& load) {
      return load.kind == Access::Kind::memory &&
             load.layout.footprint(value.domain) == value.domain.elements();
    });
    return streams <= 1 && value.body.size() <= 20 && !is_costly(value);
  }

  /// Null if it is better inlined.
  const char* cause_to_store(int id) {
    const Kernel& own = value(id);
    if (graph[id].is_view() || own.body.size() == 1) return nullptr;
    if (usage(id).in_memory != nullptr) return usage(id).in_memory;
    if (usage(id).shared && !is_cheap(own))
      return "it has several users, and is too costly to compute for each";
    return inlining_budget.admits(own) ? nullptr : "its formula is too large to inline";
  }

  Result result_of(int id) {
    origin = graph[id].origin;
    const Kernel& own = value(id);
    if (is_only(own, Access::Kind::number)) return {none, {}, own.loads[0].number};
    if (own.body.size() == 1 && own.loads.empty()) {
      return {none, {}, Argument::literal(ir::literal_word(own.body[0].dtype, own.body[0].constant))};
    }
    const Access& access = in_memory(id, "it is a result");
    Buffer& buffer = buffer_of(access);
    if (buffer.role == Buffer::Role::temporary) buffer.role = Buffer::Role::result;
    return {access.buffer, access.layout, {}};
  }

  Kernel build(int id) {
    const Node& node = graph[id];
    switch (node.kind) {
      case Kind::input: {
        const ir::Layout layout{0, inputs_[static_cast<std::size_t>(node.index)].strides};
        return loaded(node.shape, {Access::Kind::memory, node.dtype, buffer_of_input(node.index), layout});
      }
      case Kind::number:
        return loaded({}, {Access::Kind::number, node.dtype, none, {}, 0, node.number, id});
      case Kind::constant:
        return constant({}, node.constant, node.dtype);
      case Kind::positions:
        return loaded(node.shape, {Access::Kind::position, node.dtype, none, ir::Layout::dense(node.shape)});
      case Kind::elementwise:
        return apply(node);
      case Kind::commit:
        return commit(id);
      case Kind::window:
        return window(node);
      case Kind::reshape:
        return reshape(node);
      case Kind::afresh:
        return afresh(id);
      case Kind::reduce:
        return reduce(node);
      case Kind::product:
        return stage_product(*this, id);
      case Kind::convolution:
        return stage_convolution(*this, node);
      case Kind::attention:
        return stage_attention(*this, node);
      case Kind::result:
        return loaded(node.shape,
                      staged.stages.back().kernel.stores[static_cast<std::size_t>(node.index)].access);
      case Kind::gather:
        return stage_gather(*this, node);
      case Kind::scatter:
        return stage_scatter(*this, node);
      case Kind::put:
        return stage_put(*this, id);
      case Kind::collective:
        return stage_collective(*this, node, turns_);
      case Kind::assemble:
        break;
    }
    return stage_assemble(*this, node);
  }

  /// The node's op, applied to its operands' values.
  Kernel apply(const Node& node) {
    const Kernel& first = value(node.operands[0]);
    if (node.op == ir::id_of<ir::Cast> && node.dtype == DType::i32 &&
        is_only(first, Access::Kind::position)) {
      Access narrow = first.loads[0];  // Counting in 32 bits takes half the registers.
      narrow.dtype = node.dtype;
      return loaded(node.shape, narrow);
    }
    KernelBuilder builder;
    ir::Instruction instruction{.op = node.op, .dtype = node.dtype, .origin = node.origin};
    for (int i = 0; i < node.operands.size(); ++i)
      instruction.operands[i] = builder.include(value(node.operands[i]))[0];
    return builder.finish(graph[node.operands[0]].shape, {builder.body.append(instruction).id});
  }

  Kernel commit(int id) {
    const Node& node = graph[id];
    const int now = node.operands[0], old = node.operands[1];
    if (usage(id).edits_variable) return value(now);  // Each put has looked at the status.
    if (value(now).has<ir::CheckIndex>())
      store(now, "its indices must all be checked before a variable is written");
    KernelBuilder builder;
    const Symbol faulted = load_status(builder, node.shape);
    const Symbol if_faulted = builder.body.symbol(builder.include(value(old))[0]);
    const Symbol otherwise = builder.body.symbol(builder.include(value(now))[0]);
    value(id) = builder.finish(node.shape, {where(faulted != 0, if_faulted, otherwise).id});
    return loaded(node.shape,
                  store(id, "it is a variable's new value",
                        is_only(value(old), Access::Kind::memory) ? value(old).loads[0].buffer : none));
  }

  Kernel window(const Node& node) {
    constexpr std::int64_t worth_a_launch = 1 << 15;
    const int x = node.operands[0];
    const bool repeats = node.shape.elements() > graph[x].shape.elements();
    // Doubles would halve the lanes of the whole kernel, so they are worth a launch at any size.
    const bool hides_doubles = node.dtype == DType::f32 && value(x).has_doubles();
    if (repeats && hides_doubles) {
      store(x, "it is broadcast, and its doubles would slow the larger kernel");
    } else if (repeats && node.shape.elements() >= worth_a_launch && is_costly(value(x))) {
      store(x, "it is broadcast, and too costly to compute for each copy");
    }
    Kernel viewed = value(x);
    viewed.view(node.windows[0]);
    return viewed;
  }

  Kernel reshape(const Node& node) {
    Kernel reshaped = value(node.operands[0]);
    if (reshaped.reshape(node.shape)) return reshaped;
    Access dense = store(node.operands[0], "it is reshaped in a way that strides cannot express");
    dense.layout = ir::Layout::dense(node.shape);
    return loaded(node.shape, dense);
  }

  Kernel afresh(int id) {
    Kernel fresh = value(graph[id].operands[0]);
    for (Access& load : fresh.loads) load.is_reread = load.kind == Access::Kind::memory;
    return fresh;
  }

  Kernel reduce(const Node& node) {
    Kernel kernel = apply(node);
    kernel.reduced = node.axes;
    const Access place =
        allocate(node.shape, node.dtype,
                 node.index > 0 ? "a long reduction is done in pieces" : "a reduction makes it");
    Store result{place};
    if (node.index > 0) {
      result.pieces = {kernel.domain[0], node.index};
      result.access.layout.strides[0] = 0;
    }
    emit(std::move(kernel), result);
    return loaded(node.shape, place);
  }

  std::span<const InputSpec> inputs_;
  Access turns_;  // See `stage_collective`.
};

}  // namespace sinter::jit
