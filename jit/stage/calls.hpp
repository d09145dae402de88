// The nodes that are steps of their own: products, convolutions, attention and collectives.
#pragma once

#include <sinter/jit/stage/area.hpp>
#include <sinter/jit/stage/attention.hpp>

#include <optional>
#include <utility>
#include <vector>

namespace sinter::jit {

/// How a library can read a batch of matrices with these strides, if it can.
inline std::optional<Gemm::Operand> as_gemm_operand(const Shape& shape, const ir::Ints& strides) {
  if (strides[0] < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const int along = transposed ? 1 : 2, across = transposed ? 2 : 1;
    const std::int64_t leading = shape[across] == 1 ? shape[along] : strides[across];
    if ((shape[along] == 1 || strides[along] == 1) && leading >= shape[along]) {
      return Gemm::Operand{transposed, leading, strides[0]};
    }
  }
  return std::nullopt;
}

inline bool is_only_transposed(const StagingArea& area, int id) {
  const Shape& shape = area.graph[id].shape;
  while (area.usage(id).users == 1 && area.usage(id).last_user != none) {
    const Shape& from = area.graph[id].shape;
    id = area.usage(id).last_user;
    if (area.graph[id].kind == Node::Kind::reshape || area.graph[id].op == ir::id_of<ir::Cast>) continue;
    return area.graph[id].kind == Node::Kind::window && from.rank() >= 2 && from.back() == shape[2] &&
           from[from.rank() - 2] == shape[1] && area.graph[id].windows[0] == ir::Window::transposition(from);
  }
  return false;
}

inline Kernel stage_product(StagingArea& area, int id) {
  const Node& node = area.graph[id];
  // A product that is only used transposed, as the gradient of a layer's weight is, is computed that way.
  const bool swapped = is_only_transposed(area, id);
  Gemm gemm{
      node.dtype, node.shape[0], node.shape[1], node.shape[2], area.graph[node.operands[0]].shape[2], {}, {}};
  gemm.numerics = area.target.numerics();
  Stage stage;
  for (const int x : {node.operands[swapped ? 1 : 0], node.operands[swapped ? 0 : 1]}) {
    const Shape& shape = area.graph[x].shape;
    if (!as_gemm_operand(shape, area.in_memory(x, "a matrix product reads it").layout.strides))
      area.store(x, "a matrix product needs it in rows or in columns");
    const ir::Window window = swapped ? ir::Window::transposition(shape) : ir::Window::whole(shape);
    const Access& access = area.value(x).loads[0];
    (stage.kernel.loads.empty() ? gemm.a : gemm.b) =
        *as_gemm_operand(window.shape, access.layout.through(window).strides);
    stage.kernel.loads.push_back(access);
  }
  if (swapped) std::swap(gemm.m, gemm.n);
  const Shape stored{node.shape[0], gemm.m, gemm.n};
  Access place = area.allocate(stored, node.dtype, "a matrix product makes it");
  stage.kernel.stores = {{place}};
  stage.call = gemm;
  area.add(std::move(stage));
  if (swapped) place.layout = place.layout.through(ir::Window::transposition(stored));
  return loaded(node.shape, place);
}

inline Kernel stage_convolution(StagingArea& area, const Node& node) {
  Stage stage;
  for (const int x : node.operands) {
    const Access& access = area.in_memory(x, "a convolution reads it");
    if (!access.layout.is_dense(area.graph[x].shape) ||
        (area.target.kind == Target::Kind::cuda && !area.is_aligned(access)))
      area.store(x, "a convolution needs it dense and aligned, with its channels last");
    stage.kernel.loads.push_back(area.value(x).loads[0]);
  }
  const Access place = area.allocate(node.shape, node.dtype, "a convolution makes it");
  stage.kernel.stores = {{place}};
  stage.call = node.convolution;
  area.add(std::move(stage));
  return loaded(node.shape, place);
}

inline Kernel stage_attention(StagingArea& area, const Node& node) {
  std::vector<Access> operands;
  bool are_aligned = true;
  for (const int x : node.operands) {
    Kernel& own = area.value(x);
    if (own.domain.empty()) {  // A number, or a constant in the place of a part that is not in use.
      operands.push_back(own.loads.empty() ? Access{.kind = Access::Kind::number, .layout = {}}
                                           : own.loads[0]);
      continue;
    }
    const bool needs_rows = Attention::has_rows(operands.size()) && own.domain.back() > 1;
    if (!is_only(own, Access::Kind::memory) || (needs_rows && own.loads[0].layout.strides.back() != 1))
      own = area.stored_now(own, "attention reads it by rows", needs_rows);
    operands.push_back(own.loads[0]);
    are_aligned = are_aligned && area.is_aligned(operands.back());
  }
  const auto allocator = [&](const Shape& shape, DType dtype) {
    return area.allocate(shape, dtype, "attention makes it");
  };
  area.add(AttentionStaging(area.graph, node, operands, allocator).run(area.target, are_aligned));
  return constant({}, 0, node.dtype);
}

/// All ranks must start their collectives in one order, however their kernels fuse. So each start follows
/// the last in writing to `turns`, a buffer that holds nothing.
inline Kernel stage_collective(StagingArea& area, const Node& node, Access& turns) {
  const int x = node.operands[0];
  if (!area.in_memory(x, "a collective sends it").layout.is_dense(area.graph[x].shape))
    area.store(x, "a collective needs it dense");
  if (turns.buffer == none) turns = area.allocate({}, DType::u8, "it keeps the collectives in order");
  const Access place = area.allocate(node.shape, node.dtype, "a collective receives it");
  const auto add_transfer = [&](bool is_start, std::vector<Store> stores) {
    Stage stage;
    stage.kernel.loads = {area.value(x).loads[0]};
    stage.kernel.stores = std::move(stores);
    stage.call = Transfer{node.collective, is_start};
    area.add(std::move(stage));
  };
  add_transfer(true, {{place}, {turns, Store::Kind::over_zeros}});
  add_transfer(false, {{place, Store::Kind::over_zeros}});
  return loaded(node.shape, place);
}

}  // namespace sinter::jit
