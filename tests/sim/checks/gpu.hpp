// A fresh simulated GPU for one test.
#pragma once

#include "hooks.hpp"

#include <cuda.h>
#include <doctest/doctest.h>

#include <array>
#include <string>
#include <vector>

/// What the wrapped NVRTC makes of CUDA source: an image for an `sm_` target, PTX for a `compute_` one.
const std::string& compile(const std::string& source, const std::string& target);

inline void ok(CUresult result) { REQUIRE(result == CUDA_SUCCESS); }

/// Checks that a fault mentioning `words` has been reported, and forgives it.
void expect_fault(const char* words);

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 32;
  unsigned shared_bytes = 0;
};

/// Has a current context and a non-blocking stream. Any fault left at the end fails the test.
class Gpu {
 public:
  explicit Gpu(int sm = 90, const std::string& settings = "");
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  /// The kernel `name` of `source`, in which KERNEL stands for `extern "C" __global__ void`.
  CUfunction load(const std::string& source, const char* name = "kernel");
  CUdeviceptr allocate(std::size_t bytes);
  CUresult wait() { return cuStreamSynchronize(stream); }

  template <class T>
  CUdeviceptr upload(const std::vector<T>& values) {
    const CUdeviceptr block = allocate(values.size() * sizeof(T));
    ok(cuMemcpyHtoDAsync(block, values.data(), values.size() * sizeof(T), stream));
    return block;
  }

  template <class T>
  std::vector<T> download(CUdeviceptr block, std::size_t count) {
    std::vector<T> values(count);
    ok(cuMemcpyDtoHAsync(values.data(), block, count * sizeof(T), stream));
    ok(wait());
    return values;
  }

  template <class... Arguments>
  CUresult launch(CUfunction kernel, Shape shape, Arguments... arguments) {
    std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
    return cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes, stream,
                          pointers.data(), nullptr);
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;

 private:
  int sm_;
};
