// What passes between the compiler and a device: a description of the machine one way, and kernels
// and library calls the other.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/ops/collectives.hpp>
#include <sinter/jit/attention.hpp>

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace sinter::jit {

/// A yes or no that may be costly to find out, and so is asked only when a plan depends on it.
class LazyFlag {
 public:
  LazyFlag(bool value = false) : value_(value) {}
  explicit LazyFlag(std::function<bool()> ask) : ask_(std::move(ask)) {}

  operator bool() const { return ask_ ? ask_() : value_; }

 private:
  bool value_ = false;
  std::function<bool()> ask_;
};

/// What a library may and may not do for speed. See the fields of `Target`.
struct Numerics {
  bool deterministic = false, tf32 = false;

  auto operator<=>(const Numerics&) const = default;
};

/// What planning and code generation need to know about a device.
struct Target {
  enum class Kind { cpu, cuda };

  Kind kind = Kind::cpu;
  int vector_bytes = 16;    ///< The widest register on a CPU; the widest access on a GPU.
  int multiprocessors = 1;  ///< CUDA only. CPU plans ignore the thread count, so that results do too.
  LazyFlag gemm_f32{};      ///< Whether a library multiplies matrices of this type.
  LazyFlag gemm_f64{};
  LazyFlag convolution_f32{};  ///< Whether a library convolves images of this type.
  LazyFlag convolution_f64{};
  bool library_bf16 = false;  ///< Whether the libraries that take floats take this type too.
  bool library_f16 = false;
  std::function<bool(const Attention&)> library_attends{};  ///< Whether a library takes this very pass.
  bool deterministic = false;  ///< Each run must give the same bits. Back ends leave this and the next unset.
  bool tf32 = false;           ///< Libraries may round float operands to TF32.

  [[nodiscard]] Numerics numerics() const { return {deterministic, tf32}; }

  [[nodiscard]] bool libraries_take(ir::DType dtype) const {
    return dtype == ir::DType::bf16  ? library_bf16
           : dtype == ir::DType::f16 ? library_f16
                                     : ir::is_floating(dtype);
  }

  [[nodiscard]] bool has_gemm(ir::DType dtype) const {
    return libraries_take(dtype) && (dtype == ir::DType::f64 ? gemm_f64 : gemm_f32);
  }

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

/// How many parts of this `size` it takes to cover `count`.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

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
  Numerics numerics{};
  bool has_bias = false;  ///< CUDA only. A third operand, of n elements, is added to each row of C.

  auto operator<=>(const Gemm&) const = default;
};

/// A 2-D cross-correlation y of images x with filters w, or one of its gradients. No size is 0.
///
/// All three have their channels last and no gaps: x is (batch, input, in_channels), w is
/// (out_channels, filter, in_channels / groups) and y is (batch, output, out_channels).
struct Convolution {
  /// What is made, and from what, in the order of the call's arguments.
  enum class Pass {
    forward,          ///< x, w -> y
    input_gradient,   ///< dy, w -> dx
    weight_gradient,  ///< x, dy -> dw
  };

  using Pair = std::array<std::int64_t, 2>;  ///< Height, then width.

  Pass pass = Pass::forward;
  ir::DType dtype = ir::DType::f32;
  std::int64_t batch = 0, in_channels = 0, out_channels = 0, groups = 1;
  Pair input{}, filter{}, output{}, stride{1, 1}, padding{}, dilation{1, 1};
  Numerics numerics{};

  auto operator<=>(const Convolution&) const = default;
};

/// The start or the end of a collective on a dense operand. Other work may come between the two.
struct Transfer {
  ir::Collective collective;
  bool is_start = true;
};

/// Work for a vendor library. Its arguments are the addresses of its operands, then that of its result.
using LibraryCall = std::variant<Gemm, Convolution, Attention, Transfer>;

inline const Transfer* transfer_in(const std::optional<LibraryCall>& call) {
  return call ? std::get_if<Transfer>(&*call) : nullptr;
}

}  // namespace sinter::jit
