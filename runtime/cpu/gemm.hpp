// Matrix products on the CPU: cut into tiles, each a single-threaded library call on our pool.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/error.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/cpu/blas.hpp>
#include <sinter/runtime/cpu/thread_pool.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace sinter::runtime::cpu {

/// A division of each C into tiles. The inner dimension is never divided.
struct Tiling {
  std::int64_t rows, columns;         ///< Of a tile; those at the edges are smaller.
  std::int64_t down = 1, across = 1;  ///< The number of tiles.
};

/// Depends on the shape alone, never on the number of threads, so that rounding does not either.
inline Tiling tile(const jit::Gemm& gemm) {
  // Every tile packs its operands afresh, which costs a tenth at 64 x 128 and little from 256 x 256 on.
  // The more tiles there are to share already, the less another cut is worth.
  const auto least_area = [](std::int64_t tiles) -> std::int64_t {
    return tiles == 1 ? 0 : tiles < 16 ? 64 * 128 : tiles < 64 ? 256 * 256 : 512 * 512;
  };
  constexpr std::int64_t least_multiply_adds = std::int64_t{1} << 19;
  constexpr std::int64_t granule = 16;  // Whole vectors, and whole cache lines of C.

  Tiling tiling{gemm.m, gemm.n};
  while (true) {
    const std::int64_t tiles = gemm.batch * tiling.down * tiling.across;
    const std::int64_t half_area = tiling.rows * tiling.columns / 2;
    std::int64_t& longer = tiling.rows >= tiling.columns ? tiling.rows : tiling.columns;
    if (longer <= granule || half_area < std::max(least_area(tiles), least_multiply_adds / gemm.k))
      return tiling;
    longer = jit::divide_up(longer, 2 * granule) * granule;
    tiling.down = jit::divide_up(gemm.m, tiling.rows);
    tiling.across = jit::divide_up(gemm.n, tiling.columns);
  }
}

template <class T>
void multiply(const Blas<T>& blas, ThreadPool& pool, const jit::Gemm& gemm, const T* a, const T* b, T* c) {
  if (!blas) {
    throw DeviceError(ir::text("no library here multiplies ", ir::name_of(gemm.dtype),
                               " matrices. Install oneDNN (float32 only), BLIS or OpenBLAS."));
  }
  const Tiling tiling = blas.concurrent ? tile(gemm) : Tiling{gemm.m, gemm.n};
  const std::int64_t tiles = tiling.down * tiling.across;
  std::atomic<bool> failed = false;
  const auto multiply_tiles = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t matrix = task / tiles;
      const std::int64_t row = task % tiles / tiling.across * tiling.rows;
      const std::int64_t column = task % tiling.across * tiling.columns;
      const Product<T> product{
          .transpose_a = gemm.a.transposed,
          .transpose_b = gemm.b.transposed,
          .m = std::min(tiling.rows, gemm.m - row),
          .n = std::min(tiling.columns, gemm.n - column),
          .k = gemm.k,
          .a = a + matrix * gemm.a.batch_stride + row * (gemm.a.transposed ? 1 : gemm.a.leading),
          .leading_a = gemm.a.leading,
          .b = b + matrix * gemm.b.batch_stride + column * (gemm.b.transposed ? gemm.b.leading : 1),
          .leading_b = gemm.b.leading,
          .c = c + (matrix * gemm.m + row) * gemm.n + column,
          .leading_c = gemm.n};
      if (!blas.multiply(product)) failed = true;
    }
  };
  // A library does about eight multiply-adds in the time of one operation of a kernel.
  const std::int64_t work = gemm.batch * gemm.m * gemm.n * (gemm.k / 8 + 1);
  pool.run(gemm.batch * tiles, blas.concurrent ? work : 0, multiply_tiles);
  if (failed) {
    throw DeviceError(ir::text(blas.name, " could not multiply (", gemm.m, ", ", gemm.k, ") x (", gemm.k,
                               ", ", gemm.n,
                               "): memory ran out, or a size is past its limit. Use smaller matrices."));
  }
}

}  // namespace sinter::runtime::cpu
