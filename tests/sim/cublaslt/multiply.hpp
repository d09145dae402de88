// Computes a matrix product in simulated memory.
#pragma once

#include "cublaslt/problem.hpp"
#include "memory/global_memory.hpp"

namespace sim::cublaslt {

/// Checks every element read and written, and touches none of the padding between lines.
void multiply(const Problem& problem, const Operands& operands, GlobalMemory& memory, int device);

}  // namespace sim::cublaslt
