// cuDNN, and how the algorithms of both libraries are chosen. On a GPU or on the simulator.
#include <sinter/runtime/cuda/backend.hpp>

#include <list>
#include <memory>
#include <vector>

#include "convolutions.hpp"
#include "simulator.hpp"
#include "support.hpp"

using namespace platform;
using namespace sinter;
using enum Convolution::Pass;

namespace {

runtime::Backend& gpu() { return runtime::cuda::backend(0); }

/// A back end that knows only the environment and the cache directory, as that of a new process does.
runtime::Backend& restarted_gpu() {
  static auto& backends = *new std::list<runtime::cuda::CudaBackend>;
  return backends.emplace_back(runtime::cuda::Driver::instance(), 0);
}

// Rounding to TF32 errs by over 1e-4.
template <class T>
constexpr double tolerance = sizeof(T) == sizeof(float) ? 2e-5 : 1e-13;

/// Large enough for tensor cores, and for engines that need workspace.
Convolution layer(jit::Numerics numerics = {}, std::int64_t batch = 2) {
  return {.batch = batch,
          .in_channels = 16,
          .out_channels = 16,
          .input = {8, 8},
          .filter = {3, 3},
          .padding = {1, 1},
          .numerics = numerics};
}

/// Multiplies a matrix whose elements TF32 rounds to 1 by the identity.
std::vector<float> times_identity(runtime::Backend& backend, jit::Numerics numerics = {}) {
  constexpr std::size_t n = 128;
  std::vector<float> identity(n * n);
  for (std::size_t i = 0; i < n; ++i) identity[i * n + i] = 1;
  const DeviceArray<float> a(backend, std::vector<float>(n * n, 1 + 0x1p-20F)), b(backend, identity),
      c(backend, identity);
  backend.gemm({ir::DType::f32, 1, n, n, n, {false, n, 0}, {true, n, 0}, numerics}, a.data(), b.data(),
               c.data());
  return c.read();
}

}  // namespace

TEST_SUITE("cudnn") {
  TEST_CASE_TEMPLATE("every form of convolution is right", T, float, double) {
    const Convolution forms[] = {
        layer(),
        {.batch = 1, .in_channels = 1, .out_channels = 1, .input = {1, 1}, .filter = {1, 1}},
        {.batch = 3, .in_channels = 1, .out_channels = 4, .input = {9, 7}, .filter = {3, 2}},
        {.batch = 2,
         .in_channels = 5,
         .out_channels = 1,
         .input = {1, 12},
         .filter = {1, 4},
         .stride = {1, 3}},
        {.batch = 2, .in_channels = 3, .out_channels = 2, .input = {4, 3}, .filter = {4, 3}},
        {.batch = 1,
         .in_channels = 2,
         .out_channels = 3,
         .input = {5, 4},
         .filter = {1, 2},
         .stride = {2, 3},
         .padding = {2, 3}},
        {.batch = 2,
         .in_channels = 4,
         .out_channels = 8,
         .groups = 4,
         .input = {6, 6},
         .filter = {3, 3},
         .padding = {1, 1}},
        {.batch = 2,
         .in_channels = 4,
         .out_channels = 6,
         .groups = 2,
         .input = {10, 9},
         .filter = {3, 2},
         .stride = {2, 1},
         .padding = {1, 2},
         .dilation = {2, 3}},
    };
    REQUIRE(bool{gpu().target().convolution_f64});
    for (const Convolution& form : forms) {
      for (const Convolution::Pass pass : {forward, input_gradient, weight_gradient}) {
        for (const std::size_t offset : {0U, 1U}) {
          const ConvolutionCase<T> work(gpu(), form, pass, offset);
          work.run();
          CHECK_MESSAGE(work.error() < tolerance<T>, ir::text("form ", &form - forms, ", pass ",
                                                              static_cast<int>(pass), ", offset ", offset));
        }
      }
    }
  }

  TEST_CASE("a convolution that cuDNN rejects gives its reason") {
    Convolution wrong = layer();
    wrong.output = {3, 3};
    const DeviceArray<float> x(gpu(), {0});
    CHECK_MENTIONS(error_of([&] { gpu().convolve(wrong, x.data(), x.data(), x.data()); }),
                   "CUDNN_STATUS_BAD_PARAM");
  }

  TEST_CASE("a recorded convolution keeps its workspace when a later one needs more") {
    const ScopedVariable first_choice("SINTER_CUDA_SEARCH", "0");
    runtime::Backend& backend = restarted_gpu();
    for (const Convolution::Pass pass : {forward, input_gradient, weight_gradient}) {
      ConvolutionCase<float>(backend, layer(), pass).run();
      const ConvolutionCase<float> small(backend, layer(), pass), large(backend, layer({}, 9), pass);
      const auto recording = backend.record([&] { small.run(); });
      large.run();
      large.run();
      CHECK(std::isnan(small.error()));
      recording->replay();
      CHECK(small.error() < tolerance<float>);
      CHECK(large.error() < tolerance<float>);
    }
  }

  TEST_CASE("convolutions use TF32 and unordered sums only where they may") {
    const Simulator simulator;
    for (const Convolution::Pass pass : {forward, input_gradient, weight_gradient}) {
      const ConvolutionCase<float> fast(gpu(), layer({.tf32 = true}), pass);
      const ConvolutionCase<float> repeatable(gpu(), layer({.deterministic = true}), pass);
      if (simulator) {
        CHECK(simulator.count_during("cuDNN tensor-core plan", [&] { fast.run(); }) > 0);
        CHECK(simulator.count_during("cuDNN nondeterministic plan", [&] { repeatable.run(); }) == 0);
      }
      fast.run();
      repeatable.run();
      CHECK(fast.error() < 2e-3);
      const double error = repeatable.error();
      CHECK(error < tolerance<float>);
      repeatable.run();
      CHECK(repeatable.error() == error);
    }
  }

  TEST_CASE("convolutions work with no workspace") {
    const ScopedVariable cap("SINTER_CUDA_WORKSPACE", "0");
    runtime::Backend& backend = restarted_gpu();
    for (const Convolution::Pass pass : {forward, input_gradient, weight_gradient}) {
      const ConvolutionCase<float> work(backend, layer(), pass);
      if (const Simulator simulator; simulator)
        CHECK(simulator.count_during("cuMemAlloc_v2", [&] { work.run(); }) == 0);
      work.run();
      CHECK(work.error() < tolerance<float>);
    }
  }

  TEST_CASE("a plan that fails gives way to the next" * doctest::skip(!Simulator())) {
    const Simulator simulator;
    const ConvolutionCase<float> work(restarted_gpu(), layer({.deterministic = true}), forward);
    simulator.refuse("cudnnBackendExecute", 1000, Simulator::not_supported);
    CHECK_MENTIONS(error_of([&] { work.run(); }), "cuDNN cannot run the float32 convolution of 2 images");
    for (const int refusals : {2, 1}) {  // While choosing, and then of the plan that was chosen.
      simulator.refuse("cudnnBackendExecute", refusals, Simulator::not_supported);
      CHECK(simulator.count_during("cudnnBackendExecute", [&] { work.run(); }) == refusals + 1);
      CHECK(work.error() < tolerance<float>);
    }
  }

  TEST_CASE("cuDNN starts only when it is asked for, and may fail to" * doctest::skip(!Simulator())) {
    const Simulator simulator;
    CHECK(simulator.count_during("cudnnCreate", [] { times_identity(restarted_gpu()); }) == 0);
    simulator.refuse("cudnnCreate", 1, Simulator::not_supported);
    CHECK_FALSE(bool{restarted_gpu().target().convolution_f32});
  }

  TEST_CASE("the choice of a plan is remembered" * doctest::skip(!Simulator())) {
    const auto executions = [] {
      const ConvolutionCase<float> work(restarted_gpu(), layer({}, 3), forward);
      return Simulator().count_during("cudnnBackendExecute", [&] { work.run(); });
    };
    CHECK(executions() > 1);
    CHECK(executions() == 1);
  }
}

TEST_CASE_TEMPLATE("a product adds a bias to each row, wherever the bias is", T, float, double) {
  const DeviceArray<T> a(gpu(), {1, 2, 3, 4}), b(gpu(), {1, 0, 1, 0, 1, 1}), c(gpu(), std::vector<T>(6));
  const DeviceArray<T> bias(gpu(), {10, 20, 30, 40}), other(gpu(), {-1, -2, -3});
  const auto plus = [&](const T* vector) {
    gpu().gemm_plus_bias({ir::dtype_of<T>, 1, 2, 3, 2, {false, 2, 0}, {false, 3, 0}, {}, true}, a.data(),
                         b.data(), vector, c.data());
    return c.read();
  };
  CHECK(plus(bias.data()) == std::vector<T>{11, 22, 33, 13, 24, 37});
  CHECK(plus(bias.data() + 1) == std::vector<T>{21, 32, 43, 23, 34, 47});
  CHECK(plus(other.data()) == std::vector<T>{0, 0, 0, 2, 2, 4});
}

TEST_CASE("float32 products keep all their bits unless TF32 is allowed") {
  CHECK(times_identity(gpu()).back() == 1 + 0x1p-20F);
  const float rounded = times_identity(gpu(), {.tf32 = true}).back();
  CHECK((rounded == 1 || (!Simulator() && rounded == 1 + 0x1p-20F)));  // A GPU is free not to round.
}

TEST_CASE("the search finds the faster algorithm once, and can be avoided" * doctest::skip(!Simulator())) {
  const TemporaryDirectory cache;
  const ScopedVariable directory("SINTER_CACHE_DIR", cache.path());
  const auto count = [](const char* name, jit::Numerics numerics = {}) {
    return Simulator().count_during(name, [&] { times_identity(restarted_gpu(), numerics); });
  };
  CHECK(count("cuEventElapsedTime") > 0);
  CHECK(count("cublasLtMatmul") == 1);
  CHECK(count("cuBLASLt slow algorithm") == 0);

  CHECK(count("cuBLASLt slow algorithm", {.deterministic = true}) == 1);
  const ScopedVariable off("SINTER_CUDA_SEARCH", "0");
  CHECK(count("cuBLASLt slow algorithm") == 1);
}

TEST_CASE("bad settings are named") {
  for (const char* name : {"SINTER_CUDA_SEARCH", "SINTER_CUDA_WORKSPACE"}) {
    for (const char* value : {"-1", "1G", "99999999999"}) {
      const ScopedVariable setting(name, value);
      CHECK_MENTIONS(error_of(restarted_gpu), ir::text(name, " is \"", value));
    }
  }
}
