// An explanation in Graphviz's language: steps are boxes, and buffers are rounded.
#pragma once

#include <sinter/runtime/debug/explain_text.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace sinter::runtime {

class ExplanationGraph {
 public:
  explicit ExplanationGraph(const Explanation& explanation) : about_(explanation), plan_(explanation.plan) {
    std::map<std::tuple<jit::Buffer::Role, std::vector<std::size_t>, std::vector<std::size_t>>, int> firsts;
    for (std::size_t id = jit::buffer_of_input(0); id < about_.buffers.size(); ++id) {
      const auto& [name, writers, readers] = about_.buffers[id];
      if (writers.empty() && readers.empty()) continue;
      const auto first =
          firsts.try_emplace({plan_.buffers[id].role, writers, readers}, static_cast<int>(id)).first;
      bundle_of_[static_cast<int>(id)] = first->second;
      bundles_[first->second].push_back(id);
    }
  }

  [[nodiscard]] std::string text() const {
    std::string dot = R"(digraph plan {
  node [shape=box, fontname="monospace", fontsize=10];
  edge [fontname="sans-serif", fontsize=9, fontcolor=firebrick];
)";
    dot += node("formula", titled("Formula", about_.formula), "shape=note");
    dot += node("derivative", titled("Derivative", about_.derivative), "shape=note");
    dot += "  formula -> derivative [style=invis];\n";
    for (const auto& [first, ids] : bundles_) dot += bundle(first, ids);
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) dot += step(i);
    return dot + "}\n";
  }

 private:
  /// A node has room for only the first few lines.
  static Lines titled(const std::string& title, Lines lines) {
    constexpr std::size_t most = 12;
    if (lines.size() > most) {
      lines[most - 1] = ir::text("and ", lines.size() - most + 1, " more lines");
      lines.resize(most);
    }
    lines.insert(lines.begin(), title);
    return lines;
  }

  static std::string label(const Lines& lines, std::size_t width) {
    std::string all;
    for (std::string_view rest : lines) {
      while (rest.size() > width && rest.rfind(' ', width) != std::string_view::npos) {
        const std::size_t space = rest.rfind(' ', width);
        all += escaped(rest.substr(0, space)) + "\\l";
        rest.remove_prefix(space + 1);
      }
      if (!rest.empty()) all += escaped(rest) + "\\l";
    }
    return "label=\"" + all + '"';
  }

  static std::string node(const std::string& name, const Lines& lines, const char* style) {
    return ir::text("  ", name, " [", label(lines, 64), ", ", style, "];\n");
  }

  [[nodiscard]] std::string bundle(int first, const std::vector<std::size_t>& ids) const {
    using enum jit::Buffer::Role;
    const jit::Buffer::Role role = plan_.buffers[ids[0]].role;
    Lines lines, causes;
    for (const std::size_t id : ids) {
      lines.push_back(
          about_.buffers[id].name + ": " +
          (role == given ? about_.subject.inputs[id - jit::buffer_of_input(0)].note : about_.placement(id)));
      const std::string cause = ir::text("stored because ", plan_.buffers[id].cause);
      if (role == temporary && std::ranges::count(causes, cause) == 0) causes.push_back(cause);
    }
    lines = titled("", lines);
    lines.insert(lines.end(), causes.begin(), causes.end());
    return node(ir::text("buffer", first), lines,
                role == given    ? "style=rounded"
                : role == result ? "style=\"rounded,bold\""
                                 : "style=\"rounded,dashed\"");
  }

  [[nodiscard]] std::string step(std::size_t i) const {
    const jit::Step& own = plan_.steps[i];
    const jit::Wiring& wiring = about_.wirings[i];
    const std::string name = ir::text("step", i + 1);
    Lines lines = titled(ir::text(i + 1, ". ", heading_of(own, wiring)),
                         jit::system::split(comment_of(own.source), '\n'));
    lines.push_back(ir::lines_text(own.origins));
    std::string dot = node(
        name, lines,
        own.call || own.is_product ? "style=filled, fillcolor=wheat" : "style=filled, fillcolor=lightblue");
    for (const int id : wiring.reads) {
      if (!bundles_.contains(id)) continue;
      Lines obstacles;
      for (const jit::Boundary& boundary : wiring.boundaries) {
        const auto found = bundle_of_.find(boundary.buffer);
        if (found != bundle_of_.end() && found->second == id &&
            std::ranges::count(obstacles, boundary.obstacle) == 0)
          obstacles.emplace_back(boundary.obstacle);
      }
      dot += ir::text("  buffer", id, " -> ", name, " [", label(obstacles, 28), "];\n");
    }
    for (const int id : wiring.writes) {
      if (bundles_.contains(id)) dot += ir::text("  ", name, " -> buffer", id, ";\n");
    }
    return dot;
  }

  const Explanation& about_;
  const jit::Plan& plan_;
  // Buffers between the same steps share a node, or an optimizer's many scalars would fill the picture.
  std::map<int, std::vector<std::size_t>> bundles_;  // By their first.
  std::map<int, int> bundle_of_;
};

}  // namespace sinter::runtime
