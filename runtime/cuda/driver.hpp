// Finding and starting the CUDA driver, and turning its results into exceptions.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/cuda_search.hpp>
#include <sinter/jit/system/fork.hpp>
#include <sinter/runtime/cuda/driver_api.hpp>

#include <string>

namespace sinter::runtime::cuda {

/// The fixed facts about one GPU.
struct Gpu {
  driver::Device device = 0;
  std::string name;
  int capability = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
};

/// The driver found no memory for something of its own, such as code or a graph.
struct OutOfMemory : DeviceError {
  using DeviceError::DeviceError;
};

class Driver : public driver::Api {
 public:
  /// Made once, whether or not there is a GPU. Never destroyed: static destructors may still need it.
  static const Driver& instance() {
    // The folders are where container runtimes and WSL put the host's driver.
    static const Driver& driver = *new Driver(
        jit::system::CudaSearch({"libcuda.so.1"}, {"/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"}));
    return driver;
  }

  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] int devices() const { return devices_; }
  /// Whether the machine simply has no GPU, as opposed to one that does not work.
  [[nodiscard]] bool absent() const { return absent_; }
  /// Whether this is a forked child of the process that started the driver.
  [[nodiscard]] bool inherited() const { return process_.inherited(); }

  void require_usable() const {
    if (!obstacle_.empty()) throw DeviceError(obstacle_);
    if (inherited()) {
      throw DeviceError(
          "CUDA was started before fork(), and cannot be used in the child. Fork before the first use of a "
          "GPU, follow the fork with exec, or use the CPU in the child.");
    }
  }

  /// Calls one of the driver's functions, and throws unless it succeeds.
  template <class Function, class... Arguments>
  void check(const Function& function, Arguments... arguments) const {
    check_result(function(arguments...), function.name());
  }

  void check_result(driver::Result result, const char* call) const {
    if (result == driver::Result::out_of_memory) {
      throw OutOfMemory(explain(result, call) + " Use a smaller batch or model, or keep fewer tensors.");
    }
    if (result != driver::Result::success) throw DeviceError(explain(result, call));
  }

  /// Needs no context.
  [[nodiscard]] Gpu gpu(int ordinal) const {
    require_usable();
    if (ordinal < 0 || ordinal >= devices_) {
      throw DeviceError(ir::text("there is no GPU cuda:", ordinal, ". Choose one from 0 to ", devices_ - 1,
                                 ", or check CUDA_VISIBLE_DEVICES."));
    }
    driver::Device device = 0;
    check(device_get, &device, ordinal);
    char name[256] = {};
    check(device_get_name, name, static_cast<int>(sizeof name) - 1, device);
    const auto attribute = [&](driver::Attribute which) {
      int value = 0;
      check(device_get_attribute, &value, which, device);
      return value;
    };
    return {
        device, name,
        10 * attribute(driver::Attribute::capability_major) + attribute(driver::Attribute::capability_minor),
        attribute(driver::Attribute::multiprocessor_count)};
  }

 private:
  explicit Driver(jit::system::CudaSearch search) : Api{search.open_first()} {
    const std::string use_cpu = " Or set SINTER_DEVICE=cpu.";
    if (!init) {
      absent_ = true;
      obstacle_ =
          "found no NVIDIA driver. Install one, or set SINTER_CUDA_LIBRARIES to the folder that holds "
          "libcuda.so.1." +
          use_cpu + search.report();
      return;
    }
    const driver::Result started = init(0);
    if (started == driver::Result::success) {
      check(get_version, &version_);
      check(device_get_count, &devices_);
    }
    const std::string path = library.path();
    if (started == driver::Result::stub_library) {
      absent_ = true;
      obstacle_ =
          path + " is the toolkit's stub, not a driver. Take its folder off the library path." + use_cpu;
    } else if (started != driver::Result::success && started != driver::Result::no_device) {
      obstacle_ = "the driver " + path + " does not start: " + explain(started, init.name()) +
                  " Check that nvidia-smi works; after a driver upgrade, reboot." + use_cpu;
    } else if (devices_ == 0) {
      absent_ = true;
      obstacle_ = "the driver " + path + " sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES." + use_cpu;
    } else if (version_ < 12000) {
      obstacle_ = "the driver " + path + " is for CUDA " + jit::system::cuda_version_text(version_) +
                  ", and CUDA 12 is needed. Install driver 525 or later." + use_cpu;
    }
  }

  [[nodiscard]] std::string explain(driver::Result result, const char* call) const {
    const char *name = nullptr,
               *meaning = nullptr;  // They stay null for a result that the driver does not know.
    if (get_error_name) get_error_name(result, &name);
    if (get_error_string) get_error_string(result, &meaning);
    std::string message =
        ir::text(call, " failed with ", name != nullptr ? name : "error", " (", static_cast<int>(result),
                 "): ", meaning != nullptr ? meaning : "unknown", ".");
    if (result == driver::Result::illegal_address || result == driver::Result::misaligned_address ||
        result == driver::Result::launch_failed) {
      message +=
          " A kernel has faulted, perhaps an earlier one, and this process cannot use the GPU again. "
          "Run it under compute-sanitizer to find the kernel.";
    }
    return message;
  }

  jit::system::ProcessMark process_;
  int version_ = 0, devices_ = 0;
  bool absent_ = false;
  std::string obstacle_;  // Why no GPU can be used; "" if one can.
};

}  // namespace sinter::runtime::cuda
