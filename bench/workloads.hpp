// The workloads of peers.py, written as a user of Sinter would write them.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace bench {

/// Runs the workload this many times in a row, and waits for the last.
using Run = std::function<void(int repeats)>;

struct Prepared {
  Run run;
  std::int64_t least_bytes = 0;  ///< Each large input read once and each large output written once.
};

struct Workload {
  std::string_view name;
  Prepared (*prepare)(std::int64_t scale);  ///< `scale` multiplies the batch.
};

std::vector<Workload> kernel_workloads();
std::vector<Workload> model_workloads();

}  // namespace bench
