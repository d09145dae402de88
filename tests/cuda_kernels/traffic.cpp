#include "traffic.hpp"

#include "../sim/hooks.hpp"

#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/shared_library.hpp>
#include <sinter/runtime/api.hpp>

#include <doctest/doctest.h>

namespace {

Traffic total;
std::size_t small = 0;

void add(const char* /*kernel*/, const SinterSimTraffic* counts) {
  constexpr std::size_t sector = 32;
  const bool is_cached = !counts->is_write && counts->distinct_sectors * sector <= small;
  const std::size_t sectors = is_cached ? counts->distinct_sectors : counts->sectors;
  total.bytes += static_cast<std::int64_t>(sectors * sector);
  total.wide_bytes += static_cast<std::int64_t>(counts->wide_sectors * sectors / counts->sectors * sector);
}

}  // namespace

Traffic traffic_of(const std::function<void()>& work, std::int64_t small_bytes) {
  namespace system = sinter::jit::system;
  static const system::SharedLibrary simulator(system::environment("SINTER_CUDA_LIBRARIES") +
                                               "/libcuda.so.1");
  const auto meter = simulator.find<decltype(sinter_sim_meter)>("sinter_sim_meter");
  REQUIRE((meter != nullptr));
  total = {.launches = -sinter::stats().launches};
  small = static_cast<std::size_t>(small_bytes);
  meter(add);
  work();
  meter(nullptr);
  total.launches += sinter::stats().launches;
  return total;
}
