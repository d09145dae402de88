// Attention through cuDNN's fused engines, or through our own kernels wherever cuDNN refuses it.
#pragma once

#include <sinter/ir/warning.hpp>
#include <sinter/jit/cuda/attention.hpp>
#include <sinter/runtime/cuda/cudnn_attention.hpp>
#include <sinter/runtime/cuda/cudnn_plans.hpp>
#include <sinter/runtime/devices/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

/// The context must be current in every call.
class Attender {
 public:
  /// Older versions need workarounds: for lengths that are not multiples of 128, among others.
  static constexpr std::size_t oldest_cudnn = 91501;

  Attender(cudnn::Runner& runner, Backend& backend) : runner_(runner), backend_(backend) {}

  void attend(const jit::Attention& attention, std::span<const ir::Word> parts) {
    if (routes_.size() >= max_routes && !routes_.contains(attention)) routes_.clear();
    const auto [entry, is_new] = routes_.try_emplace(attention);
    Route& route = entry->second;
    if (is_new) plan(attention, route);
    if (route.plan && execute(*route.plan, route.ids, parts)) return;
    if (std::exchange(route.plan, std::nullopt) || is_new) {
      ir::warn_once(
          "cudnn attention",
          ir::text("attention will be slower, because cuDNN cannot run it: ", runner_.refusal, '.'));
    }
    launch_tiles(attention, parts);
  }

 private:
  static constexpr std::size_t max_routes = 256;

  struct Route {
    std::optional<cudnn::Plan> plan;
    std::vector<std::int64_t> ids;
  };

  /// Each engine compiles a kernel, so the first that builds is taken, and none is timed.
  void plan(const jit::Attention& attention, Route& route) try {
    const cudnn::AttentionGraph graph(runner_.cudnn, attention);
    route.ids = graph.ids();
    runner_.refusal = "it has no engine for it";
    for (const cudnn::Descriptor& config :
         cudnn::suggest_configs(runner_.cudnn, graph.finish(), attention.dtype, {})) {
      route.plan = runner_.make_plan(config);
      if (route.plan) return;
    }
  } catch (const DeviceError& error) {
    runner_.refusal = error.what();
  }

  bool execute(const cudnn::Plan& plan, const std::vector<std::int64_t>& ids,
               std::span<const ir::Word> parts) {
    using Graph = cudnn::AttentionGraph;
    const float scale = ir::from_word<float>(parts[jit::Attention::scale]), one = 1;
    const float hidden = -std::numeric_limits<float>::infinity();
    cudnn::Bindings on{ids, {}};
    for (const std::int64_t id : ids) {
      on.addresses.push_back(id == jit::Attention::scale ? &scale
                             : id == Graph::one_id       ? &one
                             : id == Graph::hidden_id
                                 ? &hidden
                                 : ir::from_word<const void*>(parts[static_cast<std::size_t>(id)]));
    }
    return runner_.execute(plan, on, runner_.workspace);
  }

  void launch_tiles(const jit::Attention& attention, std::span<const ir::Word> parts) {
    std::vector<jit::Argument> literals;
    literals.reserve(parts.size());
    for (const ir::Word part : parts) literals.push_back(jit::Argument::literal(part));
    for (const jit::Step& step : jit::cuda::attention_steps(attention, literals)) {
      if (!tiles_.contains(step.source.code)) tiles_[step.source.code] = backend_.load({&step.source, 1})[0];
      std::vector<ir::Word> words;
      words.reserve(step.arguments.size());
      for (const jit::Argument& argument : step.arguments) words.push_back(argument.value);
      backend_.launch(tiles_[step.source.code], step.grid, words);
    }
  }

  cudnn::Runner& runner_;
  Backend& backend_;
  std::map<jit::Attention, Route> routes_;
  std::map<std::string, KernelHandle> tiles_;  // By source. Never dropped, since a recording may launch them.
};

}  // namespace sinter::runtime::cuda
