// The runtime's face for tables of which a step touches only some rows.
#pragma once

#include <sinter/runtime/api.hpp>

#include <cstdint>
#include <vector>

namespace sinter::runtime {

/// Some rows of a table: `values[i]` belongs to row `indices[i]`. An index of -1 is padding. With null
/// `indices`, `values` is the whole table.
struct Rows {
  ValueRef values{}, indices{};
};

/// Asks that the gradients of lookups in what the tape watches so far be kept as rows.
void keep_rows(Tape& tape);
/// As `backward`, from a scalar, and only once for a tape. Where only lookups have read a table, its gradient
/// is a list of rows, in which indices may repeat and padding is zeros.
std::vector<Rows> backward_to_rows(Tape& tape, const ValueRef& loss);

/// The same gradient with each index only once, at a cost that hardly grows with `table_rows`.
Rows merge_rows(const Rows& gradient, std::int64_t table_rows);
/// The gradient as a whole table of this shape.
ValueRef sum_rows(const Rows& gradient, const Shape& table);

/// Padding reads row 0.
ValueRef read_rows(const ValueRef& table, const ValueRef& indices);
/// Replaces distinct rows, in place unless something else holds the variable's value. Like any write, it does
/// nothing while the device has a fault on record.
void write_rows(const VariableRef& variable, const Rows& rows);

}  // namespace sinter::runtime
