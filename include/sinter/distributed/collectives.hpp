// What all ranks do together. Each must make the same calls in the same order, on tensors of the same shapes,
// or all of them throw a `DistributedError`. The calls work inside `compile` and have gradients.
#pragma once

#include <sinter/elementwise.hpp>
#include <sinter/runtime/api/collectives.hpp>

#include <cstdint>
#include <type_traits>

namespace sinter::distributed {

/// This process's number, from 0.
inline int rank() { return runtime::membership().rank; }
/// How many ranks there are.
inline int size() { return runtime::membership().ranks; }
/// This process's number among the ranks on its host.
inline int local_rank() { return runtime::membership().local_rank; }

/// How many bytes this rank's collectives have handled, each counting the larger of its operand and its
/// result.
inline std::int64_t bytes_exchanged() { return runtime::traffic().bytes; }

enum class ReduceOp { sum, max, min };

/// The elementwise sum, maximum or minimum of the ranks' tensors. Only a sum has a gradient.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> all_reduce(const X& x, ReduceOp op = ReduceOp::sum, ir::Location at = ir::Location::here()) {
  if (std::is_same_v<T, bool> && op == ReduceOp::sum)
    throw Error(
        ir::text("all_reduce: bools have no sum. Cast them, or use ReduceOp::max or ReduceOp::min.", at));
  Tensor<T> operand(x);
  if constexpr (!std::is_integral_v<T>) {
    if (op != ReduceOp::sum) operand = stop_gradient(operand);
  }
  return Tensor<T>(runtime::communicate(detail::handle_of(operand),
                                        {.reduction = static_cast<ir::Collective::Reduction>(op)}));
}

/// The tensor that rank `root` gives. The others give any tensor of its shape.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> broadcast(const X& x, int root = 0, ir::Location at = ir::Location::here()) {
  if (root < 0 || root >= size())
    throw IndexError(
        ir::text("broadcast: there is no rank ", root, ". Choose one from 0 to ", size() - 1, '.', at));
  return Tensor<T>(
      runtime::communicate(detail::handle_of(x), {.kind = ir::Collective::Kind::broadcast, .root = root}));
}

/// The ranks' tensors, stacked along a new first axis.
template <detail::TensorLike X, class T = detail::ElementOf<X>>
Tensor<T> all_gather(const X& x) {
  return Tensor<T>(runtime::communicate(detail::handle_of(x), {ir::Collective::Kind::all_gather}));
}

/// Returns when every rank has called it. Inside `compile`, no rank gets the function's results before every
/// rank has called the function.
inline void barrier() { runtime::barrier(); }

}  // namespace sinter::distributed
