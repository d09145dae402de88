// Arithmetic on lists of rows.
#pragma once

#include <sinter/runtime/api/rows.hpp>
#include <sinter/runtime/symbolic.hpp>

#include <cstdint>

namespace sinter::runtime {

/// The shape of `count` rows like those of `shape`.
inline Shape with_rows(Shape shape, std::int64_t count) {
  shape[0] = count;
  return shape;
}

/// In the programs here, attribute 0 is always the first axis.
inline constexpr ir::Slot first_axis{0};

inline Symbol places_in(Symbol list) { return ir::op<ir::Positions>(list, first_axis, ir::DType::i64); }
inline Symbol gathered(Symbol table, Symbol indices) {
  return ir::op<ir::Gather>(table, maximum(indices, 0), first_axis);
}
inline Symbol scattered(Symbol values, Symbol indices, Symbol like) {
  return ir::op<ir::ScatterAdd>(values, maximum(indices, 0), like, first_axis);
}

SINTER_DEFINITION ValueRef read_rows(const ValueRef& table, const ValueRef& indices) {
  return apply_symbolic(gathered, {ir::AlongAxes::one(0)}, table, indices);
}

SINTER_DEFINITION ValueRef sum_rows(const Rows& gradient, const Shape& table) {
  if (!gradient.indices) return gradient.values;
  return apply_symbolic(scattered, {ir::AlongAxes::one(0)}, gradient.values, gradient.indices,
                        portable(table, gradient.values->dtype));
}

/// Sums each row into the first that has its index. Comparing all pairs is one launch.
inline Rows merged_by_comparing(const Rows& gradient) {
  const auto first_places = [](Symbol indices) {
    const Symbol is_same = ir::op<ir::Reshape>(indices, ir::Slot{1}) == indices;
    return ir::op<ir::Min>(where(is_same, places_in(indices), ir::op<ir::Count>(indices, first_axis)),
                           ir::Slot{2});
  };
  const auto firsts_only = [](Symbol indices, Symbol first) {
    return where(first == places_in(indices), indices, -1);
  };
  const ValueRef places = apply_symbolic(
      first_places, {ir::AlongAxes::one(0), {-1, 1}, ir::AlongAxes::some({1}, false)}, gradient.indices);
  return {sum_rows({gradient.values, places}, gradient.values->shape),
          apply_symbolic(firsts_only, {ir::AlongAxes::one(0)}, gradient.indices, places)};
}

/// Sums each row into the place that is its index's rank among the distinct ones. The ranks are refined a
/// digit at a time, by marking the digits that follow each prefix; so the work is in proportion to the list.
inline Rows merged_by_ranking(const Rows& gradient, std::int64_t table_rows) {
  constexpr std::int64_t digit_bits = 6, base = 1 << digit_bits;
  const std::int64_t length = gradient.indices->shape[0];
  const auto prefixes = [](Symbol indices, Symbol shift) {
    return ir::op<ir::ShiftRight>(indices + 1, shift);
  };
  const auto refined = [&](Symbol ranks, Symbol indices, Symbol shift, Symbol pairs) {
    const ir::Slot as_rows{1}, as_column{2}, along_rows{3}, along_columns{4};
    const Symbol digits = ir::op<ir::BitwiseAnd>(prefixes(indices, shift), base - 1);
    const Symbol reads =
        scattered(ir::op<ir::Cast>(digits >= 0, ir::DType::i32), ranks * base + digits, pairs);
    const Symbol marks = minimum(ir::op<ir::Reshape>(reads, as_rows), 1),
                 counts = ir::op<ir::Sum>(marks, along_rows);
    const Symbol is_lower = ir::op<ir::Positions>(marks, along_columns, ir::DType::i32) <
                            ir::op<ir::Reshape>(ir::op<ir::Cast>(digits, ir::DType::i32), as_column);
    const Symbol before = gathered(ir::op<ir::Cumsum>(counts, first_axis) - counts, ranks),
                 within = ir::op<ir::Sum>(where(is_lower, gathered(marks, ranks), 0), along_rows);
    return ir::op<ir::Cast>(before + within, ir::DType::i64);
  };
  const auto index_of_each_rank = [](Symbol ranks, Symbol indices) {
    const Symbol reads = scattered(ir::op<ir::Cast>(ranks >= 0, ir::DType::i64), ranks, ranks);
    return ir::op<ir::IntegerDivide>(scattered(indices + 1, ranks, ranks), maximum(reads, 1)) - 1;
  };

  std::int64_t shift = 0;
  while ((table_rows >> shift) >= length) shift += digit_bits;
  const auto shift_now = [&] { return number(ir::DType::i64, ir::to_word(shift)); };
  ValueRef ranks = apply_symbolic(prefixes, {}, gradient.indices, shift_now());
  while ((shift -= digit_bits) >= 0) {
    ranks = apply_symbolic(
        refined,
        {ir::AlongAxes::one(0), {-1, base}, {-1, 1}, ir::AlongAxes::some({1}, false), ir::AlongAxes::one(1)},
        ranks, gradient.indices, shift_now(), portable({length * base}, ir::DType::i32));
  }
  return {sum_rows({gradient.values, ranks}, gradient.values->shape),
          apply_symbolic(index_of_each_rank, {ir::AlongAxes::one(0)}, ranks, gradient.indices)};
}

SINTER_DEFINITION Rows merge_rows(const Rows& gradient, std::int64_t table_rows) {
  const Shape& shape = gradient.values->shape;
  if (table_rows <= shape[0]) {  // The table is the shorter list.
    const auto rows_read = [](Symbol indices, Symbol all) {
      const Symbol reads = scattered(ir::op<ir::Cast>(indices >= 0, ir::DType::i64), indices, all);
      return where(reads > 0, places_in(all), -1);
    };
    return {sum_rows(gradient, with_rows(shape, table_rows)),
            apply_symbolic(rows_read, {ir::AlongAxes::one(0)}, gradient.indices,
                           portable({table_rows}, ir::DType::i64))};
  }
  constexpr std::int64_t most_to_compare = 512;
  return shape[0] <= most_to_compare ? merged_by_comparing(gradient)
                                     : merged_by_ranking(gradient, table_rows);
}

/// All of `table`, with distinct rows replaced. It is fit to be a variable's next value.
inline ValueRef with_rows_replaced(const ValueRef& table, const Rows& rows) {
  const auto replaced = [](Symbol old, Symbol values, Symbol indices, Symbol all) {
    const Symbol source = scattered(where(indices >= 0, places_in(indices) + 1, 0), indices, all) - 1;
    const Symbol is_replaced = ir::op<ir::Reshape>(source >= 0, ir::Slot{1});
    return ir::op<ir::Commit>(where(is_replaced, gathered(values, source), old), old);
  };
  const Shape column = with_rows(ir::Ints::filled(table->shape.rank(), 1), table->shape[0]);
  return apply_symbolic(replaced, {ir::AlongAxes::one(0), column}, table, rows.values, rows.indices,
                        portable({table->shape[0]}, ir::DType::i64));
}

}  // namespace sinter::runtime
