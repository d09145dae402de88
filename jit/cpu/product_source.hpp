// The C source of the CPU's matrix products. product.hpp defines the constants.
#pragma once

#include <string_view>

namespace sinter::jit::cpu::product_source {

/// A tile of `ROWS` by `VECTORS` sums stays in registers while it meets up to `DEPTH` rows of a *panel* of B.
/// A is read where it lies.
inline constexpr std::string_view tiles = R"(
#define PANEL (VECTORS * LANES)
#define LINE (i64)(64 / sizeof($T))

typedef struct { const $T* first; i64 down, across; } Matrix;

INLINE Matrix from(Matrix x, i64 row, i64 column) {
  return (Matrix){x.first + row * x.down + column * x.across, x.down, x.across};
}

// A tile that overhangs the last row repeats it. Only a tile of one vector may overhang the last column.
INLINE void make_tile($T* c, i64 n, Matrix a, Matrix b, i64 rows, i64 columns, i64 depth, int adds,
                      const int height, const int vectors) {
  $Tv sums[ROWS][VECTORS];
  const $T* own[ROWS];
  UNROLLED(r, height) {
    own[r] = a.first + least(r, rows - 1) * a.down;
    UNROLLED(v, vectors) sums[r][v] = splat_$T(0);
    if (r < rows) UNROLLED(v, vectors) __builtin_prefetch(c + r * n + v * LANES, 1);
  }
  const $T* ahead = a.first + (a.down == 1 ? LINE : height * a.down);  // No processor foresees this jump.
  for (i64 at = 0; depth > 0; --depth, at += a.across, b.first += b.down) {
    __builtin_prefetch(ahead + at);
    $Tv row[VECTORS];
    UNROLLED(v, vectors) row[v] = load_$T(b.first + v * LANES, LANES);
    UNROLLED(r, height) UNROLLED(v, vectors) sums[r][v] = fma_$T(splat_$T(own[r][at]), row[v], sums[r][v]);
  }
  const int live = vectors > 1 ? LANES : columns;
  UNROLLED(r, height) {
    if (r >= rows) break;
    $T* place = c + r * n;
    if (adds) UNROLLED(v, vectors) sums[r][v] += load_$T(place + v * LANES, live);
    UNROLLED(v, vectors) store_$T(place + v * LANES, sums[r][v], live);
  }
}

// The stored rows of the part of B that is to be packed next.
typedef struct { const $T* first; i64 spacing, count, length; } Coming;

INLINE void fetch_some(Coming* next) {
  for (i64 lines = 0; lines < 32 && next->count > 0; --next->count, next->first += next->spacing)
    for (i64 at = 0; at < next->length; at += LINE, ++lines) __builtin_prefetch(next->first + at, 0, 2);
}

static __attribute__((noinline)) void meet_panel($T* c, i64 n, const Matrix* a, const Matrix* b, i64 rows,
                                                 i64 columns, i64 depth, int adds, Coming* next) {
  i64 i = 0;
  if (columns == PANEL) {
    for (; i + ROWS <= rows && rows - i != ROWS + 2; i += ROWS) {
      fetch_some(next);
      make_tile(c + i * n, n, from(*a, i, 0), *b, ROWS, PANEL, depth, adds, ROWS, VECTORS);
    }
    // Two rows have too few sums to hide the wait for each, so they come last.
    for (; i + 2 < rows; i += 4)
      make_tile(c + i * n, n, from(*a, i, 0), *b, rows - i, PANEL, depth, adds, 4, VECTORS);
    for (; i < rows; i += 2)
      make_tile(c + i * n, n, from(*a, i, 0), *b, rows - i, PANEL, depth, adds, 2, VECTORS);
  }
  for (; i < rows; i += ROWS) {
    for (i64 j = 0; j < columns; j += LANES) {
      make_tile(c + i * n + j, n, from(*a, i, 0), from(*b, 0, j), rows - i, least(columns - j, LANES), depth,
                adds, ROWS, 1);
    }
  }
}
)";

/// For B as it is written.
inline constexpr std::string_view plain = R"(
#define STREAMS 8

static void pack($Tv* panel, Matrix b, i64 columns, i64 depth) {
  for (i64 p = 0; p < depth; ++p, b.first += b.down, panel += VECTORS) {
    if (columns == PANEL) UNROLLED(v, VECTORS) panel[v] = load_$T(b.first + v * LANES, LANES);
    else for (i64 v = 0; v * LANES < columns; ++v) panel[v] = load_part(b.first, v, columns);
  }
}

// Adds `count` rows of B, each times its element of A, to one row of C.
INLINE void add_rows($T* c, Matrix a, Matrix b, i64 columns, int adds, const int count) {
  $Tv factors[STREAMS];
  UNROLLED(p, count) factors[p] = splat_$T(a.first[p * a.across]);
#define ADD_ROWS(live) { \
    $Tv sum = factors[0] * load_$T(b.first + j, live); \
    UNROLLED(p, count - 1) sum = fma_$T(factors[p + 1], load_$T(b.first + j + (p + 1) * b.down, live), sum); \
    store_$T(c + j, adds ? load_$T(c + j, live) + sum : sum, live); }
  i64 j = 0;
  for (; j + LANES <= columns; j += LANES) ADD_ROWS(LANES)
  if (j < columns) ADD_ROWS(columns - j)
}

// So few rows do not repay packing. B passes by once, in a few long streams.
static i64 multiply_thin($T* c, i64 n, Matrix a, Matrix b, i64 rows, i64 columns, i64 k) {
  if (rows < 4) {
    for (i64 p = 0; p < k; p += p + STREAMS <= k ? STREAMS : 1) {
      for (i64 i = 0; i < rows; ++i) {
        if (p + STREAMS <= k) add_rows(c + i * n, from(a, i, p), from(b, p, 0), columns, p > 0, STREAMS);
        else add_rows(c + i * n, from(a, i, p), from(b, p, 0), columns, p > 0, 1);
      }
    }
    return columns;
  }
  if (rows > 4 * ROWS) return 0;
  const i64 whole = columns / LANES * LANES, depth = n > 4 * PANEL ? 32 : DEPTH;
  for (i64 p = 0; p < k; p += depth) {
    for (i64 j = 0; j < whole; j += PANEL) {
      const Matrix left = from(a, 0, p), right = from(b, p, j);
      meet_panel(c + j, n, &left, &right, rows, least(whole - j, PANEL), least(k - p, depth), p > 0, &(Coming){0});
    }
  }
  return whole;
}
)";

/// For B transposed, as a layer's weight is.
inline constexpr std::string_view transposed = R"(
#define THIN_ROWS VECTORS
#define GROUP (LANES < 4 ? LANES : 4)

// Columns past the last repeat it.
static void pack($Tv* panel, Matrix b, i64 columns, i64 depth) {
  for (i64 j = 0; j < columns; j += LANES, ++panel) {
    const $T* last = b.first + (columns - 1) * b.across;
    for (i64 p = 0; p < depth; p += LANES) {
      const int live = least(depth - p, LANES);
      const $T* column = b.first + j * b.across;
      $Tv square[LANES];
      UNROLLED(i, LANES) {
        square[i] = load_tail_$T(column + p, live);
        column = column < last ? column + b.across : last;
      }
      transpose_$T(square);
      UNROLLED(i, LANES) panel[(p + i) * VECTORS] = square[i];
    }
  }
}

// Leaves in `sums` the terms of `height` rows with a group of columns, still spread over the lanes.
INLINE void multiply_along($Tv sums[][LANES], i64 first, Matrix a, Matrix b, i64 rows, i64 columns, i64 k,
                           const int height) {
  const $T *left[THIN_ROWS], *right[GROUP];
  $Tv tile[THIN_ROWS][GROUP];
  UNROLLED(r, height) left[r] = a.first + least(r, rows - 1) * a.down;
  UNROLLED(j, GROUP) right[j] = b.first + least(first + j, columns - 1) * b.across;
  const i64 whole = k / LANES * LANES;
  UNROLLED(r, height) UNROLLED(j, GROUP)
    tile[r][j] = load_tail_$T(left[r] + whole, k - whole) * load_tail_$T(right[j] + whole, k - whole);
  for (i64 p = 0; p < whole; p += LANES) {
    UNROLLED(j, GROUP) {
      const $Tv column = load_$T(right[j] + p, LANES);
      UNROLLED(r, height) tile[r][j] = fma_$T(load_$T(left[r] + p, LANES), column, tile[r][j]);
    }
  }
  UNROLLED(r, height) UNROLLED(j, GROUP) sums[r][first + j] = tile[r][j];
}

// So few rows do not repay transposing B. Lanes run along the inner axis instead.
static i64 multiply_thin($T* c, i64 n, Matrix a, Matrix b, i64 rows, i64 columns, i64 k) {
  if (a.across != 1 || k < LANES || rows > (k < 4 * LANES ? 1 : 3) * THIN_ROWS) return 0;
  for (i64 j = 0; j < columns; j += LANES) {
    const i64 live = least(columns - j, LANES);
    for (i64 i = 0; i < rows; i += THIN_ROWS) {
      $Tv sums[THIN_ROWS][LANES];
      for (i64 first = 0; first < LANES; first += GROUP) {
        if (first >= live) UNROLLED(r, THIN_ROWS) UNROLLED(g, GROUP) sums[r][first + g] = splat_$T(0);
        else if (i + 1 == rows) multiply_along(sums, first, from(a, i, 0), from(b, 0, j), 1, live, k, 1);
        else multiply_along(sums, first, from(a, i, 0), from(b, 0, j), rows - i, live, k, THIN_ROWS);
      }
      for (i64 r = 0; r < least(rows - i, THIN_ROWS); ++r) store_$T(c + (i + r) * n + j, sum_each_$T(sums[r]), live);
    }
  }
  return columns;
}
)";

inline constexpr std::string_view entry = R"(
static void multiply_slab($T* c, i64 n, Matrix a, Matrix b, i64 rows, i64 columns, i64 k) {
  $Tv packed[DEPTH * VECTORS];
  const Matrix panel = {(const $T*)packed, PANEL, 1};
  const i64 done = multiply_thin(c, n, a, b, rows, columns, k);
  const i64 blocks = (k + DEPTH - 1) / DEPTH, depth = (k + blocks * LANES - 1) / (blocks * LANES) * LANES;
  for (i64 p = 0; p < k && done < columns; p += depth) {
    const Matrix left = from(a, 0, p);
    for (i64 j = done; j < columns; j += PANEL) {
      pack(packed, from(b, p, j), least(columns - j, PANEL), least(k - p, depth));
      const i64 next_j = j + PANEL < columns ? j + PANEL : done, next_p = next_j > j ? p : p + depth;
      const i64 height = least(k - next_p, depth), width = least(columns - next_j, PANEL);
      const $T* first = from(b, next_p, next_j).first;
      Coming next = b.across == 1 ? (Coming){first, b.down, height, width} : (Coming){first, b.across, width, height};
      meet_panel(c + j, n, &left, &panel, rows, least(columns - j, PANEL), least(k - p, depth), p > 0, &next);
    }
  }
}

// A task is one panel of a slab of rows. Neighbouring panels are done together, and share the slab's reads of A.
void $NAME(const word* arguments, i64 begin, i64 end) {
  const i64 m = arguments[3].i64, n = arguments[4].i64, k = arguments[5].i64, slab = arguments[6].i64;
  const i64 panels = (n + PANEL - 1) / PANEL, slabs = (m + slab - 1) / slab;
  for (i64 task = begin, count; task < end; task += count) {
    const i64 matrix = task / panels / slabs, row = task / panels % slabs * slab, column = task % panels * PANEL;
    count = least(end - task, panels - task % panels);
    const Matrix a = {(const $T*)arguments[0].pointer + matrix * arguments[7].i64, arguments[8].i64, arguments[9].i64};
    const Matrix b = {(const $T*)arguments[1].pointer + matrix * arguments[10].i64, arguments[11].i64, arguments[12].i64};
    multiply_slab(($T*)arguments[2].pointer + (matrix * m + row) * n + column, n, from(a, row, 0), from(b, 0, column),
                  least(m - row, slab), least(n - column, count * PANEL), k);
  }
}
)";

}  // namespace sinter::jit::cpu::product_source
