// SINTER_WARM: a back end that stands in for a machine that is not here, to fill the cache with its kernels.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/ir/warning.hpp>
#include <sinter/jit/cache/warmed.hpp>
#include <sinter/jit/cuda/nvrtc.hpp>
#include <sinter/runtime/api/device.hpp>
#include <sinter/runtime/cpu/backend.hpp>
#include <sinter/runtime/cuda/target.hpp>

#include <charconv>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// Plans and compiles as the absent machine would, in the host's memory, and runs nothing: see `rehearse`.
class StandIn final : public Backend {
 public:
  StandIn(const jit::Target& target, std::unique_ptr<jit::cache::Compiler> compiler)
      : target_(target), compiler_(std::move(compiler)) {}

  [[nodiscard]] Device device() const {
    return target_.kind == jit::Target::Kind::cuda ? Device::cuda() : Device::cpu();
  }

  [[nodiscard]] const jit::Target& target() const override { return target_; }

  void* allocate(std::size_t bytes) override { return host_.allocate(bytes); }
  void release(void* block, std::size_t bytes) noexcept override { host_.release(block, bytes); }
  void upload(void* device, const void* host, std::size_t bytes) override { copy(device, host, bytes); }
  void download(void* host, const void* device, std::size_t bytes) override { copy(host, device, bytes); }
  void synchronize() override {}

  std::vector<KernelHandle> load(std::span<const jit::KernelSource> sources) override {
    return kernels_.load(sources);
  }

  void launch(const KernelHandle&, const jit::Grid&, std::span<const ir::Word>) override {}
  void gemm(const jit::Gemm&, const void*, const void*, void*) override {}
  void gemm_plus_bias(const jit::Gemm&, const void*, const void*, const void*, void*) override {}
  void convolve(const jit::Convolution&, const void*, const void*, void*) override {}

 private:
  jit::Target target_;
  Backend& host_ = cpu::backend();
  std::unique_ptr<jit::cache::Compiler> compiler_;
  KernelStore kernels_{*compiler_, [](const std::string&, const std::string&) { return KernelHandle(); }};
};

inline StandIn* stand_in_for_cpu(const jit::cpu::Level& level) {
  if (jit::cache::may_compile() && jit::cpu::find_compiler().empty())
    throw DeviceError("SINTER_WARM is set. " + jit::cpu::advice_without_compiler());
  jit::Target target = cpu::backend().target();
  target.vector_bytes = level.vector_bytes;
  jit::cache::mark_warmed(level.name, target.multiprocessors);
  return new StandIn(target, std::make_unique<jit::cpu::HostCompiler>(level));
}

/// Kernels take over the work of a library that is missing, so the two machines must have the same.
inline bool warn_unless_installed(const std::string& library, bool is_installed) {
  if (!is_installed) {
    ir::warn_once("warming without " + library,
                  library + " is not installed, so this cache will serve only machines that lack it too.");
  }
  return is_installed;
}

inline StandIn* stand_in_for_gpu(int capability, int multiprocessors) {
  auto compiler =
      std::make_unique<jit::cuda::NvrtcCompiler>(jit::cuda::NvrtcCompiler::find_to_warm(capability));
  const int toolkit = jit::system::newest_toolkit(capability, jit::system::any_driver);
  const jit::LazyFlag has_cudnn(std::function<bool()>([] {
    return warn_unless_installed("cuDNN", static_cast<bool>(jit::system::search_cudnn().open_first()));
  }));
  const jit::Target target = cuda::target_of(capability, multiprocessors, toolkit, has_cudnn);
  warn_unless_installed("cuBLASLt", target.gemm_f32);
  jit::cache::mark_warmed(ir::text("sm_", capability), multiprocessors);
  return new StandIn(target, std::move(compiler));
}

/// Reads a CPU level, "sm_90", or "sm_90:114" with a count of multiprocessors.
inline StandIn* stand_in_for(const std::string& machine) {
  std::string choices;
  for (const jit::cpu::Level& level : jit::cpu::all_levels()) {
    if (level.name == machine) return stand_in_for_cpu(level);
    choices += level.name + ", ";
  }
  if (machine.starts_with("sm_")) {
    int capability = 0, multiprocessors = 132;  // An H100's. Any count is right on every GPU.
    const char* end = machine.c_str() + machine.size();
    const char* next = std::from_chars(machine.c_str() + 3, end, capability).ptr;
    if (*next == ':' && next + 1 != end) next = std::from_chars(next + 1, end, multiprocessors).ptr;
    if (next == end && capability > 0 && multiprocessors > 0)
      return stand_in_for_gpu(capability, multiprocessors);
  }
  throw DeviceError(
      "SINTER_WARM is \"" + machine + "\". Use " + choices +
      "a GPU architecture such as sm_90, or one with its count of multiprocessors, as in sm_90:114.");
}

/// The stand-in that SINTER_WARM asks for, or null.
inline StandIn* stand_in() {
  static StandIn* const instance = [] {
    const std::string machine = jit::system::environment("SINTER_WARM");
    return machine.empty() ? nullptr : stand_in_for(machine);
  }();
  return instance;
}

}  // namespace sinter::runtime
