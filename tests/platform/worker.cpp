// A whole program for tests to start. `cpu` and `cuda` run four kernels, `eight` runs eight on the CPU, and
// each prints where they came from; `probe` prints what is known about GPUs.
#include <sinter/runtime/cpu/backend.hpp>
#include <sinter/runtime/cuda/backend.hpp>

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "device.hpp"

namespace {

using namespace sinter;

// Made before the back end and so destroyed after everything else, as a global tensor is.
std::optional<platform::DeviceArray<float>> values;

std::string run_kernels(runtime::Backend& backend, int count = 4) {
  std::vector<jit::KernelSource> sources;
  sources.reserve(static_cast<std::size_t>(count));
  for (int offset = 1; offset <= count; ++offset) sources.push_back(platform::affine_source(backend, offset));
  values.emplace(backend, std::vector<float>(100, 0));
  for (const runtime::KernelHandle& kernel : backend.load(sources)) {
    platform::launch_affine(backend, kernel, *values, 10);
  }
  if (values->read() != std::vector<float>(100, count == 4 ? 1234 : 12345678)) return "wrong values";
  return ir::text(runtime::counters.compilations.load(), " compiled, ", runtime::counters.disk_hits.load(),
                  " from disk");
}

std::string report(const std::string& mode) {
  if (mode == "cpu") return run_kernels(runtime::cpu::backend());
  if (mode == "eight") return run_kernels(runtime::cpu::backend(), 8);
  if (mode == "cuda") return run_kernels(runtime::cuda::backend(0));
  const auto [devices, problem] = runtime::cuda::probe();
  return ir::text(devices, " GPUs; ", devices > 0 ? runtime::cuda::describe(0) : problem);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::fputs(report(argc > 1 ? argv[1] : "probe").c_str(), stdout);
  } catch (const jit::cpu::NoCompiler& error) {
    std::printf("no compiler: %s", error.what());
  } catch (const DeviceError& error) {
    std::fputs(error.what(), stdout);
  }
}
