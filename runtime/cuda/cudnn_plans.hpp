// From a cuDNN graph to the engines that may run it, and from an engine to a launch.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/cuda/cudnn.hpp>
#include <sinter/runtime/cuda/queue.hpp>
#include <sinter/runtime/cuda/workspace.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda::cudnn {

inline bool is_allowed(const Descriptor& config, ir::DType dtype, jit::Numerics numerics) {
  const auto breaks_promise = [&](NumericalNote note) {
    // Tensor cores round floats to TF32, but keep the other types whole.
    if (note == NumericalNote::tensor_core) return dtype == ir::DType::f32 && !numerics.tf32;
    if (note == NumericalNote::nondeterministic) return numerics.deterministic;
    return note == NumericalNote::down_converts_inputs || note == NumericalNote::reduced_precision_reduction;
  };
  const Descriptor engine = config.get_parts(Attribute::config_engine, Kind::engine, 1).at(0);
  const auto notes = engine.get<NumericalNote>(Attribute::engine_notes, numerical_note_count);
  return std::none_of(notes.begin(), notes.end(), breaks_promise);
}

/// The engine configurations that round as `numerics` allows: cuDNN's ranking, then its last resorts.
inline std::vector<Descriptor> suggest_configs(const Library& cudnn, const Descriptor& graph, ir::DType dtype,
                                               jit::Numerics numerics) {
  std::vector<Descriptor> configs;
  for (const HeuristicMode mode : {HeuristicMode::ranked, HeuristicMode::fallback}) {
    Descriptor heuristics(cudnn, Kind::heuristics);
    heuristics.set(Attribute::heuristic_graph, graph).set(Attribute::heuristic_mode, {mode});
    if (cudnn.finalize(heuristics.raw()) != Status::success) continue;
    const std::size_t count = heuristics.count_parts(Attribute::heuristic_results);
    for (Descriptor& config :
         heuristics.get_parts(Attribute::heuristic_results, Kind::engine_config, count)) {
      if (is_allowed(config, dtype, numerics)) configs.push_back(std::move(config));
    }
  }
  return configs;
}

struct Plan {
  Descriptor descriptor;
  std::size_t workspace_bytes;
};

/// The tensors of a graph that are in memory, by id.
struct Bindings {
  std::vector<std::int64_t> ids;
  std::vector<const void*> addresses;
};

/// The context must be current in every call.
class Runner {
 public:
  Runner(Library library, Queue& queue, Workspace scratch, std::size_t cap)
      : cudnn(std::move(library)), workspace(std::move(scratch)), workspace_cap(cap), queue_(queue) {}

  std::optional<Plan> make_plan(const Descriptor& config) {
    using enum Attribute;
    Descriptor plan(cudnn, Kind::plan);
    plan.set(plan_config, config).set(plan_handle, {cudnn.handle()});
    if (!succeeds(cudnn.finalize, plan.raw())) return std::nullopt;
    return Plan{plan, static_cast<std::size_t>(plan.get<std::int64_t>(plan_workspace_bytes, 1).at(0))};
  }

  /// A plan that cuDNN has accepted can still fail here.
  bool execute(const Plan& plan, const Bindings& on, Workspace& scratch) {
    using enum Attribute;
    if (plan.workspace_bytes > workspace_cap || !scratch.reserve(plan.workspace_bytes)) {
      refusal = ir::text("there is no room for ", plan.workspace_bytes, " bytes of workspace");
      return false;
    }
    Descriptor pack(cudnn, Kind::variant_pack);
    pack.set_all(pack_pointers, on.addresses)
        .set_all(pack_ids, on.ids)
        .set<const void*>(pack_workspace, {scratch.block().get()})
        .finalize();
    queue_.retain_in_recording(scratch.block());
    queue_.retain_in_recording(plan.descriptor.owner());  // It may own the code of its kernels.
    cudnn.check(cudnn.set_stream, cudnn.handle(), queue_.stream());
    return succeeds(cudnn.execute, cudnn.handle(), plan.descriptor.raw(), pack.raw());
  }

  const Library cudnn;
  Workspace workspace;
  const std::size_t workspace_cap;
  std::string refusal;  ///< Why the last plan that failed did.

 private:
  template <class Function, class... Arguments>
  bool succeeds(const Function& function, Arguments... arguments) {
    const Status status = function(arguments...);
    if (status != Status::success) refusal = cudnn.explain(status, function.name());
    return status == Status::success;
  }

  Queue& queue_;
};

}  // namespace sinter::runtime::cuda::cudnn
