// The driver's rules for contexts, memory, waits and capture.
#include "gpu.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>

namespace {

const char* const add_kernel = "KERNEL kernel(int* x, int amount) { *x += amount; }";

int* pinned_int(int value) {
  void* buffer = nullptr;
  ok(cuMemAllocHost(&buffer, sizeof(int)));
  return new (buffer) int(value);
}

CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  ok(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent record(CUstream stream) {
  CUevent event = nullptr;
  ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  ok(cuEventRecord(event, stream));
  return event;
}

CUresult allocate_on_new_thread(CUcontext context) {
  CUresult result = CUDA_SUCCESS;
  std::thread([&] {
    CUdeviceptr block = 0;
    cuCtxSetCurrent(context);
    result = cuMemAlloc(&block, 4);
  }).join();
  return result;
}

int exit_status_after(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

TEST_CASE("settings choose the machine") {
  const Gpu gpu(86, "devices=3,driver=12040,memory=1M");
  const auto attribute = [](CUdevice_attribute which) {
    int value = 0;
    ok(cuDeviceGetAttribute(&value, which, 2));
    return value;
  };
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == 8);
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) == 6);
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) == 132);
  int number = 0;
  ok(cuDriverGetVersion(&number));
  CHECK(number == 12040);
  CHECK(cuDeviceGet(&number, 3) == CUDA_ERROR_INVALID_DEVICE);

  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  ok(cuMemAlloc(&first, 600'000));
  CHECK(cuMemAlloc(&second, 600'000) == CUDA_ERROR_OUT_OF_MEMORY);
  ok(cuMemFree(first));
  ok(cuMemAlloc(&second, 600'000));

  setenv("SINTER_SIM", "devices=0", 1);
  sinter_sim_reset();
  CHECK(cuInit(0) == CUDA_ERROR_NO_DEVICE);
}

TEST_CASE("an image loads only where a real driver would load it") {
  const auto load = [](int sm, const std::string& settings, const std::string& image) {
    const Gpu gpu(sm, settings);
    CUmodule module = nullptr;
    return cuModuleLoadData(&module, image.data());
  };
  const std::string& cubin = compile(add_kernel, "sm_80");
  const std::string& ptx = compile(add_kernel, "compute_80");
  CHECK(cubin.starts_with("\177ELF"));
  CHECK(load(86, "", cubin) == CUDA_SUCCESS);
  CHECK(load(90, "", cubin) == CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(load(130, "", ptx) == CUDA_SUCCESS);
  CHECK(load(75, "", ptx) == CUDA_ERROR_INVALID_PTX);
  CHECK(load(90, "driver=11080", ptx) == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  CHECK(load(90, "", "rubbish") == CUDA_ERROR_INVALID_IMAGE);
}

TEST_CASE("every thread needs a context") {
  const Gpu gpu;
  CHECK(allocate_on_new_thread(gpu.context) == CUDA_SUCCESS);
  CHECK(allocate_on_new_thread(nullptr) == CUDA_ERROR_INVALID_CONTEXT);
  expect_fault("no context is current");
  sinter_sim_reset();
  CHECK(allocate_on_new_thread(nullptr) == CUDA_ERROR_NOT_INITIALIZED);
  expect_fault("cuInit has not succeeded");
}

TEST_CASE("misused memory and handles") {
  Gpu gpu;
  CUdeviceptr block = gpu.allocate(8);
  std::array<char, 16> host{};
  CHECK(cuMemcpyHtoDAsync(block, host.data(), 9, gpu.stream) == CUDA_ERROR_INVALID_VALUE);
  expect_fault("out-of-bounds");
  CHECK(cuMemcpyDtoDAsync(block, block + 2, 4, gpu.stream) == CUDA_ERROR_INVALID_VALUE);
  expect_fault("overlap");
  CHECK(cuMemcpyDtoH(host.data(), block, 8) != CUDA_SUCCESS);
  expect_fault("uninitialised read");
  ok(cuMemFree(block));
  CHECK(cuMemFree(block) == CUDA_ERROR_INVALID_VALUE);
  expect_fault("not a live block");
  CHECK(cuMemAlloc(&block, 0) == CUDA_ERROR_INVALID_VALUE);
  expect_fault("0 bytes");
  ok(cuStreamDestroy(gpu.stream));
  CHECK(gpu.wait() == CUDA_ERROR_INVALID_HANDLE);
  expect_fault("not a live stream");
}

TEST_CASE("a download arrives only with the wait that covers it") {
  Gpu gpu;
  const CUdeviceptr x = gpu.upload<int>({7});
  CUevent before = record(gpu.stream);
  int* host = pinned_int(7);
  ok(cuMemcpyDtoHAsync(host, x, sizeof(int), gpu.stream));
  CUevent after = record(gpu.stream);
  ok(cuEventSynchronize(before));
  CHECK(cuEventQuery(after) == CUDA_ERROR_NOT_READY);
  CHECK(*host == -1);
  CHECK(cuEventQuery(after) == CUDA_SUCCESS);
  CHECK(*host == 7);
}

TEST_CASE("a pinned buffer must not change before its upload has run") {
  Gpu gpu;
  int* host = pinned_int(1);
  ok(cuMemcpyHtoDAsync(gpu.allocate(4), host, sizeof(int), gpu.stream));
  *host = 2;
  CHECK(gpu.wait() != CUDA_SUCCESS);
  expect_fault("missing wait");
}

TEST_CASE("streams are ordered by events and by the null stream, and by nothing else") {
  Gpu gpu;
  const CUdeviceptr x = gpu.upload<int>({1});
  ok(gpu.wait());
  int wanted = 2;
  SUBCASE("not at all") {
    ok(cuMemsetD32Async(x, 2, 1, nullptr));
    wanted = 1;
  }
  SUBCASE("by an event") {
    CUstream other = new_stream();
    ok(cuMemsetD32Async(x, 2, 1, other));
    ok(cuStreamWaitEvent(gpu.stream, record(other), 0));
  }
  SUBCASE("by being blocking") {
    ok(cuMemsetD32Async(x, 2, 1, nullptr));
    gpu.stream = new_stream(CU_STREAM_DEFAULT);
  }
  CHECK(gpu.download<int>(x, 1)[0] == wanted);
}

TEST_CASE("only timed events that have been reached give a time") {
  Gpu gpu;
  const auto elapsed = [](CUevent start, CUevent end) {
    float milliseconds = -1;
    const CUresult result = cuEventElapsedTime(&milliseconds, start, end);
    CHECK((milliseconds == 0) == (result == CUDA_SUCCESS));
    return result;
  };
  CUevent timed = nullptr, untimed = nullptr;
  ok(cuEventCreate(&timed, CU_EVENT_DEFAULT));
  ok(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
  ok(cuEventRecord(timed, gpu.stream));
  ok(cuEventRecord(untimed, gpu.stream));
  CHECK(elapsed(timed, timed) == CUDA_ERROR_NOT_READY);
  ok(gpu.wait());
  ok(elapsed(timed, timed));
  CHECK(elapsed(timed, untimed) == CUDA_ERROR_INVALID_HANDLE);
  expect_fault("no timing");
}

TEST_CASE("a graph replays what was captured, forks included") {
  Gpu gpu;
  CUfunction add = gpu.load(add_kernel);
  const CUdeviceptr x = gpu.upload<int>({0});
  const CUdeviceptr y = gpu.allocate(4);
  CUstream fork = new_stream();
  ok(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  ok(gpu.launch(add, {1, 1}, x, 5));
  CHECK(allocate_on_new_thread(gpu.context) == CUDA_SUCCESS);
  ok(cuStreamWaitEvent(fork, record(gpu.stream), 0));
  ok(cuMemcpyDtoDAsync(y, x, 4, fork));
  ok(cuStreamWaitEvent(gpu.stream, record(fork), 0));
  CUgraph graph = nullptr;
  ok(cuStreamEndCapture(gpu.stream, &graph));
  CHECK(gpu.download<int>(x, 1)[0] == 0);

  CUgraphExec executable = nullptr;
  ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
  ok(cuGraphDestroy(graph));
  for (int i = 0; i < 3; ++i) ok(cuGraphLaunch(executable, gpu.stream));
  ok(cuGraphExecDestroy(executable));
  CHECK(gpu.download<int>(y, 1)[0] == 15);
}

TEST_CASE("breaking a rule of capture spoils the capture") {
  Gpu gpu;
  gpu.stream = new_stream(CU_STREAM_DEFAULT);
  CUdeviceptr x = gpu.upload<int>({0});
  CUevent outside = record(gpu.stream);
  CUgraph graph = nullptr;
  int host = 0;
  ok(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  constexpr CUresult unsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  SUBCASE("allocating") { CHECK(cuMemAlloc(&x, 4) == unsupported); }
  SUBCASE("allocating on another thread") { CHECK(allocate_on_new_thread(gpu.context) == unsupported); }
  SUBCASE("freeing") { CHECK(cuMemFree(x) == unsupported); }
  SUBCASE("waiting for the stream") { CHECK(gpu.wait() == unsupported); }
  SUBCASE("waiting for the context") { CHECK(cuCtxSynchronize() == unsupported); }
  SUBCASE("waiting for a captured event") {
    CHECK(cuEventSynchronize(record(gpu.stream)) == CUDA_ERROR_CAPTURED_EVENT);
  }
  SUBCASE("copying to pageable memory") { CHECK(cuMemcpyDtoHAsync(&host, x, 4, gpu.stream) == unsupported); }
  SUBCASE("depending on outside work") {
    CHECK(cuStreamWaitEvent(gpu.stream, outside, 0) == CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  }
  SUBCASE("using the null stream") { CHECK(cuMemsetD32(x, 0, 1) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT); }
  SUBCASE("ending it on another thread") {
    std::thread([&] {
      cuCtxSetCurrent(gpu.context);
      CHECK(cuStreamEndCapture(gpu.stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    }).join();
  }
  expect_fault("captur");
  CHECK(cuMemsetD32Async(x, 0, 1, gpu.stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  CHECK(cuStreamEndCapture(gpu.stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  CHECK(graph == nullptr);
  ok(gpu.wait());
}

TEST_CASE("a capture needs a stream of its own, and its forks must rejoin") {
  Gpu gpu;
  CHECK(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL) ==
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  expect_fault("the null stream");
  const CUdeviceptr x = gpu.allocate(4);
  CUstream fork = new_stream();
  ok(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ok(cuStreamWaitEvent(fork, record(gpu.stream), 0));
  ok(cuMemsetD32Async(x, 0, 1, fork));
  CUgraph graph = nullptr;
  CHECK(cuStreamEndCapture(gpu.stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  expect_fault("did not rejoin");
}

TEST_CASE("a fault fails the process, even if it is ignored or never waited for") {
  Gpu gpu;
  CUfunction add = gpu.load(add_kernel);
  const CUdeviceptr x = gpu.upload<int>({0});
  int host = 0;
  CHECK(exit_status_after([&] { gpu.launch(add, {1, 1}, x, 1); }) == 0);
  CHECK(exit_status_after([&] { gpu.launch(add, {0, 1}, x, 1); }) == 70);
  CHECK(exit_status_after([&] { gpu.launch(add, {1, 1}, x + 4, 1); }) == 70);
  CHECK(exit_status_after([&] { cuMemcpyDtoHAsync(&host, x, 4, gpu.stream); }) == 70);
}
