// Where a graph's nodes are staged: the value of each so far, and the buffers and stages that they have made.
#pragma once

#include <sinter/jit/stage/stage.hpp>
#include <sinter/jit/stage/usage.hpp>

#include <span>
#include <utility>
#include <vector>

namespace sinter::jit {

inline Kernel loaded(const Shape& shape, const Access& access) {
  KernelBuilder builder;
  return builder.finish(shape, {builder.load(access).id});
}

inline Kernel constant(const Shape& shape, double number, DType dtype) {
  KernelBuilder builder;
  return builder.finish(shape, {builder.body.constant(number, dtype).id});
}

inline bool is_only(const Kernel& value, Access::Kind kind) {
  return value.body.size() == 1 && !value.loads.empty() && value.loads[0].kind == kind;
}

inline Symbol load_status(KernelBuilder& builder, const Shape& domain) {
  return builder.load(
      {Access::Kind::memory, DType::i32, status_buffer, {0, ir::Ints::filled(domain.rank(), 0)}});
}

class StagingArea {
 public:
  StagingArea(const Graph& nodes, std::span<const InputSpec> inputs, const Target& machine)
      : graph(nodes), target(machine), usage_(analyse_usage(nodes)), values_(usage_.size()) {
    staged.buffers.push_back({.role = Buffer::Role::given, .donors = {}});
    for (const InputSpec& input : inputs)
      staged.buffers.push_back({.role = Buffer::Role::given, .is_aligned = input.is_aligned, .donors = {}});
  }

  /// How to compute a node from what is in memory.
  Kernel& value(int id) { return values_[static_cast<std::size_t>(id)]; }

  [[nodiscard]] const Usage& usage(int id) const { return usage_[static_cast<std::size_t>(id)]; }

  Buffer& buffer_of(const Access& access) { return staged.buffers[static_cast<std::size_t>(access.buffer)]; }

  Access allocate(const Shape& shape, DType dtype, const char* cause) {
    staged.buffers.push_back({.bytes = shape.elements() * ir::size_of(dtype), .donors = {}, .cause = cause});
    return {Access::Kind::memory, dtype, static_cast<int>(staged.buffers.size()) - 1,
            ir::Layout::dense(shape)};
  }

  void emit(Kernel kernel, const Store& store) {
    kernel.stores = {store};
    kernel.coalesce();
    add({std::move(kernel), std::nullopt});
  }

  void add(Stage stage) {
    stage.origin = origin;
    staged.stages.push_back(std::move(stage));
  }

  /// Gives a value a dense buffer, from which its later users load it.
  const Access& store(int id, const char* cause, int replaces = none) {
    const Access place = allocate(graph[id].shape, graph[id].dtype, cause);
    emit(std::exchange(value(id), loaded(graph[id].shape, place)), {place, Store::Kind::plain, replaces});
    return value(id).loads[0];
  }

  const Access& in_memory(int id, const char* cause) {
    return is_only(value(id), Access::Kind::memory) ? value(id).loads[0] : store(id, cause);
  }

  /// The value from a buffer that is filled now, with no element repeated along a broadcast axis. If it
  /// `needs_rows`, the last axis is whole, and the others stay in the order of the first load.
  Kernel stored_now(Kernel kernel, const char* cause, bool needs_rows = false) {
    const Shape domain = kernel.domain;
    for (int axis = 0; axis < domain.rank() - int{needs_rows}; ++axis) {
      if (!kernel.any_access([&](const Access& access) { return access.layout.strides[axis] != 0; }))
        kernel.domain[axis] = 1;
    }
    Access place = allocate(kernel.domain, kernel.body[kernel.body.outputs[0]].dtype, cause);
    if (needs_rows && !kernel.loads.empty())
      place.layout = ir::Layout::rows_like(kernel.domain, kernel.loads[0].layout.strides);
    emit(std::move(kernel), {place});
    return loaded(domain, place);
  }

  [[nodiscard]] bool is_aligned(const Access& access) {
    return buffer_of(access).is_aligned && access.layout.offset * ir::size_of(access.dtype) % 16 == 0;
  }

  const Graph& graph;
  const Target& target;
  Staged staged;
  int origin = 0;  ///< Of the node being staged.

 private:
  std::vector<Usage> usage_;
  std::vector<Kernel> values_;
};

}  // namespace sinter::jit
