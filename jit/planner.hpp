// The compiler from end to end: lower, stage, fuse, place memory, generate.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/jit/cpu/codegen.hpp>
#include <sinter/jit/cpu/convolution.hpp>
#include <sinter/jit/cuda/codegen.hpp>
#include <sinter/jit/fuse.hpp>
#include <sinter/jit/lower.hpp>
#include <sinter/jit/memory.hpp>

#include <span>
#include <utility>

namespace sinter::jit {

inline Step generate(Stage stage, std::span<const Buffer> buffers, const Target& target) {
  if (stage.call) {
    Step step{stage.call, {}, {}, {}};
    stage.kernel.for_each_access([&](const Access& access) {
      step.arguments.push_back(Argument::address(access.buffer, access.layout.offset, access.dtype));
    });
    const auto* convolution = std::get_if<Convolution>(&*stage.call);
    if (convolution == nullptr || target.kind != Target::Kind::cpu) return step;
    return cpu::ConvolutionGenerator(*convolution, target).run(std::move(step.arguments));
  }
  const LoopNest nest(std::move(stage.kernel));
  return target.kind == Target::Kind::cuda ? cuda::Generator(nest, buffers, target).run()
                                           : cpu::Generator(nest, target).run();
}

/// `program` must have its definitions expanded. Nothing is compiled yet: steps hold their source.
inline Plan make_plan(const ir::Program& program, const ir::Inference& shapes,
                      std::span<const InputSpec> inputs, const Target& target) {
  const Graph graph = Lowering(program, shapes, inputs, target).run();
  Staged staged = Staging(graph, inputs, target).run();
  Fuser(staged, target).run();
  find_donors(staged, inputs);

  Plan plan;
  plan.arena_bytes = place_temporaries(staged);
  for (Stage& stage : staged.stages) {
    plan.checks_indices |= stage.kernel.has<ir::CheckIndex>();
    plan.steps.push_back(generate(std::move(stage), staged.buffers, target));
  }
  plan.buffers = std::move(staged.buffers);
  plan.results = std::move(staged.results);
  return plan;
}

}  // namespace sinter::jit
