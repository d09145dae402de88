// What passes between the compiler and a device: a description of the machine one way, and kernels
// and library calls the other.
#pragma once

#include <sinter/ir/dtype.hpp>

#include <compare>
#include <cstdint>
#include <string>

namespace sinter::jit {

/// What planning and code generation need to know about a device.
struct Target {
  enum class Kind { cpu, cuda };

  Kind kind = Kind::cpu;
  int vector_bytes = 16;    ///< The widest register on a CPU; the widest access on a GPU.
  int multiprocessors = 1;  ///< CUDA only. CPU plans ignore the thread count, so that results do too.
  bool gemm_f32 = false;    ///< Whether a library multiplies matrices of this type.
  bool gemm_f64 = false;

  /// About how many elements must be in work at once for all of the machine to be in use.
  [[nodiscard]] std::int64_t busy_elements() const {
    return kind == Kind::cuda ? std::int64_t{8192} * multiprocessors : 1 << 15;
  }
};

/// One self-contained translation unit with one entry point.
///
/// CPU:  `void NAME(const word* arguments, i64 begin, i64 end)` does the tasks in [begin, end).
/// CUDA: `extern "C" __global__ void NAME(...)` has one parameter of at most 8 bytes per argument.
struct KernelSource {
  std::string name;
  std::string code;
};

/// How much of a kernel to run.
struct Grid {
  std::int64_t tasks = 1;  ///< CPU: independent tasks, shared among threads. CUDA: blocks along x.
  int threads = 1;         ///< CUDA: threads per block, along x.
  std::int64_t work = 0;   ///< CPU: element operations in all, to tell whether waking threads pays.
};

/// `batch` products C = A B, with A of m x k, B of k x n and C dense and row-major. No size is 0.
struct Gemm {
  /// Element (i, j) of matrix b is at `b * batch_stride + i * leading + j`, or with i and j swapped
  /// when transposed. `leading` is at least the length of a stored row; `batch_stride` may be 0.
  struct Operand {
    bool transposed = false;
    std::int64_t leading = 0;
    std::int64_t batch_stride = 0;

    auto operator<=>(const Operand&) const = default;
  };

  ir::DType dtype = ir::DType::f32;
  std::int64_t batch = 1, m = 0, n = 0, k = 0;
  Operand a, b;

  auto operator<=>(const Gemm&) const = default;
};

}  // namespace sinter::jit
