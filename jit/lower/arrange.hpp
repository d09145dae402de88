// Keeps images in the order in which they lie in memory, which is usually with their channels last.
//
// An *arranged* value is a permuted view of a node whose axes are in memory order. An op on it is applied to
// that node, and the permutation moves to its result. So the later passes, which store everything row-major,
// see only memory order, and nothing is copied between one convolution and the next.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/jit/lower/reduction.hpp>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <unordered_map>

namespace sinter::jit {

/// Like `Graph`'s, these functions take and give nodes whose axes are in the program's order.
class Arranger {
 public:
  explicit Arranger(Graph& graph) : graph_(graph) {}

  /// A matrix is never arranged: libraries read it either way round, and optimizers want it row-major.
  int input(int x, const ir::Ints& strides) {
    const Shape shape = graph_[x].shape;
    if (shape.rank() < 3 || ir::Layout{0, strides}.footprint(shape) != shape.elements()) return x;
    const ir::Ints order = order_of(strides);
    const bool keeps_innermost = std::all_of(strides.begin() + order.back() + 1, strides.end(),
                                             [](std::int64_t stride) { return stride == 0; });
    return keeps_innermost ? x : arranged(permuted(x, order), order);
  }

  /// Follows the first operand that is arranged and not broadcast.
  int elementwise(ir::OpId op, DType dtype, const Shape& shape, ir::Ids operands) {
    const int* leader = std::find_if(operands.begin(), operands.end(),
                                     [&](int x) { return find(x) != nullptr && graph_[x].shape == shape; });
    if (leader == operands.end()) return graph_.elementwise(op, dtype, shape, operands);
    const ir::Ints order = find(*leader)->order;
    for (int& operand : operands) operand = in_order(graph_.broadcast(operand, shape), order);
    return arranged(graph_.elementwise(op, dtype, pick(shape, order), operands), order);
  }

  int reduce(ir::OpId op, int x, ir::AxisSet axes, const Target& target) {
    const Arrangement* from = find(x);
    if (from == nullptr) return lower_reduction(graph_, op, x, axes, target);
    ir::AxisSet moved;
    for (int axis = 0; axis < from->order.size(); ++axis) {
      if (axes.contains(static_cast<int>(from->order[axis]))) moved.insert(axis);
    }
    return arranged(lower_reduction(graph_, op, from->node, moved, target), from->order);
  }

  /// Stays arranged unless it merges axes that are apart in memory.
  int reshape(int x, const Shape& shape) {
    const Arrangement* from = find(x);
    if (from == nullptr || graph_[x].shape == shape) return graph_.reshape(x, shape);
    const ir::Layout layout = ir::Layout::dense(graph_[from->node].shape).through(graph_[x].windows[0]);
    const std::optional<ir::Layout> reshaped = layout.reshaped(graph_[x].shape, shape);
    if (!reshaped) return graph_.reshape(x, shape);
    const ir::Ints order = order_of(reshaped->strides);
    return arranged(graph_.reshape(from->node, pick(shape, order)), order);
  }

  int view(int x, const ir::Window& window) {
    const Arrangement* from = find(x);
    const bool broadcasts = std::count(window.source.begin(), window.source.end(), none) > 0;
    if (from == nullptr || broadcasts) return graph_.view(x, window);
    const ir::Ints order = pick(inverse(window.source), from->order);
    return arranged(graph_.view(from->node, slice_in_order(window, order, from->order)), order);
  }

  int afresh(int x, int identity) {
    const auto fresh = [&](int old) {
      return graph_.add({Node::Kind::afresh, graph_[old].dtype, graph_[old].shape, {old}, {}, identity});
    };
    const Arrangement* from = find(x);
    return from == nullptr ? fresh(x) : arranged(fresh(from->node), from->order);
  }

  /// Follows the first piece that is arranged.
  int assemble(Node whole) {
    const int plain = graph_.add(whole);
    const int* leader =
        std::find_if(whole.operands.begin(), whole.operands.end(), [&](int x) { return find(x) != nullptr; });
    if (leader == whole.operands.end()) return plain;
    const ir::Ints order = find(*leader)->order;
    whole.shape = pick(whole.shape, order);
    whole.index = static_cast<int>(inverse(order)[whole.index]);
    for (int& piece : whole.operands) piece = in_order(piece, order);
    for (ir::Window& place : whole.windows) place = slice_in_order(place, order, order);
    const int result = arranged(graph_.add(whole), order);
    plain_forms_.emplace(result, plain);
    return result;
  }

  [[nodiscard]] bool is_arranged(int x) const { return find(x) != nullptr; }

  /// The node, or what `assemble` was given to make it.
  [[nodiscard]] const Node& plain_form(int x) const {
    return graph_[plain_forms_.contains(x) ? plain_forms_.at(x) : x];
  }

  /// Images as (batch, height, width, channels).
  int channels_last(int images, const ir::Sliding& sliding) {
    const Shape shape = graph_[images].shape;
    return graph_.reshape(
        in_order(images, channels_last_order(shape, sliding)),
        {sliding.batch(shape), sliding.rank == 2 ? shape[-2] : 1, shape[-1], sliding.channels(shape)});
  }

  /// Undoes `channels_last`, for images of this shape.
  int channels_first(int x, const Shape& shape, const ir::Sliding& sliding) {
    const ir::Ints order = channels_last_order(shape, sliding);
    return arranged(graph_.reshape(x, pick(shape, order)), order);
  }

 private:
  struct Arrangement {
    int node;
    ir::Ints order;  // Axis i of the node is axis `order[i]` of the value.
  };

  [[nodiscard]] const Arrangement* find(int x) const {
    const auto found = arrangements_.find(x);
    return found == arrangements_.end() ? nullptr : &found->second;
  }

  static ir::Ints pick(const ir::Ints& values, const ir::Ints& order) {
    ir::Ints picked;
    for (const std::int64_t axis : order) picked.push_back(values[static_cast<int>(axis)]);
    return picked;
  }

  static ir::Ints inverse(const ir::Ints& order) {
    ir::Ints places = order;
    for (int i = 0; i < order.size(); ++i) places[static_cast<int>(order[i])] = i;
    return places;
  }

  /// Axes from the outermost in memory to the innermost, after those of extent 1.
  static ir::Ints order_of(const ir::Ints& strides) {
    const auto distance = [&](std::int64_t axis) {
      const std::int64_t stride = strides[static_cast<int>(axis)];
      return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
    };
    ir::Ints order = ir::Window::whole(strides).source;
    std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
      return distance(a) != distance(b) ? distance(a) > distance(b) : a < b;
    });
    return order;
  }

  static ir::Ints channels_last_order(const Shape& images, const ir::Sliding& sliding) {
    ir::Ints order = ir::Window::whole(images).source;
    std::int64_t* channels = &order[sliding.channel_axis(images)];
    std::rotate(channels, channels + 1, order.end());
    return order;
  }

  /// `window` between nodes in these orders, which must take up whatever it permutes.
  static ir::Window slice_in_order(const ir::Window& window, const ir::Ints& order,
                                   const ir::Ints& operand_order) {
    return {pick(window.shape, order), ir::Window::whole(window.shape).source, pick(window.step, order),
            pick(window.start, operand_order)};
  }

  static bool moves_elements(const Shape& shape, ir::Ints order) {
    return !std::is_sorted(order.begin(), std::remove_if(order.begin(), order.end(), [&](std::int64_t axis) {
                             return shape[axis] == 1;
                           }));
  }

  int permuted(int x, const ir::Ints& order) {
    const Shape shape = graph_[x].shape;
    return moves_elements(shape, order) ? graph_.view(x, ir::Window::permutation(shape, order))
                                        : graph_.reshape(x, pick(shape, order));
  }

  /// The value that is held by `node`, with its axes in `order`.
  int arranged(int node, const ir::Ints& order) {
    const int value = permuted(node, inverse(order));
    if (moves_elements(graph_[value].shape, order)) arrangements_.emplace(value, Arrangement{node, order});
    return value;
  }

  int in_order(int x, const ir::Ints& order) {
    const Arrangement* from = find(x);
    return from == nullptr ? permuted(x, order) : permuted(from->node, pick(inverse(from->order), order));
  }

  Graph& graph_;
  std::unordered_map<int, Arrangement> arrangements_;
  std::unordered_map<int, int> plain_forms_;
};

/// The instructions that update a variable element by element. Variables are row-major, so these are too.
inline ir::Flags find_updates(const ir::Program& program, const ir::Inference& shapes) {
  ir::Flags is_update = ir::Flags::filled(program.size(), false);
  for (int id = program.size() - 1; id >= 0; --id) {
    const bool is_elementwise = ir::info(program[id].op).kind == ir::Kind::elementwise;
    if (!program[id].is<ir::Commit>() && !(is_update[id] && is_elementwise)) continue;
    for (const int operand : program[id].read_operands())
      is_update[operand] = is_update[operand] || shapes.shape(operand) == shapes.shape(id);
  }
  return is_update;
}

}  // namespace sinter::jit
