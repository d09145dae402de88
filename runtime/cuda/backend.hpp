// A CUDA GPU as a device.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cuda/nvrtc.hpp>
#include <sinter/runtime/cuda/attention.hpp>
#include <sinter/runtime/cuda/convolution.hpp>
#include <sinter/runtime/cuda/driver.hpp>
#include <sinter/runtime/cuda/gemm.hpp>
#include <sinter/runtime/cuda/memory.hpp>
#include <sinter/runtime/cuda/queue.hpp>
#include <sinter/runtime/cuda/staging.hpp>
#include <sinter/runtime/cuda/target.hpp>
#include <sinter/runtime/cuda/timeline.hpp>
#include <sinter/runtime/devices/allocator.hpp>
#include <sinter/runtime/devices/backend.hpp>
#include <sinter/runtime/devices/kernel_store.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

class CudaBackend final : public Backend {
 public:
  CudaBackend(const Driver& driver, int ordinal)
      : driver_(driver),
        gpu_(driver.gpu(ordinal)),
        compiler_(jit::cuda::NvrtcCompiler::find(gpu_.capability, driver.version())),
        queue_(driver, gpu_.device),
        memory_(driver, queue_, ordinal),
        staging_(driver, queue_),
        kernels_(compiler_, [this](const std::string& name, const std::string& binary) {
          return with_room([&] { return load_kernel(name, binary); });
        }) {
    const jit::LazyFlag has_cudnn(std::function<bool()>([this] { return started_cudnn() != nullptr; }));
    target_ =
        target_of(gpu_.capability, compiler_.multiprocessors(gpu_.multiprocessors), toolkit(), has_cudnn);
    target_.library_attends = [this](const jit::Attention& attention) {
      return gpu_.capability >= 80 && cudnn::may_attend(attention) && started_cudnn() != nullptr &&
             started_cudnn()->runner.cudnn.get_version() >= Attender::oldest_cudnn;
    };
  }

  [[nodiscard]] const jit::Target& target() const override { return target_; }

  Queue& queue() { return queue_; }

  void* allocate(std::size_t bytes) override {
    driver_.require_usable();
    return allocator_.allocate(bytes);
  }

  void release(void* block, std::size_t bytes) noexcept override { allocator_.release(block, bytes); }

  /// The owner goes with the function, after the queue's lock: it may hold more memory of this GPU.
  void hold(std::shared_ptr<const void> owner) noexcept override {
    // On its own stream, a program can order what it does to its memory next.
    if (!owner && StreamBinding::find(queue_) != nullptr) return;
    queue_.dispose([kept = std::move(owner)] {});
  }

  void upload(void* device, const void* host, std::size_t bytes) override {
    queue_.enter_outside_capture("upload");
    staging_.upload(driver::address_of(device), static_cast<const char*>(host), bytes);
  }

  void download(void* host, const void* device, std::size_t bytes) override {
    queue_.enter_outside_capture("download");
    if (bytes > 0)
      driver_.check(driver_.copy_to_host, host, driver::address_of(device), bytes, queue_.stream());
    queue_.wait();
  }

  void synchronize() override {
    queue_.enter_outside_capture("wait for the GPU");
    queue_.wait();
  }

  std::vector<KernelHandle> load(std::span<const jit::KernelSource> sources) override {
    queue_.enter();
    return kernels_.load(sources);
  }

  void launch(const KernelHandle& kernel, const jit::Grid& grid,
              std::span<const ir::Word> arguments) override {
    queue_.enter();
    if (grid.tasks <= 0) return;  // The driver refuses an empty grid.
    if (grid.tasks > max_blocks) {
      throw DeviceError(ir::text("a kernel needs ", grid.tasks, " blocks, and a GPU runs at most ",
                                 max_blocks, ". Split the tensor."));
    }
    // The driver reads as many bytes as each parameter has, which are the low bytes of its word.
    parameters_.clear();
    for (const ir::Word& word : arguments) parameters_.push_back(const_cast<ir::Word*>(&word));
    with_room([&] {  // The first launch may load the code.
      driver_.check(driver_.launch_kernel, static_cast<driver::Kernel>(kernel),
                    static_cast<unsigned>(grid.tasks), 1U, 1U, static_cast<unsigned>(grid.threads), 1U, 1U,
                    /*shared bytes*/ 0U, queue_.stream(), parameters_.data(), nullptr);
    });
  }

  void gemm(const jit::Gemm& gemm, const void* a, const void* b, void* c) override {
    gemm_plus_bias(gemm, a, b, nullptr, c);
  }

  void gemm_plus_bias(const jit::Gemm& gemm, const void* a, const void* b, const void* bias,
                      void* c) override {
    if (!multiplier_) {
      queue_.enter_outside_capture("run the first matrix product");
      multiplier_.emplace(toolkit(), queue_, search_, allocator_, workspace_cap_);
    }
    queue_.enter();
    multiplier_->multiply(gemm, a, b, bias, c);
  }

  void convolve(const jit::Convolution& convolution, const void* a, const void* b, void* result) override {
    Cudnn* library = started_cudnn();
    if (library == nullptr) return Backend::convolve(convolution, a, b, result);
    queue_.enter();
    library->convolver.convolve(convolution, a, b, result);
  }

  void attend(const jit::Attention& attention, std::span<const ir::Word> parts) override {
    Cudnn* library = started_cudnn();
    if (library == nullptr) return Backend::attend(attention, parts);
    queue_.enter();
    library->attender.attend(attention, parts);
  }

  std::unique_ptr<Recording> record(const std::function<void()>& issue) override {
    return with_room([&] { return queue_.record(issue); });
  }

  std::unique_ptr<Timeline> new_timeline() override {
    return std::make_unique<EventTimeline>(driver_, queue_);
  }

 private:
  static constexpr std::int64_t max_blocks = std::numeric_limits<std::int32_t>::max();

  struct Cudnn {
    Cudnn(cudnn::Library library, CudaBackend& owner)
        : runner(std::move(library), owner.queue_, Workspace(owner.memory_, owner.allocator_),
                 owner.workspace_cap_),
          convolver(runner, owner.search_),
          attender(runner, owner) {}

    cudnn::Runner runner;
    Convolver convolver;
    Attender attender;
  };

  /// If the driver runs out of memory in `action`, gives it our cached blocks and tries once more.
  template <class Action>
  std::invoke_result_t<Action> with_room(const Action& action) {
    try {
      return action();
    } catch (const OutOfMemory&) {
      allocator_.trim(0);
      return action();
    }
  }

  void queue_copy(void* to, const void* from, std::size_t bytes) override {
    queue_.enter();
    driver_.check(driver_.copy_on_device, driver::address_of(to), driver::address_of(from), bytes,
                  queue_.stream());
  }

  [[nodiscard]] int toolkit() const {
    return jit::system::newest_toolkit(gpu_.capability, driver_.version());
  }

  /// Null without cuDNN, which is not even looked for until a program could use it.
  Cudnn* started_cudnn() {
    if (!has_sought_cudnn_) {
      queue_.enter_outside_capture("start cuDNN");
      if (auto library = cudnn::Library::open(toolkit(), queue_.stream()))
        cudnn_ = std::make_unique<Cudnn>(std::move(*library), *this);
      has_sought_cudnn_ = true;
    }
    return cudnn_.get();
  }

  KernelHandle load_kernel(const std::string& name, const std::string& binary) {
    driver::Module module = nullptr;
    driver::Kernel kernel = nullptr;
    driver_.check(driver_.module_load_data, &module, binary.c_str());
    std::shared_ptr<driver::OpaqueModule> owner(module, [this](driver::Module unused) {
      queue_.dispose([this, unused] { driver_.module_unload(unused); });
    });
    driver_.check(driver_.module_get_function, &kernel, module, name.c_str());
    return {kernel, std::move(owner)};
  }

  const Driver& driver_;
  Gpu gpu_;
  jit::cuda::NvrtcCompiler compiler_;
  jit::Target target_;
  Queue queue_;
  DeviceMemory memory_;
  CachingAllocator allocator_{memory_};
  StagingRing staging_;
  KernelStore kernels_;
  AlgorithmSearch search_{queue_, gpu_};
  std::size_t workspace_cap_ = workspace_cap();
  std::optional<Multiplier> multiplier_;
  std::unique_ptr<Cudnn> cudnn_;
  bool has_sought_cudnn_ = false;
  std::vector<void*> parameters_;  // Kept, so that a launch allocates nothing.
};

/// The back end of one GPU. Throws a `DeviceError` if that GPU is absent or unusable.
inline Backend& backend(int ordinal) {
  struct Registry {
    std::mutex mutex;
    std::map<int, CudaBackend> backends;
  };
  static Registry& registry = *new Registry;
  const Driver& driver = Driver::instance();
  driver.require_usable();  // Before the mutex, which a forked child may have inherited locked.
  const std::lock_guard lock(registry.mutex);
  return registry.backends.try_emplace(ordinal, driver, ordinal).first->second;
}

struct Probe {
  int devices = 0;      ///< Usable GPUs. None and no problem: the machine has no GPU.
  std::string problem;  ///< Why the GPUs that are here cannot be used.
};

/// Whether `backend(0)` can work. Creates no context, so it takes no GPU memory.
inline Probe probe() {
  try {
    const Driver& driver = Driver::instance();
    if (driver.absent()) return {};
    jit::cuda::NvrtcCompiler::find(driver.gpu(0).capability, driver.version());
    return {driver.devices(), ""};
  } catch (const DeviceError& error) {
    return {0, jit::system::reason_of(error)};
  }
}

/// For example "NVIDIA H100 80GB HBM3 (sm_90, driver for CUDA 13.0, NVRTC 13.0)".
inline std::string describe(int ordinal) {
  const Driver& driver = Driver::instance();
  const Gpu gpu = driver.gpu(ordinal);
  const std::string compiler = jit::cuda::NvrtcCompiler::find(gpu.capability, driver.version()).name();
  return ir::text(gpu.name, " (sm_", gpu.capability, ", driver for CUDA ",
                  jit::system::cuda_version_text(driver.version()), ", ", compiler, ")");
}

}  // namespace sinter::runtime::cuda
