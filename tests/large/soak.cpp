// A long run with changing shapes, which must settle in memory and in kernels.
#include <sinter/sinter.hpp>

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <random>
#include <vector>

using namespace sinter;

namespace {

std::int64_t resident_bytes() {
  std::int64_t all_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * ::getpagesize();
}

std::int64_t kernels_loaded() { return stats().compilations + stats().disk_hits; }

}  // namespace

TEST_SUITE_BEGIN("soak");

TEST_CASE("100,000 training steps with changing shapes leave memory flat and kernels few") {
  Parameter<> w(zeros({4}));
  optim::SGD optimizer(w, {.lr = 0.01});
  const auto loss = [&](const Tensor<>& x) -> Tensor<> { return mean(square(x - w)); };
  const auto compiled_loss = compile(loss);

  // Most batches have one of a few sizes. The others overflow the caches of plans and traces many times over.
  std::minstd_rand random(1);
  const auto train = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      const std::size_t rows = 1 + random() % (step % 25 < 2 ? 2000 : 12);
      const Tensor x = tensor(std::vector<float>(4 * rows, 3), {static_cast<std::int64_t>(rows), 4});
      optimizer.step(value_and_grad(w, [&] { return step % 2 == 0 ? loss(x) : compiled_loss(x); }).second);
    }
    eval(w);
  };

  const std::int64_t kernels_before = kernels_loaded();
  train(25'000);
  const std::int64_t resident = resident_bytes(), live = stats().live_bytes, kernels = kernels_loaded();
  train(75'000);
  MESSAGE("grew by ", resident_bytes() - resident, " bytes, with ", kernels_loaded() - kernels_before,
          " kernels");
  CHECK(resident_bytes() - resident < 1 << 20);  // 14 bytes a step.
  CHECK(stats().live_bytes == live);
  CHECK(kernels_loaded() == kernels);
  CHECK(kernels - kernels_before <= 32);
  CHECK(w.to_vector()[0] == doctest::Approx(3).epsilon(1e-4));
}

TEST_SUITE_END();
