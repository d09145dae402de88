// Compiles C against the prelude, for each vector shape that this machine can run.
#pragma once

#include <doctest/doctest.h>

#include <sinter/ir/dtype.hpp>
#include <sinter/jit/cpu/compiler.hpp>
#include <sinter/jit/cpu/prelude.hpp>
#include <sinter/jit/system/library_image.hpp>

#include <cmath>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace vector_math {

using u8 = std::uint8_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using sinter::ir::text;

/// The type that holds a T in memory.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, u8, T>;

template <class T>
inline constexpr std::string_view name = sinter::ir::short_name_of(sinter::ir::dtype_of<T>);

struct Shape {
  sinter::jit::cpu::Level level;
  int lanes;

  bool holds_doubles() const { return 8 * lanes == level.vector_bytes; }
  std::string description() const { return text(level.name, " with ", lanes, " lanes"); }

  /// Calls `visitor` with a zero of each element type that kernels of this shape may use.
  void for_each_type(const auto& visitor) const {
    visitor(bool{});
    visitor(u8{});
    visitor(i32{});
    visitor(i64{});
    visitor(float{});
    if (holds_doubles()) visitor(double{});
  }
};

inline std::vector<Shape> shapes() {
  std::vector<Shape> all;
  for (const auto& level : sinter::jit::cpu::supported_levels()) {
    all.push_back({level, level.vector_bytes / 4});
    all.push_back({level, level.vector_bytes / 8});
  }
  return all;
}

/// C functions that return nothing, compiled and loaded.
class Module {
 public:
  Module(const Shape& shape, const std::string& body) {
    using namespace sinter::jit;
    const std::string code = cpu::prelude(body, shape.level.vector_bytes, shape.lanes) + body;
    library_ = system::load_library_image("test", cpu::HostCompiler(shape.level).compile({"test", code}));
  }

  template <class... Arguments>
  void call(const std::string& function, Arguments... arguments) const {
    auto* const address = library_.find<void(Arguments...)>(function.c_str());
    REQUIRE_MESSAGE((address != nullptr), function, " is missing. ", library_.failure());
    address(arguments...);
  }

 private:
  sinter::jit::system::SharedLibrary library_;
};

/// C for `void function(Result* out, const T* as, const T* bs, const T* cs, i64 count)`, which evaluates
/// `expression` of the vectors a, b and c along the arrays, in whole vectors.
template <class Result, class T>
std::string map_source(std::string_view function, std::string_view expression) {
  std::string parameters, loads;
  for (const char operand : {'a', 'b', 'c'}) {
    parameters += text("const ", name<Stored<T>>, "* ", operand, "s, ");
    loads += text(name<T>, "v ", operand, " = load_", name<T>, "(", operand, "s + i, LANES);\n");
  }
  const std::string store = text("store_", name<Result>, "(out + i, ", expression, ", LANES);\n");
  return text("void ", function, "(", name<Stored<Result>>, "* out, ", parameters, "i64 count) {\n",
              "for (i64 i = 0; i < count; i += LANES) {\n", loads, store, "}\n}\n");
}

/// Runs a function that `map_source` wrote.
template <class Result, class T>
std::vector<Result> map(const Module& module, const std::string& function, std::vector<T> a, std::vector<T> b,
                        std::vector<T> c) {
  constexpr std::size_t most_lanes = 16;
  const std::size_t count = a.size();
  for (std::vector<T>* operand : {&a, &b, &c}) operand->resize(count + most_lanes);
  std::vector<Result> out(count + most_lanes);
  module.call(function, out.data(), a.data(), b.data(), c.data(), static_cast<i64>(count));
  out.resize(count);
  return out;
}

/// Equality that tells -0 from +0, and takes all NaNs for the same.
template <class T>
bool identical(T a, T b) {
  return a == b ? std::signbit(a) == std::signbit(b) : std::isnan(a) && std::isnan(b);
}

}  // namespace vector_math
