// Each check on a kernel catches a fault planted for it.
#include "gpu.hpp"

namespace {

struct PlantedFault {
  const char* report;
  CUresult code;
  Shape shape;
  /// May use `t`, the thread; `x`, 64 initialised floats; `y`, 64 uninitialised ones; and `zero`.
  const char* body;
};

constexpr CUresult illegal = CUDA_ERROR_ILLEGAL_ADDRESS;
constexpr CUresult misaligned = CUDA_ERROR_MISALIGNED_ADDRESS;
constexpr CUresult failed = CUDA_ERROR_LAUNCH_FAILED;

// clang-format off
const std::vector<PlantedFault> planted{
    {"out-of-bounds write of 4 bytes at offset 256 of block", illegal, {1, 64}, "y[t + 1] = 1;"},
    {"out-of-bounds read of 4 bytes at offset -4 of block", illegal, {}, "y[t] = x[t - 1];"},
    {"out-of-bounds write of 4 bytes at offset 128 of shared", illegal, {},
     "__shared__ float a[32], b[32]; a[t + 1] = b[t] = 1; __syncthreads(); y[t] = a[zero + 1] + b[zero];"},
    {"out-of-bounds write of 4 bytes at offset 64 of shared", illegal, {1, 32, 64},
     "extern __shared__ float dynamic[]; dynamic[t] = 1;"},
    {"out-of-bounds read of 4 bytes at offset 32 of local", illegal, {},
     "float a[8]; for (int i = 0; i < 8; ++i) a[i] = x[i]; y[t] = a[t];"},
    {"0x0 is not a device address", illegal, {}, "y[t] = *(float*)(size_t)zero;"},

    {"misaligned read of 16 bytes at offset 4", misaligned, {1, 1}, "*(float4*)y = *(float4*)(x + 1 + zero);"},
    {"misaligned write of 8 bytes at offset 4 of shared", misaligned, {1, 1, 64},
     "extern __shared__ __align__(8) char bytes[]; *(double*)(bytes + 4 + zero) = 1;"},

    {"uninitialised read of 4 bytes at offset 0 of block", failed, {}, "x[t] = y[t];"},
    {"uninitialised read of 4 bytes at offset 0 of block", failed, {1, 1}, "*(char*)y = 1; x[0] = y[zero];"},
    {"uninitialised read of 4 bytes at offset 0 of block", failed, {}, "atomicAdd(y, 1);"},
    {"uninitialised read of 4 bytes at offset 0 of shared", failed, {2, 1},
     "__shared__ float a[2]; a[blockIdx.x] = x[0]; y[blockIdx.x] = a[zero];"},
    {"uninitialised read of 4 bytes at offset 0 of local", failed, {1, 2},
     "float a[8]; a[t] = x[t]; y[t] = a[zero];"},

    {"another lane of this warp wrote", failed, {}, "y[0] = t;"},
    {"another lane of this warp wrote", failed, {}, "__shared__ float a[32]; a[t] = t; y[t] = a[t ^ 1];"},
    {"another lane of this warp read", failed, {}, "float v = x[zero]; y[t] = v; if (t == 0) x[0] = v + 1;"},
    {"another lane of this warp read", failed, {}, "float v = x[zero]; y[t] = v; if (t == 31) x[0] = v + 1;"},
    {"another warp of this block wrote", failed, {1, 64},
     "__shared__ float a[32]; if (t < 32) a[t] = t; __syncwarp(); y[t] = a[t % 32];"},
    {"another warp of this block read", failed, {1, 64},
     "__shared__ float a[64]; a[t] = t; __syncthreads(); y[t] = a[t | 32]; a[t] = x[t];"},
    {"another block wrote", failed, {2, 32}, "y[t] = 1; __syncthreads();"},
    {"another block read", failed, {2, 1}, "y[blockIdx.x] = x[0]; __syncthreads(); if (blockIdx.x) x[zero] = 2;"},
    {"another block wrote", failed, {2, 1}, "if (blockIdx.x) ((char*)y)[13] = 1; else *(float4*)y = *(float4*)x;"},
    {"race: atomic update", failed, {1, 64}, "if (t == 0) *y = 0; __syncwarp(); atomicAdd(y, 1);"},
    {"another block updated atomically", failed, {2, 1}, "if (blockIdx.x) *y = *x; else atomicAdd(x, 1);"},
    {"stale read", failed, {}, "x[t] = 2; y[t] = __ldg(x + t + zero);"},

    {"bad barrier: lanes 0xffff0000 of this warp returned", failed, {},
     "if (t >= 16) return; __syncthreads(); y[t] = 1;"},
    {"bad barrier: other warps wait", failed, {1, 64},
     "if (t < 32) { y[t] = 1; __syncthreads(); x[t] = 1; } else { __syncthreads_or(t); }"},
    {"wait elsewhere", failed, {}, "if (t < 16) __syncthreads(); else y[t] = __shfl_xor_sync(~0u, x[t], 1);"},
    {"reads lane 16, which takes no part", failed, {1, 16}, "y[t] = __shfl_xor_sync(~0u, x[t], 16);"},
    {"reads lane 16, which takes no part", failed, {}, "if (t < 16) y[t] = __shfl_xor_sync(~0u, x[t], 16);"},
    {"lane 16 is not in its own mask", failed, {}, "y[t] = __shfl_xor_sync(0xffff, x[t], 1);"},
    {"give different masks", failed, {}, "y[t] = __shfl_xor_sync(t < 16 ? 0xffff : ~0u, x[t], 1);"},
    {"the kernel trapped", failed, {}, "if (t == 5) __trap();"},
    {"endless loop", CUDA_ERROR_LAUNCH_TIMEOUT, {}, "asm volatile(\"spin: bra spin;\");"},
};
// clang-format on

std::string name_of(std::size_t index) { return "planted_" + std::to_string(index); }

const char* const copy_kernel = "KERNEL kernel(float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }";

CUresult load_ptx(const std::string& instruction) {
  const std::string ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry odd() {\n" +
                          (".reg .b32 %r<2>;\n" + instruction + ";\nret;\n}");
  CUmodule module = nullptr;
  return cuModuleLoadData(&module, ptx.c_str());
}

}  // namespace

TEST_CASE("planted faults are caught") {
  std::string source;
  for (std::size_t i = 0; i < planted.size(); ++i) {
    source += "KERNEL " + name_of(i) + "(float* x, float* y, int zero) { int t = threadIdx.x; " +
              planted[i].body + " }\n";
  }
  for (std::size_t i = 0; i < planted.size(); ++i) {
    INFO(doctest::String(planted[i].body));
    Gpu gpu;
    const CUdeviceptr x = gpu.upload(std::vector<float>(64));
    ok(gpu.launch(gpu.load(source, name_of(i).c_str()), planted[i].shape, x, gpu.allocate(256), 0));
    CHECK(gpu.wait() == planted[i].code);
    expect_fault(planted[i].report);
  }
}

TEST_CASE("a fault names its kernel, thread and PTX line, and ruins later calls") {
  Gpu gpu;
  ok(gpu.launch(gpu.load(copy_kernel), {1, 64}, gpu.upload(std::vector<float>(64)), gpu.allocate(160)));
  CHECK(gpu.wait() == illegal);
  CUdeviceptr block = 0;
  CHECK(cuMemAlloc(&block, 4) == illegal);
  const doctest::String report = sinter_sim_take_faults();
  CHECK(report == doctest::Contains("in kernel kernel, block (0, 0, 0), thread (40, 0, 0)\n  at PTX line "));
  CHECK(report == doctest::Contains(": st.global.f32 [%rd"));
}

TEST_CASE("memory that a kernel may not use") {
  Gpu gpu(90, "devices=2");
  CUdeviceptr x = gpu.upload(std::vector<float>(64));
  const char* report = "use after free";
  const std::vector<float> pageable(64);
  SUBCASE("freed") { ok(cuMemFree(x)); }
  SUBCASE("released to a caching allocator") { sinter_sim_annotate(x, 0, gpu.stream); }
  SUBCASE("left by the block's previous owner") {
    sinter_sim_annotate(x, 256, gpu.stream);
    report = "uninitialised read";
  }
  SUBCASE("added by rounding the size up") {
    sinter_sim_annotate(x, 124, gpu.stream);
    ok(cuMemsetD32Async(x, 0, 31, gpu.stream));
    report = "out-of-bounds read of 4 bytes at offset 124";
  }
  SUBCASE("on the host") {
    x = reinterpret_cast<CUdeviceptr>(pageable.data());
    report = "is not a device address";
  }
  SUBCASE("on another device") {
    CUcontext other = nullptr;
    ok(cuDevicePrimaryCtxRetain(&other, 1));
    ok(cuCtxPushCurrent(other));
    x = gpu.allocate(256);
    ok(cuCtxPopCurrent(nullptr));
    report = "belongs to device 1, not 0";
  }
  ok(gpu.launch(gpu.load(copy_kernel), {}, x, gpu.allocate(256)));
  CHECK(gpu.wait() != CUDA_SUCCESS);
  expect_fault(report);
}

TEST_CASE("a block may be released while earlier work still uses it") {
  Gpu gpu;
  const CUdeviceptr x = gpu.upload<float>({7});
  const CUdeviceptr y = gpu.allocate(4);
  ok(gpu.launch(gpu.load(copy_kernel), {1, 1}, x, y));
  sinter_sim_annotate(x, 0, gpu.stream);
  CHECK(gpu.download<float>(y, 1)[0] == 7);
}

TEST_CASE("whatever is not understood is refused at load") {
  const Gpu gpu;
  ok(load_ptx("add.s32 %r0, %r1, 1"));
  for (const auto& [instruction, report] : {
           std::pair("sad.s32 %r0, %r1, %r1, 1", "unknown instruction sad.s32"),
           std::pair("add.sat.s32 %r0, %r1, 1", "unknown modifier .sat"),
           std::pair("add.f16 %r0, %r1, %r1", "unknown instruction add.f16"),
           std::pair("add.s32 %r0, %r1", "unknown instruction add.s32"),
           std::pair("bar.sync 1, 64", "unknown instruction bar.sync"),
           std::pair("mov.u32 %r0, %clock", "unknown name %clock"),
           std::pair("mov.u32 %r2, 0", "unknown name %r2"),
       }) {
    CHECK(load_ptx(instruction) == CUDA_ERROR_INVALID_PTX);
    expect_fault(report);
  }
}

TEST_CASE("illegal launches") {
  Gpu gpu;
  const std::string source = R"(
    KERNEL kernel() {}
    KERNEL __launch_bounds__(128) bounded() {}
    KERNEL hungry(volatile float* x) {
      float held[100];
      _Pragma("unroll") for (int i = 0; i < 100; ++i) held[i] = x[i];
      _Pragma("unroll") for (int i = 0; i < 100; ++i) x[i] = held[99 - i];
    })";
  CUfunction kernel = gpu.load(source);
  const auto refused = [](CUresult result, const char* report) {
    CHECK(result != CUDA_SUCCESS);
    expect_fault(report);
  };
  refused(gpu.launch(kernel, {0, 32}), "a size is zero");
  refused(gpu.launch(kernel, {1, 1025}), "the block is too large");
  refused(cuLaunchKernel(kernel, 1, 65536, 1, 1, 1, 1, 0, gpu.stream, nullptr, nullptr),
          "the grid is too large");
  refused(gpu.launch(gpu.load(source, "bounded"), {1, 160}), "its launch bounds allow 128 threads");
  refused(gpu.launch(gpu.load(source, "hungry"), {1, 1024}, gpu.allocate(400)), "too many threads for its");
  refused(gpu.launch(gpu.load(source, "hungry"), {}), "no argument 0");
  refused(gpu.launch(kernel, {1, 32, 50000}), "exceed its limit of 49152");
  refused(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 232449),
          "exceed the device's");
  ok(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50000));
  ok(gpu.launch(kernel, {1, 1024, 50000}));
  ok(gpu.wait());
}
