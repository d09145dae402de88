// Convolutions on the GPU, through cuDNN's graph API.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/error.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/cuda/cudnn_convolution.hpp>
#include <sinter/runtime/cuda/cudnn_plans.hpp>
#include <sinter/runtime/cuda/search.hpp>
#include <sinter/runtime/cuda/workspace.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

/// The context must be current in every call.
class Convolver {
 public:
  Convolver(cudnn::Runner& runner, AlgorithmSearch& search) : runner_(runner), search_(search) {}

  void convolve(const jit::Convolution& convolution, const void* a, const void* b, void* result) {
    if (!ir::is_floating(convolution.dtype)) {
      throw DeviceError(ir::text("cuDNN convolves floating images, not ", ir::name_of(convolution.dtype)));
    }
    using enum jit::Convolution::Pass;
    const Addresses on = convolution.pass == forward          ? Addresses{a, b, result}
                         : convolution.pass == input_gradient ? Addresses{result, b, a}
                                                              : Addresses{a, result, b};
    const Form form{convolution, {alignment_of(on.x), alignment_of(on.w), alignment_of(on.y)}};
    const auto known = plans_.find(form);
    if (known != plans_.end() && execute(known->second, on, runner_.workspace)) return;
    if (plans_.size() >= max_plans) plans_.clear();
    plans_.insert_or_assign(form, run_best_plan(form, on));
  }

 private:
  static constexpr std::size_t max_plans = 1024;

  using Plan = cudnn::Plan;
  using Addresses = cudnn::Tensors<const void*>;

  /// All that the choice of a plan depends on.
  struct Form {
    jit::Convolution convolution;
    cudnn::Tensors<std::int64_t> alignments;

    auto operator<=>(const Form&) const = default;
  };

  static std::int64_t alignment_of(const void* address) {
    constexpr unsigned most_useful = 32;
    return std::int64_t{1} << std::countr_zero(driver::address_of(address) | most_useful);
  }

  static std::string text_of(const Form& form) {
    const jit::Convolution& c = form.convolution;
    constexpr const char* passes[] = {"convolution", "input gradient", "weight gradient"};
    const auto pair = [](jit::Convolution::Pair sizes) { return ir::text(sizes[0], "x", sizes[1]); };
    return ir::text(ir::name_of(c.dtype), " ", passes[static_cast<int>(c.pass)], " of ", c.batch, " images, ",
                    c.in_channels, "x", pair(c.input), " to ", c.out_channels, "x", pair(c.output),
                    ", filter ", pair(c.filter), ", stride ", pair(c.stride), ", padding ", pair(c.padding),
                    ", dilation ", pair(c.dilation), ", groups ", c.groups, ", alignments ",
                    form.alignments.x, "/", form.alignments.w, "/", form.alignments.y,
                    c.numerics.tf32 ? ", TF32" : "", c.numerics.deterministic ? ", deterministic" : "");
  }

  Plan run_best_plan(const Form& form, const Addresses& on) {
    const auto configs = cudnn::suggest_configs(
        runner_.cudnn, cudnn::describe(runner_.cudnn, form.convolution, form.alignments),
        form.convolution.dtype, form.convolution.numerics);
    std::vector<std::optional<Plan>> plans(configs.size());  // Some engines compile, so each waits its turn.
    Workspace trial = runner_.workspace;                     // What only the losers needed is not kept.
    runner_.refusal = "it has no engine for it";
    const auto issue = [&](std::size_t i) {
      if (!plans[i]) plans[i] = runner_.make_plan(configs[i]);
      return plans[i] && execute(*plans[i], on, trial);
    };
    const std::string problem =
        ir::text("cuDNN ", runner_.cudnn.get_version(), " for CUDA ", runner_.cudnn.get_toolkit_version(),
                 ", workspace ", runner_.workspace_cap, ": ", text_of(form));
    const auto best =
        search_.run_best({problem, configs.size(), issue}, form.convolution.numerics.deterministic);
    if (best) return *plans[*best];  // NOLINT(bugprone-unchecked-optional-access): it has just run.
    throw DeviceError(ir::text("cuDNN cannot run the ", text_of(form), ": ", runner_.refusal,
                               ". Try a smaller batch, or a larger SINTER_CUDA_WORKSPACE."));
  }

  bool execute(const Plan& plan, const Addresses& on, Workspace& workspace) {
    constexpr cudnn::Tensors<std::int64_t> ids = cudnn::tensor_ids;
    return runner_.execute(plan, {{ids.x, ids.w, ids.y}, {on.x, on.w, on.y}}, workspace);
  }

  cudnn::Runner& runner_;
  AlgorithmSearch& search_;
  std::map<Form, Plan> plans_;
};

}  // namespace sinter::runtime::cuda
