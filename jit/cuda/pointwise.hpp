// Kernels without reductions that take the flat route or the tiled one.
#pragma once

#include <sinter/jit/cuda/values.hpp>

#include <algorithm>
#include <string>

namespace sinter::jit::cuda {

class PointWriter : protected ValueWriter {
 protected:
  using ValueWriter::ValueWriter;

  static constexpr int threads = 256;

  void compute_and_store() {
    for (int id = 0; id < body.size(); ++id) define(id);
    for (int store = 0; store < nest.store_count(); ++store) write(store);
  }
};

/// A thread takes a chunk of the elements in row-major order, even across the end of a row. A few more
/// threads take one each of the elements that are left over.
class FlatWriter : PointWriter {
 public:
  FlatWriter(const LoopNest& loop_nest, const Route& chosen) : PointWriter(loop_nest, chosen) {}

  Listing run() && {
    const std::int64_t elements = kernel.domain.elements();
    index_parameter("elements", elements);
    line("const Index chunk = block * ", threads, " + threadIdx.x, chunks = elements / lanes;");
    open("if (chunk < chunks)");
    line("const Index first = chunk * lanes;");
    work();
    close();
    open("else if (const Index first = chunks * lanes + (chunk - chunks); first < elements)");
    by_element([&] { work(); });
    close();
    return finish(divide_up(elements / route.lanes + elements % route.lanes, threads), threads);
  }

 private:
  [[nodiscard]] bool varies(int id) const override { return nest.value(id).per_row; }
  [[nodiscard]] bool moves_whole(const Access& access) const override { return route.is_dense(access); }

  std::string chunk_address(const std::string& base, const Access& /*access*/) override {
    return base + " + first";
  }

  std::string lane_address(const std::string& base, const Access& access) override {
    if (route.is_dense(access)) return base + (has_lanes() ? " + first + v" : " + first");
    return at(base, access, has_lanes() ? "[v]" : "");
  }

  void work() {
    const bool needs_indices = kernel.any_access([&](const Access& access) {
      return !route.is_dense(access) && access.layout.footprint(kernel.domain) > 1;
    });
    if (needs_indices) locate();
    compute_and_store();
  }

  void locate() {
    const auto take = [&](int axis, const std::string& digit) {
      line(has_lanes() ? "i" : "const Index i", axis, has_lanes() ? "[v] = " : " = ", digit, ';');
    };
    if (!has_lanes()) return unravel("first", kernel.domain, 0, nest.rank(), take);
    for (int axis = 0; axis < nest.rank(); ++axis) line("Pack<Index> i", axis, ';');
    open("EACH_LANE");
    unravel("first + v", kernel.domain, 0, nest.rank(), take);
    close();
  }
};

/// A block takes a square of the vector axis and the crossing axis. Threads run along the crossing axis to
/// move the tensors that are contiguous that way, and along the vector axis for everything else.
class TileWriter : PointWriter {
 public:
  TileWriter(const LoopNest& loop_nest, const Route& chosen) : PointWriter(loop_nest, chosen) {}

  Listing run() && {
    line("// The spare column keeps each row, and each column, in distinct banks.");
    for_each_pointer([&](const std::string& pointer, const Access& access, bool /*is_store*/) {
      if (route.crosses(access))
        line("__shared__ ", type(access.dtype), ' ', pointer, "_tile[", side, "][", side + 1, "];");
    });
    Shape tiles = kernel.domain;
    for (const int axis : {nest.vector_axis, route.crossing_axis}) tiles[axis] = divide_up(tiles[axis], side);
    unravel("block", tiles, 0, nest.rank(), [&](int axis, const std::string& digit) {
      const bool is_tiled = axis == nest.vector_axis || axis == route.crossing_axis;
      line("const Index ", is_tiled ? "corner" : "i", axis, " = ", digit, is_tiled ? text(" * ", side) : "",
           ';');
    });

    const auto crosses = [&](const Access& access) { return route.crosses(access); };
    if (std::any_of(kernel.loads.begin(), kernel.loads.end(), crosses)) {
      move_tiles(false);
      line("__syncthreads();");
    }
    sweep(nest.vector_axis, route.crossing_axis, [&] { compute_and_store(); });
    if (std::any_of(kernel.stores.begin(), kernel.stores.end(),
                    [&](const Store& store) { return crosses(store.access); })) {
      line("__syncthreads();");
      move_tiles(true);
    }
    return finish(tiles.elements(), threads);
  }

 private:
  static constexpr int side = 32;

  [[nodiscard]] bool moves_whole(const Access& access) const override {
    return route.is_contiguous(access) && !route.crosses(access);
  }

  std::string element(const std::string& base, const Access& access) override {
    if (!route.crosses(access)) return ValueWriter::element(base, access);
    return base + (has_lanes() ? "_tile[along + v][across]" : "_tile[along][across]");
  }

  /// Emits `work` for each of this thread's chunks of the tile, with its lanes along the axis `fast`.
  template <class Work>
  void sweep(int fast, int slow, Work work) {
    const int per_row = side / route.lanes;
    open("UNROLL for (int part = 0; part < ", side * per_row / threads, "; ++part)");
    line("const int along = threadIdx.x % ", per_row, has_lanes() ? " * lanes" : "",
         ", across = threadIdx.x / ", per_row, " + part * ", threads / per_row, ';');
    line("const Index i", fast, " = corner", fast, " + along, i", slow, " = corner", slow, " + across;");
    const std::string is_past_end = text('i', fast, " >= ", extent(fast));
    line("if (", is_past_end, " || i", slow, " >= ", extent(slow), ") continue;");
    work();
    close();
  }

  void move_tiles(bool outwards) {
    sweep(route.crossing_axis, nest.vector_axis, [&] {
      for_each_pointer([&](const std::string& pointer, const Access& access, bool is_store) {
        if (!route.crosses(access) || is_store != outwards) return;
        const std::string memory = at(pointer, access), tile = text('&', pointer, "_tile[across][along]");
        line(outwards ? call("from_tile", {memory, tile}) : call("to_tile", {tile, memory}), ';');
      });
    });
  }
};

}  // namespace sinter::jit::cuda
