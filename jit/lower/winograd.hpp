// The filters' side of Winograd's method, as graph nodes. See jit/cpu/winograd_source.hpp.
#pragma once

#include <sinter/jit/graph.hpp>

namespace sinter::jit {

/// Takes filters of shape (panels, 3, 3, channels) to points of shape (panels, 4, 4, channels), and the
/// gradients of those back.
class WinogradFilters {
 public:
  explicit WinogradFilters(Graph& graph) : graph_(graph) {}

  int to_points(int filters) {
    for (const int axis : {1, 2}) {
      const auto tap = [&](int i) { return entry(filters, axis, i); };
      const int ends = add(tap(0), tap(2));
      filters = joined({tap(0), half(add(ends, tap(1))), half(subtract(ends, tap(1))), tap(2)}, axis);
    }
    return filters;
  }

  int from_points(int gradients) {
    for (const int axis : {1, 2}) {
      const auto point = [&](int i) { return entry(gradients, axis, i); };
      const int middle = half(add(point(1), point(2)));
      gradients =
          joined({add(point(0), middle), half(subtract(point(1), point(2))), add(middle, point(3))}, axis);
    }
    return gradients;
  }

 private:
  int entry(int x, int axis, int i) { return graph_.view(x, ir::Window::slice(graph_[x].shape, axis, i, 1)); }
  int add(int a, int b) { return graph_.apply<ir::Add>(a, b); }
  int subtract(int a, int b) { return graph_.apply<ir::Subtract>(a, b); }
  int half(int x) { return graph_.apply<ir::Multiply>(x, graph_.filled(0.5, graph_[x].dtype, {})); }

  int joined(const ir::Ids& entries, int axis) {
    Node whole{Node::Kind::assemble, graph_[entries[0]].dtype, graph_[entries[0]].shape, entries, {}, axis};
    whole.shape[axis] = entries.size();
    for (int i = 0; i < entries.size(); ++i)
      whole.windows.push_back(ir::Window::slice(whole.shape, axis, i, 1));
    return graph_.add(whole);
  }

  Graph& graph_;
};

}  // namespace sinter::jit
