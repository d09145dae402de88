// The CUDA source of attention. attention.hpp defines the constants.
//
// A block of 16 x 16 threads *owns* some queries, or some keys, and meets the *others* a tile at a time (Dao,
// "FlashAttention-2", 2023). Each thread holds `rows` x `lanes` of the tile's scores. Operands pass through
// two tiles of shared memory, 34 KB in all, whose padding keeps the reads of 16 bytes free of bank conflicts.
#pragma once

#include <string_view>

namespace sinter::jit::cuda::attention_source {

inline constexpr std::string_view tiles = R"(
constexpr int side = 16, owned = side * rows, others = side * lanes, pitch = others + lanes;
#define HIDDEN T(bits_f32(0xff800000))
#define EACH_ROW UNROLL for (int r = 0; r < rows; ++r)

struct Part {
  union { void* address; T number; };
  i64 strides[rank], down, across;
};
struct Arguments { i64 queries, keys, shares, axes, extents[rank]; Part parts[PARTS]; };
struct Tiles { alignas(16) T left[owned][pitch], right[others][pitch]; };

template <class Element>
struct Matrix {
  Element* first;
  i64 down, across, height;
  __device__ Element& operator()(i64 row, i64 column) const { return first[row * down + column * across]; }
};

// A thread's sums for its rows of a matrix of this width: `span` neighbours in each chunk of columns.
template <int Width>
struct Sums {
  static constexpr int span = Width > 2 * side ? lanes : Width > side ? 2 : 1, chunk = side * span;
  static constexpr int chunks = (Width + chunk - 1) / chunk;
  struct alignas(span * sizeof(T)) Run { T at[span]; };
  T at[rows][chunks * span] = {};
};

struct Block {
  const Arguments& arguments;
  Tiles& tiles;
  int x, y;
  u32 index[rank];  // Of its head.
  i64 first;        // Of the rows that it owns.

  // Under a causal mask the last queries and the first keys have the most to do, and so start first.
  __device__ Block(const Arguments& arguments, Tiles& tiles, bool owns_keys)
      : arguments(arguments), tiles(tiles), x(threadIdx.x % side), y(threadIdx.x / side) {
    const u32 blocks = ((owns_keys ? arguments.keys : arguments.queries) + owned - 1) / owned;
    const u32 place = blockIdx.x % blocks;
    first = i64(owns_keys ? place : blocks - 1 - place) * owned;
    u32 head = blockIdx.x / blocks;
    UNROLL for (int axis = rank - 1; axis >= 0; --axis) {
      index[axis] = head % u32(arguments.extents[axis]);
      head /= u32(arguments.extents[axis]);
    }
  }

  template <int Which, class Element = Stored>
  __device__ Matrix<Element> part() const {
    const Part& own = arguments.parts[Which];
    i64 offset = 0;
    UNROLL for (int axis = 0; axis < rank; ++axis) offset += index[axis] * own.strides[axis];
    const bool has_keys = Which == KEY || Which == VALUE || Which == KEY_GRADIENT || Which == VALUE_GRADIENT;
    return {static_cast<Element*>(own.address) + offset, own.down,
            Which == MASK || Which == STATISTICS ? own.across : 1, has_keys ? arguments.keys : arguments.queries};
  }

  __device__ T scale() const { return arguments.parts[SCALE].number; }
  __device__ i64 row(int r) const { return first + y * rows + r; }
  __device__ i64 keys_seen() const { return IS_CAUSAL ? min(arguments.keys, first + owned) : arguments.keys; }

  // Copies Height x Width elements, with zeros beyond the matrix, whose rows have `width`.
  template <int Height, int Width>
  __device__ void stage(T (*tile)[pitch], Matrix<Stored> from, i64 top, int left, int width) const {
    const Stored* corner = &from(top, left);
    const int height = min(from.height - top, i64(Height));
#pragma unroll 4
    for (int i = threadIdx.x; i < Height * Width; i += side * side) {
      const int row = i / Width, column = i % Width;
      tile[row][column] = row < height && left + column < width ? T(corner[row * from.down + column]) : T(0);
    }
  }

  // The dot products of the block's rows of a with the rows of b from `other` on.
  template <int Depth>
  __device__ void pair_up(T (&pairs)[rows][lanes], Matrix<Stored> a, Matrix<Stored> b, i64 other) const {
    constexpr int chunk = Depth < others ? (Depth + lanes - 1) / lanes * lanes : others;
    EACH_ROW EACH_LANE pairs[r][v] = 0;
#pragma unroll 1
    for (int column = 0; column < Depth; column += chunk) {
      __syncthreads();
      stage<owned, chunk>(tiles.left, a, first, column, Depth);
      stage<others, chunk>(tiles.right, b, other, column, Depth);
      __syncthreads();
#pragma unroll 1
      for (int i = 0; i < min(chunk, Depth - column); i += lanes) {
        Pack<T> own[rows];
        EACH_ROW own[r] = load(&tiles.left[y * rows + r][i]);
        EACH_LANE {
          const Pack<T> met = load(&tiles.right[v * side + x][i]);
          EACH_ROW UNROLL for (int j = 0; j < lanes; ++j) pairs[r][v] = fma(own[r][j], met[j], pairs[r][v]);
        }
      }
    }
  }

  // Adds the rows of b from `other` on, weighted.
  template <int Width>
  __device__ void mix(Sums<Width>& sums, const T (&weights)[rows][lanes], Matrix<Stored> b, i64 other) const {
    using S = Sums<Width>;
    const int count = min(b.height - other, i64(others));
    UNROLL for (int c = 0; c < S::chunks; ++c) {
      __syncthreads();
      if (c == 0) EACH_ROW EACH_LANE tiles.left[y * rows + r][v * side + x] = weights[r][v];
      stage<others, S::chunk>(tiles.right, b, other, c * S::chunk, Width);
      __syncthreads();
#pragma unroll 1
      for (int i = 0; i < count; i += lanes) {
        Pack<T> own[rows];
        EACH_ROW own[r] = load(&tiles.left[y * rows + r][i]);
        EACH_LANE {
          const auto met = *reinterpret_cast<const typename S::Run*>(&tiles.right[i + v][x * S::span]);
          EACH_ROW UNROLL for (int j = 0; j < S::span; ++j)
            sums.at[r][c * S::span + j] = fma(own[r][v], met.at[j], sums.at[r][c * S::span + j]);
        }
      }
    }
  }

  template <int Width>
  __device__ void write(Matrix<Stored> to, const Sums<Width>& sums, int r, T factor) const {
    using S = Sums<Width>;
    UNROLL for (int i = 0; i < S::chunks * S::span; ++i) {
      const int column = i / S::span * S::chunk + x * S::span + i % S::span;
      if (row(r) < to.height && column < Width) to(row(r), column) = Stored(sums.at[r][i] * factor);
    }
  }

  __device__ T mask_term(i64 query, i64 key) const {
    if (query >= arguments.queries || key >= arguments.keys || (IS_CAUSAL && key > query)) return HIDDEN;
    if (MASKING == FLAGS) return part<MASK, u8>()(query, key) ? T(0) : HIDDEN;
    return MASKING == TERMS ? T(part<MASK>()(query, key)) : T(0);
  }

  // Makes a tile's scores, unless the mask hides all of them.
  template <bool OwnsKeys>
  __device__ bool score(T (&scores)[rows][lanes], i64 other) const {
    T terms[rows][lanes];
    bool is_shown = false;
    EACH_ROW EACH_LANE {
      terms[r][v] = OwnsKeys ? mask_term(other + v * side + x, row(r)) : mask_term(row(r), other + v * side + x);
      is_shown |= terms[r][v] != HIDDEN;
    }
    if (MASKING != NO_MASK && !__syncthreads_or(is_shown)) return false;
    pair_up<FEATURES>(scores, part<OwnsKeys ? KEY : QUERY>(), part<OwnsKeys ? QUERY : KEY>(), other);
    EACH_ROW EACH_LANE scores[r][v] = terms[r][v] == HIDDEN ? HIDDEN : fma(scores[r][v], scale(), terms[r][v]);
    return true;
  }

  __device__ T drop(T weight, i64 query, i64 key) const {
    if (!DROPS) return weight;
    const T probability = arguments.parts[PROBABILITY].number;
    const i64 seed = part<SEEDS, i64>()(0, 0);
    const T noise = sizeof(T) == 4 ? T(uniform_f32(seed, query, key)) : T(uniform_f64(seed, query, key));
    return noise < probability ? T(0) : weight * (1 / (1 - probability));
  }

  // Turns a score into its weight, and the weight's gradient into the score's.
  __device__ void differentiate(T& weight, T& slope, T baseline, i64 query, i64 key) const {
    const Matrix<T> statistics = part<STATISTICS, T>();
    const i64 own = min(query, arguments.queries - 1);
    const T softmax = exp(weight - statistics(own, 0) - (MASKING == TERMS ? statistics(own, 1) : T(0)));
    weight = drop(softmax, query, key);
    slope = DROPS ? weight * slope - softmax * baseline : softmax * (slope - baseline);
  }
};

__device__ T sum_of_row(T x) { return reduce_in_warp<1, side>(x, [](T a, T b) { return a + b; }); }
)";

inline constexpr std::string_view forward = R"(
extern "C" __global__ void __launch_bounds__(side * side) attention(const Arguments arguments) {
  __shared__ Tiles tiles;
  const Block block(arguments, tiles, false);
  Sums<OUTPUTS> sums;
  T peaks[rows], totals[rows];
  EACH_ROW peaks[r] = HIDDEN, totals[r] = 0;

  for (i64 key = 0; key < block.keys_seen(); key += others) {
    T scores[rows][lanes];
    if (!block.score<false>(scores, key)) continue;
    EACH_ROW {
      T peak = peaks[r];
      EACH_LANE peak = max(peak, scores[r][v]);
      peak = reduce_in_warp<1, side>(peak, [](T a, T b) { return max(a, b); });
      const T shift = peak == HIDDEN ? T(0) : peak, factor = exp(peaks[r] - shift);
      peaks[r] = peak;
      totals[r] *= factor;
      UNROLL for (T& sum : sums.at[r]) sum *= factor;
      EACH_LANE {
        const T weight = exp(scores[r][v] - shift);
        totals[r] += weight;
        scores[r][v] = block.drop(weight, block.row(r), key + v * side + block.x);
      }
    }
    block.mix(sums, scores, block.part<VALUE>(), key);
  }

  EACH_ROW {
    const T total = sum_of_row(totals[r]);
    block.write(block.part<OUTPUT>(), sums, r, total == 0 ? T(0) : 1 / total);
    if (block.x != 0 || block.row(r) >= arguments.queries) continue;
    const T shift = total == 0 ? T(0) : peaks[r], rest = total == 0 ? T(0) : log(total);
    block.part<STATISTICS, T>()(block.row(r), 0) = shift + rest;
    if (MASKING == TERMS) block.part<STATISTICS, T>()(block.row(r), 1) = (shift - (shift + rest)) + rest;
  }
}
)";

inline constexpr std::string_view query_gradient = R"(
extern "C" __global__ void __launch_bounds__(side * side) attention_query_gradient(const Arguments arguments) {
  __shared__ Tiles tiles;
  const Block block(arguments, tiles, false);
  const Matrix<Stored> upstream = block.part<OUTPUT_GRADIENT>();
  // A query's weights times their gradients add up to its output times the gradient of that.
  T baselines[rows];
  EACH_ROW {
    const i64 query = block.row(r);
    T sum = 0;
#pragma unroll 1
    for (int column = block.x; query < arguments.queries && column < OUTPUTS; column += side)
      sum = fma(T(upstream(query, column)), T(block.part<OUTPUT>()(query, column)), sum);
    baselines[r] = sum_of_row(sum);
    if (block.x == 0 && query < arguments.queries) block.part<BASELINES, T>()(query, 0) = baselines[r];
  }

  Sums<FEATURES> sums;
  for (i64 key = 0; key < block.keys_seen(); key += others) {
    T weights[rows][lanes], slopes[rows][lanes];
    if (!block.score<false>(weights, key)) continue;
    block.pair_up<OUTPUTS>(slopes, upstream, block.part<VALUE>(), key);
    EACH_ROW EACH_LANE
      block.differentiate(weights[r][v], slopes[r][v], baselines[r], block.row(r), key + v * side + block.x);
    block.mix(sums, slopes, block.part<KEY>(), key);
  }
  EACH_ROW block.write(block.part<QUERY_GRADIENT>(), sums, r, block.scale());
}
)";

/// It follows `query_gradient`, which leaves it the baselines.
inline constexpr std::string_view key_gradients = R"(
extern "C" __global__ void __launch_bounds__(side * side) attention_key_gradients(const Arguments arguments) {
  __shared__ Tiles tiles;
  const Block block(arguments, tiles, true);
  Sums<FEATURES> key_sums;
  Sums<OUTPUTS> value_sums;
  for (i64 top = IS_CAUSAL ? block.first : 0; top < arguments.queries; top += others) {
    T weights[rows][lanes], slopes[rows][lanes];
    if (!block.score<true>(weights, top)) continue;
    block.pair_up<OUTPUTS>(slopes, block.part<VALUE>(), block.part<OUTPUT_GRADIENT>(), top);
    EACH_LANE {
      const i64 query = top + v * side + block.x;
      const T baseline = block.part<BASELINES, T>()(min(query, arguments.queries - 1), 0);
      EACH_ROW block.differentiate(weights[r][v], slopes[r][v], baseline, query, block.row(r));
    }
    block.mix(value_sums, weights, block.part<OUTPUT_GRADIENT>(), top);
    block.mix(key_sums, slopes, block.part<QUERY>(), top);
  }
  EACH_ROW {
    block.write(block.part<KEY_GRADIENT>(), key_sums, r, block.scale());
    block.write(block.part<VALUE_GRADIENT>(), value_sums, r, T(1));
  }
}
)";

}  // namespace sinter::jit::cuda::attention_source
