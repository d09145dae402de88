// Joins the gradients of a step's lookups into one list of rows.
#pragma once

#include <sinter/runtime/host_data.hpp>
#include <sinter/runtime/rows/lists.hpp>
#include <sinter/runtime/statement.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sinter::runtime {

/// Computes the values, and replaces each that is a view or a single number by a dense copy.
inline void make_dense(Values& values) {
  const auto compute_all = [&] {
    const auto lock = lock_devices();
    compute(values);
  };
  compute_all();
  for (ValueRef& value : values) {
    if (!cell_of(value).storage.is_dense(value->shape))
      value = apply_untaped(dense_copy_of(*value), {value})[0];
  }
  compute_all();
}

inline std::byte* address_of(const ValueRef& dense) { return cell_of(dense).storage.first(dense->dtype); }

/// A value of this shape that holds the elements of each part in turn, and then `padding`. These are plain
/// copies, so nothing is planned or compiled for the number of parts.
inline ValueRef packed(Values parts, const Shape& shape, double padding) {
  const ir::DType dtype = parts[0]->dtype;
  const Device device = parts[0]->device;
  parts.push_back(filled(shape, dtype, ir::literal_word(dtype, padding), device));
  make_dense(parts);
  ValueRef whole = std::move(parts.back());
  parts.pop_back();

  const auto lock = lock_devices();
  std::byte* next = address_of(whole);
  for (auto part = parts.begin(); part != parts.end();) {
    // Parts that came from one batch lie side by side, and take one copy.
    const Storage& first = cell_of(*part).storage;
    const std::byte* from = address_of(*part);
    std::size_t bytes = 0;
    for (; part != parts.end() && cell_of(*part).storage.block == first.block &&
           address_of(*part) == from + bytes;
         ++part)
      bytes += bytes_of((*part)->shape, dtype);
    state_of(device).backend.copy(next, from, bytes);
    next += bytes;
  }
  return whole;
}

/// The same in a traced function, where the parts are always the same, and fill the shape.
inline ValueRef concatenated(Values parts, const Shape& shape) {
  for (ValueRef& part : parts) {
    const Shape rows = with_rows(shape, part->shape.elements() / with_rows(shape, 1).elements());
    part = apply_symbolic([](Symbol x) { return ir::op<ir::Reshape>(x, ir::Slot{0}); }, {rows}, part);
  }
  return concatenate(std::move(parts), 0, {});
}

/// `parts` are gradients of lookups in a table of this shape, with indices of any shape.
inline Rows join_rows(const std::vector<Rows>& parts, const Shape& table) {
  Values values, indices;
  std::int64_t count = 0;
  for (const Rows& part : parts) {
    if (part.indices->shape.elements() == 0) continue;
    count += part.indices->shape.elements();
    values.push_back(part.values);
    indices.push_back(part.indices);
  }
  if (count == 0) {
    const runtime::Value& like = *parts[0].values;
    return {filled(with_rows(table, 1), like.dtype, 0, like.device),
            filled({1}, ir::DType::i64, ir::literal_word(ir::DType::i64, -1), like.device)};
  }
  if (context.trace != nullptr)
    return {concatenated(std::move(values), with_rows(table, count)),
            concatenated(std::move(indices), {count})};

  // Whatever uses the list is planned for each length, so there are few lengths.
  constexpr std::int64_t shortest = 32;
  const auto length =
      std::max(shortest, static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count))));
  return {packed(std::move(values), with_rows(table, length), 0), packed(std::move(indices), {length}, -1)};
}

}  // namespace sinter::runtime
