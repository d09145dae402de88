// How a loop nest is shared among a GPU's threads.
#pragma once

#include <sinter/jit/cuda/route.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace sinter::jit::cuda {

/// A thread takes a chunk at a time, and a *team* of threads takes a row. When lanes run across rows, a team
/// takes `lanes` rows at once. All counts are powers of two.
struct Geometry {
  Geometry(const LoopNest& nest, const Route& route, const Target& target)
      : lanes(route.lanes),
        teams(nest.parallel_points() / (nest.across_rows ? lanes : 1)),
        chunks(nest.row_length() / (nest.across_rows ? 1 : lanes)) {
    const std::int64_t threads_to_fill = std::int64_t{1024} * target.multiprocessors;
    const int team_to_fill = at_least(std::min<std::int64_t>(threads_to_fill / teams, 1024));
    if (nest.across_rows) {
      // Eight teams side by side still read whole 128-byte lines.
      team = nest.passes == 0 ? 1 : std::min({team_to_fill, at_least(chunks / 4), 64});
      threads = std::max(256, 8 * team);
    } else if (route.kind == Route::Kind::slab) {
      // Shared memory needs no coalescing, so teams are small, and a block has many rows in flight.
      resident_chunks = 8;
      team = std::max(2, at_least(divide_up(chunks, resident_chunks)));
      threads = 128;
    } else {
      share_row(nest, route, team_to_fill);
      threads = std::max(128, team);
    }
    teams_per_block = threads / team;
  }

  [[nodiscard]] std::int64_t blocks() const { return divide_up(teams, teams_per_block); }

  /// A load that brings each row its own data. These are what a resident row holds in registers.
  static bool is_stream(const LoopNest& nest, int id) {
    return nest.kernel.body[id].is<ir::Input>() && nest.value(id).reads_row;
  }

  int lanes;
  std::int64_t teams;
  std::int64_t chunks;  ///< In a row.
  int team = 1, threads = 0, teams_per_block = 0;
  int resident_chunks = 0;  ///< Per thread, if the row stays in registers and so is read once; else 0.

 private:
  static int at_least(std::int64_t count) {
    return static_cast<int>(
        std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, 1 << 20))));
  }

  /// Small teams with a few chunks in flight each reach copy speed. A long row takes more registers before it
  /// takes more threads, so that several blocks fit on a multiprocessor, and one loads while another
  /// computes.
  void share_row(const LoopNest& nest, const Route& route, int team_to_fill) {
    constexpr std::int64_t usual_registers = 16, most_registers = 40, most_chunks = 16,
                           largest_usual_team = 64;
    std::int64_t registers_per_chunk = 0;
    for (int id = 0; id < nest.kernel.body.size(); ++id) {
      if (is_stream(nest, id))
        registers_per_chunk += lanes * ((ir::size_of(nest.kernel.body[id].dtype) + 3) / 4);
    }
    registers_per_chunk = std::max<std::int64_t>(registers_per_chunk, lanes);
    const int usual = at_least(usual_registers / registers_per_chunk / 2 + 1);
    const std::int64_t most =
        std::clamp<std::int64_t>(most_registers / registers_per_chunk, usual, most_chunks);
    const auto each = [&] { return divide_up(chunks, team); };

    // With few rows, teams grow to fill the machine. They do so in steps of four, and a thread has room for
    // chunks that may not be there, to keep the number of distinct kernels small.
    const bool has_few_rows = team_to_fill > at_least(chunks / usual);
    team = has_few_rows ? 8 : std::min(8, at_least(chunks));
    while (has_few_rows && team < 512 && team < chunks && team < team_to_fill) team *= 4;
    if (route.kind == Route::Kind::ragged)
      team = std::max({team, 16, 4 * lanes});  // A thread for each element of the ends.
    while (team < 1024 && each() > (team < largest_usual_team ? usual : most)) team *= 2;
    const bool fits = each() <= most || nest.kernel.sums_columns();
    resident_chunks = fits ? std::max(route.saves_code ? 1 : usual, static_cast<int>(each())) : 0;
  }
};

}  // namespace sinter::jit::cuda
