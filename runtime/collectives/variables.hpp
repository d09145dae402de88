// Variables across a job: those of which each rank has a copy, and tables of which each has some rows.
#pragma once

#include <sinter/runtime/collectives/communicate.hpp>
#include <sinter/runtime/variable.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace sinter::runtime {

inline void forbid_tracing_of_copies() {
  if (context.trace == nullptr) return;
  throw TraceError(
      "compile: variables cannot be synchronised, saved or loaded inside a compiled function. Do that before "
      "or after calling it.");
}

SINTER_DEFINITION void replicate(const std::vector<std::string>& names,
                                 const std::vector<VariableRef>& variables) {
  forbid_tracing_of_copies();
  const Membership& member = membership();
  if (member.is_confined && default_device() == Device::cpu()) {
    ir::warn_once(
        "binding",
        "mpirun has bound the ranks to at most half of this host's cores. To use all, pass it --bind-to "
        "none; to silence this, set SINTER_THREADS.");
  }
  Values values;
  std::string deeds;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const ValueRef& value = variables[i]->value;
    values.push_back(value);
    const std::int64_t rows = variables[i]->sharded_rows;
    deeds +=
        ir::text("synchronises \"", names[i], "\" as ", rows > 0 ? "sharded " : "", ir::name_of(value->dtype),
                 ' ', rows > 0 ? with_rows(value->shape, rows) : value->shape, '\n');
  }
  evaluate(values);  // A rank that has met a bad index says so before anything is copied or saved.
  values.clear();
  exchange_words(deeds, "");

  std::set<const Variable*> seen;
  for (const VariableRef& variable : variables) {
    const ValueRef own = variable->value;
    const bool travels = member.ranks > 1 && variable->sharded_rows == 0 && own->shape.elements() > 0;
    if (travels && seen.insert(variable.get()).second) {
      const ValueRef first = communicate(own, {ir::Collective::Kind::broadcast});
      // Writing an optimizer's setting makes it trace again.
      const bool is_needless =
          member.rank == 0 || (variable->after_write && elements_of(first) == elements_of(own));
      if (!is_needless) write(variable, detach(first));
    }
    variable->is_synchronized = true;
  }
}

SINTER_DEFINITION Shape shape_of_shard(const Shape& table) {
  const int ranks = membership().ranks;
  return with_rows(table, (table[0] + ranks - 1) / ranks + 1);
}

// Every rank answers for all the indices, with zeros where it is not the owner, and the answers are summed.
// So no shape depends on the data. Those lookups read the spare row, and so give no real one a gradient.
SINTER_DEFINITION ValueRef look_up_shards(const ValueRef& shard, const ValueRef& indices) {
  const std::int64_t count = indices->shape.elements(), longest = largest_on_any_rank({count})[0];
  const Membership& member = membership();
  Shape shape = indices->shape;
  shape.push_back(shard->shape[1]);
  if (longest == 0) return filled(shape, shard->dtype, 0, shard->device);

  const auto answer = [](Symbol rows, Symbol asked, Symbol rank, Symbol ranks, Symbol spare) {
    const Symbol place = ir::op<ir::FloorDivide>(asked, ranks);
    const Symbol is_own = (asked >= 0) & (place * ranks + rank == asked);
    const Symbol found = ir::op<ir::Gather>(rows, where(is_own, place, spare), first_axis);
    return where(ir::op<ir::Reshape>(is_own, ir::Slot{1}), found, 0);
  };
  const ValueRef answers = apply_symbolic(answer, {ir::AlongAxes::one(0), {member.ranks, longest, 1}}, shard,
                                          gather_indices(indices, longest), integer(member.rank),
                                          integer(member.ranks), integer(shard->shape[0] - 1));
  const auto own_part = [](Symbol rows) {
    return ir::op<ir::Reshape>(ir::op<ir::Slice>(rows, ir::Slot{0}), ir::Slot{1});
  };
  return apply_symbolic(own_part, {{0, 0, count, 1}, shape},
                        communicate(answers, {ir::Collective::Kind::reduce_scatter}));
}

/// Moves a sharded table's bytes between the hosts in pieces, so that no rank need hold more than its shard.
class ShardPieces {
 public:
  explicit ShardPieces(const Variable& shard)
      : rows_(static_cast<std::size_t>(shard.sharded_rows)),
        row_bytes_(bytes_of(with_rows(shard.value->shape, 1), shard.value->dtype)),
        own_(elements_of(shard.value)) {}

  /// The whole table, if it `is_wanted`.
  std::vector<std::byte> collect(bool is_wanted) const {
    std::vector<std::byte> table(is_wanted ? rows_ * row_bytes_ : 0);
    for_each_piece([&](std::size_t first, std::size_t count) {
      const auto all = send(&own_[first * row_bytes_], count, ir::Collective::Kind::all_gather);
      const std::size_t end = is_wanted ? std::min(rows_, (first + count) * ranks_) : 0;
      for (std::size_t row = first * ranks_; row < end; ++row) {
        const std::size_t place = row % ranks_ * count + row / ranks_ - first;
        std::memcpy(&table[row * row_bytes_], &all[place * row_bytes_], row_bytes_);
      }
    });
    return table;
  }

  /// This rank's shard, with its rows taken from rank 0's `table`.
  const std::vector<std::byte>& deal_out(const std::vector<std::byte>& table) {
    for_each_piece([&](std::size_t first, std::size_t count) {
      const std::size_t begin = first * ranks_, rows = std::min(rows_ - begin, count * ranks_);
      const auto piece =
          send(table.empty() ? nullptr : &table[begin * row_bytes_], rows, ir::Collective::Kind::broadcast);
      for (auto row = static_cast<std::size_t>(membership().rank); row < rows; row += ranks_)
        std::memcpy(&own_[(first + row / ranks_) * row_bytes_], &piece[row * row_bytes_], row_bytes_);
    });
    return own_;
  }

 private:
  /// Calls `move(first, count)` for ranges of a shard's rows.
  void for_each_piece(const std::function<void(std::size_t, std::size_t)>& move) const {
    constexpr std::size_t piece_bytes = std::size_t{16} << 20;
    const std::size_t each = (rows_ + ranks_ - 1) / ranks_, step = piece_bytes / (row_bytes_ * ranks_) + 1;
    for (std::size_t first = 0; first < each; first += step) move(first, std::min(step, each - first));
  }

  /// Null `rows` are zeros.
  std::vector<std::byte> send(const std::byte* rows, std::size_t count, ir::Collective::Kind kind) const {
    std::vector<std::byte> bytes(count * row_bytes_);
    if (rows != nullptr) std::copy_n(rows, bytes.size(), bytes.begin());
    if (ranks_ == 1) return bytes;
    return elements_of(
        communicate(upload({std::ssize(bytes)}, ir::DType::u8, bytes.data(), Device::cpu()), {kind}));
  }

  std::size_t ranks_ = static_cast<std::size_t>(membership().ranks);
  std::size_t rows_, row_bytes_;
  std::vector<std::byte> own_;
};

SINTER_DEFINITION ValueRef collect_shards(const VariableRef& shard, bool is_wanted) {
  forbid_tracing_of_copies();
  const std::vector<std::byte> table = ShardPieces(*shard).collect(is_wanted);
  if (!is_wanted) return nullptr;
  return upload(with_rows(shard->value->shape, shard->sharded_rows), shard->value->dtype, table.data(),
                Device::cpu());
}

SINTER_DEFINITION void deal_out_shards(const VariableRef& shard, const ValueRef& table) {
  forbid_tracing_of_copies();
  const ValueRef old = shard->value;
  ShardPieces pieces(*shard);
  const auto& own = pieces.deal_out(membership().rank == 0 ? elements_of(table) : std::vector<std::byte>());
  write(shard, upload(old->shape, old->dtype, own.data(), old->device));
}

}  // namespace sinter::runtime
