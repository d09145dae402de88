// An explanation as text.
#pragma once

#include <sinter/runtime/debug/explanation.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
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

  /// A line for each pair of steps of which the later reads what the earlier writes.
  [[nodiscard]] Lines boundaries() const {
    std::vector<Lines> rows;
    for (std::size_t i = 0; i < about_.wirings.size(); ++i) {
      std::map<std::pair<std::vector<std::size_t>, std::string_view>, ir::Ids> crossing;
      for (const auto& [id, obstacle] : about_.wirings[i].boundaries) {
        const std::vector<std::size_t>& writers = about_.buffer(id).writers;
        // With none, a later buffer has taken its place.
        if (!writers.empty()) jit::add_once(crossing[{writers, obstacle}], id);
      }
      for (const auto& [boundary, ids] : crossing) {
        const std::string between = names(ids);
        rows.push_back(
            {ir::text(steps_text(boundary.first), " -> ", i + 1),
             ir::text(boundary.second, " (", between.empty() ? "the check of indices" : between, ')')});
      }
    }
    return in_columns(rows, "ll");
  }

  [[nodiscard]] Lines memory() const {
    std::vector<Lines> rows;
    for (std::size_t step = 0; step < about_.wirings.size(); ++step) {
      for (const int id : about_.wirings[step].writes) {
        const Explanation::Buffer& buffer = about_.buffer(id);
        const jit::Buffer& planned = plan_.buffers[static_cast<std::size_t>(id)];
        if (buffer.writers[0] != step + 1 || planned.role == jit::Buffer::Role::given) continue;
        const bool is_result = planned.role == jit::Buffer::Role::result;
        const std::size_t last =
            std::max(buffer.writers.back(), buffer.readers.empty() ? 0 : buffer.readers.back());
        rows.push_back({buffer.name,
                        ir::text("from step ", step + 1, is_result ? " on" : ir::text(" to ", last)),
                        ir::text(about_.placement(static_cast<std::size_t>(id)),
                                 is_result ? "" : ir::text(", stored because ", planned.cause))});
      }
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
