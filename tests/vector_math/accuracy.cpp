// The vector math functions, against the C library in higher precision.
#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <random>

#include "harness.hpp"

namespace vector_math {
namespace {

constexpr double max_ulps = 4;

template <class T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

template <class T>
struct Function {
  std::string name;
  Wider<T> (*exact)(Wider<T>);
};

template <class T>
std::vector<Function<T>> functions() {
  using W = Wider<T>;
  return {{"exp", [](W x) { return std::exp(x); }},     {"expm1", [](W x) { return std::expm1(x); }},
          {"log", [](W x) { return std::log(x); }},     {"log1p", [](W x) { return std::log1p(x); }},
          {"tanh", [](W x) { return std::tanh(x); }},   {"erf", [](W x) { return std::erf(x); }},
          {"erfc", [](W x) { return std::erfc(x); }},   {"sin", [](W x) { return std::sin(x); }},
          {"cos", [](W x) { return std::cos(x); }},     {"log2", [](W x) { return std::log2(x); }},
          {"sinh", [](W x) { return std::sinh(x); }},   {"cosh", [](W x) { return std::cosh(x); }},
          {"asinh", [](W x) { return std::asinh(x); }}, {"acosh", [](W x) { return std::acosh(x); }},
          {"atanh", [](W x) { return std::atanh(x); }}};
}

/// Infinite if the sign is wrong, or if an infinity or NaN is missing or out of place.
template <class T>
double ulps(T actual, Wider<T> exact) {
  using Limits = std::numeric_limits<T>;
  const T rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(actual) || std::signbit(actual) != std::signbit(rounded)) {
    return identical(actual, rounded) ? 0 : std::numeric_limits<double>::infinity();
  }
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::scalbn(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {Limits::quiet_NaN()};
  const auto add_neighbourhood = [&](T centre) {
    for (const T x : {std::nextafter(centre, T{0}), centre, std::nextafter(centre, Limits::infinity())}) {
      values.insert(values.end(), {x, -x});
    }
  };
  for (const T edge : {T{0}, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()}) {
    add_neighbourhood(edge);
    add_neighbourhood(std::abs(std::log(edge)));  // Where exp overflows and underflows.
  }
  for (int k = 1; k < 1000; ++k) {
    const auto multiple = static_cast<Wider<T>>(k);
    add_neighbourhood(static_cast<T>(multiple / 8));
    add_neighbourhood(static_cast<T>(multiple * std::numbers::ln2_v<Wider<T>> / 2));
    add_neighbourhood(static_cast<T>(multiple * multiple * std::numbers::pi_v<Wider<T>> / 2));
  }

  std::mt19937_64 generator(1);
  std::uniform_real_distribution<T> unit(-1, 1);
  for (int i = 0; i < 8000; ++i) {
    values.push_back(sinter::ir::from_word<T>(generator()));
    values.push_back(std::ldexp(unit(generator), i % 80 - 40));
    for (const int range : {1, 4, 30, 750}) values.push_back(unit(generator) * static_cast<T>(range));
  }
  return values;
}

template <class T>
Module compile_functions(const Shape& shape) {
  std::string body;
  for (const auto& function : functions<T>()) {
    body += map_source<T, T>("map_" + function.name, text(function.name, "_", name<T>, "(a)"));
  }
  return {shape, body};
}

template <class T>
void check_exact_values(const Module& module) {
  const auto gives = [&](const std::string& function, const std::vector<T>& xs, T expected) {
    const std::vector<T> ys = map<T>(module, "map_" + function, xs, xs, xs);
    return std::ranges::all_of(ys, [&](T y) { return identical(y, expected); });
  };
  constexpr T infinity = std::numeric_limits<T>::infinity(), huge = std::numeric_limits<T>::max();
  CHECK(gives("exp", {0, -T{0}}, 1));
  CHECK(gives("exp", {-750, -1e9, -huge, -infinity}, 0));
  CHECK(gives("expm1", {-40, -huge, -infinity}, -1));
  CHECK(gives("log", {1}, 0));
  CHECK(gives("log2", {8}, 3));
  CHECK(gives("log2", {T{1} / 1024}, -10));
  CHECK(gives("cosh", {0}, 1));
  CHECK(gives("cos", {0}, 1));
  CHECK(gives("tanh", {20, 1000, huge, infinity}, 1));
  CHECK(gives("tanh", {-20, -1000, -huge, -infinity}, -1));
  CHECK(gives("erf", {6, 1000, huge, infinity}, 1));
  CHECK(gives("erf", {-6, -1000, -huge, -infinity}, -1));
  CHECK(gives("erfc", {0}, 1));
  CHECK(gives("erfc", {28, huge, infinity}, 0));
  CHECK(gives("erfc", {-6, -huge, -infinity}, 2));
}

}  // namespace

TEST_CASE_TEMPLATE("math functions are accurate over the whole range", T, float, double) {
  const std::vector<T> xs = arguments<T>();
  std::vector<std::pair<Shape, Module>> modules;
  for (const Shape& shape : shapes()) {
    if (std::is_same_v<T, double> && !shape.holds_doubles()) continue;
    modules.emplace_back(shape, compile_functions<T>(shape));
    INFO(shape.description());
    check_exact_values<T>(modules.back().second);
  }

  for (const auto& function : functions<T>()) {
    std::vector<Wider<T>> exact(xs.size());
    std::ranges::transform(xs, exact.begin(), function.exact);
    for (const auto& [shape, module] : modules) {
      const std::vector<T> ys = map<T>(module, "map_" + function.name, xs, xs, xs);
      std::vector<double> errors(xs.size());
      std::ranges::transform(ys, exact, errors.begin(), ulps<T>);
      const auto worst = static_cast<std::size_t>(std::ranges::max_element(errors) - errors.begin());
      const std::string call = text(shape.description(), ": ", function.name);
      CHECK_MESSAGE(errors[worst] <= max_ulps, call, "(", xs[worst], ") = ", ys[worst]);
    }
  }
}

}  // namespace vector_math
