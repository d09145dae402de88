// An explanation as text.
#pragma once

#include <sinter/runtime/debug/explanation.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace sinter::runtime {

/// As "library call: matmul (8, 4) x (4, 2)" or "fused_tanh, 3 in one launch".
inline std::string heading_of(const jit::Step& step, const jit::Wiring& wiring) {
  return ir::text(step.call ? "library call: " : "", step.title,
                  wiring.stages > 1 ? ir::text(", ", wiring.stages, " in one launch") : "");
}

/// The comment that a kernel begins with.
inline std::string comment_of(const jit::KernelSource& source) {
  return source.code.substr(0, source.code.find("\n\n"));
}

class ExplanationText {
 public:
  explicit ExplanationText(const Explanation& explanation) : about_(explanation), plan_(explanation.plan) {}

  [[nodiscard]] std::string text() const {
    const std::string mathematics = "Formula\n" + indented(about_.formula) + section("Inputs", inputs()) +
                                    section("Derivative", about_.derivative);
    if (about_.is_interpreted())
      return mathematics + "\nThe reference device interprets it, one op at a time.\n";
    return ir::text(mathematics, "\nOn ", about_.subject.work.device, ": ",
                    counted(plan_.steps.size(), "step"), " and ", plan_.arena_bytes,
                    " bytes of temporaries\n", indented(steps()),
                    section("Where fusion stopped", boundaries()), section("Memory", memory()), sources());
  }

 private:
  static std::string section(const char* title, const Lines& lines) {
    return lines.empty() ? "" : ir::text('\n', title, '\n', indented(lines));
  }

  static std::string steps_text(const std::vector<std::size_t>& steps) {
    std::string list = steps.size() == 1 ? "step " : "steps ";
    for (std::size_t i = 0; i < steps.size(); ++i) list += ir::text(i == 0 ? "" : ", ", steps[i]);
    return list;
  }

  [[nodiscard]] Lines inputs() const {
    Lines lines;
    for (const Subject::Input& input : about_.subject.inputs) {
      if (!input.note.empty()) lines.push_back(input.name + ": " + input.note);
    }
    return lines;
  }

  [[nodiscard]] std::string names(const ir::Ids& buffers) const {
    Lines all;
    for (const int id : buffers) {
      if (id != jit::status_buffer) all.push_back(about_.buffer(id).name);
    }
    return jit::system::join(all, " ");
  }

  [[nodiscard]] Lines steps() const {
    std::vector<Lines> rows;
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      const jit::Wiring& wiring = about_.wirings[i];
      const std::string lines = ir::lines_text(plan_.steps[i].origins);
      rows.push_back(
          {ir::text(i + 1), heading_of(plan_.steps[i], wiring),
           ir::text(names(wiring.reads), " -> ", names(wiring.writes), lines.empty() ? "" : "  // ", lines)});
    }
    return in_columns(rows, "rll");
  }

  [[nodiscard]] Lines boundaries() const {
    std::map<int, Lines> by_buffer;
    for (std::size_t i = 0; i < about_.wirings.size(); ++i) {
      for (const auto& [id, obstacle] : about_.wirings[i].boundaries) {
        const std::string line = ir::text("  step ", i + 1, " is not joined with that: ", obstacle);
        if (std::ranges::count(by_buffer[id], line) == 0) by_buffer[id].push_back(line);
      }
    }
    Lines lines;
    for (const auto& [id, refusals] : by_buffer) {
      const Explanation::Buffer& buffer = about_.buffer(id);
      if (buffer.writers.empty()) continue;  // A later buffer has taken its place.
      lines.push_back(id == jit::status_buffer
                          ? "indices are checked by " + steps_text(buffer.writers)
                          : ir::text(buffer.name, " is stored by ", steps_text(buffer.writers), " because ",
                                     plan_.buffers[static_cast<std::size_t>(id)].cause));
      lines.insert(lines.end(), refusals.begin(), refusals.end());
    }
    return lines;
  }

  [[nodiscard]] Lines memory() const {
    std::vector<Lines> rows;
    for (std::size_t id = 0; id < plan_.buffers.size(); ++id) {
      const Explanation::Buffer& buffer = about_.buffers[id];
      if (buffer.writers.empty() || plan_.buffers[id].role == jit::Buffer::Role::given) continue;
      const std::size_t last =
          std::max(buffer.writers.back(), buffer.readers.empty() ? 0 : buffer.readers.back());
      rows.push_back(
          {buffer.name,
           ir::text("from step ", buffer.writers[0],
                    plan_.buffers[id].role == jit::Buffer::Role::result ? " on" : ir::text(" to ", last)),
           about_.placement(id)});
    }
    return in_columns(rows, "lll");
  }

  /// The comment and the code, without the helpers between them, which are alike in all kernels.
  static std::string own_part(const jit::KernelSource& source) {
    const std::string& code = source.code;
    const std::size_t start =
        std::min({code.rfind('\n', code.rfind(source.name + '(')), code.find("\nstatic void member("),
                  code.find("\nstruct alignas(8) Member")});
    return comment_of(source) + code.substr(start);
  }

  [[nodiscard]] std::string sources() const {
    std::map<std::string_view, std::vector<std::size_t>> users;
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) users[plan_.steps[i].source.code].push_back(i + 1);
    std::string all;
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      const jit::Step& step = plan_.steps[i];
      const std::vector<std::size_t>& alike = users[step.source.code];
      if (!step.call && alike[0] == i + 1)
        all += ir::text("\nSource of ", steps_text(alike), '\n', own_part(step.source));
    }
    return all;
  }

  const Explanation& about_;
  const jit::Plan& plan_;
};

}  // namespace sinter::runtime
