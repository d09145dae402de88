// One pass of fused attention, as kernels and libraries are told about it.
#pragma once

#include <sinter/ir/dtype.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sinter::jit {

/// A *head* is one matrix of each part. No size is 0.
struct Attention {
  /// The arguments, in order. The forward pass has those up to `statistics`, and makes the last two of them.
  enum Part : std::uint8_t {
    query,
    key,
    value,
    mask,
    seeds,        ///< Of dropout: one int64 for each head.
    scale,        ///< A number, like the next.
    probability,  ///< Of dropout.
    output,
    statistics,  ///< See `ir::attention::Statistics`.
    output_gradient,
    query_gradient,
    key_gradient,
    value_gradient,
    baselines,   ///< Scratch on a GPU: each output's dot product with its gradient.
    query_sums,  ///< Scratch for cuDNN: the query's gradient in float.
  };

  enum class Masking : std::uint8_t { none, flags, terms };

  static constexpr int forward_operands = output, backward_operands = query_gradient;

  /// Whether a part's columns must be neighbours in memory.
  static constexpr bool has_rows(std::size_t part) {
    return part <= value || part == output || part == output_gradient;
  }

  bool is_backward = false, is_causal = false, drops = false;
  Masking masking = Masking::none;
  ir::DType dtype = ir::DType::f32;
  std::vector<std::int64_t> batch{};  ///< The extents of the leading axes: two at least.
  std::int64_t queries = 0, keys = 0, features = 0, outputs = 0;
  /// CPU: the queries are shared out in so many ways, and each makes its own term of the last two gradients.
  std::int64_t shares = 1;
  /// By part, in elements: along each leading axis, between rows, and between columns. All are 0 for a
  /// number, and for a part that is not in use.
  std::vector<std::vector<std::int64_t>> strides{};
  bool is_by_library = false;

  [[nodiscard]] std::int64_t heads() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : batch) count *= extent;
    return count;
  }

  auto operator<=>(const Attention&) const = default;
};

}  // namespace sinter::jit
