// Correct kernels from the real NVRTC give what the host computes.
#include "gpu.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>

namespace {

constexpr std::array targets{75, 90, 120};

/// An expression of `a` and `b`, as CUDA source and as a host function.
template <class T>
struct Formula {
  const char* source;
  T (*host)(T a, T b);
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ON_BOTH(expression) \
  {#expression, [](T a, [[maybe_unused]] T b) { return static_cast<T>(expression); }}

/// Runs every formula on every pair of inputs, and checks `agree(result, formula, a, b)`.
template <class T, class Host, class Agree>
void check_formulas(int sm, const std::string& type, const std::vector<Formula<Host>>& formulas,
                    const std::vector<T>& inputs, Agree agree) {
  std::string source = "using T = " + type + ";\nKERNEL kernel(const T* __restrict__ in, T* out) {\n" +
                       "T a = in[blockIdx.x], b = in[threadIdx.x];\n" +
                       "out += (blockIdx.x * blockDim.x + threadIdx.x) * " + std::to_string(formulas.size()) +
                       ";\n";
  for (const auto& formula : formulas) source += std::string("*out++ = ") + formula.source + ";\n";

  Gpu gpu(sm);
  const auto n = static_cast<unsigned>(inputs.size());
  const std::size_t count = formulas.size() * n * n;
  const CUdeviceptr out = gpu.allocate(count * sizeof(T));
  ok(gpu.launch(gpu.load(source + "}"), {n, n}, gpu.upload(inputs), out));
  const std::vector<T> results = gpu.download<T>(out, count);

  std::size_t agreed = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto& formula = formulas[i % formulas.size()];
    const T a = inputs[i / formulas.size() / n];
    const T b = inputs[i / formulas.size() % n];
    if (agree(results[i], formula.host(a, b))) {
      ++agreed;
    } else if (i - agreed < 10) {
      MESSAGE("sm_", sm, ": ", doctest::String(formula.source), " of ", +a, " and ", +b, " is ", +results[i]);
    }
  }
  CHECK(agreed == count);
}

template <class Real>
void check_maths(int sm, const std::string& type) {
  using T = long double;
  using namespace std;
  const std::vector<Formula<T>> formulas{
      ON_BOTH(exp(a)),
      ON_BOTH(log(a)),
      ON_BOTH(log1p(a)),
      ON_BOTH(expm1(a)),
      ON_BOTH(tanh(a)),
      ON_BOTH(erf(a)),
      ON_BOTH(erfc(a)),
      ON_BOTH(sin(a)),
      ON_BOTH(cos(a)),
      ON_BOTH(pow(a, b)),
      ON_BOTH(sqrt(a)),
      ON_BOTH(floor(a)),
      ON_BOTH(ceil(a)),
      ON_BOTH(rint(a)),
      ON_BOTH(a / b),
      ON_BOTH(fma(a, b, a)),
      ON_BOTH(fmax(a, b)),
      ON_BOTH(fmin(a, b)),
      ON_BOTH(fabs(a)),
      ON_BOTH(a < b ? -a : b),
      ON_BOTH(a != b),
      ON_BOTH(!(a >= b)),
      ON_BOTH(float(a)),
      ON_BOTH(fabs(a) < 1e9F ? int(a) : 0),
      ON_BOTH(isnan(a)),
      ON_BOTH(fabs(a) < 1e18F ? (long long)a : 0),
      {"rsqrt(a)", [](T a, T) { return 1 / sqrt(a); }},
  };
  using Limits = std::numeric_limits<Real>;
  // The large values take the slow path of sin and cos, with its tables, local arrays and carry chains.
  std::vector<Real> inputs{0, -0.0, 1, -1, 0.5, 2.5, -3, 1e-20, 88.5, -100, 123456.789, 3e12, -7e30};
  inputs.insert(inputs.end(),
                {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), Limits::min() / 8});
  std::mt19937 random(1);
  while (inputs.size() < 45) inputs.push_back(std::normal_distribution<Real>(0, 3)(random));

  check_formulas(sm, type, formulas, inputs, [](Real result, T exact) {
    const auto wanted = static_cast<Real>(exact);
    if (!std::isfinite(wanted)) return std::isnan(wanted) ? std::isnan(result) : result == wanted;
    return std::abs(result - exact) <= 6 * (Limits::epsilon() * std::abs(exact) + Limits::denorm_min());
  });
}

template <class T>
void check_integers(int sm, const std::string& type) {
  const std::vector<Formula<T>> formulas{
      ON_BOTH(0ULL + a + b),
      ON_BOTH(3ULL * a * b - b),
      ON_BOTH(b > 0 ? a / b : 0),
      ON_BOTH(b > 0 ? a % b : 0),
      ON_BOTH(a / 7),
      ON_BOTH(a % 10),
      ON_BOTH(a < b ? a : b),
      ON_BOTH(a >= b),
      ON_BOTH((a & b) ^ (a | 5)),
      ON_BOTH(a >> (b & 7)),
      ON_BOTH(1ULL * a << (b & 31)),
      ON_BOTH(a >> 3 & 15),
      ON_BOTH(a && !b),
      ON_BOTH((signed char)a),
      ON_BOTH(unsigned(a) << 5 | unsigned(a) >> 27),
      ON_BOTH((long long)(float(a) / 4)),
      ON_BOTH((long long)(double(a) / 4)),
      {"__umulhi(a, b)", [](T a, T b) { return T(std::uint64_t{unsigned(a)} * unsigned(b) >> 32); }},
      {"__popcll(a)", [](T a, T) { return T(std::popcount(std::uint64_t(a))); }},
      {"__clz(a)", [](T a, T) { return T(std::countl_zero(unsigned(a))); }},
      {"__ffs(a)", [](T a, T) { return T(unsigned(a) == 0 ? 0 : std::countr_zero(unsigned(a)) + 1); }},
      {"__byte_perm(a, b, 0x0541)",
       [](T a, T b) {
         return T((unsigned(a) >> 8 & 0xff) | (unsigned(b) & 0xffff) << 8 | unsigned(a) << 24);
       }},
  };
  std::vector<T> inputs{
      0, 1, 2, 7, T(-1), T(-8), std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  std::mt19937_64 random(2);
  while (inputs.size() < 40)
    inputs.push_back(T(static_cast<std::int64_t>(random()) >> inputs.size() % 5 * 12));
  check_formulas(sm, type, formulas, inputs, [](T result, T wanted) { return result == wanted; });
}

}  // namespace

TEST_CASE("the maths library is accurate to a few units in the last place") {
  for (const int sm : targets) {
    check_maths<float>(sm, "float");
    check_maths<double>(sm, "double");
  }
}

TEST_CASE("integer arithmetic is exact") {
  for (const int sm : targets) {
    check_integers<std::uint8_t>(sm, "unsigned char");
    check_integers<std::int32_t>(sm, "int");
    check_integers<std::uint32_t>(sm, "unsigned");
    check_integers<std::int64_t>(sm, "long long");
    check_integers<std::uint64_t>(sm, "unsigned long long");
  }
}

TEST_CASE("rounding modes, saturation and flushing follow their modifiers") {
  Gpu gpu;
  CUfunction kernel = gpu.load(R"(KERNEL kernel(float one, float tiny, float subnormal, float* out) {
    out[0] = __fadd_ru(one, tiny);
    out[1] = one + tiny;
    out[2] = __fmaf_rd(one, one, -tiny);
    out[3] = __saturatef(one + one);
    out[4] = __float2int_rz(one / tiny);
    out[5] = subnormal * one;
    asm("mul.ftz.f32 %0, %1, %2;" : "=f"(out[6]) : "f"(subnormal), "f"(one));
  })");
  const CUdeviceptr out = gpu.allocate(7 * sizeof(float));
  ok(gpu.launch(kernel, {1, 1}, 1.0F, 1e-20F, 1e-40F, out));
  CHECK(gpu.download<float>(out, 7) ==
        std::vector<float>{std::nextafter(1.0F, 2.0F), 1, std::nextafter(1.0F, 0.0F), 1, 0x1p31F, 1e-40F, 0});
}

TEST_CASE("Philox gives its published answers") {
  for (const int sm : targets) {
    Gpu gpu(sm);
    CUfunction kernel = gpu.load(R"(KERNEL kernel(uint4* counters) {
      uint4 c = counters[threadIdx.x];
      unsigned k0 = c.x, k1 = c.x;
      for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
        c = {__umulhi(0xCD9E8D57, c.z) ^ c.y ^ k0, 0xCD9E8D57 * c.z,
             __umulhi(0xD2511F53, c.x) ^ c.w ^ k1, 0xD2511F53 * c.x};
      }
      counters[threadIdx.x] = c;
    })");
    const CUdeviceptr counters = gpu.upload<unsigned>({0, 0, 0, 0, ~0U, ~0U, ~0U, ~0U});
    ok(gpu.launch(kernel, {1, 2}, counters));
    CHECK(gpu.download<unsigned>(counters, 8) == std::vector<unsigned>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c,
                                                                       0x9b00dbd8, 0x408f276d, 0x41c83b0e,
                                                                       0xa20bc7c6, 0x6d5451fd});
  }
}

TEST_CASE("vectors, structs and booleans move intact") {
  struct Table {
    std::array<int, 4> entries;
    double scale;
  };
  for (const int sm : targets) {
    Gpu gpu(sm);
    CUfunction kernel = gpu.load(R"(struct Table { int entries[4]; double scale; };
      KERNEL kernel(const float4* __restrict__ in, Table table, double2* out, bool* flags) {
        float4 v = in[threadIdx.x];
        out[threadIdx.x] = {v.x * v.y * table.scale, v.z - v.w + table.entries[int(v.x)]};
        flags[threadIdx.x] = v.z > v.w;
      })");
    const CUdeviceptr out = gpu.allocate(4 * sizeof(double));
    const CUdeviceptr flags = gpu.allocate(2);
    ok(gpu.launch(kernel, {1, 2}, gpu.upload<float>({1, 2, 3, 4, 3, 6, 9, 7}), Table{{10, 20, 30, 40}, 0.5},
                  out, flags));
    CHECK(gpu.download<double>(out, 4) == std::vector<double>{1, 19, 9, 42});
    CHECK(gpu.download<char>(flags, 2) == std::vector<char>{0, 1});
  }
}
