// The runtime's face for attention.
#pragma once

#include <sinter/runtime/api.hpp>

#include <optional>

namespace sinter::runtime {

/// The arguments of `scaled_dot_product_attention`, not yet checked.
struct AttentionCall {
  ValueRef query, key, value;
  ValueRef mask;  ///< Or null.
  double dropout = 0;
  bool is_causal = false;
  std::optional<double> scale;
};

ValueRef attend(const AttentionCall& given, ir::Location at);
/// The weights that `attend` would give the values, which it does not read.
ValueRef attention_weights(const AttentionCall& given, ir::Location at);

}  // namespace sinter::runtime
