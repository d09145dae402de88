// sinter-cli doctor: what is installed, whether it works, and what to do if not.
#include <sinter/jit/cpu/compiler.hpp>
#include <sinter/jit/cuda/nvrtc.hpp>
#include <sinter/jit/system/cores.hpp>
#include <sinter/runtime/api.hpp>
#include <sinter/runtime/cpu/blas.hpp>
#include <sinter/runtime/cuda/driver.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "commands.hpp"

namespace cli {
namespace {

namespace jit = sinter::jit;
namespace sys = sinter::jit::system;
using sinter::Device;
using sinter::DeviceError;
using sinter::ir::text;
using sinter::runtime::cpu::open_first;
using sinter::runtime::cuda::Driver;

/// One line for each thing that is examined. An examiner returns what it found, or throws a problem.
class Report {
 public:
  static void heading(const char* title) { std::cout << '\n' << title << '\n'; }

  template <class Examine>
  void line(const std::string& name, const Examine& examine) {
    std::string finding;
    try {
      finding = examine();
    } catch (const jit::cache::NotCached&) {
      finding = "not run, as its kernel is not cached and cannot be compiled";
    } catch (const sinter::Error& error) {
      finding = "PROBLEM: " + sys::reason_of(error);
      ++problems_;
    }
    std::cout << "  " << std::left << std::setw(name_width) << name << ' '
              << sys::join(sys::split(finding, '\n'), '\n' + std::string(name_width + 3, ' ')) << '\n'
              << std::flush;
  }

  [[nodiscard]] int problems() const { return problems_; }

 private:
  static constexpr int name_width = 22;

  int problems_ = 0;
};

std::string describe_cpu() {
  const int threads = sys::thread_count();
  return text(jit::cpu::level_to_plan_for().name, ", ", threads, threads == 1 ? " thread, " : " threads, ",
              size_text(static_cast<std::int64_t>(sys::memory_limit())));
}

/// Returns the devices that can be tested.
std::vector<Device> report_devices(Report& report) {
  std::vector<Device> devices = {Device::cpu()};
  report.line("cpu", describe_cpu);
  int gpus = 0;
  report.line("NVIDIA driver", [&]() -> std::string {
    const Driver& driver = Driver::instance();
    if (driver.absent() && !driver.library) return "not found. A GPU needs driver 525 or later.";
    if (driver.absent())
      return "sees no GPU, " + driver.library.path() + ". Check nvidia-smi and CUDA_VISIBLE_DEVICES.";
    driver.require_usable();
    gpus = driver.devices();
    return "for CUDA " + sys::cuda_version_text(driver.version()) + ", " + driver.library.path();
  });
  for (int i = 0; i < gpus; ++i) {
    report.line(text(Device::cuda(i)), [&] {
      const sinter::runtime::cuda::Gpu gpu = Driver::instance().gpu(i);
      devices.push_back(Device::cuda(i));
      return text(gpu.name, ", sm_", gpu.capability, ':', gpu.multiprocessors);
    });
  }
  report.line("default", [] { return text(sinter::default_device()); });
  return devices;
}

std::string describe_host_compiler() {
  const std::string program = jit::cpu::find_compiler();
  if (program.empty()) {
    if (!jit::cache::may_compile() || jit::cache::find_warmed(jit::cpu::level_to_plan_for().name))
      return "not found, so only cached kernels can run";
    throw DeviceError(jit::cpu::advice_without_compiler());
  }
  const sys::ScratchDirectory scratch;
  const std::string log = scratch.path_of("log");
  const std::string failure = sys::run({program, "--version"}, log, std::chrono::seconds(30));
  if (!failure.empty()) throw DeviceError(program + " --version " + failure + ". SINTER_CC chooses another.");
  const std::string output = sys::read_file(log).value_or("");
  return output.substr(0, output.find('\n')) + ", " + program;
}

/// The newest major version of CUDA that the first GPU can use, or the newest of all.
int toolkit_for(const std::vector<Device>& devices) {
  if (devices.size() == 1) return 13;
  return sys::newest_toolkit(Driver::instance().gpu(0).capability, Driver::instance().version());
}

std::string describe_nvrtc(const std::vector<Device>& devices) {
  if (devices.size() > 1) {
    const Driver& driver = Driver::instance();
    const auto compiler = jit::cuda::NvrtcCompiler::find(driver.gpu(0).capability, driver.version());
    if (compiler.version() == 0) return "not in use, so only cached kernels can run";
    return sys::cuda_version_text(compiler.version()) + ", " + compiler.path();
  }
  const jit::cuda::nvrtc::Api api{sys::search_toolkit("libnvrtc", "cuda_nvrtc", 13).open_first()};
  if (!api.version) return "not found. A GPU needs it: pip install nvidia-cuda-nvrtc";
  int major_version = 0, minor_version = 0;
  api.version(&major_version, &minor_version);
  return text(major_version, '.', minor_version, ", ", api.library.path());
}

/// cuBLASLt and cuDNN number their versions 10000 * major + 100 * minor + patch.
std::string describe_nvidia_library(const sys::SharedLibrary& library, const char* getter,
                                    const std::string& advice) {
  auto* get_version = library.find<std::size_t()>(getter);
  if (!library) return "not found. " + advice;
  if (get_version == nullptr) return "of an unknown version, " + library.path();
  const std::size_t version = get_version();
  return text(version / 10000, '.', version / 100 % 100, '.', version % 100, ", ", library.path());
}

std::string describe_cudnn(int toolkit) {
  const sys::SharedLibrary library = sys::search_cudnn().open_first();
  const std::string remedy = text("pip install nvidia-cudnn-cu", toolkit);
  // It only forwards its calls, and aborts if it cannot load the part that serves them.
  const sys::SharedLibrary core(sys::parent_of(library.path()) + "/libcudnn_graph.so.9");
  if (library && !core)
    return library.path() + " is incomplete: " + core.failure() + "\nReinstall it: " + remedy;
  return describe_nvidia_library(library, "cudnnGetVersion", "For fast convolutions on a GPU: " + remedy);
}

std::string describe_onednn() {
  const sys::SharedLibrary library = open_first({"libdnnl.so.3", "libdnnl.so.3.6", "libdnnl.so.2"});
  auto* version = library.find<const sinter::runtime::cpu::dnnl::Version*()>("dnnl_version");
  if (version == nullptr) return "not found. For the largest float products: apt install libdnnl-dev";
  return text(version()->major_version, '.', version()->minor_version, '.', version()->patch_version, ", ",
              library.path());
}

std::string describe_blas(const sys::SharedLibrary& library, const char* getter, const char* package) {
  auto* version = library.find<const char*()>(getter);
  if (version != nullptr) return text(version(), ", ", library.path());
  if (sinter::runtime::cpu::best_blas<double>()) return "not found, and not needed";
  return text("not found. For the largest double products: apt install ", package);
}

template <class T>
std::string multiplier_of() {
  const auto& blas = sinter::runtime::cpu::best_blas<T>();
  return blas ? blas.name : "generated kernels";
}

void report_libraries(Report& report, int toolkit) {
  report.line("oneDNN", describe_onednn);
  report.line("BLIS", [] {
    return describe_blas(open_first({"libblis.so.4", "libblis.so.3"}), "bli_info_get_version_str",
                         "libblis4-serial");
  });
  report.line("OpenBLAS", [] {
    return describe_blas(open_first({"libopenblas.so.0"}), "openblas_get_config", "libopenblas0-serial");
  });
  report.line("CPU products", [] {
    return "the largest by " + multiplier_of<float>() + " in float, and by " + multiplier_of<double>() +
           " in double";
  });
  report.line("cuBLASLt", [&] {
    return describe_nvidia_library(
        sys::search_toolkit("libcublasLt", "cublas", toolkit).open_first(), "cublasLtGetVersion",
        text("For fast products on a GPU: pip install nvidia-cublas", toolkit == 12 ? "-cu12" : ""));
  });
  report.line("cuDNN", [&] { return describe_cudnn(toolkit); });
}

void report_cache(Report& report) {
  report.line("directory", [] {
    const Directory cache;
    if (const std::string obstacle = cache.obstacle(); !obstacle.empty())
      throw DeviceError(obstacle +
                        ". Set SINTER_CACHE_DIR to a directory that you, and only you, can write.");
    if (!sys::make_directories(cache.path())) {
      const std::string cause = sys::error_text();
      throw DeviceError(cache.path() + " cannot be made: " + cause +
                        ". Set SINTER_CACHE_DIR to another place.");
    }
    const jit::cache::Inventory inventory(cache.path());
    return text(cache.path(), cache.is_read_only() ? " (read-only), " : ", ", inventory.files().size(),
                " files, ", size_text(inventory.bytes()), " of ", size_text(jit::cache::size_limit()));
  });
  report.line("compiling",
              [] { return jit::cache::may_compile() ? "allowed" : "an error, as SINTER_COMPILE is 0"; });
}

std::string compare_with_reference(const Check& check, Device device) {
  constexpr double tolerance = 5e-3;  // Of the largest value. TF32 must pass.
  const std::vector<float> got = check.run(device), want = check.run(Device::reference());
  double error = 0, largest = 0;
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double difference = std::abs(double{got[i]} - double{want[i]});
    if (difference > error || std::isnan(difference)) error = difference;
    largest = std::max(largest, std::abs(double{want[i]}));
  }
  const std::string measure = text("relative error ", std::setprecision(2), error / largest);
  if (error <= tolerance * largest) return "ok, " + measure;
  throw DeviceError("wrong values, " + measure +
                    ". Run sinter-cli cache clear, and check the libraries above.");
}

}  // namespace

bool doctor() {
  Report report;
  std::cout << "Sinter " SINTER_CLI_VERSION "\n";
  Report::heading("Devices");
  const std::vector<Device> devices = report_devices(report);
  Report::heading("Compilers");
  report.line("C compiler", describe_host_compiler);
  report.line("NVRTC", [&] { return describe_nvrtc(devices); });
  Report::heading("Libraries");
  report_libraries(report, toolkit_for(devices));
  Report::heading("Kernel cache");
  report_cache(report);
  Report::heading("Checks against the reference device");
  for (const Device device : devices) {
    for (const Check& check : checks())
      report.line(text(device, ' ', check.name), [&] { return compare_with_reference(check, device); });
  }
  const int problems = report.problems();
  std::cout << '\n'
            << (problems == 0 ? "No" : text(problems)) << (problems == 1 ? " problem" : " problems")
            << " found.\n";
  return problems == 0;
}

}  // namespace cli
