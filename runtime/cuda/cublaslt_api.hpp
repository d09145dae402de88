// The part of cublasLt.h that we use, declared by hand so that building needs no toolkit.
#pragma once

#include <sinter/jit/system/shared_library.hpp>
#include <sinter/runtime/cuda/driver_api.hpp>

#include <cstddef>
#include <cstdint>

namespace sinter::runtime::cuda::cublaslt {

using jit::system::Function;

enum class Status : int { success = 0, not_supported = 15 };
enum class DataType : int { f32 = 0, f64 = 1, f16 = 2, bf16 = 14 };
enum class ComputeType : int { f32 = 68, f64 = 70, tf32 = 77 };
enum class Operation : std::int32_t { none = 0, transpose = 1 };
enum class Epilogue : std::uint32_t { bias = 4 };
enum class Reduction : std::uint32_t { in_compute_type = 2 };

// Beside each attribute is the type of its value.
enum class MatmulAttribute : int {
  transform_a = 3,  // Operation
  transform_b = 4,
  epilogue = 7,  // Epilogue
  bias = 8,      // pointer
};
enum class LayoutAttribute : int {
  batch_count = 5,   // int32
  batch_stride = 6,  // int64, in elements
};
enum class PreferenceAttribute : int {
  max_workspace_bytes = 1,  // uint64
  reduction_schemes = 3,    // Reduction
  alignment_a = 5,          // uint32, in bytes
  alignment_b = 6,
  alignment_c = 7,
  alignment_d = 8,
};

using Handle = struct OpaqueHandle*;
using Matmul = struct OpaqueMatmul*;
using Layout = struct OpaqueLayout*;
using Preference = struct OpaquePreference*;

struct Algorithm {
  std::uint64_t data[8];
};

struct HeuristicResult {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  Status state;
  float waves;
  int reserved[4];
};

struct Api {
  jit::system::SharedLibrary library;

  Function<Status(Handle*)> create{library, "cublasLtCreate"};
  Function<std::size_t()> get_version{library, "cublasLtGetVersion"};
  Function<const char*(Status)> get_status_name{library, "cublasLtGetStatusName"};

  Function<Status(Matmul*, ComputeType, DataType)> matmul_create{library, "cublasLtMatmulDescCreate"};
  Function<Status(Matmul)> matmul_destroy{library, "cublasLtMatmulDescDestroy"};
  Function<Status(Matmul, MatmulAttribute, const void*, std::size_t)> matmul_set{
      library, "cublasLtMatmulDescSetAttribute"};

  Function<Status(Layout*, DataType, std::uint64_t, std::uint64_t, std::int64_t)> layout_create{
      library, "cublasLtMatrixLayoutCreate"};
  Function<Status(Layout)> layout_destroy{library, "cublasLtMatrixLayoutDestroy"};
  Function<Status(Layout, LayoutAttribute, const void*, std::size_t)> layout_set{
      library, "cublasLtMatrixLayoutSetAttribute"};

  Function<Status(Preference*)> preference_create{library, "cublasLtMatmulPreferenceCreate"};
  Function<Status(Preference)> preference_destroy{library, "cublasLtMatmulPreferenceDestroy"};
  Function<Status(Preference, PreferenceAttribute, const void*, std::size_t)> preference_set{
      library, "cublasLtMatmulPreferenceSetAttribute"};

  Function<Status(Handle, Matmul, Layout, Layout, Layout, Layout, Preference, int, HeuristicResult*, int*)>
      get_heuristic{library, "cublasLtMatmulAlgoGetHeuristic"};
  Function<Status(Handle, Matmul, const void*, const void*, Layout, const void*, Layout, const void*,
                  const void*, Layout, void*, Layout, const Algorithm*, void*, std::size_t, driver::Stream)>
      matmul{library, "cublasLtMatmul"};
};

}  // namespace sinter::runtime::cuda::cublaslt
