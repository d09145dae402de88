// The CPU as a device. Its queue is always empty: every call does its work before it returns.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cpu/compiler.hpp>
#include <sinter/jit/cpu/host.hpp>
#include <sinter/jit/system/library_image.hpp>
#include <sinter/runtime/cpu/gemm.hpp>
#include <sinter/runtime/cpu/memory.hpp>
#include <sinter/runtime/cpu/thread_pool.hpp>
#include <sinter/runtime/devices/allocator.hpp>
#include <sinter/runtime/devices/backend.hpp>
#include <sinter/runtime/devices/kernel_store.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sinter::runtime::cpu {

using Kernel = void(const ir::Word* arguments, std::int64_t begin, std::int64_t end);

inline KernelHandle load_kernel(const std::string& name, const std::string& binary) {
  constexpr std::size_t longest_label = 200;  // The system refuses longer ones.
  const auto library = jit::system::load_library_image("sinter-" + name.substr(0, longest_label), binary);
  if (!library) {
    throw DeviceError("cannot load the kernel " + name + ": " + library.failure() +
                      ". Check that the compiler (SINTER_CC) builds for this machine, and that TMPDIR allows "
                      "programs to run.");
  }
  const std::shared_ptr<void> module(nullptr, [library = library](void*) mutable { library.close(); });
  Kernel* kernel = library.find<Kernel>(name.c_str());
  if (kernel == nullptr) throw DeviceError("the source of the kernel " + name + " does not define it");
  return {reinterpret_cast<void*>(kernel), module};
}

/// Everything but memory is set up on first use, so a program that only stores data here pays for no more.
class CpuBackend final : public Backend {
 public:
  [[nodiscard]] const jit::Target& target() const override {
    static const jit::Target target{.kind = jit::Target::Kind::cpu,
                                    .vector_bytes = level().vector_bytes,
                                    .gemm_f32 = library_for<float>(),
                                    .gemm_f64 = library_for<double>()};
    return target;
  }

  void* allocate(std::size_t bytes) override { return allocator_.allocate(bytes); }
  void release(void* block, std::size_t bytes) noexcept override { allocator_.release(block, bytes); }

  void upload(void* device, const void* host, std::size_t bytes) override { copy(device, host, bytes); }
  void download(void* host, const void* device, std::size_t bytes) override { copy(host, device, bytes); }
  void synchronize() override {}

  std::vector<KernelHandle> load(std::span<const jit::KernelSource> sources) override {
    if (!kernels_) kernels_.emplace(compiler_.emplace(level()), load_kernel);
    return kernels_->load(sources);
  }

  void launch(const KernelHandle& kernel, const jit::Grid& grid,
              std::span<const ir::Word> arguments) override {
    thread_pool().run(grid.tasks, grid.work,
                      [=, run = static_cast<Kernel*>(kernel)](std::int64_t begin, std::int64_t end) {
                        run(arguments.data(), begin, end);
                      });
  }

  void gemm(const jit::Gemm& gemm, const void* a, const void* b, void* c) override {
    if (gemm.dtype == ir::DType::f32) return gemm_as<float>(gemm, a, b, c);
    if (gemm.dtype == ir::DType::f64) return gemm_as<double>(gemm, a, b, c);
    throw DeviceError(
        ir::text("libraries multiply float32 and float64 matrices, not ", ir::name_of(gemm.dtype)));
  }

 private:
  static const jit::cpu::Level& level() {
    static const jit::cpu::Level& chosen = *new jit::cpu::Level(jit::cpu::level_to_plan_for());
    return chosen;
  }

  /// Opening one takes time and memory, which a program with only small products never needs.
  template <class T>
  static jit::LazyFlag library_for() {
    return jit::LazyFlag(std::function<bool()>([] { return static_cast<bool>(best_blas<T>()); }));
  }

  template <class T>
  static void gemm_as(const jit::Gemm& gemm, const void* a, const void* b, void* c) {
    multiply(best_blas<T>(), thread_pool(), gemm, static_cast<const T*>(a), static_cast<const T*>(b),
             static_cast<T*>(c));
  }

  HostAllocator allocator_;
  std::optional<jit::cpu::HostCompiler> compiler_;
  std::optional<KernelStore> kernels_;
};

inline Backend& backend() {
  static Backend& instance = *new CpuBackend;
  return instance;
}

}  // namespace sinter::runtime::cpu
