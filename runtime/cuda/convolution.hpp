// Convolutions on the GPU, through cuDNN's graph API.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/error.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/cuda/cudnn_engines.hpp>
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
  Convolver(cudnn::Library library, Queue& queue, AlgorithmSearch& search, Workspace workspace,
            std::size_t workspace_cap)
      : cudnn_(std::move(library)),
        queue_(queue),
        search_(search),
        workspace_(std::move(workspace)),
        workspace_cap_(workspace_cap) {}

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
    if (known != plans_.end() && execute(known->second, on, workspace_)) return;
    if (plans_.size() >= max_plans) plans_.clear();
    plans_.insert_or_assign(form, run_best_plan(form, on));
  }

 private:
  static constexpr std::size_t max_plans = 1024;

  using Addresses = cudnn::Tensors<const void*>;

  /// All that the choice of a plan depends on.
  struct Form {
    jit::Convolution convolution;
    cudnn::Tensors<std::int64_t> alignments;

    auto operator<=>(const Form&) const = default;
  };

  struct Plan {
    cudnn::Descriptor descriptor;
    std::size_t workspace_bytes;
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
    const auto configs = cudnn::suggest_configs(cudnn_, form.convolution, form.alignments);
    std::vector<std::optional<Plan>> plans(configs.size());  // Some engines compile, so each waits its turn.
    Workspace trial = workspace_;                            // What only the losers needed is not kept.
    refusal_ = "it has no engine for it";
    const auto issue = [&](std::size_t i) {
      if (!plans[i]) plans[i] = make_plan(configs[i]);
      return plans[i] && execute(*plans[i], on, trial);
    };
    const std::string problem =
        ir::text("cuDNN ", cudnn_.get_version(), " for CUDA ", cudnn_.get_toolkit_version(), ", workspace ",
                 workspace_cap_, ": ", text_of(form));
    const auto best =
        search_.run_best({problem, configs.size(), issue}, form.convolution.numerics.deterministic);
    if (best) return *plans[*best];  // NOLINT(bugprone-unchecked-optional-access): it has just run.
    throw DeviceError(ir::text("cuDNN cannot run the ", text_of(form), ": ", refusal_,
                               ". Try a smaller batch, or a larger SINTER_CUDA_WORKSPACE."));
  }

  std::optional<Plan> make_plan(const cudnn::Descriptor& config) {
    using enum cudnn::Attribute;
    cudnn::Descriptor plan(cudnn_, cudnn::Kind::plan);
    plan.set(plan_config, config).set(plan_handle, {cudnn_.handle()});
    if (!succeeds(cudnn_.finalize, plan.raw())) return std::nullopt;
    return Plan{plan, static_cast<std::size_t>(plan.get<std::int64_t>(plan_workspace_bytes, 1).at(0))};
  }

  /// A plan that cuDNN has accepted can still fail here.
  bool execute(const Plan& plan, const Addresses& on, Workspace& workspace) {
    using enum cudnn::Attribute;
    if (plan.workspace_bytes > workspace_cap_ || !workspace.reserve(plan.workspace_bytes)) {
      refusal_ = ir::text("there is no room for ", plan.workspace_bytes, " bytes of workspace");
      return false;
    }
    cudnn::Descriptor pack(cudnn_, cudnn::Kind::variant_pack);
    pack.set(pack_pointers, {on.x, on.w, on.y})
        .set(pack_ids, {cudnn::tensor_ids.x, cudnn::tensor_ids.w, cudnn::tensor_ids.y})
        .set<const void*>(pack_workspace, {workspace.block().get()})
        .finalize();
    queue_.retain_in_recording(workspace.block());
    queue_.retain_in_recording(plan.descriptor.owner());  // It may own the code of its kernels.
    cudnn_.check(cudnn_.set_stream, cudnn_.handle(), queue_.stream());
    return succeeds(cudnn_.execute, cudnn_.handle(), plan.descriptor.raw(), pack.raw());
  }

  template <class Function, class... Arguments>
  bool succeeds(const Function& function, Arguments... arguments) {
    const cudnn::Status status = function(arguments...);
    if (status != cudnn::Status::success) refusal_ = cudnn_.explain(status, function.name());
    return status == cudnn::Status::success;
  }

  cudnn::Library cudnn_;
  Queue& queue_;
  AlgorithmSearch& search_;
  Workspace workspace_;
  std::size_t workspace_cap_;
  std::map<Form, Plan> plans_;
  std::string refusal_;  // Why the last plan that failed did.
};

}  // namespace sinter::runtime::cuda
