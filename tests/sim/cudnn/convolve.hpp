// The arithmetic of a convolution and its gradients.
#pragma once

#include "cudnn/problem.hpp"
#include "memory/global_memory.hpp"

namespace sim::cudnn {

using Addresses = std::array<std::uint64_t, 3>;  ///< By `Role`.

void convolve(const Problem& problem, const Addresses& addresses, GlobalMemory& memory, int device);

}  // namespace sim::cudnn
