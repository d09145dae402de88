#include "driver/probes.hpp"

#include "driver/driver.hpp"

using namespace sim;

long sinter_sim_count(const char* name) {
  long count = 0;
  enter(__func__, Needs::nothing, [&](Driver& driver) {
    if (const auto found = driver.counts.find(name); found != driver.counts.end()) count = found->second;
  });
  return count;
}

void sinter_sim_refuse(const char* name, int calls, int answer) {
  enter(__func__, Needs::nothing,
        [&](Driver& driver) { driver.refusals[name].assign(calls, static_cast<CUresult>(answer)); });
}
