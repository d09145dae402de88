// An explanation in Graphviz's language: steps are boxes, and buffers are rounded.
#pragma once

#include <sinter/runtime/debug/explain_text.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace sinter::runtime {

class ExplanationGraph {
 public:
  explicit ExplanationGraph(const Explanation& explanation) : about_(explanation), plan_(explanation.plan) {}

  [[nodiscard]] std::string text() const {
    std::string dot = R"(digraph plan {
  node [shape=box, fontname="monospace", fontsize=10];
  edge [fontname="sans-serif", fontsize=9, fontcolor=firebrick];
)";
    dot += node("formula", titled("Formula", about_.formula), "shape=note");
    dot += node("derivative", titled("Derivative", about_.derivative), "shape=note");
    dot += "  formula -> derivative [style=invis];\n";
    for (std::size_t id = jit::buffer_of_input(0); id < about_.buffers.size(); ++id) dot += buffer(id);
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) dot += step(i);
    return dot + "}\n";
  }

 private:
  /// A node has room for only the first few lines.
  static Lines titled(const std::string& title, Lines lines) {
    constexpr std::size_t most = 12;
    if (lines.size() > most) {
      lines.resize(most);
      lines.back() = "...";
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

  [[nodiscard]] std::string buffer(std::size_t id) const {
    const auto& [name, writers, readers] = about_.buffers[id];
    const jit::Buffer& planned = plan_.buffers[id];
    if (writers.empty() && readers.empty()) return "";
    if (planned.role == jit::Buffer::Role::given) {
      return node(ir::text("buffer", id),
                  {name + ": " + about_.subject.inputs[id - jit::buffer_of_input(0)].note}, "style=rounded");
    }
    return node(
        ir::text("buffer", id),
        {name + ": " + about_.placement(id),
         readers.empty() ? "" : ir::text("stored because ", planned.cause)},
        planned.role == jit::Buffer::Role::result ? "style=\"rounded,bold\"" : "style=\"rounded,dashed\"");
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
      Lines obstacles;
      for (const jit::Boundary& boundary : wiring.boundaries) {
        if (boundary.buffer == id && std::ranges::count(obstacles, boundary.obstacle) == 0)
          obstacles.emplace_back(boundary.obstacle);
      }
      if (id != jit::status_buffer)
        dot += ir::text("  buffer", id, " -> ", name, " [", label(obstacles, 28), "];\n");
    }
    for (const int id : wiring.writes) {
      if (id != jit::status_buffer) dot += ir::text("  ", name, " -> buffer", id, ";\n");
    }
    return dot;
  }

  const Explanation& about_;
  const jit::Plan& plan_;
};

}  // namespace sinter::runtime
