// Says how a statement would run, without compiling or running anything.
#pragma once

#include <sinter/ir/print.hpp>
#include <sinter/runtime/statement.hpp>

#include <string>

namespace sinter::runtime {

inline std::string describe(const jit::Gemm& gemm) {
  return ir::text(gemm.batch, " x matmul of ", Shape{gemm.m, gemm.k}, " and ", Shape{gemm.k, gemm.n});
}

inline std::string describe(const jit::Convolution& c) {
  constexpr const char* passes[] = {"", "input gradient of the ", "weight gradient of the "};
  return ir::text(passes[static_cast<int>(c.pass)], "convolution of ",
                  Shape{c.batch, c.in_channels, c.input[0], c.input[1]}, " and ",
                  Shape{c.out_channels, c.in_channels / c.groups, c.filter[0], c.filter[1]});
}

inline std::string describe(const jit::Attention& a) {
  return ir::text(a.is_backward ? "gradients of the " : "", a.is_causal ? "causal " : "", "attention of ",
                  a.heads(), " x ", Shape{a.queries, a.features}, " to ", Shape{a.keys, a.outputs});
}

inline std::string describe(const jit::Transfer& transfer) {
  return ir::text(transfer.is_start ? "start" : "end", " of a collective on ", transfer.collective.shape);
}

SINTER_DEFINITION std::string explain(const RoutineRef& statement, Values leaves,
                                      std::span<const ir::Attribute> attributes) {
  const Device device = common_device(leaves, {}).value_or(default_device());
  const Work work{merge_equal_leaves(statement, leaves, attributes), leaves, device};
  const auto lock = lock_devices();

  std::string report;
  const auto input_name = [&](int slot) {
    const Cell& leaf = cell_of(work.inputs[static_cast<std::size_t>(slot)]);
    if (!leaf.is_portable || leaf.trace != 0) return ir::text('x', slot);
    return ir::shortest(leaf.dtype, leaf.storage.fill);
  };
  for (const std::string& line :
       ir::formula_lines(work.routine->program, input_name, [](int) { return "y = "; })) {
    report += line + '\n';
  }
  for (std::size_t slot = 0; slot < work.inputs.size(); ++slot) {
    const Cell& leaf = cell_of(work.inputs[slot]);
    if (!leaf.is_portable)
      report += ir::text("  x", slot, ": ", ir::name_of(leaf.dtype), ' ', leaf.shape, '\n');
  }
  if (device.kind() == Device::Kind::reference)
    return report + "The reference device interprets it, one op at a time.\n";

  const jit::Plan plan = plan_for(work, device);
  report +=
      ir::text("On ", device, ": ", plan.steps.size(), plan.steps.size() == 1 ? " step and " : " steps and ",
               plan.arena_bytes, " bytes of temporaries.\n");
  for (const jit::Step& step : plan.steps) {
    if (step.call) {
      report += ir::text(
          "\nlibrary call: ", std::visit([](const auto& call) { return describe(call); }, *step.call), '\n');
    } else {
      // The formula and the entry point. The helpers that lie between are the same in every kernel.
      const std::string& code = step.source.code;
      const std::size_t entry = code.rfind('\n', code.rfind(step.source.name + '('));
      report += "\nkernel:\n" + code.substr(0, code.find("\n\n")) + code.substr(entry);
    }
  }
  return report;
}

}  // namespace sinter::runtime
