// Scaled dot-product attention.
#pragma once

#include <sinter/manipulation.hpp>
#include <sinter/matmul.hpp>
#include <sinter/random.hpp>

#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>

namespace sinter {
namespace detail {

/// A tensor or an expression of bool or of `T`; or nothing.
template <class T>
struct AttentionMask {
  AttentionMask() = default;

  template <TensorLike X>
  AttentionMask(const X& x) {
    if constexpr (std::is_same_v<ElementOf<X>, bool>) {
      flags.emplace(x);
    } else {
      static_assert(std::is_same_v<ElementOf<X>, T>,
                    "sinter: an attention mask must be bool or have the query's element type. Use cast.");
      terms.emplace(x);
    }
  }

  std::optional<Tensor<bool>> flags;
  std::optional<Tensor<T>> terms;
};

}  // namespace detail

template <class T = float>
struct AttentionOptions {
  /// Broadcasts to (..., queries, keys). Of bool: true where a key takes part. Otherwise added to the scores.
  detail::AttentionMask<T> mask{};
  double dropout = 0;             ///< The probability with which each weight is dropped.
  bool causal = false;            ///< Query i sees keys 0 to i only.
  std::optional<double> scale{};  ///< 1 / sqrt(features), unless given.
};

/// softmax(scale * query keyᵀ + mask) value, for shapes (..., queries, features), (..., keys, features) and
/// (..., keys, outputs). Leading axes broadcast. A query whose keys are all masked gives zeros.
template <detail::TensorLike Q, detail::TensorLike K, detail::TensorLike V, class T = detail::ElementOf<Q>>
Tensor<T> scaled_dot_product_attention(const Q& query, const K& key, const V& value,
                                       const AttentionOptions<std::type_identity_t<T>>& options = {},
                                       ir::Location at = ir::Location::here()) {
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.shape().back())));
  Tensor<T> scores = matmul(query, transpose(key, at), at) * scale;
  if (options.mask.terms) scores = scores + *options.mask.terms;
  if (options.mask.flags) scores = where(*options.mask.flags, scores, hidden);
  if (options.causal)
    scores = where(detail::diagonal_numbers(detail::call_of("attention", at), scores) <= 0, scores, hidden);
  const Tensor<bool> is_blind = max(scores, {-1}, keepdims) == hidden;
  Tensor<T> weights = where(is_blind, 0, softmax(where(is_blind, 0, scores), -1));
  if (options.dropout != 0) weights = dropout(weights, options.dropout, at);
  return matmul(weights, value, at);
}

}  // namespace sinter
