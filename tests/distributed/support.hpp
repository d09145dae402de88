// What the tests of several ranks share.
#pragma once

#include <sinter/distributed.hpp>
#include <sinter/jit/system/environment.hpp>

#include "../library/support.hpp"

namespace sinter::test {

/// The session of a case that three ranks run. Its buckets are so small that a toy model fills several.
struct ThreeRanks {
  ThreeRanks() { REQUIRE(distributed::size() == 3); }

  distributed::Session session{{.timeout = std::chrono::minutes(2), .bucket_bytes = 64}};
  int rank = distributed::rank();
};

/// Every rank must have the very same bits.
template <class T>
void check_same_on_all_ranks(const Tensor<T>& x, Location at = Location::here()) {
  const Numbers all = numbers(distributed::all_gather(x)), own = numbers(x);
  Numbers thrice;
  for (int i = 0; i < 3; ++i) thrice.insert(thrice.end(), own.begin(), own.end());
  check_numbers(all, thrice, 0, at);
}

}  // namespace sinter::test
