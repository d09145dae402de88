// The CUDA back end, on a GPU or on the simulator.
#include <sinter/runtime/cuda/backend.hpp>

#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "products.hpp"
#include "simulator.hpp"
#include "support.hpp"

using namespace platform;
using namespace sinter;
using runtime::cuda::StagingRing;

namespace {

runtime::Backend& gpu() { return runtime::cuda::backend(0); }

runtime::KernelHandle load(const jit::KernelSource& source) { return gpu().load({&source, 1})[0]; }

template <class Action>
void on_new_thread(const Action& action) {
  std::thread(action).join();
}

}  // namespace

TEST_CASE("the device is described, and one that is not there is refused") {
  CHECK_MENTIONS(runtime::cuda::describe(0), "sm_");
  CHECK(gpu().target().kind == jit::Target::Kind::cuda);
  CHECK(gpu().target().multiprocessors > 0);
  CHECK(gpu().target().gemm_f32);
  CHECK_MENTIONS(error_of([] { runtime::cuda::backend(runtime::cuda::probe().devices); }),
                 "there is no GPU cuda:");
  CHECK_MENTIONS(error_of([] { runtime::cuda::backend(-1); }), "there is no GPU cuda:-1");
}

TEST_CASE("a kernel gets arguments of each size, and does not contract") {
  const DeviceArray<float> x(gpu(), std::vector<float>(1001, 1 + 0x1p-13F));
  CHECK(ir::to_word(x.data()) % 256 == 0);
  const runtime::KernelHandle kernel = load(affine_source(gpu(), -1));
  launch_affine(gpu(), kernel, x, 1 + 0x1p-13F);
  CHECK(x.read() == std::vector<float>(1001, 0x1p-12F));

  CHECK_NOTHROW(gpu().launch(kernel, {.tasks = 0}, {}));
  CHECK_MENTIONS(error_of([&] { gpu().launch(kernel, {.tasks = std::int64_t{1} << 32}, {}); }), "blocks");
}

TEST_CASE("a failed compilation gives the log and keeps the source") {
  const TemporaryDirectory scratch;
  const ScopedVariable tmpdir("TMPDIR", scratch.path());
  CHECK_MENTIONS(error_of([] { load({"broken", "__device__ int x = no_such_name;"}); }), "no_such_name");
  CHECK(sys::matching_paths(scratch / "*/kernel.cu").size() == 1);
}

TEST_CASE("a second process compiles nothing, and exits cleanly with memory in use") {
  const TemporaryDirectory cache;
  CHECK(run_worker("cuda", {"SINTER_CACHE_DIR=" + cache.path()}) == "4 compiled, 0 from disk");
  CHECK(run_worker("cuda", {"SINTER_CACHE_DIR=" + cache.path()}) == "0 compiled, 4 from disk");
}

TEST_CASE("uploads keep their values when the source is overwritten and the ring wraps") {
  std::vector<std::int32_t> expected((StagingRing::segment_count + 1) * StagingRing::segment_bytes / 4 + 3);
  std::iota(expected.begin(), expected.end(), 0);
  const DeviceArray<std::int32_t> x(gpu(), expected);
  for (std::int32_t i = 0, value = 0; i < 1000; ++i) {
    value = expected[static_cast<std::size_t>(i)] = -i;
    gpu().upload(x.data() + i, &value, sizeof value);
  }
  CHECK(x.read() == expected);
}

TEST_CASE("a copy on the device takes its turn in the queue") {
  const DeviceArray<float> x(gpu(), {1, 2, 3}), y(gpu(), {0, 0, 0});
  const runtime::KernelHandle kernel = load(affine_source(gpu(), 1));
  launch_affine(gpu(), kernel, x, 2);
  gpu().copy(y.data() + 1, x.data(), 2 * sizeof(float));
  gpu().copy(nullptr, nullptr, 0);
  launch_affine(gpu(), kernel, x, 2);
  CHECK(y.read() == std::vector<float>{0, 3, 5});
}

TEST_CASE("every call works from a thread that has never used CUDA") {
  std::optional<DeviceArray<float>> x;
  runtime::KernelHandle kernel;
  std::vector<float> result;
  on_new_thread([&] { x.emplace(gpu(), std::vector<float>(7777, 1)); });
  on_new_thread([&] { kernel = load(affine_source(gpu(), 5)); });
  on_new_thread([&] { launch_affine(gpu(), kernel, *x, 2); });
  on_new_thread([&] { gpu().synchronize(); });
  on_new_thread([&] { result = x->read(); });
  on_new_thread([&] { x.reset(); });
  CHECK(result == std::vector<float>(7777, 7));
}

TEST_CASE("calls to the first and the last GPU may alternate") {
  runtime::Backend* const backends[] = {&gpu(), &runtime::cuda::backend(runtime::cuda::probe().devices - 1)};
  const DeviceArray<float> x[] = {{*backends[0], {1}}, {*backends[1], {2}}};
  for (const int i : {0, 1, 0, 1}) {
    const jit::KernelSource source = affine_source(*backends[i], 1);
    launch_affine(*backends[i], backends[i]->load({&source, 1})[0], x[i], 2);
  }
  CHECK(x[0].read()[0] == 7);
  CHECK(x[1].read()[0] == 11);
}

TEST_CASE("out of memory frees blocks that queued work still uses, throws, and leaves the GPU usable") {
  const runtime::KernelHandle kernel = load(affine_source(gpu(), 1));
  const DeviceArray<float> x(gpu(), {1});
  launch_affine(gpu(), kernel, DeviceArray<float>(gpu(), std::vector<float>(5000, 1)), 2);
  CHECK_MENTIONS(error_of([] { gpu().allocate(std::size_t{1} << 40); }),
                 "1099511627776 bytes of memory on cuda:0");
  launch_affine(gpu(), kernel, x, 2);
  CHECK(x.read()[0] == 3);
}

TEST_CASE("cached blocks make way for whatever runs out of memory" * doctest::skip(!Simulator())) {
  const Simulator simulator;
  const DeviceArray<float> x(gpu(), {0});
  int runs = 0;
  for (const char* call :
       {"cuMemAlloc_v2", "cuModuleLoadData", "cuLaunchKernel", "cuGraphInstantiateWithFlags"}) {
    gpu().release(gpu().allocate(1000), 1000);
    simulator.refuse(call, 1, Simulator::out_of_memory);
    const long freed = simulator.count_during("cuMemFree_v2", [&] {
      const DeviceArray<float> fresh(gpu(), std::vector<float>(std::size_t{7000} << runs));
      const runtime::KernelHandle kernel = load(affine_source(gpu(), 100 + runs++));
      launch_affine(gpu(), kernel, x, 0);
      gpu().record([&] { launch_affine(gpu(), kernel, x, 1); })->replay();
    });
    CHECK_MESSAGE(freed > 0, std::string(call));
    CHECK(x.read()[0] == static_cast<float>(2 * (99 + runs)));
  }
}

TEST_CASE_TEMPLATE("every form of product is right", T, float, double) {
  check_all_products<T>(gpu(),
                        [](const Gemm& gemm, const T* a, const T* b, T* c) { gpu().gemm(gemm, a, b, c); });
}

TEST_CASE("recording") {
  const runtime::KernelHandle kernel = load(affine_source(gpu(), 1));
  const DeviceArray<float> x(gpu(), {0, 0, 0, 0}), square(gpu(), {0, 0, 0, 0});
  const auto step = [&] {
    launch_affine(gpu(), kernel, x, 1);
    gpu().gemm({ir::DType::f32, 1, 2, 2, 2, {false, 2, 0}, {false, 2, 0}}, x.data(), x.data(), square.data());
  };
  step();

  std::unique_ptr<runtime::Recording> recording;
  SUBCASE("plain") { recording = gpu().record(step); }
  SUBCASE("after one that threw") {
    const auto failing = [&] {
      step();
      throw std::logic_error("planted");
    };
    CHECK_THROWS_AS(gpu().record(failing), std::logic_error);
    CHECK_MENTIONS(error_of([&] { gpu().record([&] { return x.read(); }); }),
                   "cannot download while recording");
    recording = gpu().record(step);
  }
  SUBCASE("while another thread allocates, releases and runs out of memory") {
    recording = gpu().record([&] {
      on_new_thread([] {
        gpu().release(gpu().allocate(123'456), 123'456);
        CHECK_MENTIONS(error_of([] { gpu().allocate(std::size_t{1} << 40); }), "out of memory");
      });
      step();
    });
  }

  CHECK(x.read() == std::vector<float>(4, 1));  // Nothing has run yet.
  recording->replay();
  on_new_thread([&] { recording->replay(); });
  recording.reset();
  CHECK(square.read() == std::vector<float>(4, 18));
}

TEST_CASE("a forked child gets a clear error, and can release memory") {
  runtime::Backend& backend = gpu();
  std::optional<DeviceArray<float>> x(std::in_place, backend, std::vector<float>{1});
  CHECK(holds_in_child([&] {
    const auto blames_fork = [](const std::string& message) {
      return message.find("fork()") != std::string::npos;
    };
    const bool read_refused = blames_fork(error_of([&] { return x->read(); }));
    x.reset();
    return read_refused && blames_fork(error_of([&] { backend.allocate(4); })) &&
           blames_fork(error_of(gpu)) && blames_fork(runtime::cuda::probe().problem);
  }));
  CHECK(x->read()[0] == 1);
}
