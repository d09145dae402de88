// The C source of 3 x 3 convolutions by Winograd's method, which makes a square of 2 x 2 outputs from 4 x 4
// inputs with 16 products in place of 36. Its only factors are 1 and 1/2, so it loses little accuracy.
//
// Between the transforms lie 16 independent matrix products, one for each *point*. jit/lower/winograd.hpp
// transforms the filters.
#pragma once

#include <string_view>

namespace sinter::jit::cpu::winograd_source {

inline constexpr std::string_view common = R"(
typedef struct { i64 image, y, x; } Square;

static const $T zeros[DEPTH + WIDTH];

INLINE Square square_at(i64 index, Size to) {
  const i64 across = (to.width + 1) / 2, down = (to.height + 1) / 2;
  return (Square){index / across / down, index / across % down * 2, index % across * 2};
}

INLINE const $T* pixel_at(const $T* images, Size size, i64 channels, i64 image, i64 y, i64 x) {
  const int is_inside = ((u64)y < (u64)size.height) & ((u64)x < (u64)size.width);
  return is_inside ? images + ((image * size.height + y) * size.width + x) * channels : zeros;
}

// The points of a square's inputs, `spacing` apart, for some vectors of channels.
INLINE void transform_inputs($T* points, i64 spacing, const $T* source, Size from, Square at, i64 channels) {
  const $T* pixels[4][4];
  UNROLLED(i, 4) UNROLLED(j, 4)
    pixels[i][j] = pixel_at(source, from, DEPTH, at.image, at.y + i - PADDING_Y, at.x + j - PADDING_X);
  for (i64 c = 0; c < channels; c += LANES) {
    $Tv half[4][4];
    UNROLLED(j, 4) {
      $Tv d[4];
      UNROLLED(i, 4) d[i] = load_$T(pixels[i][j] + c, LANES);
      half[0][j] = d[0] - d[2], half[1][j] = d[1] + d[2], half[2][j] = d[2] - d[1], half[3][j] = d[1] - d[3];
    }
    UNROLLED(i, 4) {
      const $Tv *d = half[i], row[4] = {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
      UNROLLED(j, 4) store_$T(points + (4 * i + j) * spacing + c, row[j], LANES);
    }
  }
}

// sums[r] = the sum over k of a[r * row_step + k * term_step] times row k of b.
INLINE void multiply($Tv sums[ROWS][VECTORS], const $T* a, i64 row_step, i64 term_step, const $T* b, i64 terms) {
  UNROLLED(r, ROWS) UNROLLED(v, VECTORS) sums[r][v] = splat_$T(0);
#pragma GCC unroll 2
  for (i64 k = 0; k < terms; ++k, a += term_step, b += BLOCK) {
    UNROLLED(r, ROWS) UNROLLED(v, VECTORS)
      sums[r][v] = fma_$T(splat_$T(a[r * row_step]), load_$T(b + v * LANES, LANES), sums[r][v]);
  }
}
)";

inline constexpr std::string_view images = R"(
// A task is a run of squares. One vector between the points keeps them from sharing a set of the cache.
void $NAME(const word* arguments, i64 begin, i64 end) {
  const $T *source = arguments[0].pointer, *filters = arguments[1].pointer;
  $T* result = arguments[2].pointer;
  const Size from = {arguments[3].i64, arguments[4].i64}, to = {arguments[5].i64, arguments[6].i64};
  const i64 squares = arguments[7].i64 * ((to.height + 1) / 2) * ((to.width + 1) / 2);
  $T inputs[16][RUN * DEPTH + LANES] __attribute__((aligned(64)));
  $Tv products[RUN][VECTORS][17];
  for (i64 task = begin; task < end; ++task) {
    Square run[RUN];
    for (i64 s = 0; s < RUN; ++s) {
      run[s] = square_at(least(task * RUN + s, squares - 1), to);  // The last run repeats its last square.
      transform_inputs(inputs[0] + s * DEPTH, RUN * DEPTH + LANES, source, from, run[s], DEPTH);
    }
    for (i64 block = 0; block < BLOCKS; ++block) {
      for (i64 point = 0; point < 16; ++point) {
        for (i64 s = 0; s < RUN; s += ROWS) {
          $Tv sums[ROWS][VECTORS];
          multiply(sums, inputs[point] + s * DEPTH, DEPTH, 1, filters + (block * 16 + point) * DEPTH * BLOCK, DEPTH);
          UNROLLED(r, ROWS) UNROLLED(v, VECTORS) products[s + r][v][point] = sums[r][v];
        }
      }
      for (i64 s = 0; s < RUN; ++s) {
        const Square at = run[s];
        $T* corner = result + ((at.image * to.height + at.y) * to.width + at.x) * WIDTH + block * BLOCK;
        for (i64 v = 0; v < VECTORS; ++v) UNROLLED(i, 2) {
          if (at.y + i == to.height) continue;
          const $Tv* m = products[s][v];
          $Tv row[4];
          UNROLLED(j, 4) row[j] = i == 0 ? m[j] + m[4 + j] + m[8 + j] : m[4 + j] - m[8 + j] - m[12 + j];
          $T* place = corner + i * to.width * WIDTH + v * LANES;
          store_$T(place, row[0] + row[1] + row[2], LANES);
          if (at.x + 1 < to.width) store_$T(place + WIDTH, row[1] - row[2] - row[3], LANES);
        }
      }
    }
  }
}
)";

inline constexpr std::string_view filters = R"(
// The points of the gradients of a square's outputs, `spacing` apart, for one block of channels.
INLINE void transform_gradients($T* points, i64 spacing, const $T* gradients, Size to, Square at) {
  const $T* pixels[2][2];
  UNROLLED(i, 2) UNROLLED(j, 2) pixels[i][j] = pixel_at(gradients, to, WIDTH, at.image, at.y + i, at.x + j);
  for (i64 c = 0; c < BLOCK; c += LANES) {
    $Tv half[4][2];
    UNROLLED(j, 2) {
      const $Tv a = load_$T(pixels[0][j] + c, LANES), b = load_$T(pixels[1][j] + c, LANES);
      half[0][j] = a, half[1][j] = a + b, half[2][j] = a - b, half[3][j] = -b;
    }
    UNROLLED(i, 4) {
      const $Tv a = half[i][0], b = half[i][1], row[4] = {a, a + b, a - b, -b};
      UNROLLED(j, 4) store_$T(points + (4 * i + j) * spacing + c, row[j], LANES);
    }
  }
}

// A task is one block of channels, for one part of the squares. It gives the points of the filters' gradient.
void $NAME(const word* arguments, i64 begin, i64 end) {
  const $T *source = arguments[0].pointer, *gradients = arguments[1].pointer;
  const Size from = {arguments[3].i64, arguments[4].i64}, to = {arguments[5].i64, arguments[6].i64};
  const i64 squares = arguments[7].i64 * ((to.height + 1) / 2) * ((to.width + 1) / 2), parts = arguments[8].i64;
  $T inputs[16][(RUN + 1) * LANES] __attribute__((aligned(64)));
  $T outputs[16][RUN * BLOCK + LANES] __attribute__((aligned(64)));
  for (i64 task = begin; task < end; ++task) {
    const i64 channel = task % BLOCKS * BLOCK, part = task / BLOCKS;
    const i64 first = squares * part / parts, last = squares * (part + 1) / parts;
    $T* result = ($T*)arguments[2].pointer + part * 16 * DEPTH * WIDTH + channel;
    for (i64 start = first, length; start < last; start += length) {
      length = (last - start) / ((last - start + RUN - 1) / RUN);
      Square run[RUN];
      for (i64 s = 0; s < length; ++s) {
        run[s] = square_at(start + s, to);
        transform_gradients(outputs[0] + s * BLOCK, RUN * BLOCK + LANES, gradients + channel, to, run[s]);
      }
      for (i64 c = 0; c < DEPTH; c += LANES) {
        for (i64 s = 0; s < length; ++s)
          transform_inputs(inputs[0] + s * LANES, (RUN + 1) * LANES, source + c, from, run[s], LANES);
        for (i64 point = 0; point < 16; ++point) {
          for (i64 row = 0; row < LANES; row += ROWS) {
            $Tv sums[ROWS][VECTORS];
            multiply(sums, inputs[point] + row, 1, LANES, outputs[point], length);
            UNROLLED(r, ROWS) UNROLLED(v, VECTORS) {
              $T* total = result + (point * DEPTH + c + row + r) * WIDTH + v * LANES;
              store_$T(total, start == first ? sums[r][v] : sums[r][v] + load_$T(total, LANES), LANES);
            }
          }
        }
      }
    }
  }
}
)";

}  // namespace sinter::jit::cpu::winograd_source
