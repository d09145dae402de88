// Arithmetic on lists of rows.
#pragma once

#include <sinter/runtime/rows/api.hpp>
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

/// For each index, the first place in the list that holds the same.
inline ValueRef first_places(const ValueRef& list) {
  const auto by_comparing = [](Symbol indices) {
    const Symbol is_same = ir::op<ir::Reshape>(indices, ir::Slot{1}) == indices;
    return ir::op<ir::Min>(where(is_same, places_in(indices), ir::op<ir::Count>(indices, first_axis)),
                           ir::Slot{2});
  };
  const auto by_sorting = [](Symbol indices) {
    const Symbol order = ir::op<ir::ArgSort>(indices, first_axis), sorted = gathered(indices, order);
    const Symbol place = places_in(indices), before = gathered(sorted, place - 1);
    const Symbol begins_run = (place == 0) | ir::op<ir::NotEqual>(sorted, before);
    const Symbol run = ir::op<ir::Cumsum>(ir::op<ir::Cast>(begins_run, ir::DType::i64), first_axis) - 1;
    const Symbol first_of_run = scattered(where(begins_run, order, 0), run, indices);
    return scattered(gathered(first_of_run, run), order, indices);
  };
  // Comparing all pairs is one launch, where a sorting network is dozens.
  constexpr std::int64_t most_to_compare = 1024;
  if (list->shape[0] > most_to_compare) return apply_symbolic(by_sorting, {ir::AlongAxes::one(0)}, list);
  return apply_symbolic(by_comparing, {ir::AlongAxes::one(0), {-1, 1}, ir::AlongAxes::some({1}, false)},
                        list);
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
  const ValueRef places = first_places(gradient.indices);
  const auto firsts_only = [](Symbol indices, Symbol first) {
    return where(first == places_in(indices), indices, -1);
  };
  return {sum_rows({gradient.values, places}, shape),
          apply_symbolic(firsts_only, {ir::AlongAxes::one(0)}, gradient.indices, places)};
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
