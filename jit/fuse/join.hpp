// Whether two kernels can be one, and that kernel.
//
// There is one rule and no list of patterns: both must run over a common domain, and the second may read
// what the first stores only at the very point where it is stored. A reduction's result has stride 0 along
// the reduced axes, so its consumers meet the rule for a whole row.
#pragma once

#include <sinter/jit/kernel.hpp>

#include <optional>

namespace sinter::jit {

/// The coarsest shape that splits the axes of both, which have the same number of elements.
inline std::optional<Shape> common_refinement(const Shape& a, const Shape& b) {
  Shape fine;
  std::int64_t left_of_a = 1, left_of_b = 1;
  for (int i = 0, j = 0; left_of_a > 1 || i < a.rank();) {
    if (left_of_a == 1) left_of_a = a[i++];
    if (left_of_b == 1) left_of_b = b[j++];
    const std::int64_t extent = std::min(left_of_a, left_of_b);
    if (left_of_a % extent != 0 || left_of_b % extent != 0) return std::nullopt;
    fine.push_back(extent);
    left_of_a /= extent;
    left_of_b /= extent;
  }
  return fine;
}

/// Splits the axes of `kernel` into those of `fine`, leaving out the reduced ones if `kept_only`.
inline void subdivide(Kernel& kernel, const Shape& fine, bool kept_only) {
  Shape domain;
  ir::AxisSet reduced;
  for (int axis = 0, next = 0; axis < kernel.domain.rank(); ++axis) {
    const bool is_reduced = kernel.reduced.contains(axis);
    for (std::int64_t left = kernel.domain[axis]; left > 1; left /= domain.back()) {
      if (is_reduced) reduced.insert(domain.rank());
      domain.push_back(is_reduced && kept_only ? left : fine[next++]);
    }
  }
  kernel.reshape(domain);
  kernel.reduced = reduced;
}

/// Brings a kernel without reductions to the domain of `other`, to run once per row of it.
inline bool align_with_rows(Kernel& kernel, Kernel& other) {
  const Shape rows = other.reduced.remove(other.domain);
  if (!kernel.reduced.empty() || kernel.domain.elements() != rows.elements()) return false;
  const std::optional<Shape> fine = common_refinement(rows, kernel.domain);
  if (!fine) return false;
  subdivide(other, *fine, true);
  kernel.reshape(other.reduced.collapse(other.domain));
  kernel.domain = other.domain;
  kernel.reduced = other.reduced;
  return true;
}

/// Turns a kernel that only stores sums along its next-to-last axis into one that can ride along with `rows`,
/// which reduces the last. This is how the gradients of a norm's weights share the pass of its input's.
inline bool sum_columns_beside(Kernel& kernel, const Kernel& rows) {
  const int last = kernel.domain.rank() - 1;
  if (kernel.reduced != ir::AxisSet::of(last - 1) || rows.reduced != ir::AxisSet::of(last)) return false;
  Kernel rider = kernel;
  for (int i = 0; i < rider.body.outputs.size(); ++i) {
    Store& store = rider.stores[static_cast<std::size_t>(i)];
    int& output = rider.body.outputs[i];
    if (store.access.layout.strides[last - 1] != 0) continue;
    if (!rider.body[output].is<ir::Sum>() || store.kind != Store::Kind::plain) return false;
    output = rider.body[output].operands[0];
    store.kind = Store::Kind::column_sum;
  }
  rider.body = ir::prune(rider.body, rider.body.outputs);
  if (rider.any_instruction(
          [](const ir::Instruction& next) { return ir::info(next.op).kind == ir::Kind::reduce; }))
    return false;
  rider.reduced = rows.reduced;
  kernel = std::move(rider);
  return true;
}

/// Column sums make one thread, or one team, walk a run of rows. There must be runs enough to go round, and
/// a row of sums must fit on the chip.
inline bool can_sum_columns(const Kernel& kernel, const Target& target) {
  const int last = kernel.domain.rank() - 1;
  const auto spans_one_axis = [&](const Store& store) {
    const ir::Ints& strides = store.access.layout.strides;
    return store.kind != Store::Kind::column_sum || (strides[last] == 1 && strides[last - 1] == 0 &&
                                                     std::count(strides.begin(), strides.end(), 0) == 1);
  };
  const Pieces pieces = kernel.pieces();
  return last >= (pieces ? 1 : 2) && kernel.reduced == ir::AxisSet::of(last) &&
         std::all_of(kernel.stores.begin(), kernel.stores.end(), spans_one_axis) &&
         kernel.domain[last] <= 4096 &&
         2 * kernel.domain.elements() / (pieces ? pieces.size : kernel.domain[last - 1]) >=
             target.busy_elements();
}

/// A kernel that is to be cut must keep its first axis whole, and have nothing else that spans it.
inline bool can_be_cut(const Kernel& kernel) {
  const Pieces pieces = kernel.pieces();
  return !pieces || (kernel.domain[0] == pieces.length &&
                     std::all_of(kernel.stores.begin(), kernel.stores.end(), [&](const Store& store) {
                       return store.access.layout.strides[0] != 0 || store.pieces == pieces;
                     }));
}

/// Rewrites two coalesced kernels over one domain, if they have one.
inline bool align(Kernel& a, Kernel& b) {
  if (a.domain.elements() != b.domain.elements()) return align_with_rows(a, b) || align_with_rows(b, a);
  const std::optional<Shape> fine = common_refinement(a.domain, b.domain);
  if (!fine) return false;
  subdivide(a, *fine, false);
  subdivide(b, *fine, false);
  if (a.reduced.empty()) a.reduced = b.reduced;
  if (b.reduced.empty()) b.reduced = a.reduced;
  return a.reduced == b.reduced || sum_columns_beside(a, b) || sum_columns_beside(b, a);
}

/// Whether `second` takes nothing from `first` but values that `first` has in hand at the same point.
inline bool reads_only_in_place(const Kernel& first, const Kernel& second) {
  const auto stores = [&](auto matches) {
    return std::any_of(first.stores.begin(), first.stores.end(), matches);
  };
  for (const ir::Instruction& instruction : second.body.instructions) {
    if (!is_load(instruction)) continue;
    const Access& load = second.load_of(instruction);
    if (!stores([&](const Store& store) { return load.is_in(store.access.buffer); })) continue;
    if (instruction.is<ir::Gather>() || !stores([&](const Store& store) {
          return store.access == load && store.kind != Store::Kind::column_sum;
        }))
      return false;
  }
  return std::none_of(second.stores.begin(), second.stores.end(), [&](const Store& own) {
    return own.kind == Store::Kind::over_zeros && stores([&](const Store& store) {
             return store.kind == Store::Kind::plain && store.access.buffer == own.access.buffer;
           });
  });
}

/// One kernel in the place of two, or else what stands in the way.
struct Joint {
  const char* obstacle = nullptr;
  Kernel kernel{};
};

/// `first` must not depend on `second`. Only stores to buffers that are `still_needed` are kept.
template <class StillNeeded>
Joint join(Kernel first, Kernel second, const Target& target, StillNeeded still_needed) {
  if (first.scatters() || second.scatters()) return {"one of them stores by index"};
  if (first.copies() || second.copies()) return {"one of them is a copy, which is left out when it can be"};
  if (!align(first, second)) {
    const bool both_reduce = !first.reduced.empty() && !second.reduced.empty();
    return {both_reduce && first.domain.elements() == second.domain.elements()
                ? "they reduce along different axes"
                : "they loop over shapes that do not match"};
  }
  if (!reads_only_in_place(first, second))
    return {"the later one needs elements other than the one that has just been made"};

  KernelBuilder builder;
  ir::Ids values = builder.include(first);
  values.append(builder.include(second, [&](const Access& load) {
    for (std::size_t i = 0; i < first.stores.size(); ++i) {
      if (first.stores[i].access == load) return values[static_cast<int>(i)];
    }
    return none;
  }));

  first.stores.insert(first.stores.end(), second.stores.begin(), second.stores.end());
  ir::Ids outputs;
  std::vector<Store> stores;
  for (std::size_t i = 0; i < first.stores.size(); ++i) {
    if (!still_needed(first.stores[i].access.buffer)) continue;
    outputs.push_back(values[static_cast<int>(i)]);
    stores.push_back(first.stores[i]);
  }
  Kernel joined = builder.finish(first.domain, outputs);
  joined.reduced = first.reduced;
  joined.stores = std::move(stores);
  joined.coalesce();

  const bool races_on_status = joined.has<ir::CheckIndex>() && joined.any_access([](const Access& access) {
    return access.is_in(status_buffer);
  });
  if (races_on_status) return {"all indices must be checked before a variable is written"};
  if (!kernel_budget.admits(joined))
    return {"together they have too many instructions, streams or parameters"};
  if (joined.sums_columns() && !can_sum_columns(joined, target))
    return {"one sums columns and the other rows, which at this shape is faster in two passes"};
  if (!can_be_cut(joined))
    return {"a long reduction is cut into pieces, and the other cannot be cut with it"};
  return {nullptr, std::move(joined)};
}

}  // namespace sinter::jit
