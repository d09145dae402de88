// The C source of the CPU's attention. `$T` is the element type; attention.hpp defines the constants.
//
// A block of queries meets one tile of keys at a time, with a running maximum and total for each query (Dao
// and others, "FlashAttention", 2022). Lanes run along the queries. So softmax needs no reduction across
// lanes, and keys and values are read one number at a time, wherever they lie, and never packed.
#pragma once

#include <string_view>

namespace sinter::jit::cpu::attention_source {

inline constexpr std::string_view heads = R"(
#define HIDDEN (($T)-__builtin_inf())
#define VECTORS_IN(count) (((count) + LANES - 1) / LANES)

typedef struct { $T* at; i64 down, across; } Matrix;
typedef struct { i64 number, queries, keys; $T scale, probability; Matrix parts[PARTS]; } Head;

// Points `head` at the matrices of head `number`.
static void seek(Head* head, const word* arguments, i64 number) {
  if (head->number == number) return;
  const i64 rank = arguments[3].i64;
  const word* first = arguments + 4 + rank;
  head->number = number, head->queries = arguments[0].i64, head->keys = arguments[1].i64;
  head->scale = first[SCALE * (rank + 3)].$T, head->probability = first[PROBABILITY * (rank + 3)].$T;
  for (int part = 0; part < PARTS; ++part) {
    const word* own = first + part * (rank + 3);
    head->parts[part] = (Matrix){own[0].pointer, own[rank + 1].i64, own[rank + 2].i64};
  }
  for (i64 axis = rank - 1; axis >= 0; number /= arguments[4 + axis--].i64) {
    const i64 index = number % arguments[4 + axis].i64;
    for (int part = 0; part < PARTS; ++part) {
      const i64 bytes = part == SEEDS ? 8 : part == MASK && MASKING == FLAGS ? 1 : sizeof($T);
      const i64 distance = index * first[part * (rank + 3) + 1 + axis].i64 * bytes;
      if (distance != 0) head->parts[part].at = ($T*)((u8*)head->parts[part].at + distance);
    }
  }
}

INLINE $T* row_of(const Head* head, int part, i64 row) { return head->parts[part].at + row * head->parts[part].down; }

// What the mask adds to a query's scores for `count` keys. The lanes after those are hidden.
INLINE $Tv mask_terms(const Head* head, i64 query, i64 key, int count) {
  const Matrix mask = head->parts[MASK];
  const i64 place = query * mask.down + key * mask.across;
  if (MASKING == FLAGS) {
    const u8* flags = (const u8*)mask.at + place;
    const boolv shown = mask.across == 1 ? load_bool(flags, count) : load_strided_bool(flags, mask.across, count);
    return where_$T(shown, splat_$T(0), splat_$T(HIDDEN));
  }
  const $Tv terms = MASKING == NO_MASK ? splat_$T(0)
                    : mask.across == 1 ? load_$T(mask.at + place, count)
                                       : load_strided_$T(mask.at + place, mask.across, count);
  return where_$T(first_lanes(count), terms, splat_$T(HIDDEN));
}

// What to take from scores before exp. If all are hidden, their maximum would leave NaN.
INLINE $Tv shift_of($Tv peak) { return zero_where_$T((i$Bv)(peak == HIDDEN), peak); }

// Stores the statistics of `count` queries, and returns the factors that make their weights add up to 1.
INLINE $Tv conclude(const Head* head, i64 query, int count, $Tv peak, $Tv total) {
  const i$Bv is_blind = (i$Bv)(total == 0);
  const $Tv shift = shift_of(peak), rest = zero_where_$T(is_blind, log_$T(total));
  const Matrix statistics = head->parts[STATISTICS];
  $T* place = row_of(head, STATISTICS, query);
  store_strided_$T(place, statistics.down, shift + rest, count);
  if (MASKING == TERMS) store_strided_$T(place + statistics.across, statistics.down, (shift - (shift + rest)) + rest, count);
  return zero_where_$T(is_blind, 1 / total);
}
)";

inline constexpr std::string_view tiles = R"(
#define VECTORS (QUERIES / LANES)
#define FEATURE_VECTORS VECTORS_IN(FEATURES)
#define OUTPUT_VECTORS VECTORS_IN(OUTPUTS)

typedef $Tv Column[VECTORS];  // One number for each query of a block.
typedef struct { Head head; i64 row, rows; } Ahead;  // The next head, and how much of it has been asked for.
typedef struct { const Head* head; Ahead* ahead; i64 first; int count; } Block;

// A short head is done before the processor has learnt its strides. So the products of the one before it ask
// for its rows, a few at a time.
INLINE void look_ahead(Ahead* ahead, const word* arguments, i64 number) {
  if (ahead->head.number == number) return;
  seek(&ahead->head, arguments, number);
  const i64 longest = greatest(ahead->head.queries, ahead->head.keys);
  ahead->row = 0;
  ahead->rows = longest * (FEATURES + OUTPUTS) <= 1 << 16 ? least(ahead->head.queries, ahead->head.keys) : 0;
}

INLINE void fetch(Ahead* ahead) {
  for (int turn = 0; turn < (PARTS > OUTPUT_GRADIENT ? 1 : 2) && ahead->row < ahead->rows; ++turn, ++ahead->row) {
    UNROLLED(part, PARTS) {
      if (part > VALUE && (part < OUTPUT || part == STATISTICS)) continue;
      for (int e = 0; e < least(FEATURES, OUTPUTS); e += 64 / sizeof($T))
        __builtin_prefetch(row_of(&ahead->head, part, ahead->row) + e, 0, 2);
    }
  }
}

// result = a b, or result += a b, for a of `height` by `depth` and b of `depth` by `width`. The rows of b are
// whole vectors, and row i of a starts with i + `skew` zeros. A tile that overhangs repeats the last row or
// vector, and does not store it.
INLINE void multiply($T* result, i64 result_down, const int adds, Matrix a, const $Tv* b, i64 height, i64 depth,
                     const int width, const int is_skewed, i64 skew, Ahead* ahead) {
  const int vectors = width > LANES ? 2 : 1;
  for (i64 row = 0; row < height; row += ROWS) {
    fetch(ahead);
    const i64 start = is_skewed ? greatest(row + skew, 0) : 0;
    const $T* rows[ROWS];
    UNROLLED(r, ROWS) rows[r] = a.at + least(row + r, height - 1) * a.down;
    for (int column = 0; column < width; column += 2 * LANES) {
      const int count = width % (2 * LANES) == 0 ? 2 * LANES : least(width - column, 2 * LANES);
      const $Tv* next = b + start * VECTORS_IN(width) + column / LANES;
      $Tv sums[ROWS][2];
      UNROLLED(r, ROWS) UNROLLED(v, 2) sums[r][v] = splat_$T(0);
      for (i64 i = start, at = start * a.across; i < depth; ++i, at += a.across, next += VECTORS_IN(width)) {
        const $Tv pair[2] = {next[0], next[count > LANES]};
        UNROLLED(r, ROWS) UNROLLED(v, vectors) sums[r][v] = fma_$T(splat_$T(rows[r][at]), pair[v], sums[r][v]);
      }
      $T* place = result + row * result_down + column;
      UNROLLED(r, ROWS) {
        if (row + r >= height) break;
        UNROLLED(v, 2) store_part(place, v, count, adds ? load_part(place, v, count) + sums[r][v] : sums[r][v]);
        place += result_down;
      }
    }
  }
}

// For each of `keys` rows of a part: its dot product with each query's column.
static __attribute__((noinline)) void pair_up(Column* pairs, Block block, int part, i64 key, int keys,
                                              const Column* columns, int depth) {
  const Matrix rows = {row_of(block.head, part, key), block.head->parts[part].down, 1};
  multiply(($T*)pairs, QUERIES, 0, rows, *columns, keys, depth, QUERIES, 0, 0, block.ahead);
}

// Adds those rows, weighted, to each query's column.
static __attribute__((noinline)) void mix(Column* columns, Block block, int part, i64 key, int keys,
                                          const Column* weights, int width) {
  const Matrix turned = {row_of(block.head, part, key), 1, block.head->parts[part].down};
  multiply(($T*)columns, QUERIES, 1, turned, *weights, width, keys, QUERIES, 0, 0, block.ahead);
}

// `from` has `height` vectors' worth of rows, of `width` vectors each.
static __attribute__((noinline)) void turn($Tv* to, const $Tv* from, int height, int width) {
  for (int y = 0; y < height; ++y) for (int x = 0; x < width; ++x) {
    $Tv square[LANES];
    UNROLLED(i, LANES) square[i] = from[(y * LANES + i) * width + x];
    transpose_$T(square);
    UNROLLED(i, LANES) to[(x * LANES + i) * height + y] = square[i];
  }
}

// A block's rows of a part, padded with zeros, and the same as columns.
INLINE void read_block($Tv* rows, Column* columns, Block block, int part, const int width, $T factor) {
  for (int q = 0; q < QUERIES; ++q) for (int v = 0; v < VECTORS_IN(width); ++v) {
    rows[q * VECTORS_IN(width) + v] =
        q < block.count ? load_part(row_of(block.head, part, block.first + q), v, width) * factor : splat_$T(0);
  }
  turn(*columns, rows, VECTORS, VECTORS_IN(width));
}

INLINE void write_block($Tv* rows, const Column* columns, Block block, int part, const int width, const Column factors) {
  turn(rows, *columns, VECTORS_IN(width), VECTORS);
  for (int q = 0; q < block.count; ++q) for (int v = 0; v < VECTORS_IN(width); ++v) {
    const $T factor = ((const $T*)factors)[q];
    store_part(row_of(block.head, part, block.first + q), v, width, rows[q * VECTORS_IN(width) + v] * factor);
  }
}

// Blocks come from both ends in turn, since under a causal mask the later ones have more to do.
INLINE Block block_at(const Head* head, Ahead* ahead, i64 place, i64 blocks) {
  const i64 first = (place % 2 ? blocks - 1 - place / 2 : place / 2) * QUERIES;
  return (Block){head, ahead, first, least(head->queries - first, QUERIES)};
}

INLINE i64 keys_seen_by(Block block) {
  return IS_CAUSAL ? least(block.head->keys, block.first + block.count) : block.head->keys;
}

// Makes a tile's scores, unless the mask hides all of them.
INLINE int score(Column* scores, Block block, const Column* queries, i64 key, int keys) {
  Column terms[KEYS];
  if (MASKING != NO_MASK) {
    $Tv rows[QUERIES][KEYS / LANES];
    boolv shown = splat_bool(0);
    for (int q = 0; q < QUERIES; ++q) for (int v = 0; v < KEYS / LANES; ++v) {
      const int count = q < block.count ? least(keys - v * LANES, LANES) : 0;
      rows[q][v] = count > 0 ? mask_terms(block.head, block.first + q, key + v * LANES, count) : splat_$T(HIDDEN);
      shown |= not_equal_$T(rows[q][v], splat_$T(HIDDEN));
    }
    if (!any_lane(shown)) return 0;
    turn(*terms, *rows, VECTORS, KEYS / LANES);
  }
  pair_up(scores, block, KEY, key, keys, queries, FEATURES);
  for (int k = 0; MASKING != NO_MASK && k < keys; ++k) for (int v = 0; v < VECTORS; ++v)
    scores[k][v] = select_$T((i$Bv)(terms[k][v] == HIDDEN), terms[k][v], scores[k][v] + terms[k][v]);
  for (i64 k = greatest(block.first + 1 - key, 0); IS_CAUSAL && k < keys; ++k) for (int v = 0; v < VECTORS; ++v)
    scores[k][v] = where_$T(first_lanes(key + k - block.first - v * LANES), splat_$T(HIDDEN), scores[k][v]);
  return 1;
}

// Vector v of a key's weights, after dropout.
INLINE $Tv drop($Tv weights, Block block, int v, i64 key) {
  if (!DROPS) return weights;
  const $T probability = block.head->probability;
  const i64v queries = iota_i64() + splat_i64(block.first + v * LANES);
  const $Tv noise = uniform_$T(splat_i64(*(const i64*)block.head->parts[SEEDS].at), queries, splat_i64(key));
  return zero_where_$T((i$Bv)(noise < probability), weights * (1 / (1 - probability)));
}
)";

inline constexpr std::string_view forward = R"(
// A task is one block of one head's queries.
void attention(const word* arguments, i64 begin, i64 end) {
  const i64 blocks = (arguments[0].i64 + QUERIES - 1) / QUERIES;
  Head head = {-1};
  Ahead ahead = {{-1}};
  $Tv rows[QUERIES * VECTORS_IN(FEATURES > OUTPUTS ? FEATURES : OUTPUTS)];
  Column queries[FEATURE_VECTORS * LANES], sums[OUTPUT_VECTORS * LANES], scores[KEYS], peaks, totals, factors;
  for (i64 task = begin; task < end; ++task) {
    seek(&head, arguments, task / blocks);
    look_ahead(&ahead, arguments, head.number + 1);
    const Block block = block_at(&head, &ahead, task % blocks, blocks);
    read_block(rows, queries, block, QUERY, FEATURES, head.scale);
    for (int v = 0; v < VECTORS; ++v) peaks[v] = splat_$T(HIDDEN), totals[v] = splat_$T(0);
    __builtin_memset(sums, 0, sizeof sums);

    for (i64 key = 0; key < keys_seen_by(block); key += KEYS) {
      const int keys = least(keys_seen_by(block) - key, KEYS);
      if (!score(scores, block, queries, key, keys)) continue;
      for (int p = 0; p < VECTORS; p += 2) {
        $Tv peak[2] = {peaks[p], peaks[p + 1]}, shift[2], total[2] = {0};
        for (int k = 0; k < keys; ++k) UNROLLED(v, 2) peak[v] = at_least_$T(scores[k][p + v], peak[v]);
        UNROLLED(v, 2) shift[v] = shift_of(peak[v]);
        for (int k = 0; k < keys; ++k) UNROLLED(v, 2) {
          const $Tv weights = exp_$T(scores[k][p + v] - shift[v]);
          total[v] += weights;
          scores[k][p + v] = drop(weights, block, p + v, key + k);
        }
        UNROLLED(v, 2) {
          factors[p + v] = exp_$T(peaks[p + v] - shift[v]);
          totals[p + v] = fma_$T(totals[p + v], factors[p + v], total[v]);
          peaks[p + v] = peak[v];
        }
      }
      for (int e = 0; key > 0 && e < OUTPUTS; ++e) UNROLLED(v, VECTORS) sums[e][v] *= factors[v];
      mix(sums, block, VALUE, key, keys, scores, OUTPUTS);
    }

    for (int v = 0; v * LANES < block.count; ++v)
      factors[v] = conclude(&head, block.first + v * LANES, least(block.count - v * LANES, LANES), peaks[v], totals[v]);
    write_block(rows, sums, block, OUTPUT, OUTPUTS, factors);
  }
}
)";

/// The weights are made again from the scores and the statistics. One thread adds up a key's gradient.
inline constexpr std::string_view backward = R"(
// Adds a block's rows, weighted, to each of `keys` rows of a part.
static __attribute__((noinline)) void spread(Matrix to, Block block, i64 key, int keys, const Column* weights,
                                             const $Tv* rows, int width) {
  multiply(to.at + key * to.down, to.down, 1, (Matrix){($T*)weights, QUERIES, 1}, rows, keys, block.count, width,
           IS_CAUSAL, key - block.first, block.ahead);
}

INLINE Matrix cleared(const Head* head, int part, i64 offset, const int width) {
  const Matrix matrix = {head->parts[part].at + offset, head->parts[part].down, 1};
  for (i64 key = 0; key < head->keys; ++key) for (int v = 0; v < VECTORS_IN(width); ++v)
    store_part(matrix.at + key * matrix.down, v, width, splat_$T(0));
  return matrix;
}

// A task is one share of one head's queries.
void attention_gradients(const word* arguments, i64 begin, i64 end) {
  const i64 blocks = (arguments[0].i64 + QUERIES - 1) / QUERIES, shares = arguments[2].i64;
  i64 all_keys = arguments[1].i64;
  for (i64 axis = 0; axis < arguments[3].i64; ++axis) all_keys *= arguments[4 + axis].i64;
  Head head = {-1};
  Ahead ahead = {{-1}};
  $Tv query_rows[QUERIES * FEATURE_VECTORS], upstream_rows[QUERIES * OUTPUT_VECTORS];
  Column queries[FEATURE_VECTORS * LANES], upstream[OUTPUT_VECTORS * LANES], sums[FEATURE_VECTORS * LANES];
  Column weights[KEYS], slopes[KEYS], baselines, shifts, corrections, scales;
  for (i64 task = begin; task < end; ++task) {
    seek(&head, arguments, task / shares);
    look_ahead(&ahead, arguments, head.number + 1);
    const i64 share = task % shares;
    const Matrix key_sums = cleared(&head, KEY_GRADIENT, share * all_keys * FEATURES, FEATURES);
    const Matrix value_sums = cleared(&head, VALUE_GRADIENT, share * all_keys * OUTPUTS, OUTPUTS);

    for (i64 place = blocks * share / shares; place < blocks * (share + 1) / shares; ++place) {
      const Block block = block_at(&head, &ahead, place, blocks);
      read_block(query_rows, queries, block, QUERY, FEATURES, head.scale);
      read_block(upstream_rows, upstream, block, OUTPUT_GRADIENT, OUTPUTS, 1);
      __builtin_memset(sums, 0, sizeof sums);
      // A query's weights times their gradients add up to its output times the gradient of that.
      for (int q = 0; q < QUERIES; ++q) {
        $Tv sum = splat_$T(0);
        for (int v = 0; q < block.count && v < OUTPUT_VECTORS; ++v) {
          const $Tv output = load_part(row_of(&head, OUTPUT, block.first + q), v, OUTPUTS);
          sum = fma_$T(output, upstream_rows[q * OUTPUT_VECTORS + v], sum);
        }
        const $T* statistics = row_of(&head, STATISTICS, block.first + least(q, block.count - 1));
        (($T*)baselines)[q] = reduce_add_$T(sum)[0];
        (($T*)shifts)[q] = q < block.count ? statistics[0] : -HIDDEN;
        (($T*)corrections)[q] = statistics[head.parts[STATISTICS].across];
        (($T*)scales)[q] = head.scale;
      }

      for (i64 key = 0; key < keys_seen_by(block); key += KEYS) {
        const int keys = least(keys_seen_by(block) - key, KEYS);
        if (!score(weights, block, queries, key, keys)) continue;
        pair_up(slopes, block, VALUE, key, keys, upstream, OUTPUTS);
        for (int v = 0; v < VECTORS; ++v) for (int k = 0; k < keys; ++k) {
          const $Tv shifted = weights[k][v] - shifts[v];
          const $Tv softmax = exp_$T(MASKING == TERMS ? shifted - corrections[v] : shifted);
          weights[k][v] = drop(softmax, block, v, key + k);
          slopes[k][v] = DROPS ? weights[k][v] * slopes[k][v] - softmax * baselines[v]
                               : softmax * (slopes[k][v] - baselines[v]);
        }
        spread(value_sums, block, key, keys, weights, upstream_rows, OUTPUTS);
        spread(key_sums, block, key, keys, slopes, query_rows, FEATURES);
        mix(sums, block, KEY, key, keys, slopes, FEATURES);
      }
      write_block(query_rows, sums, block, QUERY_GRADIENT, FEATURES, scales);
    }
  }
}
)";

}  // namespace sinter::jit::cpu::attention_source
