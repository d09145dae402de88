// Graph to stages. Elementwise ops, views and gathers are inlined into whatever uses them; each value
// that must be stored gets a stage and a buffer. The fuser then joins stages and drops most buffers again.
#pragma once

#include <sinter/jit/kernel.hpp>
#include <sinter/jit/stage/attention.hpp>
#include <sinter/jit/stage/indexing.hpp>
#include <sinter/jit/stage/usage.hpp>

#include <span>
#include <utility>
#include <vector>

namespace sinter::jit {

struct Staged {
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;  ///< Writers come before readers.
  std::vector<Result> results;
};

/// How a library can read a batch of matrices with these strides, if it can.
inline std::optional<Gemm::Operand> as_gemm_operand(const Shape& shape, const ir::Ints& strides) {
  if (strides[0] < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const int along = transposed ? 1 : 2, across = transposed ? 2 : 1;
    const std::int64_t leading = shape[across] == 1 ? shape[along] : strides[across];
    if ((shape[along] == 1 || strides[along] == 1) && leading >= shape[along]) {
      return Gemm::Operand{transposed, leading, strides[0]};
    }
  }
  return std::nullopt;
}

class Staging {
 public:
  Staging(const Graph& graph, std::span<const InputSpec> inputs, const Target& target)
      : graph_(graph),
        inputs_(inputs),
        target_(target),
        usage_(analyse_usage(graph)),
        values_(usage_.size()) {
    staged_.buffers.push_back({.role = Buffer::Role::given, .donors = {}});
    for (const InputSpec& input : inputs) {
      staged_.buffers.push_back({.role = Buffer::Role::given, .is_aligned = input.is_aligned, .donors = {}});
    }
  }

  Staged run() && {
    for (int id = 0; id < graph_.size(); ++id) {
      if (usage(id).users == 0) continue;
      origin_ = graph_[id].origin;
      value(id) = build(id);
      if (const char* cause = cause_to_store(id)) store(id, cause);
    }
    for (const int output : graph_.outputs) staged_.results.push_back(result_of(output));
    return std::move(staged_);
  }

 private:
  using Kind = Node::Kind;

  Kernel& value(int id) { return values_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const Usage& usage(int id) const { return usage_[static_cast<std::size_t>(id)]; }

  static Kernel loaded(const Shape& shape, const Access& access) {
    KernelBuilder builder;
    return builder.finish(shape, {builder.load(access).id});
  }

  static Kernel constant(const Shape& shape, double number, DType dtype) {
    KernelBuilder builder;
    return builder.finish(shape, {builder.body.constant(number, dtype).id});
  }

  static bool is_only(const Kernel& value, Access::Kind kind) {
    return value.body.size() == 1 && !value.loads.empty() && value.loads[0].kind == kind;
  }

  static bool is_costly(const Kernel& value) {
    return value.any_instruction(
        [](const ir::Instruction& instruction) { return ir::info(instruction.op).is_costly; });
  }

  /// Whether recomputing it moves no more memory than loading it would, and takes few operations.
  static bool is_cheap(const Kernel& value) {
    const auto streams = std::count_if(value.loads.begin(), value.loads.end(), [&](const Access& load) {
      return load.kind == Access::Kind::memory &&
             load.layout.footprint(value.domain) == value.domain.elements();
    });
    return streams <= 1 && value.body.size() <= 20 && !is_costly(value);
  }

  /// Null if it is better inlined.
  const char* cause_to_store(int id) {
    const Kernel& own = value(id);
    if (graph_[id].is_view() || own.body.size() == 1) return nullptr;
    if (usage(id).in_memory != nullptr) return usage(id).in_memory;
    if (usage(id).shared && !is_cheap(own))
      return "it has several users, and is too costly to compute for each";
    return inlining_budget.admits(own) ? nullptr : "its formula is too large to inline";
  }

  Access allocate(const Shape& shape, DType dtype, const char* cause) {
    staged_.buffers.push_back({.bytes = shape.elements() * ir::size_of(dtype), .donors = {}, .cause = cause});
    return {Access::Kind::memory, dtype, static_cast<int>(staged_.buffers.size()) - 1,
            ir::Layout::dense(shape)};
  }

  void emit(Kernel kernel, const Store& store) {
    kernel.stores = {store};
    kernel.coalesce();
    add({std::move(kernel), std::nullopt});
  }

  void add(Stage stage) {
    stage.origin = origin_;
    staged_.stages.push_back(std::move(stage));
  }

  /// Gives a value a dense buffer, from which its later users load it.
  const Access& store(int id, const char* cause, int replaces = none) {
    const Access place = allocate(graph_[id].shape, graph_[id].dtype, cause);
    emit(std::exchange(value(id), loaded(graph_[id].shape, place)), {place, Store::Kind::plain, replaces});
    return value(id).loads[0];
  }

  const Access& in_memory(int id, const char* cause) {
    return is_only(value(id), Access::Kind::memory) ? value(id).loads[0] : store(id, cause);
  }

  Result result_of(int id) {
    origin_ = graph_[id].origin;
    const Kernel& own = value(id);
    if (is_only(own, Access::Kind::number)) return {none, {}, own.loads[0].number};
    if (own.body.size() == 1 && own.loads.empty()) {
      return {none, {}, Argument::literal(ir::literal_word(own.body[0].dtype, own.body[0].constant))};
    }
    const Access& access = in_memory(id, "it is a result");
    Buffer& buffer = staged_.buffers[static_cast<std::size_t>(access.buffer)];
    if (buffer.role == Buffer::Role::temporary) buffer.role = Buffer::Role::result;
    return {access.buffer, access.layout, {}};
  }

  Kernel build(int id) {
    const Node& node = graph_[id];
    switch (node.kind) {
      case Kind::input: {
        const ir::Layout layout{0, inputs_[static_cast<std::size_t>(node.index)].strides};
        return loaded(node.shape, {Access::Kind::memory, node.dtype, buffer_of_input(node.index), layout});
      }
      case Kind::number:
        return loaded({}, {Access::Kind::number, node.dtype, none, {}, 0, node.number, id});
      case Kind::constant:
        return constant({}, node.constant, node.dtype);
      case Kind::positions:
        return loaded(node.shape, {Access::Kind::position, node.dtype, none, ir::Layout::dense(node.shape)});
      case Kind::elementwise:
        return apply(node);
      case Kind::commit:
        return commit(id);
      case Kind::window:
        return window(node);
      case Kind::reshape:
        return reshape(node);
      case Kind::afresh:
        return afresh(id);
      case Kind::reduce:
        return reduce(node);
      case Kind::product:
        return product(id);
      case Kind::convolution:
        return convolution(node);
      case Kind::attention:
        return attention(node);
      case Kind::result:
        return loaded(node.shape,
                      staged_.stages.back().kernel.stores[static_cast<std::size_t>(node.index)].access);
      case Kind::gather:
        return gather(node);
      case Kind::scatter:
        return scatter(node);
      case Kind::put:
        return put(id);
      case Kind::collective:
        return collective(node);
      case Kind::assemble:
        break;
    }
    return assemble(node);
  }

  /// The node's op, applied to its operands' values.
  Kernel apply(const Node& node) {
    const Kernel& first = value(node.operands[0]);
    if (node.op == ir::id_of<ir::Cast> && node.dtype == DType::i32 &&
        is_only(first, Access::Kind::position)) {
      Access narrow = first.loads[0];  // Counting in 32 bits takes half the registers.
      narrow.dtype = node.dtype;
      return loaded(node.shape, narrow);
    }
    KernelBuilder builder;
    ir::Instruction instruction{.op = node.op, .dtype = node.dtype, .origin = node.origin};
    for (int i = 0; i < node.operands.size(); ++i)
      instruction.operands[i] = builder.include(value(node.operands[i]))[0];
    return builder.finish(graph_[node.operands[0]].shape, {builder.body.append(instruction).id});
  }

  static Symbol load_status(KernelBuilder& builder, const Shape& domain) {
    return builder.load(
        {Access::Kind::memory, DType::i32, status_buffer, {0, ir::Ints::filled(domain.rank(), 0)}});
  }

  Kernel commit(int id) {
    const Node& node = graph_[id];
    const int now = node.operands[0], old = node.operands[1];
    if (usage(id).edits_variable) return value(now);  // Each put has looked at the status.
    if (value(now).has<ir::CheckIndex>())
      store(now, "its indices must all be checked before a variable is written");
    KernelBuilder builder;
    const Symbol faulted = load_status(builder, node.shape);
    const Symbol if_faulted = builder.body.symbol(builder.include(value(old))[0]);
    const Symbol otherwise = builder.body.symbol(builder.include(value(now))[0]);
    value(id) = builder.finish(node.shape, {where(faulted != 0, if_faulted, otherwise).id});
    return loaded(node.shape,
                  store(id, "it is a variable's new value",
                        is_only(value(old), Access::Kind::memory) ? value(old).loads[0].buffer : none));
  }

  Kernel window(const Node& node) {
    constexpr std::int64_t worth_a_launch = 1 << 15;
    const int x = node.operands[0];
    const bool repeats = node.shape.elements() > graph_[x].shape.elements();
    // Doubles would halve the lanes of the whole kernel, so they are worth a launch at any size.
    const bool hides_doubles = node.dtype == DType::f32 && value(x).has_doubles();
    if (repeats && hides_doubles) {
      store(x, "it is broadcast, and its doubles would slow the larger kernel");
    } else if (repeats && node.shape.elements() >= worth_a_launch && is_costly(value(x))) {
      store(x, "it is broadcast, and too costly to compute for each copy");
    }
    Kernel viewed = value(x);
    viewed.view(node.windows[0]);
    return viewed;
  }

  Kernel reshape(const Node& node) {
    Kernel reshaped = value(node.operands[0]);
    if (reshaped.reshape(node.shape)) return reshaped;
    Access dense = store(node.operands[0], "it is reshaped in a way that strides cannot express");
    dense.layout = ir::Layout::dense(node.shape);
    return loaded(node.shape, dense);
  }

  Kernel afresh(int id) {
    Kernel fresh = value(graph_[id].operands[0]);
    for (Access& load : fresh.loads) load.is_reread = load.kind == Access::Kind::memory;
    return fresh;
  }

  Kernel reduce(const Node& node) {
    Kernel kernel = apply(node);
    kernel.reduced = node.axes;
    const Access place =
        allocate(node.shape, node.dtype,
                 node.index > 0 ? "a long reduction is done in pieces" : "a reduction makes it");
    Store result{place};
    if (node.index > 0) {
      result.pieces = {kernel.domain[0], node.index};
      result.access.layout.strides[0] = 0;
    }
    emit(std::move(kernel), result);
    return loaded(node.shape, place);
  }

  Kernel product(int id) {
    const Node& node = graph_[id];
    // A product that is only used transposed, as the gradient of a layer's weight is, is computed that way.
    const bool swapped = is_only_transposed(id);
    Gemm gemm{node.dtype, node.shape[0], node.shape[1], node.shape[2], graph_[node.operands[0]].shape[2], {},
              {}};
    gemm.numerics = target_.numerics();
    Stage stage;
    for (const int x : {node.operands[swapped ? 1 : 0], node.operands[swapped ? 0 : 1]}) {
      const Shape& shape = graph_[x].shape;
      if (!as_gemm_operand(shape, in_memory(x, "a matrix product reads it").layout.strides))
        store(x, "a matrix product needs it in rows or in columns");
      const ir::Window window = swapped ? ir::Window::transposition(shape) : ir::Window::whole(shape);
      const Access& access = value(x).loads[0];
      (stage.kernel.loads.empty() ? gemm.a : gemm.b) =
          *as_gemm_operand(window.shape, access.layout.through(window).strides);
      stage.kernel.loads.push_back(access);
    }
    if (swapped) std::swap(gemm.m, gemm.n);
    const Shape stored{node.shape[0], gemm.m, gemm.n};
    Access place = allocate(stored, node.dtype, "a matrix product makes it");
    stage.kernel.stores = {{place}};
    stage.call = gemm;
    add(std::move(stage));
    if (swapped) place.layout = place.layout.through(ir::Window::transposition(stored));
    return loaded(node.shape, place);
  }

  [[nodiscard]] bool is_only_transposed(int id) const {
    const Shape& shape = graph_[id].shape;
    while (usage(id).users == 1 && usage(id).last_user != none) {
      const Shape& from = graph_[id].shape;
      id = usage(id).last_user;
      if (graph_[id].kind == Kind::reshape || graph_[id].op == ir::id_of<ir::Cast>) continue;
      return graph_[id].kind == Kind::window && from.rank() >= 2 && from.back() == shape[2] &&
             from[from.rank() - 2] == shape[1] && graph_[id].windows[0] == ir::Window::transposition(from);
    }
    return false;
  }

  [[nodiscard]] bool is_aligned(const Access& access) const {
    return staged_.buffers[static_cast<std::size_t>(access.buffer)].is_aligned &&
           access.layout.offset * ir::size_of(access.dtype) % 16 == 0;
  }

  Kernel convolution(const Node& node) {
    Stage stage;
    for (const int x : node.operands) {
      const Access& access = in_memory(x, "a convolution reads it");
      if (!access.layout.is_dense(graph_[x].shape) ||
          (target_.kind == Target::Kind::cuda && !is_aligned(access)))
        store(x, "a convolution needs it dense and aligned, with its channels last");
      stage.kernel.loads.push_back(value(x).loads[0]);
    }
    const Access place = allocate(node.shape, node.dtype, "a convolution makes it");
    stage.kernel.stores = {{place}};
    stage.call = node.convolution;
    add(std::move(stage));
    return loaded(node.shape, place);
  }

  Kernel attention(const Node& node) {
    std::vector<Access> operands;
    bool are_aligned = true;
    for (const int x : node.operands) {
      Kernel& own = value(x);
      if (own.domain.empty()) {  // A number, or a constant in the place of a part that is not in use.
        operands.push_back(own.loads.empty() ? Access{.kind = Access::Kind::number, .layout = {}}
                                             : own.loads[0]);
        continue;
      }
      const bool needs_rows = Attention::has_rows(operands.size()) && own.domain.back() > 1;
      if (!is_only(own, Access::Kind::memory) || (needs_rows && own.loads[0].layout.strides.back() != 1))
        own = stored_now(own, "attention reads it by rows", needs_rows);
      operands.push_back(own.loads[0]);
      are_aligned = are_aligned && is_aligned(operands.back());
    }
    const auto allocator = [this](const Shape& shape, DType dtype) {
      return allocate(shape, dtype, "attention makes it");
    };
    add(AttentionStaging(graph_, node, operands, allocator).run(target_, are_aligned));
    return constant({}, 0, node.dtype);
  }

  /// All ranks must start their collectives in one order, however their kernels fuse. So each start follows
  /// the last in writing to a buffer that holds nothing.
  Kernel collective(const Node& node) {
    const int x = node.operands[0];
    if (!in_memory(x, "a collective sends it").layout.is_dense(graph_[x].shape))
      store(x, "a collective needs it dense");
    if (turns_.buffer == none) turns_ = allocate({}, DType::u8, "it keeps the collectives in order");
    const Access place = allocate(node.shape, node.dtype, "a collective receives it");
    const auto add_transfer = [&](bool is_start, std::vector<Store> stores) {
      Stage stage;
      stage.kernel.loads = {value(x).loads[0]};
      stage.kernel.stores = std::move(stores);
      stage.call = Transfer{node.collective, is_start};
      add(std::move(stage));
    };
    add_transfer(true, {{place}, {turns_, Store::Kind::over_zeros}});
    add_transfer(false, {{place, Store::Kind::over_zeros}});
    return loaded(node.shape, place);
  }

  Kernel gather(const Node& node) {
    Indexing indexing(in_memory(node.operands[0], "a lookup reads it by index"), node.index,
                      value(node.operands[1]), node.shape);
    indexing.make_positions_strides();
    KernelBuilder builder;
    return builder.finish(node.shape,
                          {builder.gather(indexing.table, builder.include(indexing.indices)[0]).id});
  }

  Kernel scatter(const Node& node) {
    const Access place = allocate(node.shape, node.dtype, "values are added into it by index");
    emit(constant(node.shape, 0, node.dtype), {place});
    const Kernel& values = value(node.operands[0]);
    const Indexing indexing(place, node.index, value(node.operands[1]), values.domain);
    KernelBuilder builder;
    Kernel kernel =
        builder.finish(values.domain, {builder.include(values)[0], builder.include(indexing.indices)[0]});
    // Indices may repeat. A GPU adds atomically; on a CPU one thread walks them all, as in a reduction.
    if (target_.kind == Target::Kind::cpu) kernel.reduced = indexing.index_axes;
    emit(std::move(kernel), {indexing.table, Store::Kind::scatter});
    return loaded(node.shape, place);
  }

  /// The value from a buffer that is filled now, with no element repeated along a broadcast axis. If it
  /// `needs_rows`, the last axis is whole, and the others stay in the order of the first load.
  Kernel stored_now(Kernel kernel, const char* cause, bool needs_rows = false) {
    const Shape domain = kernel.domain;
    for (int axis = 0; axis < domain.rank() - int{needs_rows}; ++axis) {
      if (!kernel.any_access([&](const Access& access) { return access.layout.strides[axis] != 0; }))
        kernel.domain[axis] = 1;
    }
    Access place = allocate(kernel.domain, kernel.body[kernel.body.outputs[0]].dtype, cause);
    if (needs_rows && !kernel.loads.empty())
      place.layout = ir::Layout::rows_like(kernel.domain, kernel.loads[0].layout.strides);
    emit(std::move(kernel), {place});
    return loaded(domain, place);
  }

  /// A copy of the whole, which is left out later if nothing else needs the original, and then the values.
  Kernel put(int id) {
    const Node& node = graph_[id];
    const Kernel& whole = value(node.operands[2]);
    const bool is_copy =
        is_only(whole, Access::Kind::memory) && whole.loads[0].layout == ir::Layout::dense(node.shape);
    const Access place = allocate(node.shape, node.dtype, "parts of it are overwritten");
    Kernel values = value(node.operands[0]);
    Indexing indexing(place, node.index, value(node.operands[1]), values.domain);
    indexing.make_positions_strides();
    for (Kernel* part : {&values, &indexing.indices}) {
      const bool reads_original =
          is_copy && part->any_access([&](const Access& load) { return load.is_in(whole.loads[0].buffer); });
      if (reads_original || (usage(id).edits_variable && part->has<ir::CheckIndex>()))
        *part = stored_now(*part, "it must be complete before a write in place begins");
    }
    emit(whole, {place, is_copy ? Store::Kind::copy : Store::Kind::plain});

    KernelBuilder builder;
    const int index = builder.include(indexing.indices)[0];
    Symbol written = builder.body.symbol(builder.include(values)[0]);
    if (usage(id).edits_variable)
      written =
          where(load_status(builder, values.domain) != 0, builder.gather(indexing.table, index), written);
    emit(builder.finish(values.domain, {written.id, index}), {indexing.table, Store::Kind::put});
    return loaded(node.shape, place);
  }

  /// The whole, if its pieces are already in their places in a buffer of the plan's own.
  std::optional<Access> assembled_already(const Node& node) {
    const auto is_stored = [&](int x) { return is_only(value(x), Access::Kind::memory); };
    if (node.operands.size() < 2 || !std::all_of(node.operands.begin(), node.operands.end(), is_stored))
      return std::nullopt;
    const int axis = node.index;
    Access whole = value(node.operands[0]).loads[0];
    const std::int64_t start = node.windows[0].start[axis], distance = node.windows[1].start[axis] - start;
    if (distance == 0 || staged_.buffers[static_cast<std::size_t>(whole.buffer)].role == Buffer::Role::given)
      return std::nullopt;
    whole.layout.strides[axis] =
        (value(node.operands[1]).loads[0].layout.offset - whole.layout.offset) / distance;
    whole.layout.offset -= start * whole.layout.strides[axis];
    for (int i = 0; i < node.operands.size(); ++i) {
      const Access& piece = value(node.operands[i]).loads[0];
      if (piece.buffer != whole.buffer ||
          piece.layout != whole.layout.through(node.windows[static_cast<std::size_t>(i)]))
        return std::nullopt;
    }
    return whole;
  }

  Kernel assemble(const Node& node) {
    std::int64_t covered = 0;
    for (const ir::Window& window : node.windows) covered += window.shape.elements();
    const bool has_gaps = covered < node.shape.elements();
    if (const auto whole = has_gaps ? std::nullopt : assembled_already(node))
      return loaded(node.shape, *whole);
    const Access place = allocate(node.shape, node.dtype, "it is put together from pieces");
    if (has_gaps) emit(constant(node.shape, 0, node.dtype), {place});
    for (int i = 0; i < node.operands.size(); ++i) {
      Access part = place;
      part.layout = place.layout.through(node.windows[static_cast<std::size_t>(i)]);
      emit(value(node.operands[i]), {part, has_gaps ? Store::Kind::over_zeros : Store::Kind::plain});
    }
    return loaded(node.shape, place);
  }

  const Graph& graph_;
  std::span<const InputSpec> inputs_;
  const Target& target_;
  std::vector<Usage> usage_;
  std::vector<Kernel> values_;  // By node: how to compute it from what is in memory.
  Staged staged_;
  Access turns_;
  int origin_ = 0;  // Of the node being built.
};

}  // namespace sinter::jit
