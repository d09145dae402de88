// The compiler from end to end: lower, stage, fuse, write, batch, place memory.
#pragma once

#include <sinter/ir/infer.hpp>
#include <sinter/jit/account.hpp>
#include <sinter/jit/cpu/attention.hpp>
#include <sinter/jit/cpu/codegen.hpp>
#include <sinter/jit/cpu/convolution.hpp>
#include <sinter/jit/cpu/entry.hpp>
#include <sinter/jit/cpu/product.hpp>
#include <sinter/jit/cuda/attention.hpp>
#include <sinter/jit/cuda/codegen.hpp>
#include <sinter/jit/cuda/entry.hpp>
#include <sinter/jit/fuse/epilogue.hpp>
#include <sinter/jit/fuse/fuse.hpp>
#include <sinter/jit/fuse/pieces.hpp>
#include <sinter/jit/lower/lower.hpp>
#include <sinter/jit/lower/ordered_scatter.hpp>
#include <sinter/jit/schedule/memory.hpp>
#include <sinter/jit/schedule/overlap.hpp>
#include <sinter/jit/stage/staging.hpp>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter::jit {

inline Step call_of(const Stage& stage, const Target& target) {
  Step step{stage.call, {}, {}, {}};
  stage.kernel.for_each_access([&](const Access& access) {
    step.arguments.push_back(Argument::address(access.buffer, access.layout.offset, access.dtype));
  });
  const auto* gemm = std::get_if<Gemm>(&*stage.call);
  if (gemm != nullptr && target.kind == Target::Kind::cpu && !cpu::suits_library(*gemm, target))
    return cpu::ProductGenerator(*gemm, target).run(std::move(step.arguments));
  const auto* convolution = std::get_if<Convolution>(&*stage.call);
  if (convolution == nullptr || target.kind != Target::Kind::cpu) return step;
  return cpu::ConvolutionGenerator(*convolution, target).run(std::move(step.arguments));
}

inline std::vector<Step> steps_of(const Stage& stage, const Target& target) {
  const auto* attention = stage.call ? std::get_if<Attention>(&*stage.call) : nullptr;
  if (attention == nullptr) return {call_of(stage, target)};
  const std::vector<Argument> parts = parts_of(stage.kernel);
  if (attention->is_by_library) return {{stage.call, {}, {}, parts}};
  if (target.kind == Target::Kind::cuda) return cuda::attention_steps(*attention, parts);
  return {cpu::attention_step(*attention, parts, target)};
}

inline std::optional<Listing> listing_of(const Stage& stage, std::span<const Buffer> buffers,
                                         const Target& target) {
  if (stage.call) return std::nullopt;
  LoopNest nest(stage.kernel);
  return target.kind == Target::Kind::cuda ? cuda::listing_of(std::move(nest), buffers, target)
                                           : cpu::listing_of(std::move(nest), target);
}

inline std::vector<Step> steps_of(Batch batch, const Target& target) {
  if (target.kind == Target::Kind::cuda) return cuda::launches_of(batch);
  return {cpu::launch_of(batch, target)};
}

/// The steps for stages that share a launch, or for one call.
inline std::vector<Step> steps_of(const Staged& staged, const ir::Ids& stages,
                                  std::span<std::optional<Listing>> listings, const Target& target) {
  std::vector<Listing> batch;
  for (const int id : stages) {
    if (std::optional<Listing>& listing = listings[static_cast<std::size_t>(id)])
      batch.push_back(std::move(*listing));
  }
  const Stage& first = stage_at(staged, stages[0]);
  std::vector<Step> steps = batch.empty() ? steps_of(first, target) : steps_of(batch, target);
  if (first.kernel.copies())
    steps.back().copies = {first.kernel.loads[0].buffer, first.kernel.stores[0].access.buffer};
  for (Step& step : steps) {
    step.fingerprint = std::hash<std::string>()(step.source.code);
    for (const int id : stages) account_for(step, stage_at(staged, id), staged.buffers, std::ssize(steps));
  }
  return steps;
}

/// `program` must have its definitions expanded. Nothing is compiled yet: steps hold their source.
/// `wirings`, if given, gets one for each step.
inline Plan make_plan(const ir::Program& program, const ir::Inference& shapes,
                      std::span<const InputSpec> inputs, const Target& target,
                      std::vector<Wiring>* wirings = nullptr) {
  Graph graph = Lowering(program, shapes, inputs, target).run();
  if (target.deterministic && target.kind == Target::Kind::cuda) graph = with_ordered_scatters(graph);
  Staged staged = Staging(graph, inputs, target).run();
  Fuser(staged, target).run(wirings != nullptr);
  cut_into_pieces(staged);
  if (target.kind == Target::Kind::cuda) fold_biases(staged);
  overlap_transfers(staged);
  drop_needless_copies(staged);

  Plan plan;
  std::vector<std::optional<Listing>> listings;
  listings.reserve(staged.stages.size());
  for (const Stage& stage : staged.stages) {
    plan.checks_indices |= stage.kernel.has<ir::CheckIndex>();
    listings.push_back(listing_of(stage, staged.buffers, target));
  }
  const Launches launches = Batcher(staged, listings, target).run();
  find_donors(staged, launches, inputs);
  plan.arena_bytes = place_temporaries(staged, launches);

  for (const ir::Ids& stages : launches) {
    for (Step& step : steps_of(staged, stages, listings, target)) plan.steps.push_back(std::move(step));
    if (wirings == nullptr) continue;
    Wiring wiring;
    for (const int id : stages) wiring.add(stage_at(staged, id));
    wirings->resize(plan.steps.size(), wiring);
  }
  plan.buffers = std::move(staged.buffers);
  plan.results = std::move(staged.results);
  return plan;
}

}  // namespace sinter::jit
