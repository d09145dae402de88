// Compiling a CUDA kernel with NVRTC, and finding an NVRTC that suits the GPU and its driver.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/compiler.hpp>
#include <sinter/jit/cuda/nvrtc_api.hpp>
#include <sinter/jit/system/cuda_search.hpp>
#include <sinter/jit/system/files.hpp>
#include <sinter/jit/system/scratch.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace sinter::jit::cuda {

/// What to ask NVRTC for, or else why nothing that it makes would run.
struct Architecture {
  std::string name;  ///< "sm_90" gives machine code, "compute_90" PTX.
  std::string obstacle;
};

/// `gpu` and `known` are compute capabilities such as 90. Machine code runs on any driver of its major
/// version; PTX only on a driver at least as new as its compiler, so it is the last resort.
inline Architecture choose_architecture(int gpu, const std::vector<int>& known, int nvrtc_version,
                                        int driver_version) {
  if (nvrtc_version / 1000 > driver_version / 1000) return {"", "needs a newer driver"};
  int nearest = 0;
  for (const int architecture : known) {
    if (architecture <= gpu) nearest = std::max(nearest, architecture);
  }
  if (nearest == gpu) return {"sm_" + std::to_string(gpu), ""};
  if (nearest == 0) return {"", "no longer supports this GPU"};
  if (nvrtc_version > driver_version) return {"", "does not know this GPU, and its PTX needs a newer driver"};
  return {"compute_" + std::to_string(nearest), ""};
}

class NvrtcCompiler final : public cache::Compiler {
 public:
  /// The first installed NVRTC that can compile for compute capability `gpu` under this driver.
  static NvrtcCompiler find(int gpu, int driver_version) {
    system::CudaSearch search = system::search_toolkit("libnvrtc", "cuda_nvrtc", driver_version / 1000);
    for (const std::string& candidate : search.candidates()) {
      NvrtcCompiler compiler{system::SharedLibrary(candidate)};
      const std::string obstacle = compiler.aim_at(gpu, driver_version);
      if (obstacle.empty()) return compiler;
      search.reject(obstacle);
    }
    const int major_version = system::newest_toolkit(gpu, driver_version);
    throw DeviceError(ir::text("found no NVRTC that compiles for sm_", gpu, " under a driver for CUDA ",
                               system::cuda_version_text(driver_version), ". Install the CUDA ",
                               major_version, " toolkit or its wheel (pip install nvidia-cuda-nvrtc",
                               major_version == 12 ? "-cu12" : "",
                               "), or set SINTER_CUDA_LIBRARIES to the folder that holds libnvrtc.so.",
                               major_version, ".", search.report()));
  }

  [[nodiscard]] int version() const { return version_; }

  [[nodiscard]] std::string configuration() const override { return "cuda " + system::join(flags(), " "); }

  [[nodiscard]] std::string identity() const override {
    return "NVRTC " + system::cuda_version_text(version_) + ", " + system::identity_of(api_.library.path());
  }

  [[nodiscard]] std::string compile(const KernelSource& source) const override {
    const std::vector<std::string> words = flags();
    std::vector<const char*> options;
    options.reserve(words.size() + 1);
    for (const std::string& word : words) options.push_back(word.c_str());
    // NVRTC's own cache would duplicate ours, and it opens the driver behind our back.
    if (version_ >= 13000) options.push_back("--no-cache");

    Program program{api_};
    check(api_.create_program, &program.handle, source.code.c_str(), "kernel.cu", 0, nullptr, nullptr);
    const nvrtc::Result result =
        api_.compile_program(program.handle, static_cast<int>(options.size()), options.data());
    if (result != nvrtc::Result::success) throw_failure(source, program, result);
    return architecture_.starts_with("sm_") ? fetch(program, api_.get_cubin_size, api_.get_cubin)
                                            : fetch(program, api_.get_ptx_size, api_.get_ptx);
  }

 private:
  struct Program {
    const nvrtc::Api& api;
    nvrtc::Program handle = nullptr;

    ~Program() {
      if (handle != nullptr) api.destroy_program(&handle);
    }
  };

  explicit NvrtcCompiler(system::SharedLibrary library) : api_{std::move(library)} {}

  /// Returns "", or why this library will not do.
  std::string aim_at(int gpu, int driver_version) {
    if (!api_.library) return api_.library.failure();
    const std::string path = api_.library.path();
    if (!api_.version || !api_.get_supported_archs) return path + ": is not NVRTC";
    int major_version = 0, minor_version = 0, count = 0;
    check(api_.version, &major_version, &minor_version);
    version_ = 1000 * major_version + 10 * minor_version;
    check(api_.get_num_supported_archs, &count);
    std::vector<int> known(static_cast<std::size_t>(count));
    check(api_.get_supported_archs, known.data());

    const auto [name, obstacle] = choose_architecture(gpu, known, version_, driver_version);
    if (name.empty()) return path + ": NVRTC " + system::cuda_version_text(version_) + ' ' + obstacle;
    architecture_ = name;
    // NVRTC asks the loader for this by name, and from a wheel finds it only if it is loaded already.
    builtins_ = system::SharedLibrary(system::parent_of(path) + '/' + builtins_name());
    return "";
  }

  [[nodiscard]] std::string builtins_name() const {
    return "libnvrtc-builtins.so." + system::cuda_version_text(version_);
  }

  [[nodiscard]] std::vector<std::string> flags() const {
    return {"--gpu-architecture=" + architecture_, "--std=c++17", "--fmad=false"};
  }

  template <class Function, class... Arguments>
  void check(const Function& function, Arguments... arguments) const {
    const nvrtc::Result result = function(arguments...);
    if (result == nvrtc::Result::success) return;
    throw DeviceError(
        ir::text(function.name(), " failed in ", api_.library.path(), ": ", api_.get_error_string(result)));
  }

  template <class GetSize, class Get>
  [[nodiscard]] std::string fetch(const Program& program, const GetSize& get_size, const Get& get) const {
    std::size_t size = 0;
    check(get_size, program.handle, &size);
    std::string bytes(size, '\0');
    check(get, program.handle, bytes.data());
    return bytes;
  }

  [[noreturn]] void throw_failure(const KernelSource& source, const Program& program,
                                  nvrtc::Result result) const {
    std::string message = ir::text("cannot compile the kernel ", source.name, " for ", architecture_, ": ",
                                   api_.library.path(), " reports ", api_.get_error_string(result), ". ");
    if (result == nvrtc::Result::builtin_operation_failure && !builtins_) {
      message += "It needs " + builtins_name() + " in the same folder: reinstall NVRTC.\n";
    } else {
      system::ScratchDirectory scratch;
      message += "The source is kept in " + scratch.write("kernel.cu", source.code) + ".\n";
      scratch.keep();
    }
    const std::string log = fetch(program, api_.get_program_log_size, api_.get_program_log);
    throw DeviceError(message + log.substr(0, log.find('\0')));
  }

  nvrtc::Api api_;
  system::SharedLibrary builtins_;
  int version_ = 0;
  std::string architecture_;
};

}  // namespace sinter::jit::cuda
