// Correct kernels whose threads work together give right answers and no fault.
#include "gpu.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

constexpr std::array targets{75, 90, 120};

const std::string kernels = R"(
  template <class T, class Combine> __device__ T reduce_block(T value, T identity, Combine combine) {
    __shared__ T partial[32];
    for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
    __syncthreads();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    value = threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : identity;
    for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
    return value;
  }

  KERNEL __launch_bounds__(1024) softmax(float* x, int width) {
    x += blockIdx.x * width;
    float top = -1e30f;
    for (int i = threadIdx.x; i < width; i += blockDim.x) top = fmaxf(top, x[i]);
    top = reduce_block(top, -1e30f, [](float a, float b) { return fmaxf(a, b); });
    double sum = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) sum += expf(x[i] - top);
    sum = reduce_block(sum, 0.0, [](double a, double b) { return a + b; });
    for (int i = threadIdx.x; i < width; i += blockDim.x) x[i] = expf(x[i] - top) / sum;
  }

  KERNEL atomics(float* f, double* d, int* i, unsigned long long* u) {
    atomicAdd(f, 0.5f);
    atomicAdd(d, 0.25);
    atomicAdd(i, -1);
    atomicMin(i + 1, -int(threadIdx.x));
    if (atomicCAS(u, 0ull, 1ull << 40) == 0) atomicAdd(u + 1, 1ull << 33);
    atomicAdd(u + 3, atomicExch(u + 2, 3ull));
  }

  // Groups of eight lanes loop for different times, and the last groups are absent.
  KERNEL groups(int* out) {
    int group = threadIdx.x / 8;
    if (group >= 6) return;
    int value = 1;
    for (int i = 0; i < group % 3; ++i) value += __shfl_xor_sync(0xffu << group % 4 * 8, value, 1 << i);
    out[threadIdx.x] = value + __shfl_sync(~0u, 10 * threadIdx.x, 2, 8);
  }

  KERNEL neighbours(int* out) {
    extern __shared__ int tile[];
    int t = threadIdx.x;
    if (t >= 64) return;
    tile[t] = t;
    __syncwarp();
    int near = tile[t ^ 1];
    int odd = __syncthreads_count(t % 2);
    out += 4 * t;
    out[0] = near + 100 * tile[63 - t];
    out[1] = odd + __syncthreads_and(t < 63) + 100 * __syncthreads_or(t == 63);
    out[2] = __ballot_sync(~0u, t % 32 < 3) + __all_sync(~0u, t < 40) + 100 * __any_sync(~0u, t == 40);
    out[3] = __shfl_up_sync(~0u, t, 2) + 100 * __shfl_down_sync(~0u, t, 1, 16);
  }

  KERNEL positions(int* out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int index = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[index] = index;
  })";

}  // namespace

TEST_CASE("softmax in place, by shuffles and shared memory") {
  constexpr int rows = 3;
  constexpr int width = 1500;
  std::vector<float> x(std::size_t{rows} * width);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(5 * std::sin(i));
  for (const int sm : targets) {
    for (const unsigned threads : {32, 96, 1024}) {
      Gpu gpu(sm);
      const CUdeviceptr block = gpu.upload(x);
      ok(gpu.launch(gpu.load(kernels, "softmax"), {rows, threads}, block, width));
      const std::vector<float> y = gpu.download<float>(block, x.size());
      std::array<double, rows> sums{};
      for (std::size_t i = 0; i < x.size(); ++i) sums[i / width] += std::exp(double{x[i]});
      double total_error = 0;
      for (std::size_t i = 0; i < x.size(); ++i) {
        total_error += std::abs(y[i] - std::exp(double{x[i]}) / sums[i / width]);
      }
      CHECK(total_error < 2e-6);
    }
  }
}

TEST_CASE("atomics from many blocks all count") {
  for (const int sm : targets) {
    Gpu gpu(sm);
    const CUdeviceptr f = gpu.upload<float>({1});
    const CUdeviceptr d = gpu.upload<double>({1});
    const CUdeviceptr i = gpu.upload<int>({0, 0});
    const CUdeviceptr u = gpu.upload<std::uint64_t>({0, 0, 0, 0});
    ok(gpu.launch(gpu.load(kernels, "atomics"), {4, 50}, f, d, i, u));
    CHECK(gpu.download<float>(f, 1)[0] == 101);
    CHECK(gpu.download<double>(d, 1)[0] == 51);
    CHECK(gpu.download<int>(i, 2) == std::vector{-200, -49});
    CHECK(gpu.download<std::uint64_t>(u, 4) == std::vector<std::uint64_t>{1ULL << 40, 1ULL << 33, 3, 597});
  }
}

TEST_CASE("parts of a warp shuffle apart, and meet again") {
  std::vector<int> wanted(48);
  for (int t = 0; t < 48; ++t) wanted[t] = (1 << t / 8 % 3) + 10 * (t / 8 * 8 + 2);
  for (const int sm : targets) {
    Gpu gpu(sm);
    const CUdeviceptr out = gpu.allocate(48 * sizeof(int));
    ok(gpu.launch(gpu.load(kernels, "groups"), {1, 64}, out));
    CHECK(gpu.download<int>(out, 48) == wanted);
  }
}

TEST_CASE("barriers and votes, after a whole warp has returned") {
  std::vector<int> wanted;
  for (int t = 0; t < 64; ++t) {
    wanted.insert(wanted.end(), {(t ^ 1) + 100 * (63 - t), 132, t < 32 ? 8 : 107,
                                 (t % 32 < 2 ? t : t - 2) + 100 * (t % 16 == 15 ? t : t + 1)});
  }
  for (const int sm : targets) {
    Gpu gpu(sm);
    const CUdeviceptr out = gpu.allocate(wanted.size() * sizeof(int));
    ok(gpu.launch(gpu.load(kernels, "neighbours"), {1, 96, 64 * sizeof(int)}, out));
    CHECK(gpu.download<int>(out, wanted.size()) == wanted);
  }
}

TEST_CASE("threads know their place in three dimensions") {
  Gpu gpu;
  std::vector<int> wanted(2520);
  std::iota(wanted.begin(), wanted.end(), 0);
  CUdeviceptr out = gpu.allocate(wanted.size() * sizeof(int));
  void* argument = &out;
  ok(cuLaunchKernel(gpu.load(kernels, "positions"), 2, 3, 4, 3, 5, 7, 0, gpu.stream, &argument, nullptr));
  CHECK(gpu.download<int>(out, wanted.size()) == wanted);
}

TEST_CASE("the meter counts the bytes and sectors of each warp access") {
  static std::array<SinterSimTraffic, 2> counted;  // Reads, then writes.
  Gpu gpu;
  const CUfunction kernel = gpu.load(R"(
    KERNEL kernel(const float* x, float4* y, int stride, int start) {
      __shared__ float own[64];
      own[threadIdx.x] = x[start + threadIdx.x * stride];
      __syncthreads();
      y[threadIdx.x + start] = make_float4(own[63 - threadIdx.x], 1, 2, 3);
    })");
  const CUdeviceptr x = gpu.upload(std::vector<float>(1024)), y = gpu.allocate(std::size_t{65} * 16);
  struct Case {
    int stride, start;
    std::size_t read, distinct, written, wide;
  };
  for (const Case& expected : {Case{1, 0, 8, 8, 32, 32}, Case{1, 1, 10, 9, 34, 30}, Case{0, 0, 2, 1, 32, 32},
                               Case{16, 0, 64, 64, 32, 32}}) {
    ok(gpu.wait());
    sinter_sim_meter([](const char* /*kernel*/, const SinterSimTraffic* traffic) {
      counted[traffic->is_write ? 1 : 0] = *traffic;
    });
    ok(gpu.launch(kernel, {1, 64}, x, y, expected.stride, expected.start));
    ok(gpu.wait());
    sinter_sim_meter(nullptr);
    const auto [reads, writes] = counted;
    CHECK(reads.bytes_by_width[2] == 64 * 4);
    CHECK(reads.sectors == expected.read);
    CHECK(reads.distinct_sectors == expected.distinct);
    CHECK(reads.wide_sectors == 0);
    CHECK(writes.bytes_by_width[4] == 64 * 16);
    CHECK(writes.sectors == expected.written);
    CHECK(writes.wide_sectors == expected.wide);
  }
}
