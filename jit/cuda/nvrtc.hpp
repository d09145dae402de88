// Compiling a CUDA kernel with NVRTC, and finding an NVRTC that suits the GPU and its driver.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cache/compiler.hpp>
#include <sinter/jit/cache/warmed.hpp>
#include <sinter/jit/cuda/nvrtc_api.hpp>
#include <sinter/jit/system/cuda_search.hpp>
#include <sinter/jit/system/files.hpp>
#include <sinter/jit/system/scratch.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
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
/// version, and on later GPUs of its generation; PTX only on a driver at least as new as its compiler.
inline Architecture choose_architecture(int gpu, const std::vector<int>& known, int nvrtc_version,
                                        int driver_version) {
  if (nvrtc_version / 1000 > driver_version / 1000) return {"", "needs a newer driver"};
  int nearest = 0;
  for (const int architecture : known) {
    if (architecture <= gpu) nearest = std::max(nearest, architecture);
  }
  if (nearest == gpu) return {"sm_" + std::to_string(gpu), ""};
  if (nearest == 0) return {"", "no longer supports this GPU"};
  if (nvrtc_version <= driver_version) return {"compute_" + std::to_string(nearest), ""};
  if (nearest / 10 == gpu / 10) return {"sm_" + std::to_string(nearest), ""};
  return {"", "does not know this GPU, and its PTX needs a newer driver"};
}

class NvrtcCompiler final : public cache::Compiler {
 public:
  /// An NVRTC that compiles for compute capability `gpu` under this driver. Where there is none, or compiling
  /// is turned off, the result may be one that compiles nothing and only names the kernels in the cache.
  static NvrtcCompiler find(int gpu, int driver_version) {
    const std::optional<Machine> warmed = warmed_for(gpu);
    const Machine machine = warmed && cache::is_sealed() ? *warmed : Machine{gpu};
    if (!cache::may_compile()) return {{}, machine};
    try {
      return installed(machine, driver_version);
    } catch (const DeviceError& error) {
      if (!warmed) throw;
      NvrtcCompiler absent({}, *warmed);
      absent.absence_ = system::reason_of(error);
      return absent;
    }
  }

  /// The newest NVRTC that makes machine code for `gpu`, whatever the driver.
  static NvrtcCompiler find_to_warm(int gpu) {
    if (!cache::may_compile()) return {{}, {gpu}};
    NvrtcCompiler compiler = installed({gpu}, system::any_driver);
    if (compiler.makes_machine_code()) return compiler;
    throw DeviceError(ir::text("SINTER_WARM names sm_", gpu, ", which ", compiler.name(), " in ",
                               compiler.path(),
                               " does not know. Check the architecture, or install a newer NVRTC."));
  }

  /// 0 if there is no NVRTC.
  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] std::string path() const { return api_.library.path(); }
  [[nodiscard]] std::string name() const {
    return api_.library ? "NVRTC " + system::cuda_version_text(version_) : "no NVRTC";
  }

  /// What to plan for: the GPU's own figures, unless the kernels must come from a warmed cache.
  [[nodiscard]] int capability() const { return machine_.capability; }
  [[nodiscard]] int multiprocessors(int own) const {
    return machine_.multiprocessors > 0 ? machine_.multiprocessors : own;
  }

  [[nodiscard]] std::string configuration() const override { return "cuda " + system::join(flags(), " "); }

  [[nodiscard]] std::string identity() const override {
    return api_.library ? name() + ", " + system::identity_of(path()) : "";
  }

  [[nodiscard]] std::string compile(const KernelSource& source) const override {
    if (!api_.library) {
      throw cache::NotCached(
          "the kernel " + source.name + " is not in the cache, which was warmed for " + architecture_ +
          ". Warm it with a run that does the same work, or provide a compiler: " + absence_);
    }
    Program program{api_};
    const nvrtc::Result result = build(program, source.code);
    if (result != nvrtc::Result::success) throw_failure(source, program, result);
    return makes_machine_code() ? fetch(program, api_.get_cubin_size, api_.get_cubin)
                                : fetch(program, api_.get_ptx_size, api_.get_ptx);
  }

 private:
  struct Machine {
    int capability;
    int multiprocessors = 0;  ///< 0 for the GPU's own.
  };

  struct Program {
    const nvrtc::Api& api;
    nvrtc::Program handle = nullptr;

    ~Program() {
      if (handle != nullptr) api.destroy_program(&handle);
    }
  };

  NvrtcCompiler(system::SharedLibrary library, Machine machine)
      : api_{std::move(library)}, machine_(machine), architecture_(ir::text("sm_", machine.capability)) {}

  /// The newest architecture that the cache was warmed for, of those whose machine code runs on `gpu`.
  static std::optional<Machine> warmed_for(int gpu) {
    for (int capability = gpu; capability >= gpu / 10 * 10; --capability) {
      if (const auto count = cache::find_warmed(ir::text("sm_", capability)))
        return Machine{capability, *count};
    }
    return std::nullopt;
  }

  /// The first that makes machine code, or else the first that makes PTX.
  static NvrtcCompiler installed(Machine machine, int driver_version) {
    // One that is too new for the driver is looked for too, so that the error can name it.
    system::CudaSearch search = system::search_toolkit("libnvrtc", "cuda_nvrtc", system::any_driver / 1000);
    std::optional<NvrtcCompiler> second_best;
    for (const std::string& candidate : search.candidates()) {
      NvrtcCompiler compiler(system::SharedLibrary(candidate), machine);
      if (const std::string obstacle = compiler.aim(driver_version); !obstacle.empty()) {
        search.reject(obstacle);
      } else if (compiler.makes_machine_code()) {
        return compiler;
      } else if (!second_best) {
        second_best.emplace(std::move(compiler));
      }
    }
    if (second_best) return *second_best;
    const int major_version = system::newest_toolkit(machine.capability, driver_version);
    throw DeviceError(ir::text("found no NVRTC that compiles for sm_", machine.capability,
                               driver_version == system::any_driver
                                   ? ""
                                   : " under a driver for CUDA " + system::cuda_version_text(driver_version),
                               ". Install the CUDA ", major_version,
                               " toolkit or its wheel (pip install nvidia-cuda-nvrtc",
                               major_version == 12 ? "-cu12" : "",
                               "), or set SINTER_CUDA_LIBRARIES to the folder that holds libnvrtc.so.",
                               major_version, ".", search.report()));
  }

  [[nodiscard]] bool makes_machine_code() const { return architecture_.starts_with("sm_"); }

  /// Returns "", or why this library will not do.
  std::string aim(int driver_version) {
    if (!api_.library) return api_.library.failure();
    if (!api_.version || !api_.get_supported_archs) return path() + ": is not NVRTC";
    int major_version = 0, minor_version = 0, count = 0;
    check(api_.version, &major_version, &minor_version);
    version_ = 1000 * major_version + 10 * minor_version;
    check(api_.get_num_supported_archs, &count);
    std::vector<int> known(static_cast<std::size_t>(count));
    check(api_.get_supported_archs, known.data());

    const Architecture chosen = choose_architecture(machine_.capability, known, version_, driver_version);
    if (chosen.name.empty()) return path() + ": " + name() + ' ' + chosen.obstacle;
    architecture_ = chosen.name;

    // NVRTC asks the loader for this by name, and from a wheel finds it only if it is loaded already.
    const std::string builtins = "libnvrtc-builtins.so." + system::cuda_version_text(version_);
    if (system::SharedLibrary(system::parent_of(path()) + '/' + builtins) || system::SharedLibrary(builtins))
      return "";
    Program trial{api_};
    if (build(trial, "") != nvrtc::Result::builtin_operation_failure) return "";
    return path() + ": " + name() + " needs " + builtins + " in the same folder";
  }

  nvrtc::Result build(Program& program, const std::string& code) const {
    const std::vector<std::string> words = flags();
    std::vector<const char*> options;
    options.reserve(words.size() + 2);
    for (const std::string& word : words) options.push_back(word.c_str());
    // NVRTC's own cache would duplicate ours, and it opens the driver behind our back.
    if (version_ >= 13000) options.push_back("--no-cache");
    // The same binary, sooner: this leaves out the declarations of textures and of the CUDA runtime.
    if (version_ >= 12040) options.push_back("--minimal");
    check(api_.create_program, &program.handle, code.c_str(), "kernel.cu", 0, nullptr, nullptr);
    return api_.compile_program(program.handle, static_cast<int>(options.size()), options.data());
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
    const std::string log = fetch(program, api_.get_program_log_size, api_.get_program_log);
    system::ScratchDirectory scratch;
    scratch.keep();
    throw DeviceError(ir::text("cannot compile the kernel ", source.name, " for ", architecture_, ": ",
                               path(), " reports ", api_.get_error_string(result), ". The source is kept in ",
                               scratch.write("kernel.cu", source.code), ".\n",
                               log.substr(0, log.find('\0'))));
  }

  nvrtc::Api api_;
  Machine machine_;
  int version_ = 0;
  std::string architecture_;
  std::string absence_;  // Why there is no NVRTC.
};

}  // namespace sinter::jit::cuda
