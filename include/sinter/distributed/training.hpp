// Training one model on all ranks, each with its own part of every batch.
#pragma once

#include <sinter/distributed/collectives.hpp>
#include <sinter/grad.hpp>
#include <sinter/io/contents.hpp>
#include <sinter/views.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

/// Where this rank's part of `count` things begins and ends.
inline std::pair<std::int64_t, std::int64_t> own_part_of(std::int64_t count) {
  const std::int64_t ranks = distributed::size(), own = distributed::rank();
  const auto start_of = [&](std::int64_t rank) {
    return count / ranks * rank + std::min(count % ranks, rank);
  };
  return {start_of(own), start_of(own + 1)};
}

inline void replicate(const Contents& contents) {
  std::vector<std::string> names;
  std::vector<runtime::VariableRef> variables;
  for (const auto& [name, variable] : contents.variables()) {
    names.push_back(name);
    variables.push_back(variable);
  }
  runtime::replicate(names, variables);
}

/// Replaces the gradients, and any loss, by their sums over the ranks.
inline void sum_over_ranks(Gradients& gradients, runtime::ValueRef& loss, ir::Location at) {
  std::vector<runtime::VariableRef> parameters;
  std::vector<runtime::Rows> rows;
  for (const GradientEntry& entry : gradients.entries()) {
    if (!entry.parameter->is_synchronized) {
      throw Error(
          ir::text("each rank has drawn its own parameters, so they would train different models. Call "
                   "distributed::synchronize(model) first.",
                   at));
    }
    parameters.push_back(entry.parameter);
    rows.push_back(entry.rows());
  }
  if (distributed::size() == 1) return;
  runtime::sum_gradients(parameters, rows, loss);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    GradientEntry& entry = gradients.entries()[i];
    if (entry.parameter->sharded_rows > 0) continue;
    entry = {.parameter = parameters[i], .is_merged = rows[i].indices != nullptr};
    entry.set(rows[i]);
  }
}

template <class Count>
runtime::ValueRef count_of_examples(const Count& count, ir::Location at) {
  if constexpr (ir::Number<Count>) {
    if (!(static_cast<double>(count) >= 0))
      throw Error(ir::text("the count of examples is ", count, ". It must be at least 0.", at));
    return scalar<double>(count).value;
  } else {
    if (count.rank() != 0)
      throw ShapeError(
          ir::text("the count of examples has shape ", count.shape(), ". It must be a scalar.", at));
    return handle_of(count);
  }
}

}  // namespace detail

namespace distributed {

/// This rank's part of a batch, along its first axis. The first ranks get one example more if it does not
/// divide, and the last may get none.
template <detail::TensorLike X>
Tensor<detail::ElementOf<X>> shard(const X& batch, ir::Location at = ir::Location::here()) {
  if (batch.rank() == 0)
    throw ShapeError(ir::text("shard: a scalar has no axis to divide. Give a batch.", at));
  const auto [begin, end] = detail::own_part_of(batch.shape()[0]);
  return slice(batch, 0, begin, end, 1, at);
}

/// The same for a vector or a span, of which it is a view.
template <std::ranges::contiguous_range Batch>
  requires std::ranges::borrowed_range<Batch>
auto shard(Batch&& batch) {
  const auto [begin, end] = detail::own_part_of(std::ranges::ssize(batch));
  return std::span(std::ranges::data(batch) + begin, static_cast<std::size_t>(end - begin));
}

/// Gives every rank the parameters and states that rank 0 has; optimizers and batch loaders may follow the
/// model. Call it before training, and again before evaluating a model that keeps statistics.
template <class Module, class... Others>
void synchronize(Module& model, Others&... others) {
  detail::replicate(detail::Contents(model, others...));
}

/// This rank's part of the mean over all ranks' examples, given the mean over its own and their `count`, a
/// number or a scalar tensor. It is 0 if there are none, even if `mean` is then NaN.
template <detail::TensorLike X, class Count, class T = detail::ElementOf<X>>
Tensor<T> weighted(const X& mean, const Count& count, ir::Location at = ir::Location::here()) {
  return Tensor<T>(runtime::share_of_loss(detail::scalar_loss(mean, "weighted", at),
                                          detail::count_of_examples(count, at)));
}

/// The sum of the ranks' gradients. Of a table that only lookups have read, only those rows travel.
[[nodiscard]] inline Gradients all_reduce(Gradients gradients, ir::Location at = ir::Location::here()) {
  runtime::ValueRef no_loss;
  detail::sum_over_ranks(gradients, no_loss, at);
  return gradients;
}

/// `sinter::value_and_grad` for a batch that is spread over the ranks. `loss()` gives the mean over this
/// rank's `count` examples, and every rank gets the mean over all, and its gradients. If `loss` returns a
/// pair or a tuple, the rest of that stays this rank's own.
template <class Module, class Count, std::invocable Loss>
auto value_and_grad(const Module& module, const Count& count, Loss&& loss,
                    ir::Location at = ir::Location::here()) {
  const auto own_part = [&] {
    auto result = detail::settle(std::forward<Loss>(loss)());
    detail::loss_in(result) = weighted(detail::loss_in(result), count, at);
    return result;
  };
  auto result = detail::differentiate_module(module, own_part, at);
  auto& mean = detail::loss_in(result.first);
  runtime::ValueRef total = detail::handle_of(mean);
  detail::sum_over_ranks(result.second, total, at);
  detail::require_reached(result.second, at);
  mean = std::remove_reference_t<decltype(mean)>(std::move(total));
  return result;
}

}  // namespace distributed
}  // namespace sinter
