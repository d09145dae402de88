// Runs one operation on many sets of inputs at once. All of this needs `lock_devices`.
#pragma once

#include <sinter/jit/partition.hpp>
#include <sinter/runtime/batch/programs.hpp>
#include <sinter/runtime/execution/execute.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// One set of computed inputs, and the node that they are for, if any.
struct Row {
  const ValueRef* inputs;
  Node* node;

  [[nodiscard]] const Cell& operator[](std::size_t slot) const { return cell_of(inputs[slot]); }
};

/// Above this many elements, work outweighs the cost of issuing it, and batching would only take memory.
inline constexpr std::int64_t most_elements_to_batch = 1 << 14;

inline bool is_small(const Operation& operation) {
  return operation.form->widest <= most_elements_to_batch && !operation.form->assigns &&
         !operation.routine->runs_at_once;
}

/// Work that differs in a weight or a large input runs apart: it would have to copy that, and could share no
/// product.
inline std::uint64_t hash_of_shared(std::span<const ValueRef> inputs) {
  std::uint64_t hash = 0;
  for (const ValueRef& input : inputs) {
    if (cell_of(input).is_weight.load(std::memory_order_relaxed) ||
        input->shape.elements() > most_elements_to_batch)
      hash = ir::hash_combine(hash, ir::to_word(input.get()));
  }
  return hash;
}

/// Whether two values can be rows of one table. A number has stride 0 along every axis.
inline bool lie_alike(const Cell& a, const Cell& b) {
  if (a.storage.block && b.storage.block) return a.storage.strides == b.storage.strides;
  const ir::Ints& strides = *(a.storage.block ? a : b).storage.strides;
  return std::all_of(strides.begin(), strides.end(), [](std::int64_t stride) { return stride == 0; });
}

/// The rows of a batch are far apart, and would otherwise be waited for one at a time.
inline void prefetch(std::span<const Row> rows, std::size_t slots) {
  for (const Row& row : rows) {
    __builtin_prefetch(row.inputs);
    if (row.node != nullptr) prefetch_objects(row.node, 1);
  }
  for (const Row& row : rows) {
    for (std::size_t slot = 0; slot < slots; ++slot) prefetch_objects(&row[slot], 1);
    if (row.node != nullptr) row.node->prefetch_outputs();
  }
}

/// Calls `visit` with runs of rows that can share a batch.
template <class Visit>
void for_each_batch(std::span<Row> rows, const Form& form, Visit visit) {
  constexpr std::int64_t most_rows = 1024, most_elements = 1 << 22;
  const auto most =
      static_cast<std::size_t>(std::clamp<std::int64_t>(most_elements / (form.widest + 1), 256, most_rows));
  while (!rows.empty()) {
    const std::span<Row> some = rows.first(std::min(most, rows.size()));
    if (some.size() > 8) prefetch(some, form.inputs.size());
    const auto is_like_first = [&, first = rows[0]](const Row& row) {
      for (std::size_t slot = 0; slot < form.inputs.size(); ++slot) {
        if (row.inputs[slot] != first.inputs[slot] && !lie_alike(row[slot], first[slot])) return false;
      }
      return true;
    };
    const auto end = jit::move_to_front(some.begin(), some.end(), is_like_first);
    visit(std::span(some.begin(), end));
    rows = rows.subspan(static_cast<std::size_t>(end - some.begin()));
  }
}

/// Whether one value can stand for this input in all rows. Integers, such as labels, are equal only by
/// chance, and a plan for each such chance would never stop compiling.
inline bool is_shared(std::span<const Row> rows, std::size_t slot) {
  const Cell& first = rows[0][slot];
  return std::all_of(rows.begin(), rows.end(), [&](const Row& row) {
    const Cell& other = row[slot];
    return &other == &first || (!first.storage.block && !other.storage.block &&
                                ir::is_floating(first.dtype) && first.storage.fill == other.storage.fill);
  });
}

/// The results for all rows, along a first axis or summed. Nothing if the device runs no kernels.
inline std::optional<Storages> execute_batch(const Work& like, std::span<const Row> rows, bool sums) {
  if (like.device.kind() == Device::Kind::reference) return std::nullopt;
  const std::size_t slots = like.form->inputs.size();
  ir::Flags varies;
  for (std::size_t slot = 0; slot < slots; ++slot) varies.push_back(sums || !is_shared(rows, slot));
  const std::int64_t size = padded_size(rows.size());
  Work work{batched(like, varies, size, sums), {}, like.device, like.modes, like.at};
  work.inputs.reserve(work.form->inputs.size());
  for (int slot = 0; slot < varies.size(); ++slot)
    work.inputs.push_back(varies[slot] ? nullptr : rows[0].inputs[slot]);

  // One upload holds, for each input that varies, the indices and then the rows that are only numbers.
  const auto tables = std::count(varies.begin(), varies.end(), true);
  if (tables == 0) return execute_kernels(work);
  Backend& backend = state_of(like.device).backend;
  List<ir::Word> words(static_cast<std::size_t>(2 * tables * size));
  const auto block = make_ref<Block>(backend, 16 * tables * size);
  const ir::Word base = ir::to_word(block->data());
  const SharedAxes list_shape(Shape{size}), list_strides(ir::Ints{1});
  ir::Word* indices = words.data();
  for (std::size_t slot = 0; slot < slots; ++slot) {
    if (!varies[static_cast<int>(slot)]) continue;
    const Cell& first = rows[0][slot];
    const std::int64_t start = indices - words.data(), element = ir::size_of(first.dtype);
    const int shift = std::countr_zero(static_cast<std::uint64_t>(element));
    for (std::int64_t i = 0; i < size; ++i) {
      const Storage& storage = rows[std::min(static_cast<std::size_t>(i), rows.size() - 1)][slot].storage;
      indices[size + i] = storage.fill;
      const ir::Word origin = storage.block ? ir::to_word(storage.block->data())
                                            : base + 8 * static_cast<ir::Word>(start + size + i);
      indices[i] =
          static_cast<ir::Word>((static_cast<std::int64_t>(base - origin) >> shift) - storage.offset);
    }
    indices += 2 * size;

    ir::Layout table{0, {-1}};
    table.strides.append(first.storage.block ? ir::Ints(*first.storage.strides)
                                             : ir::Ints::filled(first.shape.rank(), 0));
    work.inputs[slot] = computed(table_shape(first.shape), first.dtype, like.device, {block, table});
    work.inputs.push_back(computed(list_shape, ir::DType::i64, like.device, {block, start, list_strides}));
  }
  if (sums) work.inputs.push_back(portable({}, ir::DType::i32, rows.size()));
  backend.upload(block->data(), words.data(), 8 * words.size());
  return execute_kernels(work);
}

/// The rows of a value that has a first axis.
class RowsOf {
 public:
  explicit RowsOf(Storage all) : first_(std::move(all)) {
    if (!first_.block) return;
    const ir::Ints& strides = *first_.strides;
    step_ = strides[0];
    first_.strides = SharedAxes(strides.part(1, strides.size()));
  }

  Storage operator[](std::int64_t index) const {
    Storage row = first_;
    row.offset += index * step_;
    return row;
  }

 private:
  Storage first_;
  std::int64_t step_ = 0;
};

/// Runs work that is `like` this but for its inputs. Calls `deliver(row, storage_of)` for each row, where
/// `storage_of(i)` is its output i.
template <class Deliver>
void run_together(Work like, std::span<Row> rows, const Deliver& deliver) {
  for_each_batch(rows, *like.form, [&](std::span<const Row> batch) {
    auto results = batch.size() > 1 ? execute_batch(like, batch, false) : std::nullopt;
    if (!results) {
      for (const Row& row : batch) {
        like.inputs.assign(row.inputs, row.inputs + like.form->inputs.size());
        Storages own = execute(like);
        deliver(row, [&](std::size_t output) { return std::move(own[output]); });
      }
      return;
    }
    List<RowsOf> outputs;
    outputs.reserve(results->size());
    for (Storage& result : *results) outputs.emplace_back(std::move(result));
    for (std::int64_t index = 0; const Row& row : batch) {
      deliver(row, [&](std::size_t output) { return outputs[output][index]; });
      ++index;
    }
  });
}

/// The result of a node that sums its operation over many sets of inputs.
inline Storage execute_sum(Node& node) {
  const std::size_t slots = node.form->inputs.size();
  List<Row> rows;
  rows.reserve(node.inputs.size() / slots);
  for (std::size_t i = 0; i < node.inputs.size(); i += slots) rows.push_back({&node.inputs[i], nullptr});

  ValueRef total;
  const auto add = [&](Storages results) {
    ValueRef part = computed(node.form->shared_outputs[0], node.routine->output_type(0), node.device,
                             std::move(results[0]));
    if (total) {
      Work both{addition_of(*part), {}, node.device, node.modes, node.at};
      both.inputs.push_back(std::move(total));
      both.inputs.push_back(part);
      cell_of(part).storage = std::move(execute(both)[0]);
    }
    total = std::move(part);
  };
  for_each_batch(rows, *node.form, [&](std::span<const Row> batch) {
    if (auto results = execute_batch(node, batch, true)) return add(std::move(*results));
    for (const Row& row : batch)
      add(execute({node, {row.inputs, row.inputs + slots}, node.device, node.modes, node.at}));
  });
  return cell_of(total).storage;
}

inline void run_alone(Node& node) {
  node.finish_with(node.sums ? Storages{execute_sum(node)} : execute(node));
}

}  // namespace sinter::runtime
