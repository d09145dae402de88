// What a plan's steps do, as `explain` and the profiler tell it.
#pragma once

#include <sinter/jit/stage/stage.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace sinter::jit {

inline std::string describe(const Gemm& gemm) {
  return ir::text(gemm.batch > 1 ? ir::text(gemm.batch, " x ") : "", "matmul ", Shape{gemm.m, gemm.k}, " x ",
                  Shape{gemm.k, gemm.n}, gemm.has_bias ? " + bias" : "");
}

inline std::string describe(const Convolution& c) {
  constexpr const char* passes[] = {"", "input gradient of ", "weight gradient of "};
  return ir::text(passes[static_cast<int>(c.pass)], "convolution ",
                  Shape{c.batch, c.in_channels, c.input[0], c.input[1]}, " x ",
                  Shape{c.out_channels, c.in_channels / c.groups, c.filter[0], c.filter[1]});
}

inline std::string describe(const Attention& a) {
  return ir::text(a.is_backward ? "gradients of " : "", a.is_causal ? "causal " : "", "attention ", a.heads(),
                  " x ", Shape{a.queries, a.features}, " to ", Shape{a.keys, a.outputs});
}

inline std::string describe(const Transfer& transfer) {
  return ir::text(transfer.is_start ? "start" : "end", " of a collective on ", transfer.collective.shape);
}

inline std::int64_t bytes_moved(const Gemm& g) {
  const auto matrices = [&](const Gemm::Operand& operand) { return operand.batch_stride == 0 ? 1 : g.batch; };
  return (matrices(g.a) * g.m * g.k + matrices(g.b) * g.k * g.n + g.batch * g.m * g.n) * ir::size_of(g.dtype);
}

inline std::int64_t bytes_moved(const Convolution& c) {
  const auto area = [](const Convolution::Pair& pair) { return pair[0] * pair[1]; };
  return (c.batch * (c.in_channels * area(c.input) + c.out_channels * area(c.output)) +
          c.out_channels * (c.in_channels / c.groups) * area(c.filter)) *
         ir::size_of(c.dtype);
}

inline std::int64_t bytes_moved(const Attention& a) {
  return (a.is_backward ? 2 : 1) * a.heads() * (a.queries + a.keys) * (a.features + a.outputs) *
         ir::size_of(a.dtype);
}

/// Its start and its end each take only a part of the time, so neither has a speed.
inline std::int64_t bytes_moved(const Transfer& /*transfer*/) { return 0; }

/// Each element counts once if it is read and once if it is written, however often that happens.
inline std::int64_t bytes_moved(const Stage& stage, std::span<const Buffer> buffers) {
  if (stage.call) return std::visit([](const auto& call) { return bytes_moved(call); }, *stage.call);
  const Shape& domain = stage.kernel.domain;
  const auto bytes_of = [&](const Access& access) -> std::int64_t {
    if (access.kind != Access::Kind::memory || access.buffer == status_buffer) return 0;
    const std::int64_t elements =
                           access.index_stride != 0 ? domain.elements() : access.layout.footprint(domain),
                       bytes = elements * ir::size_of(access.dtype),
                       whole = buffers[static_cast<std::size_t>(access.buffer)].bytes;
    return whole > 0 ? std::min(bytes, whole) : bytes;  // The sizes of inputs are not known.
  };
  std::int64_t bytes = 0;
  for (const Access& load : stage.kernel.loads) bytes += bytes_of(load);
  for (const Store& store : stage.kernel.stores) bytes += bytes_of(store.access);
  return bytes;
}

inline void add_once(ir::Ids& ids, int id) {
  if (std::find(ids.begin(), ids.end(), id) == ids.end()) ids.push_back(id);
}

/// Adds a stage to what a step is known to do. The stage is spread over `steps` of them.
inline void account_for(Step& step, const Stage& stage, std::span<const Buffer> buffers, std::int64_t steps) {
  if (stage.call) step.title = std::visit([](const auto& call) { return describe(call); }, *stage.call);
  if (!stage.call || (steps > 1 && !step.call)) step.title = step.source.name;
  step.bytes += bytes_moved(stage, buffers) / steps;
  bool computes = false;
  for (const ir::Instruction& instruction : stage.kernel.body.instructions) {
    if (instruction.origin != 0) add_once(step.origins, instruction.origin);
    computes = computes || instruction.origin != 0;
  }
  if (!computes && stage.origin != 0) add_once(step.origins, stage.origin);
}

/// How one step is tied to the others. Only `explain` asks for this.
struct Wiring {
  void add(const Stage& stage) {
    ++stages;
    for (const int buffer : stage.reads()) add_once(reads, buffer);
    for (const int buffer : stage.writes()) add_once(writes, buffer);
    boundaries.insert(boundaries.end(), stage.boundaries.begin(), stage.boundaries.end());
  }

  int stages = 0;  ///< That share its launch.
  ir::Ids reads, writes;
  std::vector<Boundary> boundaries;
};

}  // namespace sinter::jit
