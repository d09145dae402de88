// Sinter's names are all in scope when the other libraries' headers are read.
#include <sinter/io.hpp>
#include <sinter/sinter.hpp>

using namespace sinter;

#include "neighbours.hpp"

Tensor<> doubled(const Tensor<>& x) {
#ifdef MISSING_NEIGHBOUR
  return x * 2;
#else
  const Eigen::Array2f sides(-3, 4);
  const float two = sqrt(square(sides).sum()) - abs(sides * 1)[0];  // Sinter has these names too.
  return x * __half2float(__float2half(two));
#endif
}

Stats stats_elsewhere() { return stats(); }
