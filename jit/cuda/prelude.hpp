// The device functions that generated CUDA kernels call. NVRTC has no standard headers, and needs none here.
#pragma once

#include <sinter/jit/codegen/snippets.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sinter::jit::cuda {

inline constexpr std::pair<std::string_view, std::string_view> snippets[] = {
    {"f32", "using f32 = float;"},
    {"f64", "using f64 = double;"},
    {"i32", "using i32 = int;"},
    {"i64", "using i64 = long long;"},
    {"u8", "using u8 = unsigned char;"},
    {"u16", "using u16 = unsigned short;"},
    {"u32", "using u32 = unsigned;"},
    {"u64", "using u64 = unsigned long long;"},
    {"UNROLL", R"(#define UNROLL _Pragma("unroll"))"},
    {"EACH_LANE", "#define EACH_LANE UNROLL for (int v = 0; v < lanes; ++v)"},
    {"Pack", R"(
// One thread's neighbouring elements, aligned so that they move in as few accesses as possible.
template <class T>
struct alignas(sizeof(T) * lanes < 16 ? sizeof(T) * lanes : 16) Pack {
  T lane[lanes];
  __device__ T& operator[](int v) { return lane[v]; }
  __device__ T operator[](int v) const { return lane[v]; }
};)"},
    {"load", R"(
template <class T>
__device__ Pack<T> load(const T* from) { return *reinterpret_cast<const Pack<T>*>(from); })"},
    {"store", R"(
template <class T>
__device__ void store(T* to, Pack<T> value) { *reinterpret_cast<Pack<T>*>(to) = value; })"},
    {"splat", R"(
template <class T>
__device__ Pack<T> splat(T value) {
  Pack<T> pack;
  EACH_LANE pack[v] = value;
  return pack;
})"},
    {"to_tile", R"(
template <class T>
__device__ void to_tile(T* tile, const T* from) {
  const Pack<T> pack = load(from);
  EACH_LANE tile[v] = pack[v];
})"},
    {"from_tile", R"(
template <class T>
__device__ void from_tile(T* to, const T* tile) {
  Pack<T> pack;
  EACH_LANE pack[v] = tile[v];
  store(to, pack);
})"},
    {"copy_slab", R"(
// A block copies `count` elements, at most Most, 16 bytes at a time.
template <int Threads, int Most, class T>
__device__ void copy_slab(T* to, const T* from, int count) {
  constexpr int width = 16 / sizeof(T);
  UNROLL for (int round = 0; round < Most / width / Threads; ++round) {
    const int i = round * Threads + threadIdx.x;
    if (i < count / width) reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
  }
  if (const int i = count / width * width + threadIdx.x; i < count) to[i] = from[i];
})"},
    {"add_exp", R"(
// Keeps `total` the sum of exp(x - peak), and `peak` the largest x, so far (Milakov and Gimelshein, 2018).
template <class T>
__device__ void add_exp(T& total, T& peak, T x) {
  const T ratio = x == peak ? T(1) : exp(-abs(x - peak));  // Equal infinities have no difference.
  total = x > peak ? total * ratio + 1 : total + ratio;
  peak = x > peak ? x : peak;
})"},
    {"bits_f32", "\n__device__ f32 bits_f32(u32 bits) { return __uint_as_float(bits); }"},
    {"bits_f64", "\n__device__ f64 bits_f64(u64 bits) { return __longlong_as_double(bits); }"},
    {"bf16", R"(
struct bf16 {
  u16 bits;
  bf16() = default;
  __device__ explicit bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const u32 wide = __float_as_uint(x);
    bits = x != x ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
  }
  __device__ explicit operator f32() const { return __uint_as_float(u32(bits) << 16); }
};)"},
    {"f16", R"(
struct f16 {
  u16 bits;
  f16() = default;
  __device__ explicit f16(f32 x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator f32() const {
    f32 x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};)"},
    {"bits_bf16", "\n__device__ bf16 bits_bf16(u16 bits) { bf16 x; x.bits = bits; return x; }"},
    {"bits_f16", "\n__device__ f16 bits_f16(u16 bits) { f16 x; x.bits = bits; return x; }"},
    {"quotient", R"(
// n / d for n < 2^31. The host made `reciprocal` from d: a multiplier, and above it a shift.
__device__ i32 quotient(i32 n, u64 reciprocal) {
  return (__umulhi(n, u32(reciprocal)) + n) >> u32(reciprocal >> 32);
})"},
    {"chain", R"(
template <class T>
__device__ T chain(T gradient, T partial) { return gradient == 0 ? T(0) : gradient * partial; })"},
    {"where", R"(
template <class T>
__device__ T where(bool condition, T a, T b) { return condition ? a : b; })"},
    {"maximum", R"(
template <class T>
__device__ T maximum(T a, T b) { return a > b || a != a ? a : b; }  // Unlike max, keeps NaN.)"},
    {"minimum", R"(
template <class T>
__device__ T minimum(T a, T b) { return a < b || a != a ? a : b; }  // Unlike min, keeps NaN.)"},
    {"float_remainder", R"(
template <class T>
__device__ T float_remainder(T a, T b) { return fmod(a, b); })"},
    {"neighbour", R"(
template <class T>
__device__ T neighbour(T x, T toward, T bytes) { return nextafter(x, toward); })"},
    {"bitwise_left_shift", R"(
template <class T>
__device__ T bitwise_left_shift(T x, T count) { return u64(count) < 8 * sizeof(T) ? T(u64(x) << count) : T(0); })"},
    {"bitwise_right_shift", R"(
template <class T>
__device__ T bitwise_right_shift(T x, T count) { return u64(count) < 8 * sizeof(T) ? T(x >> count) : T(i64(x) >> 63); })"},
    {"integer_pow", R"(
template <class T>
__device__ T integer_pow(T base, T exponent) {
  if (i64(exponent) < 0) return base == 1 || i64(base) == -1 ? (exponent & 1 ? base : T(1)) : T(0);
  u64 result = 1;
  for (u64 power = base; exponent != 0; exponent >>= 1, power *= power) result *= exponent & 1 ? power : 1;
  return T(result);
})"},
    {"check_index", R"(
// Records the first index that is out of range, and reads element 0 in its place.
__device__ i64 check_index(i32* status, i64 index, i64 low, i64 high) {
  if (index >= low && index < high) return index;
  if (atomicCAS(status, 0, 1) == 0) {
    reinterpret_cast<i64*>(status)[1] = index;
    reinterpret_cast<i64*>(status)[2] = high;
  }
  return 0;
})"},
    {"philox", R"(
// The first two words of Philox4x32-10.
__device__ u64 philox(u64 seed, u64 draw, u64 index) {
  u32 c0 = index, c1 = index >> 32, c2 = draw, c3 = draw >> 32, k0 = seed, k1 = seed >> 32;
  UNROLL for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    const u64 a = u64(0xD2511F53) * c0, b = u64(0xCD9E8D57) * c2;
    c0 = u32(b >> 32) ^ c1 ^ k0, c1 = b, c2 = u32(a >> 32) ^ c3 ^ k1, c3 = a;
  }
  return u64(c1) << 32 | c0;
})"},
    {"uniform_f32", R"(
__device__ f32 uniform_f32(i64 seed, i64 draw, i64 index) { return (u32(philox(seed, draw, index)) >> 8) * 0x1p-24f; })"},
    {"uniform_f64", R"(
__device__ f64 uniform_f64(i64 seed, i64 draw, i64 index) { return (philox(seed, draw, index) >> 11) * 0x1p-53; })"},
    {"reduce_in_warp", R"(
// Combines the threads whose numbers differ only in the bits from First up to Last. Each gets the result.
template <int First, int Last, class T, class Combine>
__device__ T reduce_in_warp(T x, Combine combine) {
  UNROLL for (int bit = First; bit < Last && bit < 32; bit *= 2) x = combine(x, T(__shfl_xor_sync(~0u, x, bit)));
  return x;
})"},
    {"reduce_in_block", R"(
// As reduce_in_warp, for more than one warp.
template <int First, int Last, class T, class Combine>
__device__ T reduce_in_block(T x, Combine combine, u64* scratch) {
  T* partial = reinterpret_cast<T*>(scratch);
  x = reduce_in_warp<First, Last>(x, combine);
  __syncthreads();  // The previous reduction may still be reading.
  partial[threadIdx.x] = x;
  __syncthreads();
  constexpr int step = First > 32 ? First : 32, count = Last / step;
  const int first = threadIdx.x & ~(Last - step);
  if (First == 1) return reduce_in_warp<1, count>(partial[first + threadIdx.x % count * step], combine);
  x = partial[first];
  UNROLL for (int i = 1; i < count; ++i) x = combine(x, partial[first + i * step]);
  return x;
})"},
};

/// The definitions that `body` uses, for threads that take `lanes` elements at a time.
inline std::string prelude(std::string_view body, int lanes) {
  const auto lookup = [&](std::string_view identifier) -> std::optional<std::string> {
    if (identifier == "lanes") return "constexpr int lanes = " + std::to_string(lanes) + ';';
    for (const auto& [name, code] : snippets) {
      if (name == identifier) return std::string(code);
    }
    return std::nullopt;
  };
  return definitions_for(body, lookup) + '\n';
}

}  // namespace sinter::jit::cuda
