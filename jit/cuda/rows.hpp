// Kernels in which a team of threads takes a row, and goes over it in passes.
#pragma once

#include <sinter/jit/cuda/geometry.hpp>
#include <sinter/jit/cuda/values.hpp>

#include <string>

namespace sinter::jit::cuda {

class RowWriter : ValueWriter {
 public:
  RowWriter(const LoopNest& loop_nest, const Route& chosen, const Geometry& geometry)
      : ValueWriter(loop_nest, chosen),
        geometry_(geometry),
        sections_(loop_nest, [this](int id) { return reuse(id); }) {}

  Listing run() && {
    if (crosses_warps()) line("__shared__ u64 scratch[", geometry_.threads, "];");
    locate_team();
    if (is_ragged()) find_ends();
    if (route.kind == Route::Kind::slab) fill_slabs();
    if (kernel.sums_columns()) begin_column_sums();
    for (const Section& section : sections_.all) section.is_pass ? pass(section) : straight_line(section);
    if (kernel.sums_columns()) end_column_sums();
    if (route.kind == Route::Kind::slab) empty_slabs();
    return finish(geometry_.blocks(), geometry_.threads);
  }

 private:
  [[nodiscard]] bool is_ragged() const { return route.kind == Route::Kind::ragged; }
  [[nodiscard]] bool is_resident() const { return geometry_.resident_chunks > 0; }
  [[nodiscard]] bool is_prefetched(int id) const { return is_resident() && Geometry::is_stream(nest, id); }

  /// The distance between neighbouring members of a team, in thread numbers.
  [[nodiscard]] int member_stride() const { return nest.across_rows ? geometry_.teams_per_block : 1; }
  [[nodiscard]] bool crosses_warps() const {
    return geometry_.team > 1 && member_stride() * geometry_.team > 32;
  }

  [[nodiscard]] Reuse reuse(int id) const {
    if (!nest.value(id).per_element || is_prefetched(id)) return Reuse::in_scope;
    // What all rows share is in the cache, and masks are quickly made again: neither need hold registers.
    return is_resident() && (nest.value(id).reads_row || nest.value(id).is_costly) ? Reuse::kept
                                                                                   : Reuse::recomputed;
  }

  [[nodiscard]] std::string subscript(int id) const override {
    if (!is_prefetched(id) && !sections_.is_kept[id]) return "";
    return is_ragged() && !has_lanes() ? "_end" : "[c]";
  }

  [[nodiscard]] bool moves_whole(const Access& access) const override {
    return is_ragged() ? route.is_bulk(access) : route.is_contiguous(access);
  }

  std::string element(const std::string& base, const Access& access) override {
    if (!route.goes_by_slab(access)) return ValueWriter::element(base, access);
    return text(base, "_slab[own_row + i", nest.vector_axis, ']');
  }

  void locate_team() {
    const int per_block = geometry_.teams_per_block;
    index_parameter("teams", geometry_.teams);
    const std::string own = geometry_.team == 1 ? "threadIdx.x"
                            : nest.across_rows  ? text("threadIdx.x % ", per_block)
                                                : text("threadIdx.x / ", geometry_.team);
    line("Index team = block * ", per_block, " + ", own, ';');
    if (geometry_.team == 1) {
      line("if (team >= teams) return;");
    } else {
      line("const int member = threadIdx.x ",
           nest.across_rows ? text("/ ", per_block) : text("% ", geometry_.team), ';');
      line("const bool active = team < teams;");
      line("if (!active) team = teams - 1;  // Spare teams repeat the last row, for shuffles and barriers.");
    }
    locate("team", 0, nest.parallel_rank());
  }

  /// Turns a count of chunks into the indices of the axes from `first` up to `last`.
  void locate(const std::string& count, int first, int last) {
    Shape steps = kernel.domain;
    steps[nest.vector_axis] /= route.lanes;
    unravel(count, steps, first, last, [&](int axis, const std::string& digit) {
      const bool is_chunked = axis == nest.vector_axis && has_lanes();
      line("const Index i", axis, " = ", digit, is_chunked ? " * lanes" : "",
           is_chunked && is_ragged() ? " + head;" : ";");
    });
  }

  void find_ends() {
    Access start = *route.lead;
    start.layout.strides[nest.vector_axis] = 0;
    const std::string phase = index_parameter("phase", start.layout.offset % (std::int64_t{2} * route.lanes));
    line(
        "// Chunks cover the row's whole sectors. A thread each takes the few elements before and after "
        "them.");
    line("const int head = -(", at(phase, start), ") & (2 * lanes - 1);");
    line("const Index chunks = (", extent(nest.vector_axis), " - head) / (2 * lanes) * 2;");
    line("const Index loose = member < head ? member : member + chunks * lanes;");
  }

  void fill_slabs() {
    const std::string width = extent(nest.vector_axis);
    line("const Index first_team = block * ", geometry_.teams_per_block, ", first = first_team * ", width,
         ';');
    line("const int own_row = (team - first_team) * ", width, ';');
    line("const int count = minimum<Index>(teams - first_team, ", geometry_.teams_per_block, ") * ", width,
         ';');
    for_each_pointer([&](const std::string& pointer, const Access& access, bool is_store) {
      if (!route.goes_by_slab(access)) return;
      line("alignas(16) __shared__ ", type(access.dtype), ' ', pointer, "_slab[", slab_size(), "];");
      if (!is_store) copy_slab(pointer + "_slab", pointer + " + first");
    });
    line("__syncthreads();");
  }

  void empty_slabs() {
    line("__syncthreads();");
    for_each_pointer([&](const std::string& pointer, const Access& access, bool is_store) {
      if (route.goes_by_slab(access) && is_store) copy_slab(pointer + " + first", pointer + "_slab");
    });
  }

  [[nodiscard]] int slab_size() const { return geometry_.threads * geometry_.resident_chunks; }

  void copy_slab(const std::string& to, const std::string& from) {
    line("copy_slab<", geometry_.threads, ", ", slab_size(), ">(", to, ", ", from, ", count);");
  }

  /// Emits `work` for each of this thread's chunks of the row, and for its element of a ragged row's ends.
  template <class Work>
  void for_each_chunk(Work work) {
    if (!is_ragged()) index_parameter("chunks", geometry_.chunks);
    const std::string member = geometry_.team > 1 ? "member" : "0";
    if (is_resident()) {
      open("UNROLL for (int c = 0; c < ", geometry_.resident_chunks, "; ++c)");
      line("const Index chunk = ", member, " + c * ", geometry_.team, ';');
      line("if (chunk >= chunks) break;");
    } else {
      line("#pragma unroll 4");
      open("for (Index chunk = ", member, "; chunk < chunks; chunk += ", geometry_.team, ')');
    }
    locate("chunk", nest.kept_rank, nest.rank());
    work();
    close();
    if (!is_ragged()) return;
    open("if (const Index i", nest.vector_axis, " = loose; loose < ", extent(nest.vector_axis), ')');
    by_element(work);
    close();
  }

  void declare_array(int id) {
    line(variable_type(id), ' ', name(id), '[', geometry_.resident_chunks, "];");
    if (is_ragged()) line(type(body[id].dtype), ' ', name(id), "_end;");
  }

  /// All of the row's loads are issued before any is waited for.
  void prefetch() {
    ir::Ids streams;
    for (int id = 0; id < body.size(); ++id) {
      if (is_prefetched(id)) streams.push_back(id);
    }
    if (streams.empty()) return;
    for (const int id : streams) declare_array(id);
    for_each_chunk([&] {
      for (const int id : streams) define(id);
    });
  }

  /// A thread has the same columns in every row, so it sums them in registers.
  void begin_column_sums() {
    for (int i = 0; i < nest.store_count(); ++i) {
      if (nest.store(i).kind != Store::Kind::column_sum) continue;
      line("Pack<", type(nest.store(i).access.dtype), "> columns", i, '[', geometry_.resident_chunks,
           "] = {};");
    }
    open_loop(nest.parallel_rank(), "Index");
  }

  void end_column_sums() {
    close();
    if (geometry_.team > 1) line("if (!active) return;");
    for_each_chunk([&] {
      for (int i = 0; i < nest.store_count(); ++i) {
        if (nest.store(i).kind != Store::Kind::column_sum) continue;
        line("store(", at(destination(i), nest.store(i).access), ", columns", i, "[c]);");
      }
    });
  }

  void pass(const Section& section) {
    if (&section == &sections_.all[1]) prefetch();
    for (const int id : section.computed) {
      if (sections_.is_kept[id]) declare_array(id);
    }
    for (const int id : section.reductions) {
      const DType dtype = body[id].dtype;
      const std::string identity = literal(dtype, ir::info(body[id].op).identity);
      line(variable_type(id), ' ', name(id), " = ",
           is_pack(id) ? text("splat<", type(dtype), ">(", identity, ')') : identity, ';');
      if (nest.is_online(id))
        line(type(dtype), ' ', name(id), "_peak = ", literal(dtype, -ir::infinity), ';');
    }
    for_each_chunk([&] { straight_line(section); });
    for (const int id : section.reductions) {
      if (!nest.is_online(id)) combine_team(id);
    }
  }

  void combine_team(int id) {
    if (geometry_.team == 1) return;
    const std::string scalar = type(body[id].dtype);
    const std::string combine = text("[](", scalar, " a, ", scalar, " b) -> ", scalar, " { return ",
                                     apply(ir::info(ir::info(body[id].op).combine), {"a", "b"}), "; }");
    line(each_lane(id), use(id), " = reduce_in_", crosses_warps() ? "block<" : "warp<", member_stride(), ", ",
         member_stride() * geometry_.team, ">(", use(id), ", ", combine,
         crosses_warps() ? ", scratch);" : ");");
  }

  void straight_line(const Section& section) {
    for (const int id : section.computed) {
      if (nest.is_online(id)) {
        line(name(id), " *= exp(", name(id), "_peak - ", use(nest.value(id).shift), ");");
        combine_team(id);
      } else if (!is_prefetched(id)) {
        define(id);
      }
    }
    for (const int id : section.reductions) accumulate(id);
    if (section.stores.empty()) return;
    if (geometry_.team > 1) open(section.is_pass ? "if (active)" : "if (active && member == 0)");
    for (const int store : section.stores) {
      if (nest.store(store).kind == Store::Kind::column_sum) {
        line("EACH_LANE columns", store, "[c][v] += ", use(body.outputs[store]), ';');
      } else {
        write(store);
      }
    }
    if (geometry_.team > 1) close();
  }

  void accumulate(int id) {
    const std::string term = use(nest.term_of(id));
    if (nest.is_online(id))
      return line(each_lane(), call("add_exp", {name(id), name(id) + "_peak", term}), ';');
    line(each_lane(), use(id), " = ", apply(ir::info(ir::info(body[id].op).combine), {use(id), term}), ';');
  }

  const Geometry& geometry_;
  Sections sections_;
};

}  // namespace sinter::jit::cuda
