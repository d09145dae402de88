// How far each float function on the CPU is from the exact result, in units in the last place.
#include <sinter/ir/print.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "support.hpp"

namespace sinter::test {

TEST_SUITE_BEGIN("elementwise_accuracy");

namespace {

using Exact = long double;

/// Special values, any bit pattern, then denser samples where functions change formula or overflow.
template <class T>
std::vector<T> sweep(std::uint64_t seed) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::mt19937_64 bits(seed);
  const auto within = [&](double radius) {
    return radius * (static_cast<double>(bits() >> 11U) * 0x1p-52 - 1);
  };
  std::vector<T> x;
  for (const T special : {T{0}, T{1}, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(),
                          Limits::quiet_NaN()}) {
    x.insert(x.end(), {special, -special});
  }
  for (int i = 0; i < 5000; ++i) {
    x.push_back(std::bit_cast<T>(static_cast<Bits>(bits())));
    x.push_back(Limits::min() * static_cast<T>(within(1)));
    x.push_back(static_cast<T>(1 + within(std::ldexp(1, -(i % Limits::digits)))));
    for (const double radius : {0.125, 1.0, 4.0, 16.0, 110.0, 760.0})
      x.push_back(static_cast<T>(within(radius)));
  }
  return x;
}

template <class T>
double ulps(T got, Exact want) {
  using Limits = std::numeric_limits<T>;
  if (got == static_cast<T>(want) || (std::isnan(got) && std::isnan(want))) return 0;
  if (std::isnan(got) || !std::isfinite(want)) return inf;
  const int exponent = std::max(std::ilogb(want), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(got - want), Limits::digits - 1 - exponent));
}

template <class T>
struct Function {
  const char* name;
  Tensor<T> (*computed)(const Tensor<T>& a, const Tensor<T>& b);
  Exact (*exact)(Exact a, Exact b);
};

/// Checks the 4 ulp bound wherever `is_promised`.
template <class T>
void check_accuracy(const Function<T>& function, bool (*is_promised)(Exact a, Exact b) = nullptr) {
  static const std::vector<T> a = sweep<T>(1), b = [] {
    std::vector<T> other = sweep<T>(2);  // Half are paired with a value of their own kind, half with any.
    std::shuffle(other.begin() + std::ssize(other) / 2, other.end(), std::mt19937_64(3));
    return other;
  }();
  const std::vector<T> got = function.computed(tensor(a), tensor(b)).to_vector();
  double worst = 0;
  std::size_t at = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (is_promised != nullptr && !is_promised(a[i], b[i])) continue;
    const double error = ulps(got[i], function.exact(a[i], b[i]));
    if (error > worst) worst = error, at = i;
  }
  CHECK_MESSAGE(worst <= 4, std::string(function.name), " at a = ", ir::shortest(a[at]),
                ", b = ", ir::shortest(b[at]));
}

Exact logistic(Exact x) { return 1 / (1 + std::exp(-x)); }

Exact log_of_sum(Exact a, Exact b) {
  if (a == b) return a + std::numbers::ln2_v<Exact>;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Exact floored_remainder(Exact a, Exact b) {
  const Exact rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace

/// An expression in tensors `a` and `b`, and what it means for numbers.
#define FUNCTION(computed, exact)                                                                      \
  Function<T> {                                                                                        \
    #computed,                                                                                         \
        [](const Tensor<T>& a, [[maybe_unused]] const Tensor<T>& b) -> Tensor<T> { return computed; }, \
        [](Exact a, [[maybe_unused]] Exact b) -> Exact { return exact; }                               \
  }

#define AS_IN_C(call) FUNCTION(call, std::call)

TEST_CASE_TEMPLATE("within 4 ulp" * cpu_only(), T, float, double) {
  for (const Function<T>& function :
       {AS_IN_C(exp(a)),      AS_IN_C(expm1(a)), AS_IN_C(log(a)),         AS_IN_C(log1p(a)),
        AS_IN_C(log2(a)),     AS_IN_C(log10(a)), AS_IN_C(sqrt(a)),        AS_IN_C(pow(a, b)),
        AS_IN_C(hypot(a, b)), AS_IN_C(erf(a)),   AS_IN_C(sin(a)),         AS_IN_C(cos(a)),
        AS_IN_C(tan(a)),      AS_IN_C(asin(a)),  AS_IN_C(acos(a)),        AS_IN_C(atan(a)),
        AS_IN_C(atan2(a, b)), AS_IN_C(sinh(a)),  AS_IN_C(cosh(a)),        AS_IN_C(tanh(a)),
        AS_IN_C(asinh(a)),    AS_IN_C(acosh(a)), AS_IN_C(atanh(a)),       AS_IN_C(floor(a)),
        AS_IN_C(ceil(a)),     AS_IN_C(trunc(a)), AS_IN_C(copysign(a, b)), AS_IN_C(fmod(a, b))}) {
    check_accuracy(function);
  }
  check_accuracy(FUNCTION(round(a), std::nearbyint(a)));
  check_accuracy(FUNCTION(remainder(a, b), floored_remainder(a, b)));
  check_accuracy(FUNCTION(reciprocal(a), 1 / a));
  check_accuracy(FUNCTION(rsqrt(a), 1 / std::sqrt(a)));
  check_accuracy(FUNCTION(sigmoid(a), logistic(a)));
  check_accuracy(FUNCTION(softplus(a), log_of_sum(a, 0)));
  check_accuracy(FUNCTION(elu(a), a > 0 ? a : std::expm1(a)));

  // The exceptions. Below the bound, the sigmoid is denormal and has too few digits left.
  check_accuracy(FUNCTION(silu(a), a * logistic(a)),
                 [](Exact a, Exact) { return !(logistic(a) < std::numeric_limits<T>::min()); });
  // The negative tails magnify the rounding of the gate's argument.
  check_accuracy(FUNCTION(gelu(a), a * std::erfc(-a / std::numbers::sqrt2_v<Exact>) / 2),
                 [](Exact a, Exact) { return !(a < -1); });
  check_accuracy(FUNCTION(gelu_tanh(a), a * logistic(std::sqrt(8 / std::numbers::pi_v<Exact>) *
                                                     (a + 0.044715L * a * a * a))),
                 [](Exact a, Exact) { return !(a < -1); });
  // A result near 0 is what is left of larger terms.
  check_accuracy(FUNCTION(logaddexp(a, b), log_of_sum(a, b)),
                 [](Exact a, Exact b) { return !(std::abs(log_of_sum(a, b)) < 0.5); });
}

TEST_SUITE_END();

}  // namespace sinter::test
