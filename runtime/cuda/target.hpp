// What the planner is told about a GPU. It needs no driver, since a cache can be warmed without one.
#pragma once

#include <sinter/jit/target.hpp>
#include <sinter/runtime/cuda/gemm.hpp>

namespace sinter::runtime::cuda {

/// `toolkit` is the newest major version whose libraries may be used, and `capability` is 90 for sm_90.
inline jit::Target target_of(int capability, int multiprocessors, int toolkit,
                             const jit::LazyFlag& has_cudnn) {
  const bool has_library = has_cublaslt(toolkit);
  return {.kind = jit::Target::Kind::cuda,
          .vector_bytes = 16,
          .multiprocessors = multiprocessors,
          .gemm_f32 = has_library,
          .gemm_f64 = has_library,
          .convolution_f32 = has_cudnn,
          .convolution_f64 = has_cudnn,
          .library_bf16 = capability >= 80,
          .library_f16 = true};
}

}  // namespace sinter::runtime::cuda
