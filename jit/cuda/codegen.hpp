// A loop nest as CUDA C++.
#pragma once

#include <sinter/jit/cuda/pointwise.hpp>
#include <sinter/jit/cuda/rows.hpp>

#include <span>

namespace sinter::jit::cuda {

inline Listing listing_of(LoopNest nest, std::span<const Buffer> buffers, const Target& target) {
  const Route route(nest, buffers, target);
  if (route.kind == Route::Kind::flat) return FlatWriter(nest, route).run();
  if (route.kind == Route::Kind::tiled) return TileWriter(nest, route).run();
  const Geometry geometry(nest, route, target);
  // Each pass over a row that does not fit on the chip reads it again.
  if (geometry.resident_chunks == 0 && !nest.across_rows) nest.sum_exponentials_online();
  return RowWriter(nest, route, geometry).run();
}

}  // namespace sinter::jit::cuda
