// All that `explain` finds out about an operation, before it is laid out as text or as a graph.
#pragma once

#include <sinter/ir/origins.hpp>
#include <sinter/runtime/debug/formula.hpp>
#include <sinter/runtime/execution/execute.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// An operation, and the words for its inputs and outputs.
struct Subject {
  /// `role` is what the input is to the user. Needs `lock_devices`.
  void name_input(const ValueRef& input, std::string_view role, std::optional<std::string> number) {
    if (number) return inputs.push_back({std::move(*number), "", false});
    const auto named = std::ranges::count_if(inputs, [](const Input& other) { return !other.note.empty(); });
    const Node* producer = cell_of(input).producer();
    inputs.push_back({ir::text('x', named),
                      ir::text(type_text(input->dtype, input->shape), role.empty() ? "" : ", ", role,
                               producer != nullptr
                                   ? ir::text(", which an earlier statement has yet to compute", producer->at)
                                   : ""),
                      ir::is_floating(input->dtype)});
  }

  struct Input {
    std::string name, note;  ///< A number is its own name, and has no note.
    bool has_gradient;
  };

  Work work;
  std::vector<Input> inputs{};
  Lines outputs{};
  int results = 1;  ///< The other outputs are written to variables.
};

class Explanation {
 public:
  /// A buffer that some step uses. Steps are numbered from 1.
  struct Buffer {
    std::string name;
    std::vector<std::size_t> writers{}, readers{};
  };

  /// Needs `lock_devices`.
  explicit Explanation(Subject about) : subject(std::move(about)) {
    const Work& work = subject.work;
    formula = Formula(work.routine->program, work.form->inputs, work.form->attributes)
                  .lines(input_names(), subject.outputs, remark_on);
    differentiate();
    if (is_interpreted()) return;
    plan = plan_for(work, work.device, &wirings);
    name_buffers();
  }

  [[nodiscard]] bool is_interpreted() const { return subject.work.device.kind() == Device::Kind::reference; }
  [[nodiscard]] const Buffer& buffer(int id) const { return buffers[static_cast<std::size_t>(id)]; }

  /// As "256 bytes at offset 512", or else where the result may go.
  [[nodiscard]] std::string placement(std::size_t id) const {
    const jit::Buffer& planned = plan.buffers[id];
    std::string words = ir::text(planned.bytes, " bytes");
    if (planned.role == jit::Buffer::Role::temporary)
      return ir::text(words, " at offset ", planned.arena_offset);
    for (int i = 0; i < planned.donors.size(); ++i)
      words +=
          (i == 0 ? ", which may overwrite " : " or ") + buffer(jit::buffer_of_input(planned.donors[i])).name;
    return words;
  }

  Subject subject;
  Lines formula, derivative;
  jit::Plan plan;
  std::vector<jit::Wiring> wirings;  ///< By step.
  std::vector<Buffer> buffers;       ///< Those that are not in use, and the status, have no name.

 private:
  [[nodiscard]] Lines input_names() const {
    Lines names;
    names.reserve(subject.inputs.size());
    for (const Subject::Input& input : subject.inputs) names.push_back(input.name);
    return names;
  }

  static std::string remark_on(int origin) { return origin == 0 ? "" : "  // " + ir::lines_text({origin}); }

  void differentiate() {
    const ir::Program& program = subject.work.routine->program;
    if (std::ranges::any_of(program.instructions,
                            [](const ir::Instruction& next) { return next.origin < 0; })) {
      derivative = {"The function takes its own: see the lines of its formula that are marked as backward."};
      return;
    }
    ir::Flags wanted;
    for (const Subject::Input& input : subject.inputs) wanted.push_back(input.has_gradient);
    const ir::Program joint =
        autodiff::differentiate(ir::prune(program, program.outputs.part(0, subject.results)), wanted);

    Lines inputs = input_names(), outputs;
    ir::Ids kept = joint.outputs.part(0, subject.results);
    for (int slot = 0; slot < program.inputs; ++slot) {
      if (joint.outputs[subject.results + slot] == ir::none) continue;
      kept.push_back(joint.outputs[subject.results + slot]);
      outputs.push_back('d' + inputs[static_cast<std::size_t>(slot)]);
    }
    for (const char* prefix : {"d", ""}) {
      for (int i = 0; i < subject.results; ++i)
        inputs.push_back(prefix + subject.outputs[static_cast<std::size_t>(i)]);
    }
    if (outputs.empty()) {
      derivative = {"None: no gradient can reach an input."};
      return;
    }
    const Form& form = *subject.work.form;
    std::vector<Shape> shapes = form.inputs;
    shapes.insert(shapes.end(), form.outputs.begin(), form.outputs.begin() + subject.results);
    const Formula both(ir::prune(joint, kept), shapes, form.attributes);
    const ir::Ids& ends = both.program.outputs;
    derivative = both.part(ends.part(subject.results, ends.size()), ends.part(0, subject.results),
                           static_cast<int>(shapes.size()))
                     .lines(inputs, outputs, remark_on);
  }

  void name_buffers() {
    buffers.resize(plan.buffers.size());
    const auto at = [&](int id) -> Buffer& { return buffers[static_cast<std::size_t>(id)]; };
    for (std::size_t slot = 0; slot < subject.inputs.size(); ++slot)
      at(jit::buffer_of_input(static_cast<int>(slot))).name = subject.inputs[slot].name;
    for (std::size_t i = 0; i < plan.results.size(); ++i) {
      const int id = plan.results[i].buffer;
      if (id != ir::none && at(id).name.empty()) at(id).name = subject.outputs[i];
    }
    int temporaries = 0;
    for (std::size_t step = 0; step < wirings.size(); ++step) {
      for (const int id : wirings[step].reads) at(id).readers.push_back(step + 1);
      for (const int id : wirings[step].writes) {
        at(id).writers.push_back(step + 1);
        if (id != jit::status_buffer && at(id).name.empty()) at(id).name = ir::text('b', temporaries++);
      }
    }
  }
};

}  // namespace sinter::runtime
