// Telling the processor how memory will be used, and moving lanes about. These work on the bits of a whole
// register, which `boolv` is whatever the kernel's types.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

namespace sinter::jit::cpu::snippets {

inline constexpr Snippet streams[] = {
    {"will_read", untyped, R"(
INLINE void will_read(const void* p) { __builtin_prefetch(p, 0, 2); })"},
    {"will_write", untyped, R"(
INLINE void will_write(const void* p) { __builtin_prefetch(p, 1, 2); })"},

    {"lane_numbers", "bool", R"(
INLINE boolv lane_numbers(void) { return iota_i$B(); })"},
    {"lanes_over", "bool", R"(
// Each lane's number, divided by n and rounded down.
INLINE boolv lanes_over(int n) { return (lane_numbers() * (256 / n + 1)) >> 8; })"},
    {"permute", "bool", R"(
INLINE boolv permute(boolv v, boolv order) {
#if __has_builtin(__builtin_shuffle)
  return __builtin_shuffle(v, order);
#else
  boolv moved = v;
  UNROLLED(i, LANES) moved[i] = v[order[i] & (LANES - 1)];
  return moved;
#endif
})"},

    {"Stream", untyped, R"(
// A run of stores that go past the caches. Those must be aligned, so each takes the `lead` lanes that the last
// vector left over, and leaves as many. The two ends of the run go a few bytes at a time.
typedef struct { boolv held, order; int lead, is_at_ragged_start; } Stream;)"},
    {"open_stream", "bool", R"(
INLINE Stream open_stream(const void* p) {
  const int lead = (u64)p / sizeof(i$B) % LANES;
  return (Stream){{0}, (lane_numbers() - lead) & (LANES - 1), lead, lead != 0};
})"},
    {"stream", "bool", R"(
INLINE void stream(Stream* s, void* p, boolv v) {
  const boolv turned = permute(v, s->order);
  if (__builtin_expect(s->is_at_ragged_start, 0)) stream_few(p, v, LANES - s->lead);
  else store_past_caches((i$B*)p - s->lead, where_bool(first_lanes(s->lead), s->held, turned));
  s->held = turned, s->is_at_ragged_start = 0;
})"},
    {"stream_few", "bool", R"(
INLINE void stream_few(void* p, boolv v, int n) { store_tail_i$B(p, v, n); })"},
    {"close_stream", "bool", R"(
INLINE void close_stream(const Stream* s, void* end) {
  if (s->lead != 0 && !s->is_at_ragged_start) stream_few((i$B*)end - s->lead, s->held, s->lead);
})"},
    {"store_past_caches", untyped, R"(
INLINE void store_past_caches(void* p, boolv v) { *(boolv*)p = v; })"},
    {"finish_streams", untyped, R"(
INLINE void finish_streams(void) {})"},
};

inline constexpr Snippet avx_streams[] = {
    {"store_past_caches", untyped, R"(
INLINE void store_past_caches(void* p, boolv v) { __asm__("vmovntdq %1, %0" : "=m"(*(boolv*)p) : "v"(v)); })"},
    {"stream_few", untyped, R"(
// An ordinary store would wait for its line, and have the processor fetch those around it.
INLINE void stream_few(void* p, boolv v, int n) {
  for (int i = 0; i < n; ++i) __asm__("movnti %1, %0" : "=m"(((__typeof__(+v[0])*)p)[i]) : "r"(v[i]));
})"},
    {"finish_streams", untyped, R"(
// Until then, another thread may not see them.
INLINE void finish_streams(void) { __asm__ volatile("sfence" ::: "memory"); })"},
};

}  // namespace sinter::jit::cpu::snippets
