#include "gpu.hpp"

#include <nvrtc.h>

#include <cstdlib>
#include <map>

const std::string& compile(const std::string& source, const std::string& target) {
  static std::map<std::string, std::string> cache;
  std::string& image = cache[target + source];
  if (!image.empty()) return image;

  const std::string text = "#define KERNEL extern \"C\" __global__ void\n" + source;
  const std::string architecture = "--gpu-architecture=" + target;
  const std::array options{architecture.c_str(), "--fmad=false"};
  nvrtcProgram program = nullptr;
  REQUIRE(nvrtcCreateProgram(&program, text.c_str(), "test.cu", 0, nullptr, nullptr) == NVRTC_SUCCESS);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    REQUIRE(get_size(program, &size) == NVRTC_SUCCESS);
    std::string bytes(size, '\0');
    REQUIRE(get(program, bytes.data()) == NVRTC_SUCCESS);
    return bytes;
  };
  if (nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    FAIL(fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
  }
  image = target.starts_with("sm_") ? fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN)
                                    : fetch(nvrtcGetPTXSize, nvrtcGetPTX);
  nvrtcDestroyProgram(&program);
  return image;
}

void expect_fault(const char* words) {
  CHECK(doctest::String(sinter_sim_take_faults()) == doctest::Contains(words));
}

Gpu::Gpu(int sm, const std::string& settings) : sm_(sm) {
  setenv("SINTER_SIM", ("sm=" + std::to_string(sm) + "," + settings).c_str(), 1);
  sinter_sim_reset();
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxRetain(&context, 0));
  ok(cuCtxSetCurrent(context));
  ok(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

Gpu::~Gpu() {
  CHECK(doctest::String(sinter_sim_take_faults()) == "");
  sinter_sim_reset();
}

CUfunction Gpu::load(const std::string& source, const char* name) {
  CUmodule module = nullptr;
  ok(cuModuleLoadData(&module, compile(source, "sm_" + std::to_string(sm_)).data()));
  CUfunction function = nullptr;
  ok(cuModuleGetFunction(&function, module, name));
  return function;
}

CUdeviceptr Gpu::allocate(std::size_t bytes) {
  CUdeviceptr block = 0;
  ok(cuMemAlloc(&block, bytes));
  return block;
}
