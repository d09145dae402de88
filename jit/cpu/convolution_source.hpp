// The C source of the CPU's convolutions. convolution.hpp defines the constants.
#pragma once

#include <string_view>

namespace sinter::jit::cpu::convolution_source {

inline constexpr std::string_view common = R"(
typedef struct { i64 height, width; } Size;
)";

/// The forward pass and the input's gradient. In the latter, the pixels that are a stride apart use the same
/// taps; each such *phase* is a convolution of stride 1.
inline constexpr std::string_view images = R"(
static const $T zeros[DEPTH + BLOCK];

// Adds one tap's terms to the sums of a tile of pixels.
INLINE void add_tap($Tv sums[ROWS][VECTORS], const $T* from[ROWS], const $T* filter, const int channels) {
  if (IS_NARROW) {
    for (int c = 0; c < DEPTH; c += LANES) UNROLLED(v, VECTORS) {
      const $Tv weights = load_part(filter + v * DEPTH + c, 0, DEPTH % LANES ? DEPTH - c : LANES);
      UNROLLED(p, ROWS)
        sums[p][v] = fma_$T(load_part(from[p] + c, 0, DEPTH % LANES ? DEPTH - c : LANES), weights, sums[p][v]);
    }
    return;
  }
#pragma GCC unroll 2
  for (i64 c = 0; c < DEPTH; ++c) {
    $Tv weights[VECTORS];
    UNROLLED(v, VECTORS) weights[v] = load_part(filter + c * PANEL, v, channels);
    UNROLLED(p, ROWS) UNROLLED(v, VECTORS) {
      if (v * LANES >= channels) continue;
      const $Tv input = IS_DEPTHWISE ? load_part(from[p], v, channels) : splat_$T(from[p][c]);
      sums[p][v] = fma_$T(input, weights[v], sums[p][v]);
    }
  }
}

// One block of channels, for the pixels of a phase from `first` up to `last`.
INLINE void make_pixels($T* result, Size to, const $T* source, Size from, const $T* filter, i64 phase_y,
                        i64 phase_x, Size phase, i64 first, i64 last, const int channels) {
  i64 x = first % phase.width, y = first / phase.width % phase.height;
  i64 image = first / phase.width / phase.height;
  for (i64 pixel = first; pixel < last; pixel += ROWS) {
    i64 ys[ROWS], xs[ROWS];
    const $T* corners[ROWS];
    $T* places[ROWS];
    $Tv sums[ROWS][VECTORS];
    UNROLLED(p, ROWS) {
      ys[p] = y * STRIDE_Y, xs[p] = x * STRIDE_X;
      corners[p] = source + ((image * from.height + ys[p]) * from.width + xs[p]) * SOURCE_CHANNELS;
      const i64 row = image * to.height + y * PHASES_Y + phase_y;
      places[p] = result + (row * to.width + x * PHASES_X + phase_x) * RESULT_CHANNELS;
      UNROLLED(v, VECTORS) sums[p][v] = splat_$T(0);
      // A tile that overhangs the end repeats the last pixel.
      if (pixel + p + 1 < last && __builtin_expect(++x == phase.width, 0)) {
        x = 0;
        if (++y == phase.height) y = 0, ++image;
      }
    }
    for (i64 tap_y = 0; tap_y < FILTER_Y; ++tap_y) {
      for (i64 tap_x = 0; tap_x < FILTER_X; ++tap_x) {
        i64 down = phase_y + DIRECTION * (tap_y * DILATION_Y - PADDING_Y);
        i64 across = phase_x + DIRECTION * (tap_x * DILATION_X - PADDING_X);
        if (down % PHASES_Y != 0 || across % PHASES_X != 0) continue;
        down /= PHASES_Y, across /= PHASES_X;
        const $T* inputs[ROWS];
        UNROLLED(p, ROWS) {
          const int is_inside = ((u64)(ys[p] + down) < (u64)from.height) & ((u64)(xs[p] + across) < (u64)from.width);
          inputs[p] = !OVERHANGS || is_inside ? corners[p] + (down * from.width + across) * SOURCE_CHANNELS : zeros;
        }
        add_tap(sums, inputs, filter + (tap_y * FILTER_X + tap_x) * DEPTH * PANEL, channels);
      }
    }
    UNROLLED(p, ROWS) UNROLLED(v, VECTORS) {
      if (IS_NARROW) places[p][v] = reduce_add_$T(sums[p][v])[0];
      else store_part(places[p], v, channels, sums[p][v]);
    }
  }
}

// A task is one block of one group, for a run of the pixels of one phase.
void $NAME(const word* arguments, i64 begin, i64 end) {
  const Size from = {arguments[3].i64, arguments[4].i64}, to = {arguments[5].i64, arguments[6].i64};
  const i64 batch = arguments[7].i64;
  for (i64 task = begin; task < end; ++task) {
    const i64 channel = task % BLOCKS * BLOCK, group = task / BLOCKS % GROUPS, run = task / BLOCKS / GROUPS;
    const i64 phase_x = run % PHASES_X, phase_y = run / PHASES_X % PHASES_Y;
    const Size phase = {(to.height - phase_y + PHASES_Y - 1) / PHASES_Y, (to.width - phase_x + PHASES_X - 1) / PHASES_X};
    const i64 first = run / PHASES_X / PHASES_Y * RUN, last = least(first + RUN, batch * phase.height * phase.width);
    if (first >= last) continue;
    const $T* source = (const $T*)arguments[0].pointer + (IS_DEPTHWISE ? channel : group * DEPTH);
    const $T* filter = (const $T*)arguments[1].pointer + channel % PANEL +
                       (group * WIDTH + channel / PANEL * PANEL) * FILTER_Y * FILTER_X * DEPTH;
    $T* result = ($T*)arguments[2].pointer + group * WIDTH + channel;
    if (WIDTH % BLOCK == 0 || channel + BLOCK <= WIDTH)
      make_pixels(result, to, source, from, filter, phase_y, phase_x, phase, first, last, BLOCK);
    else
      make_pixels(result, to, source, from, filter, phase_y, phase_x, phase, first, last, WIDTH % BLOCK);
  }
}
)";

/// The filters' gradient, whose rows are the pairs of a tap and an input channel. A run of the output's
/// gradient stays in the first-level cache while every row meets it.
inline constexpr std::string_view filters = R"(
// The part of a run that lies in one row of one image.
typedef struct { i64 image, y, first, last, place; } Segment;
typedef struct { $Tv gradients[RUN][VECTORS]; Segment segments[RUN]; int count, is_first; } Run;

// Adds a run's terms to a tile of rows. Pixels whose tap lies on the padding are passed over.
INLINE void add_tile($T* result, const $T* source, Size from, const Run* run, i64 row, const int rows,
                     const int channels) {
  i64 offsets[ROWS];
  $Tv sums[ROWS][VECTORS];
  UNROLLED(r, rows) {
    const i64 own = STRIP == DEPTH ? row : row + r, tap = own / DEPTH;
    offsets[r] = (tap / FILTER_X * DILATION_Y * from.width + tap % FILTER_X * DILATION_X) * SOURCE_CHANNELS +
                 own % DEPTH + (row + r - own);
    UNROLLED(v, VECTORS) sums[r][v] = splat_$T(0);
  }
  const i64 down = row / DEPTH / FILTER_X * DILATION_Y - PADDING_Y;
  const i64 across = row / DEPTH % FILTER_X * DILATION_X - PADDING_X;
  const i64 left = (STRIDE_X - 1 - across) / STRIDE_X, right = (from.width + STRIDE_X - 1 - across) / STRIDE_X;
  for (const Segment* segment = run->segments; segment < run->segments + run->count; ++segment) {
    if ((u64)(segment->y * STRIDE_Y + down) >= (u64)from.height) continue;
    const i64 first = greatest(segment->first, left), last = least(segment->last, right);
    const i64 corner = (segment->image * from.height + segment->y * STRIDE_Y - PADDING_Y) * from.width - PADDING_X;
    const $T* pixel = source + (corner + first * STRIDE_X) * SOURCE_CHANNELS;
    for (i64 x = first; x < last; ++x, pixel += STRIDE_X * SOURCE_CHANNELS) {
      UNROLLED(r, rows) UNROLLED(v, VECTORS) {
        if (v * LANES >= channels) continue;
        const $T* at = STRIP == DEPTH ? pixel + offsets[0] + r : pixel + offsets[r];
        const $Tv input = IS_DEPTHWISE ? load_part(at, v, channels) : splat_$T(*at);
        sums[r][v] = fma_$T(input, run->gradients[segment->place + x][v], sums[r][v]);
      }
    }
  }
  UNROLLED(r, rows) UNROLLED(v, VECTORS) {
    $T* total = result + (row + r) * WIDTH;
    store_part(total, v, channels, run->is_first ? sums[r][v] : sums[r][v] + load_part(total, v, channels));
  }
}

// One block of channels, summed over the pixels from `first` up to `last`.
INLINE void make_part($T* result, const $T* source, Size from, const $T* gradients, Size to, i64 first, i64 last,
                      const int channels) {
  Run run;
  i64 x = first % to.width, y = first / to.width % to.height, image = first / to.width / to.height;
  for (i64 start = first; start < last; start += RUN) {
    const i64 length = least(RUN, last - start);
    for (i64 p = 0; p < length; ++p)
      UNROLLED(v, VECTORS) run.gradients[p][v] = load_part(gradients + (start + p) * RESULT_CHANNELS, v, channels);
    run.is_first = start == first, run.count = 0;
    for (i64 p = 0; p < length;) {
      const i64 pixels = least(length - p, to.width - x);
      run.segments[run.count++] = (Segment){image, y, x, x + pixels, p - x};
      p += pixels, x += pixels;
      if (x == to.width) x = 0, ++y;
      if (y == to.height) y = 0, ++image;
    }
    for (i64 strip = 0; strip < FILTER_Y * FILTER_X * DEPTH; strip += STRIP) {
      i64 row = strip;
      for (; row + ROWS <= strip + STRIP; row += ROWS) add_tile(result, source, from, &run, row, ROWS, channels);
      if (STRIP % ROWS != 0) add_tile(result, source, from, &run, row, STRIP % ROWS, channels);
    }
  }
}

// A task is one block of one group, for one part of the pixels.
void $NAME(const word* arguments, i64 begin, i64 end) {
  const Size from = {arguments[3].i64, arguments[4].i64}, to = {arguments[5].i64, arguments[6].i64};
  const i64 pixels = arguments[7].i64 * to.height * to.width, parts = arguments[8].i64;
  for (i64 task = begin; task < end; ++task) {
    const i64 channel = task % BLOCKS * BLOCK, group = task / BLOCKS % GROUPS, part = task / BLOCKS / GROUPS;
    const i64 first = pixels * part / parts, last = pixels * (part + 1) / parts;
    const $T* source = (const $T*)arguments[0].pointer + (IS_DEPTHWISE ? channel : group * DEPTH);
    const $T* gradients = (const $T*)arguments[1].pointer + group * WIDTH + channel;
    $T* result = ($T*)arguments[2].pointer + task / BLOCKS * FILTER_Y * FILTER_X * DEPTH * WIDTH + channel;
    if (WIDTH % BLOCK == 0 || channel + BLOCK <= WIDTH)
      make_part(result, source, from, gradients, to, first, last, BLOCK);
    else
      make_part(result, source, from, gradients, to, first, last, WIDTH % BLOCK);
  }
}
)";

}  // namespace sinter::jit::cpu::convolution_source
