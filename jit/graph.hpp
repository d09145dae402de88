// A program with its shapes known, in the few kinds of node that the fuser understands.
#pragma once

#include <sinter/jit/plan.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sinter::jit {

/// A reduction of `length` rows into partial results, where no convenient `size` divides that. Whole pieces
/// and a rest would have no domain in common with the kernel that makes the rows. So it is fused as one
/// reduction, and the fused kernel is cut.
struct Pieces {
  std::int64_t length = 0, size = 0;

  explicit operator bool() const { return size > 0; }
  [[nodiscard]] std::int64_t whole() const { return (length - 2) / size; }
  [[nodiscard]] std::int64_t rest() const { return length - whole() * size; }  ///< Never a single row.
  bool operator==(const Pieces&) const = default;
};

struct Node {
  enum class Kind {
    input,        ///< Input number `index`, in memory.
    number,       ///< The scalar `number`.
    constant,     ///< The scalar `constant`.
    positions,    ///< 0, 1, 2, ... in row-major order.
    elementwise,  ///< `op` on operands that all have this node's shape.
    commit,       ///< See `ir::Commit`.
    window,       ///< The operand through `windows[0]`.
    reshape,
    afresh,       ///< See `ir::Afresh`. `index` keeps it apart from every other.
    reduce,       ///< `op` over `axes`, which stay at extent 1; or over `Pieces` of `index` rows.
    product,      ///< (batch, m, k) x (batch, k, n), by a library.
    convolution,  ///< `convolution`, of operands that are laid out as its library or kernel wants them.
    attention,    ///< A pass, in `shape[0]` shares, causal if `index` is 1. Its results follow it at once.
    result,       ///< Number `index` of those that its operand makes.
    gather,       ///< See `ir::Gather`; along axis `index`.
    scatter,      ///< See `ir::ScatterAdd`; along axis `index`.
    put,          ///< See `ir::Put`; along axis `index`.
    collective,   ///< `collective`, which runs even if nothing uses it. `index` keeps it apart from every
                  ///< other.
    assemble,     ///< Each operand in its window, disjoint along axis `index`; zeros elsewhere.
  };

  Kind kind;
  DType dtype;
  Shape shape;
  ir::Ids operands{};
  ir::OpId op{};
  int index = 0;
  ir::AxisSet axes{};
  std::vector<ir::Window> windows{};
  Argument number{};
  double constant = 0;
  Convolution convolution{};
  ir::Collective collective{};
  bool is_pinned = false;
  int origin = 0;  ///< See `ir::Instruction`.

  [[nodiscard]] bool is_view() const {
    return kind == Kind::window || kind == Kind::reshape || kind == Kind::afresh;
  }
};

/// Nodes in an order that puts operands first. Equal nodes are one node, and views that change nothing
/// are never made, so that the fuser sees through the shape bookkeeping of derivative rules.
class Graph {
 public:
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  const Node& operator[](int id) const { return nodes_[static_cast<std::size_t>(id)]; }

  int add(Node node) {
    const auto [entry, is_new] = ids_.try_emplace(key_of(node), size());
    node.origin = origin;
    if (is_new) nodes_.push_back(std::move(node));
    return entry->second;
  }

  int filled(double value, DType dtype, const Shape& shape) {
    return broadcast(add({.kind = Node::Kind::constant, .dtype = dtype, .shape = {}, .constant = value}),
                     shape);
  }

  int number(const Argument& number, DType dtype, const Shape& shape) {
    return broadcast(add({.kind = Node::Kind::number, .dtype = dtype, .shape = {}, .number = number}), shape);
  }

  int view(int x, const ir::Window& window) {
    if (window == ir::Window::whole((*this)[x].shape)) return x;
    return add({.kind = Node::Kind::window,
                .dtype = (*this)[x].dtype,
                .shape = window.shape,
                .operands = {x},
                .windows = {window}});
  }

  int broadcast(int x, const Shape& shape) {
    if ((*this)[x].shape.elements() == shape.elements() && shape.elements() > 0) return reshape(x, shape);
    return view(x, ir::Window::broadcast((*this)[x].shape, shape));
  }

  int reshape(int x, const Shape& shape) {
    if ((*this)[x].kind == Node::Kind::reshape) x = (*this)[x].operands[0];
    if ((*this)[x].shape == shape) return x;
    return add({.kind = Node::Kind::reshape, .dtype = (*this)[x].dtype, .shape = shape, .operands = {x}});
  }

  int elementwise(ir::OpId op, DType dtype, const Shape& shape, ir::Ids operands) {
    for (int& operand : operands) operand = broadcast(operand, shape);
    return add(
        {.kind = Node::Kind::elementwise, .dtype = dtype, .shape = shape, .operands = operands, .op = op});
  }

  int cast(int x, DType dtype) {
    return (*this)[x].dtype == dtype ? x
                                     : elementwise(ir::id_of<ir::Cast>, dtype, Shape((*this)[x].shape), {x});
  }

  /// An elementwise op whose shape is that of the operand with the most axes.
  template <class Op>
  int apply(std::same_as<int> auto... operands) {
    const ir::Ids ids{operands...};
    const auto has_fewer_axes = [&](int a, int b) {
      return (*this)[a].shape.rank() < (*this)[b].shape.rank();
    };
    const Shape shape = (*this)[*std::max_element(ids.begin(), ids.end(), has_fewer_axes)].shape;
    return elementwise(ir::id_of<Op>, Op::is_predicate ? DType::boolean : (*this)[ids.back()].dtype, shape,
                       ids);
  }

  /// Asks that a node be stored, and not inlined.
  int pin(int id) {
    nodes_[static_cast<std::size_t>(id)].is_pinned = true;
    return id;
  }

  std::vector<int> outputs;
  int origin = 0;  ///< Of the nodes that are added next.

 private:
  static std::vector<std::int64_t> key_of(const Node& node) {
    std::vector<std::int64_t> key;
    const auto add = [&](auto... values) { (key.push_back(static_cast<std::int64_t>(values)), ...); };
    const auto add_all = [&](const auto& values) {
      add(values.size());
      key.insert(key.end(), values.begin(), values.end());
    };
    add(node.kind, node.dtype, node.op, node.index, node.axes.bits(), node.number.source, node.number.value,
        ir::to_word(node.constant));
    add_all(node.shape);
    add_all(node.operands);
    if (const Convolution& c = node.convolution; node.kind == Node::Kind::convolution) {
      add(c.pass, c.groups);
      for (const Convolution::Pair& pair : {c.filter, c.stride, c.padding, c.dilation}) add_all(pair);
    }
    for (const ir::Window& window : node.windows) {
      for (const ir::Ints* field : {&window.source, &window.step, &window.start}) add_all(*field);
    }
    return key;
  }

  std::vector<Node> nodes_;
  std::unordered_map<std::vector<std::int64_t>, int, ir::IntsHash> ids_;
};

}  // namespace sinter::jit
