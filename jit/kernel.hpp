// A kernel before it has loops: a scalar program, run at every point of a domain.
#pragma once

#include <sinter/ir/builder.hpp>
#include <sinter/jit/graph.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace sinter::jit {

/// Where a kernel finds or puts one value at each point. Every view has become strides here.
struct Access {
  enum class Kind {
    memory,
    position,  ///< The value is the layout's position itself.
    number,
  };

  Kind kind = Kind::memory;
  DType dtype = DType::f32;
  int buffer = none;
  ir::Layout layout;
  std::int64_t index_stride = 0;  ///< Gathers and scatters add their index times this.
  Argument number{};
  int identity = 0;        ///< Tells apart numbers that are equal only by chance.
  bool is_reread = false;  ///< For a recomputation, which must not be joined with what it repeats.

  [[nodiscard]] bool is_in(int some_buffer) const { return kind == Kind::memory && buffer == some_buffer; }
  bool operator==(const Access&) const = default;
};

struct Store {
  enum class Kind {
    plain,
    over_zeros,  ///< Must follow the kernel that clears the buffer.
    scatter,     ///< Likewise, and adds at the index that is the body's last output.
    copy,        ///< Of a whole buffer, for a `put` to follow. Not made if that buffer can be taken over.
    put,         ///< Must follow the kernel that fills the buffer, and overwrites where `scatter` would add.
    column_sum,  ///< In a kernel that reduces its last axis: the sum along the axis before that.
  };

  Access access;
  Kind kind = Kind::plain;
  int replaces = none;  ///< The buffer of the variable that this is the new value of.
  Pieces pieces{};      ///< Along the first axis. Each piece's results follow the last's.
};

/// In `body`, the slot of an `Input` or a `Gather` is an index into `loads`, a reduction runs over the
/// `reduced` axes, and output i goes to `stores[i]`. A kernel with no store yet is a value to be inlined.
struct Kernel {
  Shape domain;
  ir::AxisSet reduced;
  ir::Program body;
  std::vector<Access> loads;
  std::vector<Store> stores;

  template <class Visit>
  void for_each_access(Visit visit) {
    for (Access& load : loads) visit(load);
    for (Store& store : stores) visit(store.access);
  }

  template <class Visit>
  void for_each_access(Visit visit) const {
    for (const Access& load : loads) visit(load);
    for (const Store& store : stores) visit(store.access);
  }

  template <class Predicate>
  [[nodiscard]] bool any_access(Predicate holds) const {
    return std::any_of(loads.begin(), loads.end(), holds) ||
           std::any_of(stores.begin(), stores.end(), [&](const Store& store) { return holds(store.access); });
  }

  template <class Predicate>
  [[nodiscard]] bool any_instruction(Predicate holds) const {
    return std::any_of(body.instructions.begin(), body.instructions.end(), holds);
  }

  template <class Op>
  [[nodiscard]] bool has() const {
    return any_instruction([](const ir::Instruction& instruction) { return instruction.is<Op>(); });
  }

  [[nodiscard]] bool has_doubles() const {
    return any_instruction(
        [](const ir::Instruction& instruction) { return instruction.dtype == DType::f64; });
  }

  [[nodiscard]] bool puts() const { return !stores.empty() && stores[0].kind == Store::Kind::put; }
  [[nodiscard]] bool copies() const { return !stores.empty() && stores[0].kind == Store::Kind::copy; }

  /// Whether it stores at an index.
  [[nodiscard]] bool scatters() const {
    return puts() || (!stores.empty() && stores[0].kind == Store::Kind::scatter);
  }

  [[nodiscard]] Pieces pieces() const {
    const auto found =
        std::find_if(stores.begin(), stores.end(), [](const Store& store) { return store.pieces; });
    return found == stores.end() ? Pieces{} : found->pieces;
  }

  [[nodiscard]] bool sums_columns() const {
    return std::any_of(stores.begin(), stores.end(),
                       [](const Store& store) { return store.kind == Store::Kind::column_sum; });
  }

  [[nodiscard]] const Access& load_of(const ir::Instruction& instruction) const {
    return loads[static_cast<std::size_t>(instruction.slot)];
  }

  void view(const ir::Window& window) {
    for_each_access([&](Access& access) { access.layout = access.layout.through(window); });
    domain = window.shape;
  }

  /// Changes nothing, and returns false, if some access has no strides under the new shape.
  bool reshape(const Shape& shape) {
    if (any_access([&](const Access& access) { return !access.layout.reshaped(domain, shape); }))
      return false;
    for_each_access([&](Access& access) { access.layout = *access.layout.reshaped(domain, shape); });
    domain = shape;
    return true;
  }

  /// Drops axes of extent 1, and merges neighbours that every access walks as one.
  void coalesce() {
    Shape merged;
    ir::AxisSet merged_reduced;
    int previous = none;
    for (int axis = 0; axis < domain.rank(); ++axis) {
      if (domain[axis] == 1) continue;
      const auto breaks_run = [&](const Access& access) {
        return access.layout.strides[previous] != access.layout.strides[axis] * domain[axis];
      };
      if (previous == none || reduced.contains(previous) != reduced.contains(axis) ||
          any_access(breaks_run)) {
        if (reduced.contains(axis)) merged_reduced.insert(merged.rank());
        merged.push_back(1);
      }
      merged.back() *= domain[axis];
      previous = axis;
    }
    reshape(merged);
    reduced = merged_reduced;
  }
};

constexpr bool is_load(const ir::Instruction& instruction) {
  return instruction.is<ir::Input>() || instruction.is<ir::Gather>();
}

/// Limits that keep a kernel within a GPU's registers and 4 KB of parameters, and quick to compile.
struct Budget {
  int instructions, streams, arguments;

  [[nodiscard]] bool admits(const Kernel& kernel) const {
    int stream_count = 0, argument_count = 3 * kernel.domain.rank();
    kernel.for_each_access([&](const Access& access) {
      const auto moving = std::count_if(access.layout.strides.begin(), access.layout.strides.end(),
                                        [](std::int64_t stride) { return stride != 0; });
      stream_count += moving > 0 ? 1 : 0;
      argument_count += 2 + static_cast<int>(moving);
    });
    return kernel.body.size() <= instructions && stream_count <= streams && argument_count <= arguments;
  }
};

inline constexpr Budget kernel_budget{.instructions = 768, .streams = 24, .arguments = 480};
/// Three operands within this budget always fit in a kernel.
inline constexpr Budget inlining_budget{.instructions = 128, .streams = 7, .arguments = 150};

/// Puts kernels over one domain together, sharing equal loads and equal computations.
class KernelBuilder {
 public:
  Symbol load(const Access& access) { return body.input(slot_of(access), access.dtype); }

  Symbol gather(const Access& access, int index) {
    return body.append({ir::id_of<ir::Gather>, access.dtype, slot_of(access), {index, none, none}});
  }

  /// Copies a kernel's body and returns the new ids of its outputs. Where `known(access)` is not `none`,
  /// that value takes the load's place.
  template <class Known>
  ir::Ids include(const Kernel& kernel, Known known) {
    return ir::rename(kernel.body.outputs,
                      body.replay(kernel.body, [&](const ir::Instruction& next, int /*id*/) {
                        if (!is_load(next)) return body.append(next);
                        if (next.is<ir::Gather>()) return gather(kernel.load_of(next), next.operands[0]);
                        const int value = known(kernel.load_of(next));
                        return value != none ? body.symbol(value) : load(kernel.load_of(next));
                      }));
  }

  ir::Ids include(const Kernel& kernel) {
    return include(kernel, [](const Access& /*load*/) { return none; });
  }

  /// The kernel with these outputs, its values and loads numbered in the order that they are needed.
  [[nodiscard]] Kernel finish(const Shape& domain, const ir::Ids& outputs) const {
    Kernel kernel{domain, {}, ir::renumber(body.program(), outputs), {}, {}};
    for (ir::Instruction& instruction : kernel.body.instructions) {
      if (!is_load(instruction)) continue;
      kernel.loads.push_back(loads_[static_cast<std::size_t>(instruction.slot)]);
      instruction.slot = static_cast<int>(kernel.loads.size()) - 1;
    }
    return kernel;
  }

  ir::Builder body;

 private:
  int slot_of(const Access& access) {
    const auto slot = static_cast<int>(std::find(loads_.begin(), loads_.end(), access) - loads_.begin());
    if (slot == static_cast<int>(loads_.size())) loads_.push_back(access);
    return slot;
  }

  std::vector<Access> loads_;
};

}  // namespace sinter::jit
