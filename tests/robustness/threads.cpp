// Many threads at once, under ThreadSanitizer, which fails the program if it sees a race. The kernels are
// instrumented too. There is no doctest here, as it would have to be compiled again.
#include <sinter/compile.hpp>
#include <sinter/creation.hpp>
#include <sinter/elementwise.hpp>
#include <sinter/grad.hpp>
#include <sinter/jit/system/scratch.hpp>
#include <sinter/parameter.hpp>
#include <sinter/reductions.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <latch>
#include <optional>
#include <thread>
#include <vector>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __tsan_default_options() { return "halt_on_error=1 atexit_sleep_ms=0"; }

namespace {

using namespace sinter;

std::atomic<int> failures = 0;
std::optional<Tensor<>> outlives_main;

void expect(bool holds, ir::Location at = ir::Location::here()) {
  if (holds) return;
  ++failures;
  std::cerr << ir::text("a check failed", at, '\n');
}

/// Runs `work` on sixteen new threads, which start together.
void together(const std::function<void(int)>& work) {
  constexpr int count = 16;
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back([&, i] { start.arrive_and_wait(), work(i); });
}

Tensor<> ones_in_memory(std::int64_t size) {
  return tensor(std::vector<float>(static_cast<std::size_t>(size), 1));
}

Tensor<> sum_of_squares(const Tensor<>& x) { return sum(x * x); }

/// The threads are also the first to use the library.
void start_at_once() {
  together([](int i) { expect(sum_of_squares(ones_in_memory(i + 2)).item() == static_cast<float>(i + 2)); });
}

/// Large enough for the thread pool, with a cold cache.
void evaluate_one_expression() {
  const auto expression = ones_in_memory(1 << 18) * 2 + 1;
  const Tensor<> pending = expression;
  together(
      [&](int i) { expect(sum_of_squares(i % 2 == 0 ? pending : Tensor<>(expression)).item() == 9 << 18); });
  outlives_main = pending;
}

/// Each size is a new trace and a new plan, and blocks are freed by threads that did not allocate them.
void share_a_compiled_gradient() {
  const auto slope = compile(grad(sum_of_squares));
  std::vector<Tensor<>> results(16);
  for (int round = 0; round < 4; ++round) {
    together([&](int i) {
      const int size = 2 + i % 3 + 3 * round;
      Tensor<>& result = results[static_cast<std::size_t>((i + round) % 16)];
      result = slope(ones_in_memory(size));
      expect(sum_of_squares(result).item() == static_cast<float>(4 * size));
    });
  }
}

void train_a_model_each() {
  together([](int /*thread*/) {
    Parameter<> w(ones_in_memory(4));
    for (int step = 0; step < 3; ++step) w.assign(w - grad(sum_of_squares)(Tensor<>(w)) / 4);
    expect(w.to_vector() == std::vector<float>(4, 0.125));
  });
}

}  // namespace

int main() {
  const jit::system::ScratchDirectory cache;
  ::setenv("SINTER_CACHE_DIR", cache.path_of("").c_str(), 1);

  start_at_once();
  evaluate_one_expression();
  share_a_compiled_gradient();
  train_a_model_each();
  expect(stats().compilations > 0 && stats().disk_hits == 0);

  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
