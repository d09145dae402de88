// Comparisons, casts, reductions and other exact operations, against scalar C++.
#include <sinter/ir/ops/integer.hpp>

#include <algorithm>
#include <functional>
#include <limits>
#include <span>

#include "harness.hpp"

namespace vector_math {
namespace {

template <class T>
std::vector<Stored<T>> edge_values() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return {0, 1, 1, 0, 0};
  } else if constexpr (std::is_same_v<T, u8>) {
    return {0, 1, 2, 127, 128, 200, 255};
  } else if constexpr (std::is_integral_v<T>) {
    return {0, 1, -1, 7, -300, 256, Limits::max() / 2 + 1, Limits::max(), Limits::min()};
  } else {
    const T last_fraction = 1 / Limits::epsilon() - T{0.5};
    return {0,
            -T{0},
            1,
            -1,
            0.5,
            -0.25,
            2.5,
            -7.75,
            200.5,
            last_fraction,
            -last_fraction,
            3e9F,
            Limits::denorm_min(),
            Limits::max(),
            Limits::infinity(),
            -Limits::infinity(),
            Limits::quiet_NaN()};
  }
}

/// Integers wrap around, as they do in kernels.
template <class T>
T wrapping(auto operation, T a, T b) {
  using Work = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  return static_cast<T>(operation(static_cast<Work>(a), static_cast<Work>(b)));
}

template <class T>
T maximum(T a, T b) {
  return std::isnan(b) ? b : std::max(a, b);
}

template <class T>
T minimum(T a, T b) {
  return std::isnan(b) ? b : std::min(a, b);
}

/// Collects expressions with their expected values, to compile them all at once.
class Checks {
 public:
  explicit Checks(Shape shape) : shape_(std::move(shape)) {}

  /// `expression`, with T in place of each `$`, must equal `expected(a, b)` on all pairs of `values`.
  template <class T>
  void elementwise(const std::string& expression, auto expected,
                   const std::vector<Stored<T>>& values = edge_values<T>()) {
    using Result = decltype(expected(T{}, T{}));
    std::vector<Stored<T>> as, bs;
    std::vector<Stored<Result>> results;
    for (const auto a : values) {
      for (const auto b : values) {
        as.push_back(a);
        bs.push_back(b);
        results.push_back(expected(static_cast<T>(a), static_cast<T>(b)));
      }
    }
    add<Result, T>(expression, as, bs, results);
  }

  /// `expression` must give, in every lane, the lanes of a combined half against half.
  template <class T>
  void reduction(const std::string& expression, auto combine) {
    const std::vector<Stored<T>> values = edge_values<T>();
    const auto lanes = static_cast<std::size_t>(shape_.lanes);
    std::vector<Stored<T>> as, results;
    for (std::size_t row = 0; row < values.size() * lanes; ++row) {
      // Few values in some rows and many in others, then one odd lane out in each position.
      std::vector<Stored<T>> v(lanes);
      for (std::size_t i = 0; i < lanes; ++i) v[i] = values[(i + row) % (1 + row % values.size())];
      v[row % lanes] = values[row / lanes];
      as.insert(as.end(), v.begin(), v.end());
      for (std::size_t half = lanes / 2; half > 0; half /= 2) {
        for (std::size_t i = 0; i < half; ++i)
          v[i] = combine(static_cast<T>(v[i]), static_cast<T>(v[i + half]));
      }
      results.insert(results.end(), lanes, v[0]);
    }
    add<T, T>(expression, as, as, results);
  }

  void run() const {
    const Module module(shape_, body_);
    INFO(shape_.description());
    for (const auto& check : checks_) check(module);
  }

 private:
  template <class Result, class T>
  void add(std::string expression, const std::vector<Stored<T>>& as, const std::vector<Stored<T>>& bs,
           const std::vector<Stored<Result>>& expected) {
    for (std::size_t at = 0; (at = expression.find('$')) != std::string::npos;)
      expression.replace(at, 1, name<T>);
    const std::string function = text("check_", checks_.size());
    body_ += map_source<Result, T>(function, expression);
    checks_.emplace_back([=](const Module& module) {
      const auto actual = map<Stored<Result>>(module, function, as, bs, bs);
      const auto wrong = std::ranges::mismatch(actual, expected, identical<Stored<Result>>).in1;
      const auto i = static_cast<std::size_t>(wrong - actual.begin());
      CHECK_MESSAGE(i == actual.size(), expression, " is ", +actual[i], " at a = ", +as[i], ", b = ", +bs[i]);
    });
  }

  Shape shape_;
  std::string body_;
  std::vector<std::function<void(const Module&)>> checks_;
};

template <class T>
void add_comparisons(Checks& checks) {
  checks.elementwise<T>("less_$(a, b)", std::less<T>());
  checks.elementwise<T>("less_equal_$(a, b)", std::less_equal<T>());
  checks.elementwise<T>("equal_$(a, b)", std::equal_to<T>());
  checks.elementwise<T>("not_equal_$(a, b)", std::not_equal_to<T>());
  checks.elementwise<T>("where_$(less_$(a, b), a, splat_$(1))", [](T a, T b) { return a < b ? a : T{1}; });
  checks.elementwise<T>("maximum_$(a, b)", maximum<T>);
  checks.elementwise<T>("minimum_$(a, b)", minimum<T>);
  checks.elementwise<T>("abs_$(a)", [](T a, T) {
    if constexpr (std::is_floating_point_v<T>) return std::abs(a);
    return a > T{0} ? a : wrapping(std::minus(), T{0}, a);
  });
}

template <class T>
void add_reductions(Checks& checks) {
  checks.reduction<T>("reduce_add_$(a)", [](T a, T b) { return wrapping(std::plus(), a, b); });
  checks.reduction<T>("reduce_multiply_$(a)", [](T a, T b) { return wrapping(std::multiplies(), a, b); });
  checks.reduction<T>("reduce_maximum_$(a)", maximum<T>);
  checks.reduction<T>("reduce_minimum_$(a)", minimum<T>);
}

template <class From, class To>
void add_cast(Checks& checks) {
  std::vector<Stored<From>> values = edge_values<From>();
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;  // Out of range, the result is the machine's choice.
    std::erase_if(values, [](From x) {
      return !(x >= static_cast<From>(Limits::min()) && x < static_cast<From>(Limits::max()));
    });
  }
  checks.elementwise<From>(
      text("cast_$_", name<To>, "(a)"), [](From a, From) { return static_cast<To>(a); }, values);
}

/// These must agree with the ops' own definitions, which the reference device runs.
template <class T>
void add_integral(Checks& checks) {
  const auto add = [&]<class Op>(Op) {
    checks.elementwise<T>(text(Op::name, "_$(a, b)"), [](T a, T b) {
      return static_cast<T>(Op::eval(std::int64_t{a}, std::int64_t{b}));
    });
  };
  add(sinter::ir::ShiftLeft{});
  add(sinter::ir::ShiftRight{});
  add(sinter::ir::IntegerPow{});
}

template <class T>
void add_floating(Checks& checks, const Shape& shape) {
  checks.elementwise<T>("sqrt_$(a)", [](T a, T) { return std::sqrt(a); });
  checks.elementwise<T>("floor_$(a)", [](T a, T) { return std::floor(a); });
  checks.elementwise<T>("copysign_$(a, b)", [](T a, T b) { return std::copysign(a, b); });
  checks.elementwise<T>("chain_$(a, b)", [](T a, T b) { return a == 0 ? T{0} : a * b; });
  checks.elementwise<T>("atan_$(a)", [](T a, T) { return std::atan(a); });
  checks.elementwise<T>("pow_$(a, b)", [](T a, T b) { return std::pow(a, b); });
  checks.elementwise<T>("splat_$(-0.0)", [](T, T) { return -T{0}; });
  checks.elementwise<T>(sizeof(T) == 4 ? "bits_f32(0xbfc00000u)" : "bits_f64(0xbff8000000000000ull)",
                        [](T, T) { return T{-1.5}; });
  // The rounding error of a product, which only a fused operation can see.
  const bool fused = shape.level.name != "baseline";
  checks.elementwise<T>("fma_$(a, b, -(a * b))",
                        [=](T a, T b) { return fused ? std::fma(a, b, -(a * b)) : T{0}; },
                        {T{1} / 3, T{7} / 10, 5});
}

}  // namespace

TEST_CASE("exact operations agree with scalar code") {
  for (const Shape& shape : shapes()) {
    Checks checks(shape);
    shape.for_each_type([&]<class T>(T) {
      add_comparisons<T>(checks);
      add_reductions<T>(checks);
      shape.for_each_type([&]<class To>(To) { add_cast<T, To>(checks); });
      if constexpr (std::is_floating_point_v<T>) add_floating<T>(checks, shape);
      if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) add_integral<T>(checks);
    });
    checks.reduction<bool>("splat_bool(any_lane(a))", std::logical_or());
    checks.run();
  }
}

}  // namespace vector_math
