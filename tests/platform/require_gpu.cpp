// Skips a test program on a machine with no GPU, and fails it where the GPU cannot be used.
#include <sinter/runtime/cuda/backend.hpp>

#include <cstdio>
#include <cstdlib>

int status_before_tests() {
  constexpr int skipped = 77;
  const auto [devices, problem] = sinter::runtime::cuda::probe();
  if (devices > 0) return 0;
  std::puts(problem.empty() ? "There is no CUDA device." : problem.c_str());
  return problem.empty() ? skipped : EXIT_FAILURE;
}
