// Attention on a GPU where cuDNN does not apply, as kernels that keep a tile of scores in registers.
#pragma once

#include <sinter/jit/codegen/attention.hpp>
#include <sinter/jit/cuda/attention_source.hpp>
#include <sinter/jit/cuda/prelude.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::jit::cuda {

/// One launch for the forward pass. The backward pass has two, so that nothing is added atomically.
inline std::vector<Step> attention_steps(const Attention& attention, const std::vector<Argument>& parts) {
  const DType computed = ir::widened(attention.dtype);
  const std::int64_t bytes = ir::size_of(computed);
  // A block owns rows of `length`, and keeps `width` sums for each of them.
  const auto step = [&](const std::string& name, std::string_view body, std::int64_t length,
                        std::int64_t width) {
    constexpr std::int64_t side = 16, bytes_of_sums = 256;  // For each thread.
    const std::int64_t fitting = std::clamp<std::int64_t>(side * bytes_of_sums / (width * bytes), 1, 4);
    const auto rows = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(fitting)));
    const std::string code = ir::text(
        attention_constants(attention), "using Stored = ", ir::short_name_of(attention.dtype),
        ";\nusing T = ", ir::short_name_of(computed), ";\nconstexpr int rank = ", attention.batch.size(),
        ", rows = ", rows, ";\n", attention_source::tiles, body);
    const std::int64_t blocks = divide_up(length, side * rows);
    return Step{
        std::nullopt,
        {name, attention_comment(name, attention) + prelude(code, static_cast<int>(16 / bytes)) + code},
        {.tasks = attention.heads() * blocks, .threads = side * side},
        kernel_arguments(attention, parts)};
  };
  if (!attention.is_backward)
    return {step("attention", attention_source::forward, attention.queries, attention.outputs)};
  return {step("attention_query_gradient", attention_source::query_gradient, attention.queries,
               attention.features),
          step("attention_key_gradients", attention_source::key_gradients, attention.keys,
               attention.features + attention.outputs)};
}

}  // namespace sinter::jit::cuda
