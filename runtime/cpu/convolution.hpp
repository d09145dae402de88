// Convolution on the CPU.
#pragma once

#include <sinter/jit/target.hpp>

namespace sinter::runtime::cpu {

inline bool can_convolve(ir::DType /*dtype*/) { return false; }

inline void convolve(const jit::Convolution& /*convolution*/, const void* /*a*/, const void* /*b*/,
                     void* /*result*/) {}

}  // namespace sinter::runtime::cpu
