// The CPU back end: its compiler, kernels and matrix products.
#include <sinter/runtime/cpu/arena_guard.hpp>
#include <sinter/runtime/cpu/backend.hpp>

#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

#include "products.hpp"
#include "support.hpp"

using namespace platform;
using namespace sinter;
using jit::cpu::HostCompiler;
using runtime::cpu::backend;

namespace {

runtime::KernelHandle load(const jit::KernelSource& source) { return backend().load({&source, 1})[0]; }

runtime::cpu::ThreadPool& pool_of_three() {
  static auto& pool = *new runtime::cpu::ThreadPool(3);
  return pool;
}

template <class T>
void check_library(const runtime::cpu::Blas<T>& blas) {
  if (!blas) return;
  INFO(std::string(blas.name));
  const auto multiply = [&](const Gemm& gemm, const T* a, const T* b, T* c) {
    runtime::cpu::multiply(blas, pool_of_three(), gemm, a, b, c);
  };
  check_all_products<T>(backend(), multiply);
  check_product<T>(backend(), multiply, {2, 250, 270, 70}, {1}, true, true);  // Tiled both ways.
}

}  // namespace

TEST_SUITE_BEGIN("cpu");

TEST_CASE("blocks are aligned, and one that is too large throws") {
  for (const std::size_t bytes : {1UL, 1000UL, 5'000'000UL}) {
    const DeviceArray<char> block(backend(), std::vector<char>(bytes, 'x'));
    CHECK(ir::to_word(block.data()) % 64 == 0);
    CHECK(block.read().back() == 'x');
  }
  CHECK_MENTIONS(error_of([] { backend().allocate(SIZE_MAX / 2); }), "bytes of host memory");
}

TEST_CASE("a kernel runs on every element, before and after a fork") {
  const DeviceArray<float> x(backend(), std::vector<float>(1'000'001, 1));
  launch_affine(backend(), load(affine_source(backend(), 1)), x, 2);
  CHECK(x.read() == std::vector<float>(x.size(), 3));
  CHECK(holds_in_child([&] {
    launch_affine(backend(), load(affine_source(backend(), 2)), x, 2);
    return x.read() == std::vector<float>(x.size(), 8);
  }));
}

TEST_CASE("kernels get full vectors, libm, wrapping integers and no contraction") {
  const std::string code =
      ir::text("typedef float V __attribute__((vector_size(", backend().target().vector_bytes, ")));", R"(
    #if defined(__AVX512F__)
    _Static_assert(sizeof(V) == 64, "");
    #elif defined(__AVX2__) && defined(__FMA__)
    _Static_assert(sizeof(V) == 32, "");
    #else
    _Static_assert(sizeof(V) == 16, "");
    #endif
    float sinf(float);
    void probe(const unsigned long* arguments, long begin, long end) {
      float* x = (float*)arguments[0];
      int largest = (int)arguments[1];
      x[0] = sinf(x[0]);
      x[1] = x[1] * x[1] - x[2];
      x[2] = largest + 1 < largest;
    })");
  const DeviceArray<float> x(backend(), {0.5F, 1 + 0x1p-13F, 1 + 0x1p-12F});
  const ir::Word arguments[] = {ir::to_word(x.data()), ir::to_word(INT32_MAX)};
  backend().launch(load({"probe", code}), {}, arguments);
  CHECK(x.read()[0] == doctest::Approx(std::sin(0.5)));
  CHECK(x.read()[1] == 0);
  CHECK(x.read()[2] == 1);
}

TEST_CASE("a failed compilation gives the log and keeps the source") {
  const TemporaryDirectory scratch;
  const ScopedVariable tmpdir("TMPDIR", scratch.path());
  const std::string message = error_of([] { load({"broken", "int x = no_such_name;"}); });
  const std::vector<std::string> kept = sys::matching_paths(scratch / "*/kernel.c");
  REQUIRE(kept.size() == 1);
  CHECK_MENTIONS(message, "no_such_name");
  CHECK_MENTIONS(message, "kept in " + kept[0]);
  CHECK_MENTIONS(error_of([] { load({"absent", "int other;"}); }), "does not define it");
}

TEST_CASE("a compiler that hangs, crashes or makes nothing is reported") {
  const TemporaryDirectory root;
  const ScopedVariable tmpdir("TMPDIR", root.path());
  const auto failure = [&](const std::string& commands, int milliseconds) {
    const HostCompiler compiler(jit::cpu::host_level(), root.script("cc", commands),
                                std::chrono::milliseconds(milliseconds));
    return error_of([&] { return compiler.compile({"k", ""}); });
  };
  CHECK_MENTIONS(failure("sleep 100", 50), "time limit");
  CHECK_MENTIONS(failure("kill -9 $$", 60'000), "killed by signal 9");
  CHECK_MENTIONS(failure("true", 60'000), "produced nothing");
}

TEST_CASE("compiling works in a program that ignores SIGCHLD") {
  CHECK(holds_in_child([] {
    std::signal(SIGCHLD, SIG_IGN);
    return load({"lonely", "void lonely(void) {}"}) != nullptr;
  }));
}

TEST_CASE("a C++ compiler serves where there is no other") {
  const HostCompiler compiler(jit::cpu::host_level(), sys::find_program("c++"));
  CHECK(runtime::cpu::load_kernel("k", compiler.compile({"k", "void k(int class) {}"})) != nullptr);
}

TEST_CASE("a signal during a product is handled on the thread's own stack" *
          doctest::skip(!backend().target().gemm_f32)) {
  CHECK(holds_in_child([] {
    static std::atomic<std::uintptr_t> home, farthest;
    home = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    std::signal(SIGALRM, [](int) {
      farthest =
          std::max(farthest.load(), home - reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
    });
    const itimerval often{{0, 50}, {0, 50}};
    ::setitimer(ITIMER_REAL, &often, nullptr);
    constexpr std::int64_t side = 64, inner = 10'000;
    const std::vector<float> ones(side * inner, 1);
    std::vector<float> c(side * side);
    for (int i = 0; i < 40; ++i) {
      const bool transposed = i % 2 == 1;
      backend().gemm({ir::DType::f32,
                      1,
                      side,
                      side,
                      inner,
                      {transposed, transposed ? side : inner, 0},
                      {false, side, 0}},
                     ones.data(), ones.data(), c.data());
    }
    return c[0] == inner && farthest > 0 && farthest < (8U << 20U);
  }));
}

TEST_CASE("a kernel is unloaded with its last handle") {
  const auto is_mapped = [] {
    return sys::read_file("/proc/self/maps")->find("sinter-brief") != std::string::npos;
  };
  runtime::KernelHandle kernel =
      runtime::cpu::load_kernel("brief", HostCompiler().compile({"brief", "void brief(void) {}"}));
  CHECK(is_mapped());
  kernel = {};
  CHECK_FALSE(is_mapped());
}

TEST_CASE("under AddressSanitizer, a kernel that leaves its block or its temporary is stopped" *
          doctest::skip(!sys::Poisoner())) {
  const runtime::KernelHandle kernel = load({"poke", "void poke(char** arguments) { *arguments[0] = 1; }"});
  const DeviceArray<char> arena(backend(), std::vector<char>(500));
  const auto survives_writing = [&](std::size_t offset) {
    return holds_in_child([&] {
      ::close(STDERR_FILENO);  // The report is expected.
      const ir::Word address = ir::to_word(arena.data() + offset);
      backend().launch(kernel, {}, {&address, 1});
      return true;
    });
  };
  CHECK(survives_writing(499));
  CHECK_FALSE(survives_writing(500));

  jit::Plan plan;
  plan.arena_bytes = 500;
  jit::Buffer& temporary = plan.buffers.emplace_back();
  temporary.bytes = 100;
  temporary.arena_offset = 256;
  jit::Step step;
  step.arguments = {jit::Argument::address(0, 0, ir::DType::f32)};
  const auto address = static_cast<std::int64_t>(ir::to_word(arena.data() + 256));
  runtime::cpu::guard_arena(backend(), plan, step, {&address, 1});
  for (const std::size_t offset : {255UL, 256UL, 355UL, 356UL})
    CHECK(survives_writing(offset) == (offset >= 256 && offset < 356));
}

TEST_CASE("bad settings name their variable") {
  const ScopedVariable compiler("SINTER_CC", "no-such-compiler");
  CHECK_THROWS_AS((void)HostCompiler().compile({"k", ""}), jit::cpu::NoCompiler);
  CHECK_MENTIONS(error_of([] { return HostCompiler().compile({"k", ""}); }),
                 "SINTER_CC is \"no-such-compiler\"");
  const ScopedVariable level("SINTER_CPU_LEVEL", "fastest");
  CHECK_MENTIONS(error_of(jit::cpu::host_level), "SINTER_CPU_LEVEL");
}

TEST_CASE_TEMPLATE("the back end multiplies exactly where its target says so", T, float, double) {
  const auto multiply = [](const Gemm& gemm, const T* a, const T* b, T* c) { backend().gemm(gemm, a, b, c); };
  const auto product = [&] { check_product<T>(backend(), multiply, {2, 3, 4, 5}, {}, false, true); };
  const bool offered = sizeof(T) == 4 ? backend().target().gemm_f32 : backend().target().gemm_f64;
  CHECK(error_of(product).empty() == offered);
}

TEST_CASE("every installed library gets every form of product right" *
          doctest::skip(!runtime::cpu::best_blas<float>())) {
  check_library(runtime::cpu::open_onednn());
  check_library(runtime::cpu::open_blis<float>());
  check_library(runtime::cpu::open_blis<double>());
  check_library(runtime::cpu::open_openblas<float>());
  check_library(runtime::cpu::open_openblas<double>());
}

TEST_CASE("a product rounds the same way on any number of threads" *
          doctest::skip(!runtime::cpu::best_blas<float>())) {
  const Gemm gemm{ir::DType::f32, 1, 128, 256, 784, {false, 784, 0}, {true, 784, 0}};
  std::vector<float> x(256UL * 784), alone(128UL * 256), together = alone;
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(i));
  static auto& pool_of_one = *new runtime::cpu::ThreadPool(1);
  const auto& blas = runtime::cpu::best_blas<float>();
  runtime::cpu::multiply(blas, pool_of_one, gemm, x.data(), x.data(), alone.data());
  for (int run = 0; run < 20; ++run) {
    runtime::cpu::multiply(blas, pool_of_three(), gemm, x.data(), x.data(), together.data());
    REQUIRE(together == alone);
  }
}

TEST_CASE("oneDNN starts no threads, and the program's OpenMP setting survives" *
          doctest::skip(!runtime::cpu::open_onednn())) {
  const auto library = runtime::cpu::open_first({"libdnnl.so.3", "libdnnl.so.2"});
  auto* get_threads = library.find<int()>("omp_get_max_threads");
  auto* set_threads = library.find<void(int)>("omp_set_num_threads");
  if (get_threads == nullptr) return;  // Built without OpenMP.
  set_threads(6);
  const std::size_t threads = sys::matching_paths("/proc/self/task/*").size();
  const std::vector<float> x(256UL * 256, 1);
  std::vector<float> y(x.size());
  CHECK(runtime::cpu::open_onednn().multiply(
      {false, false, 256, 256, 256, x.data(), 256, x.data(), 256, y.data(), 256}));
  CHECK(sys::matching_paths("/proc/self/task/*").size() == threads);
  CHECK(get_threads() == 6);
}

TEST_SUITE_END();
