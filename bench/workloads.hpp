// The workloads of peers.py, written as a user of Sinter would write them.
#pragma once

#include <sinter/sinter.hpp>

#include <cmath>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace bench {

using Tensors = std::vector<sinter::Tensor<>>;

/// Runs the workload this many times in a row, waits for the last, and returns its results.
using Run = std::function<Tensors(int repeats)>;

struct Prepared {
  Run run;
  std::int64_t least_bytes = 0;    ///< Each large input read once and each large output written once.
  std::int64_t multiply_adds = 0;  ///< In matrix products, convolutions and attention.
};

struct Workload {
  std::string_view name;
  std::function<Prepared(double scale)> prepare;  ///< `scale` multiplies the batch.
};

/// Tests on the simulated GPU use a fraction of the batch.
inline std::int64_t scaled(std::int64_t size, double scale) {
  return std::llround(static_cast<double>(size) * scale);
}

std::vector<Workload> kernel_workloads();
std::vector<Workload> model_workloads();

/// The least that a kernel can do with this many bytes, and the product that runs fastest.
Prepared copy_of(std::int64_t bytes);
Prepared square_product();

}  // namespace bench
