// The C source of attention for very few queries, as in decoding. It follows `attention_source::heads`.
#pragma once

#include <string_view>

namespace sinter::jit::cpu::attention_source {

/// Lanes run along the features. The time goes to reading keys and values, so hidden ones are not read.
inline constexpr std::string_view decoding = R"(
// A task is one query of one head.
void attention(const word* arguments, i64 begin, i64 end) {
  Head head = {-1};
  for (i64 task = begin; task < end; ++task) {
    seek(&head, arguments, task / arguments[0].i64);
    const i64 query = task % head.queries, seen = IS_CAUSAL ? least(head.keys, query + 1) : head.keys;
    $Tv own[VECTORS_IN(FEATURES)], sums[VECTORS_IN(OUTPUTS)], peak = splat_$T(HIDDEN), total = splat_$T(0);
    UNROLLED(v, VECTORS_IN(FEATURES)) own[v] = load_part(row_of(&head, QUERY, query), v, FEATURES) * head.scale;
    UNROLLED(v, VECTORS_IN(OUTPUTS)) sums[v] = splat_$T(0);

    for (i64 key = 0; key < seen; key += LANES) {
      const $Tv terms = mask_terms(&head, query, key, least(seen - key, LANES));
      if (!any_lane(not_equal_$T(terms, splat_$T(HIDDEN)))) continue;
      $Tv products[LANES];
      for (int k = 0; k < LANES; ++k) {
        products[k] = splat_$T(0);
        if (terms[k] == HIDDEN) continue;
        UNROLLED(v, VECTORS_IN(FEATURES))
          products[k] = fma_$T(own[v], load_part(row_of(&head, KEY, key + k), v, FEATURES), products[k]);
      }
      const $Tv scores = sum_each_$T(products) + terms, higher = at_least_$T(reduce_maximum_$T(scores), peak);
      const $Tv weights = exp_$T(scores - shift_of(higher)), factor = exp_$T(peak - shift_of(higher));
      peak = higher, total = fma_$T(total, factor, weights);
      UNROLLED(v, VECTORS_IN(OUTPUTS)) sums[v] *= factor;
      for (int k = 0; k < LANES; ++k) {
        if (terms[k] == HIDDEN) continue;
        UNROLLED(v, VECTORS_IN(OUTPUTS))
          sums[v] = fma_$T(splat_$T(weights[k]), load_part(row_of(&head, VALUE, key + k), v, OUTPUTS), sums[v]);
      }
    }

    const $Tv factor = conclude(&head, query, 1, peak, reduce_add_$T(total));
    UNROLLED(v, VECTORS_IN(OUTPUTS)) store_part(row_of(&head, OUTPUT, query), v, OUTPUTS, sums[v] * factor);
  }
}
)";

}  // namespace sinter::jit::cpu::attention_source
