// Lets cuBLASLt add a bias as it stores a product, where that saves a whole kernel. A bias that fusion has
// joined with other work is already free.
#pragma once

#include <sinter/jit/stage/stage.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

namespace sinter::jit {

/// The bias, if all that `kernel` does is to add one to each row of what `gemm` leaves in `buffer`.
inline std::optional<Access> bias_added_by(Kernel kernel, const Gemm& gemm, int buffer) {
  // Halves are widened as they are loaded, and the sum is narrowed.
  const int casts = ir::is_half(gemm.dtype) ? 3 : 0;
  if (gemm.batch != 1 || kernel.body.size() != 3 + casts || !kernel.has<ir::Add>() ||
      kernel.any_access([&](const Access& access) { return access.dtype != gemm.dtype; }) ||
      kernel.loads.size() != 2 || kernel.stores.size() != 1 || kernel.stores[0].kind != Store::Kind::plain)
    return std::nullopt;
  kernel.coalesce();
  const Shape shape{gemm.m, gemm.n};
  if (kernel.loads[1].is_in(buffer)) std::swap(kernel.loads[0], kernel.loads[1]);
  const Access &product = kernel.loads[0], &bias = kernel.loads[1];
  const bool fits = kernel.domain == shape && kernel.stores[0].access.layout.is_dense(shape) &&
                    product.layout == ir::Layout::dense(shape) && bias.kind == Access::Kind::memory &&
                    bias.buffer != buffer && bias.layout.strides == ir::Ints{0, 1};
  return fits ? std::optional(bias) : std::nullopt;
}

inline void fold_biases(Staged& staged) {
  std::vector<std::vector<Stage*>> readers(staged.buffers.size());
  for (Stage& stage : staged.stages) {
    for (const int buffer : stage.reads()) readers[static_cast<std::size_t>(buffer)].push_back(&stage);
  }
  for (Stage& stage : staged.stages) {
    Gemm* gemm = stage.call ? std::get_if<Gemm>(&*stage.call) : nullptr;
    if (gemm == nullptr || gemm->has_bias) continue;
    const int buffer = stage.kernel.stores[0].access.buffer;
    const auto index = static_cast<std::size_t>(buffer);
    if (staged.buffers[index].role != Buffer::Role::temporary || readers[index].size() != 1) continue;
    Stage& sum = *readers[index][0];
    const std::optional<Access> bias = sum.call ? std::nullopt : bias_added_by(sum.kernel, *gemm, buffer);
    if (!bias) continue;

    // The product takes the place of the sum, by which time the bias is ready.
    gemm->has_bias = true;
    stage.kernel.loads.push_back(*bias);
    stage.kernel.stores = sum.kernel.stores;
    sum = std::exchange(stage, {});
  }
  std::erase_if(staged.stages,
                [](const Stage& stage) { return !stage.call && stage.kernel.body.size() == 0; });
}

}  // namespace sinter::jit
