// With sinter_first.cpp, a header-only program of two translation units, which must share one runtime.
#include "neighbours.hpp"

#include <sinter/io.hpp>
#include <sinter/sinter.hpp>
#ifdef WITH_MPI
#include <sinter/distributed.hpp>
#endif

#include <iostream>

using namespace sinter;

Tensor<> doubled(const Tensor<>& x);
Stats stats_elsewhere();

int main() {
  if (sum(doubled(tensor<float>({1, 2}))).item() != 6) return 1;
  if (stats().launches == 0 || stats_elsewhere().launches != stats().launches) return 1;
#ifdef WITH_MPI
  const distributed::Session session;
  if (distributed::size() != 1) return 1;
#endif
#ifdef MISSING_NEIGHBOUR
  std::cout << "Skipped: the headers of " MISSING_NEIGHBOUR " are not installed.\n";
  return 77;
#endif
}
