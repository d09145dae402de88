// Scaled dot-product attention, in memory that is linear in the sequences' lengths.
#pragma once

#include <sinter/elementwise.hpp>
#include <sinter/runtime/api/attention.hpp>

#include <optional>
#include <type_traits>

namespace sinter {
namespace detail {

/// A tensor or an expression of bool or of `T`; or nothing.
template <class T>
struct AttentionMask {
  AttentionMask() = default;

  template <TensorLike X>
  AttentionMask(const X& x) : value(handle_of(x)) {
    static_assert(std::is_same_v<ElementOf<X>, bool> || std::is_same_v<ElementOf<X>, T>,
                  "sinter: an attention mask must be bool or have the query's element type. Use cast<T>(x).");
  }

  runtime::ValueRef value;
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
  detail::require_domain<ir::attention::Mix, decltype(detail::common_element<Q, K, V>())>();
  return Tensor<T>(
      runtime::attend({detail::handle_of(query), detail::handle_of(key), detail::handle_of(value),
                       options.mask.value, options.dropout, options.causal, options.scale},
                      at));
}

}  // namespace sinter
