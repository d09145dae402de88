// Entry points that load and launch kernels.
#include "driver/driver.hpp"
#include "machine/grid.hpp"
#include "nvrtc/image.hpp"
#include "ptx/decoder.hpp"

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cstdio>

using namespace sim;

namespace {

/// A CUBIN runs on later devices of its own generation. PTX runs on any later device, if the driver is as
/// new as the compiler.
void check_compatibility(const Settings& settings, const Image& image, int target) {
  if (!image.is_cubin()) {
    if (settings.driver < CUDA_VERSION) throw Refusal{CUDA_ERROR_UNSUPPORTED_PTX_VERSION};
    if (target > settings.sm) throw Refusal{CUDA_ERROR_INVALID_PTX};
  } else if (settings.driver / 1000 < CUDA_VERSION / 1000) {
    throw Refusal{CUDA_ERROR_INVALID_IMAGE};
  } else if (target > settings.sm || target / 10 != settings.sm / 10) {
    throw Refusal{CUDA_ERROR_NO_BINARY_FOR_GPU};
  }
}

Region& place_variable(Driver& driver, ptx::Declaration& variable) {
  Region& region = driver.memory.allocate(concat("global variable ", variable.name), variable.size,
                                          driver.current_device().ordinal);
  variable.address = region.base;
  variable.initial_bytes.resize(variable.size);
  std::ranges::copy(variable.initial_bytes, region.write(region.base, region.size));
  return region;
}

int static_shared_bytes(const Kernel& kernel) { return static_cast<int>(kernel.bytes_in(Space::shared)); }

int max_threads_by_registers(const Function& function) {
  // A warp gets its registers in units of 8 a thread, from one of a multiprocessor's four partitions.
  const int per_warp = (std::max(function.registers, 1) + 7) / 8 * 8 * static_cast<int>(warp_size);
  return std::min(max_block_threads, registers_per_block / per_warp / 4 * 4 * static_cast<int>(warp_size));
}

int max_threads(const Function& function) {
  const auto declared = static_cast<int>(function.kernel->max_threads);
  return std::min(max_threads_by_registers(function), declared != 0 ? declared : max_block_threads);
}

void check_launch(const Launch& launch, const Function& function) {
  const auto reject = [&](CUresult code, const auto&... why) {
    fail(code, "illegal launch of ", function.kernel->name, " with grid ", to_text(launch.grid_size),
         " and block ", to_text(launch.block_size), ": ", why...);
  };
  constexpr CUresult invalid = CUDA_ERROR_INVALID_VALUE;
  const auto [width, height, depth] = launch.grid_size;
  const std::uint64_t threads = volume(launch.block_size);
  if (function.device != launch.device) reject(CUDA_ERROR_INVALID_HANDLE, "it was loaded on another device");
  if (volume(launch.grid_size) == 0 || threads == 0) reject(invalid, "a size is zero");
  if (width > INT32_MAX || std::max(height, depth) > max_grid_height)
    reject(invalid, "the grid is too large");
  if (threads > max_block_threads || launch.block_size[2] > max_block_depth) {
    reject(invalid, "the block is too large");
  }
  if (function.kernel->max_threads != 0 && threads > function.kernel->max_threads) {
    reject(invalid, "its launch bounds allow ", function.kernel->max_threads, " threads");
  }
  if (std::cmp_greater(threads, max_threads_by_registers(function))) {
    reject(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many threads for its ", function.registers, " registers");
  }
  if (std::cmp_greater(launch.dynamic_shared_bytes, function.max_dynamic_shared)) {
    reject(invalid, launch.dynamic_shared_bytes, " bytes of dynamic shared memory exceed its limit of ",
           function.max_dynamic_shared);
  }
}

/// Keeps the host thread's rounding and flush-to-zero modes out of a kernel, and the kernel's out of the
/// host.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

void run(Driver& driver, const Launch& launch) {
  const DefaultFloatingPoint modes;
  const auto start = std::chrono::steady_clock::now();
  Grid(launch, driver.memory).run();
  if (!driver.settings.trace) return;
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  std::fprintf(stderr, "sinter-sim: ran %s, grid %s, block %s, simulated in %.2f ms\n",
               launch.kernel->name.c_str(), to_text(launch.grid_size).c_str(),
               to_text(launch.block_size).c_str(), elapsed.count());
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* data) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    const Image image(&required(static_cast<const char*>(data)));
    ptx::Module outline(image.ptx());
    check_compatibility(driver.settings, image, outline.target);

    auto module = std::make_shared<Module>();
    for (auto& [name, variable] : outline.variables) {
      if (variable.space == Space::global) module->variables.push_back(&place_variable(driver, variable));
    }
    for (const auto& [name, function] : outline.functions) {
      if (!function.is_kernel) continue;
      const auto kernel = std::make_shared<const Kernel>(ptx::decode_kernel(outline, name));
      const Function loaded{kernel, driver.current_device().ordinal, image.registers_of(name),
                            default_shared_memory - static_shared_bytes(*kernel)};
      module->functions.emplace(name, driver.functions.add(std::make_shared<Function>(loaded)));
    }
    required(handle) = driver.modules.add(module);
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return enter(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    driver.synchronize(driver.current_device());
    const auto module = driver.modules.remove(handle);
    for (const auto& [name, function] : module->functions) driver.functions.remove(function);
    for (Region* variable : module->variables) variable->free();
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return enter(__func__, [&](Driver& driver) {
    const auto& functions = driver.modules[module]->functions;
    const auto found = functions.find(&required(name));
    if (found == functions.end()) throw Refusal{CUDA_ERROR_NOT_FOUND};
    required(function) = found->second;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return enter(__func__, [&](Driver& driver) {
    const Function& function = *driver.functions[handle];
    const std::map<CUfunction_attribute, int> values{
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, max_threads(function)},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, static_shared_bytes(*function.kernel)},
        {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, static_cast<int>(function.kernel->bytes_in(Space::local))},
        {CU_FUNC_ATTRIBUTE_NUM_REGS, function.registers},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function.max_dynamic_shared},
    };
    if (!values.contains(attribute)) {
      fail(CUDA_ERROR_INVALID_VALUE, "function attribute ", int{attribute}, " is not simulated");
    }
    required(value) = values.at(attribute);
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return enter(__func__, [&](Driver& driver) {
    Function& function = *driver.functions[handle];
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;  // Only a hint.
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      fail(CUDA_ERROR_INVALID_VALUE, "function attribute ", int{attribute}, " cannot be set");
    }
    const int limit = driver.settings.shared_memory_limit() - static_shared_bytes(*function.kernel);
    if (value < 0 || value > limit) {
      fail(CUDA_ERROR_INVALID_VALUE, value, " bytes of dynamic shared memory exceed the device's ", limit);
    }
    function.max_dynamic_shared = value;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** parameters, void** extra) {
  return enter(__func__, [&](Driver& driver) {
    if (extra) fail(CUDA_ERROR_NOT_SUPPORTED, "only kernelParams is simulated, not extra");
    const Function& function = *driver.functions[handle];
    Stream& stream = driver.stream(stream_handle);
    Launch launch{function.kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, {},
                  stream.device};
    check_launch(launch, function);
    for (std::size_t i = 0; i < function.kernel->parameter_count; ++i) {
      if (!parameters || !parameters[i]) {
        fail(CUDA_ERROR_INVALID_VALUE, "illegal launch of ", function.kernel->name, ": no argument ", i);
      }
      const auto* bytes = static_cast<const std::byte*>(parameters[i]);
      launch.arguments.emplace_back(bytes, bytes + function.kernel->variables[i].size);
    }
    driver.submit(stream, [&driver, launch = std::move(launch)] { run(driver, launch); });
  });
}
