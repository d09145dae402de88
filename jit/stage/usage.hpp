// How each node of a graph is used, which decides whether it is inlined or stored.
#pragma once

#include <sinter/jit/graph.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace sinter::jit {

struct Usage {
  int users = 0;  ///< 0 for a dead node. Being an output counts.
  int last_user = none;
  const char* in_memory = nullptr;  ///< Why it must be in a buffer, if it must.
  bool shared = false;              ///< More than one stage needs it.
  bool edits_variable = false;  ///< A commit whose new value is puts into its old one, or one of those puts.
  int stage = none;             ///< The node that roots the stage that needs it.
  std::int64_t demand = 0;  ///< The elements that slices take of it. Any other use counts as more than all.
};

/// The puts that lead from a commit's old value to its new one, if nothing else does.
inline ir::Ids puts_committed_by(const Graph& graph, const Node& commit) {
  const auto unshaped = [&](int id) {
    return graph[id].kind == Node::Kind::reshape ? graph[id].operands[0] : id;
  };
  ir::Ids puts;
  for (int id = unshaped(commit.operands[0]); id != unshaped(commit.operands[1]);
       id = unshaped(graph[id].operands[2])) {
    if (graph[id].kind != Node::Kind::put) return {};
    puts.push_back(id);
  }
  return puts;
}

inline std::vector<Usage> analyse_usage(const Graph& graph) {
  using Kind = Node::Kind;
  std::vector<Usage> usage(static_cast<std::size_t>(graph.size()));
  const auto of = [&](int id) -> Usage& { return usage[static_cast<std::size_t>(id)]; };
  for (const int output : graph.outputs) {
    ++of(output).users;
    of(output).in_memory = "it is a result";
  }

  for (int id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    Usage& own = of(id);
    if (node.kind == Kind::collective) ++own.users;  // The other ranks.
    if (own.users == 0) continue;
    if (node.is_pinned) own.in_memory = "an op that works in several passes reads it again";
    if (node.kind == Kind::commit) {
      for (const int put : puts_committed_by(graph, node)) own.edits_variable = of(put).edits_variable = true;
    }
    own.shared &= own.demand > node.shape.elements();  // Stages that take different slices repeat no work.
    const bool can_inline = node.is_view() || node.kind == Kind::elementwise || node.kind == Kind::gather;
    // A view of a buffer is in memory too. Only a slice is better off computing just its own part.
    const bool passes_need = own.in_memory != nullptr && node.is_view() &&
                             node.shape.elements() >= graph[node.operands[0]].shape.elements();
    const int stage = !can_inline || own.in_memory != nullptr || own.shared ? id : own.stage;
    for (int i = 0; i < node.operands.size(); ++i) {
      Usage& operand = of(node.operands[i]);
      ++operand.users;
      operand.last_user = id;
      if (passes_need) operand.in_memory = own.in_memory;
      if (node.kind == Kind::product) operand.in_memory = "a matrix product reads it";
      if (node.kind == Kind::gather && i == 0) operand.in_memory = "a lookup reads it by index";
      operand.shared |= (node.is_view() && own.shared) || (operand.stage != none && operand.stage != stage);
      operand.stage = stage;
      const std::int64_t whole = graph[node.operands[i]].shape.elements();
      const bool takes_part = node.kind == Kind::window && !own.shared;
      operand.demand = std::min(operand.demand + (takes_part ? node.shape.elements() : whole + 1), whole + 1);
    }
  }
  return usage;
}

}  // namespace sinter::jit
