// Matrix products on the CPU, as two kernels for each type: one for B as it is written, and one for B
// transposed.
#pragma once

#include <sinter/jit/cpu/geometry.hpp>
#include <sinter/jit/cpu/handwritten.hpp>
#include <sinter/jit/cpu/product_source.hpp>
#include <sinter/jit/plan.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::jit::cpu {

/// A library's call is as fast at best, until a product is so large that blocking for every level of cache
/// matters. The kernels are tuned for AVX2 and AVX-512 only.
inline bool suits_library(const Gemm& gemm, const Target& target) {
  const std::int64_t smallest = target.vector_bytes >= 32 ? 1024 : 32;
  return std::min({gemm.m, gemm.n, gemm.k}) >= smallest && target.has_gemm(gemm.dtype);
}

/// Every size is an argument, and nothing depends on the number of threads.
class ProductGenerator {
 public:
  ProductGenerator(const Gemm& gemm, const Target& target)
      : gemm_(gemm),
        vector_bytes_(target.vector_bytes),
        lanes_(vector_bytes_ / ir::size_of(gemm.dtype)),
        vectors_(vector_bytes_ == 64 ? 4 : 2) {}

  /// `arguments` are the addresses of A, B and C.
  [[nodiscard]] Step run(std::vector<Argument> arguments) && {
    if (gemm_.n == 1 && gemm_.m > 1) {  // A column lies in memory as a row does, and a row fills the lanes.
      std::swap(gemm_.m, gemm_.n);
      std::swap(gemm_.a, gemm_.b);
      std::swap(arguments[0], arguments[1]);
      gemm_.a.transposed = !gemm_.a.transposed;
      gemm_.b.transposed = !gemm_.b.transposed;
    }
    const auto pass = [&](auto... sizes) {
      (arguments.push_back(Argument::literal(ir::to_word(std::int64_t{sizes}))), ...);
    };
    pass(gemm_.m, gemm_.n, gemm_.k, slab());
    for (const Gemm::Operand& x : {gemm_.a, gemm_.b})
      pass(x.batch_stride, x.transposed ? 1 : x.leading, x.transposed ? x.leading : 1);
    // A tile does about four multiply-adds in the time of one operation of a fused kernel.
    const Grid grid{.tasks = gemm_.batch * divide_up(gemm_.m, slab()) * panels(),
                    .work = gemm_.batch * (gemm_.m + 3) * gemm_.n * (gemm_.k / 4 + 1)};
    Step step{std::nullopt, source(), grid, std::move(arguments)};
    step.is_product = true;
    return step;
  }

 private:
  static constexpr std::int64_t rows = 6;

  [[nodiscard]] std::int64_t panels() const { return divide_up(gemm_.n, vectors_ * lanes_); }

  /// Each slab packs B afresh. So slabs are as tall as the second-level cache allows, unless tasks are few.
  [[nodiscard]] std::int64_t slab() const {
    const std::int64_t columns = gemm_.batch * panels();
    std::int64_t slabs = 1;
    const auto is_too_tall = [&](std::int64_t height) {
      const std::int64_t tasks = slabs * columns;
      return height > 384 || (height >= 256 && tasks < 16) || (height >= 48 && tasks < 8 && tasks % 2 == 1);
    };
    while (is_too_tall(gemm_.m / slabs)) slabs *= 2;
    return divide_up(gemm_.m, slabs * rows) * rows;
  }

  [[nodiscard]] KernelSource source() const {
    Handwritten kernel(gemm_.dtype, vector_bytes_);
    kernel.define("ROWS", rows);
    kernel.define("VECTORS", vectors_);
    kernel.define("DEPTH", vector_bytes_ == 64 ? 128 : 256);  // A panel fills most of the first-level cache.
    const std::string_view form = gemm_.b.transposed ? product_source::transposed : product_source::plain;
    return kernel.source(gemm_.b.transposed ? "matmul_transposed" : "matmul", "// c = matmul(a, b)\n\n",
                         ir::text(product_source::tiles, form, product_source::entry));
  }

  Gemm gemm_;
  int vector_bytes_;
  std::int64_t lanes_, vectors_;
};

}  // namespace sinter::jit::cpu
