// The C definitions that generated CPU kernels call: vector types, loads and stores, and math functions.
//
// The files under prelude/ hold a portable definition of every name, in GCC's vector extensions, and
// faster replacements for some of them. A replacement is emitted under an #if, with the portable one as
// its #else, so the text is right whatever flags it is compiled with.
#pragma once

#include <sinter/jit/codegen/snippets.hpp>
#include <sinter/jit/cpu/prelude/arithmetic.hpp>
#include <sinter/jit/cpu/prelude/blocks.hpp>
#include <sinter/jit/cpu/prelude/c_library.hpp>
#include <sinter/jit/cpu/prelude/comparisons.hpp>
#include <sinter/jit/cpu/prelude/expansion.hpp>
#include <sinter/jit/cpu/prelude/exponentials.hpp>
#include <sinter/jit/cpu/prelude/halves.hpp>
#include <sinter/jit/cpu/prelude/hyperbolic.hpp>
#include <sinter/jit/cpu/prelude/integers.hpp>
#include <sinter/jit/cpu/prelude/logarithms.hpp>
#include <sinter/jit/cpu/prelude/memory.hpp>
#include <sinter/jit/cpu/prelude/neon.hpp>
#include <sinter/jit/cpu/prelude/polynomials.hpp>
#include <sinter/jit/cpu/prelude/random.hpp>
#include <sinter/jit/cpu/prelude/streams.hpp>
#include <sinter/jit/cpu/prelude/trigonometry.hpp>
#include <sinter/jit/cpu/prelude/types.hpp>
#include <sinter/jit/cpu/prelude/wide.hpp>
#include <sinter/jit/cpu/prelude/x86.hpp>
#include <sinter/jit/memo.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::jit::cpu {
namespace snippets {

inline constexpr std::span<const Snippet> portable_tables[] = {
    types,        memory,         comparisons,      arithmetic, polynomials,
    exponentials, logarithms,     trigonometry,     hyperbolic, integer_functions,
    lane_loops,   random_numbers, half_conversions, blocks,     streams};

/// Definitions for an instruction set, which the preprocessor's `condition` detects.
struct Replacements {
  int vector_bytes;
  std::string_view condition;
  std::span<const Snippet> table;
};

inline constexpr std::string_view has_avx512 = "__AVX512VL__ && __AVX512DQ__ && __AVX512BW__ && __FMA__";
inline constexpr std::string_view has_avx2 = "__AVX2__ && __FMA__";

inline constexpr Replacements replacements[] = {
    {64, has_avx512, avx512},
    {64, has_avx512, avx_streams},
    {64, has_avx512, avx},
    {64, has_avx512, avx_halves},
    {64, "__AVX512VL__ && !__clang__", avx_conversions},
    {32, has_avx2, avx2},
    {32, has_avx2, avx_streams},
    {32, has_avx2, avx},
    {32, has_avx2, avx_halves},
    {32, "__AVX2__ && !__clang__", avx_conversions},
    {16, "__x86_64__ && !__AVX__", sse2},
    {16, "__aarch64__", neon},
    {16, "__aarch64__", neon_halves},
};

/// Every definition for one register width and number of lanes.
class Library {
 public:
  Library(int vector_bytes, int lanes)
      : vector_bytes_(vector_bytes),
        lanes_(lanes),
        types_{{"f32", "f32", 32, lanes},
               {"f64", "f64", 64, lanes},
               {"i32", "i32", 32, lanes},
               {"i64", "i64", 64, lanes},
               {"i64h", "i64", 64, lanes / 2},
               {"u8", "u8", 8, lanes},
               {"bf16", "bf16", 16, lanes},
               {"f16", "f16", 16, lanes},
               {"bool", "u8", 8 * vector_bytes / lanes, lanes}} {
    for (const VectorType& type : types_) {
      if (type.bits() >= 128 && type.bits() <= 8 * vector_bytes) register_types_.push_back(type);
    }
  }

  std::optional<std::string> operator()(std::string_view identifier) const {
    if (identifier == "LANES") return "#define LANES " + std::to_string(lanes_);
    if (identifier == "EACH_LANE") return each_lane();
    std::string branches;
    for (const auto& [vector_bytes, condition, table] : replacements) {
      if (vector_bytes != vector_bytes_) continue;
      if (const auto code = find_definition(identifier, table, register_types_)) {
        branches.append(branches.empty() ? "\n#if " : "\n#elif ").append(condition).append(*code);
      }
    }
    std::optional<std::string> fallback = portable(identifier);
    if (branches.empty()) return fallback;
    return branches + (fallback ? "\n#else" + *fallback : "") + "\n#endif";
  }

 private:
  std::optional<std::string> portable(std::string_view identifier) const {
    if (8 * lanes_ > vector_bytes_) {
      if (auto code = find_definition(identifier, wide, types_)) return code;
    }
    for (const std::span<const Snippet> table : portable_tables) {
      if (auto code = find_definition(identifier, table, types_)) return code;
    }
    return library_call(identifier);
  }

  std::optional<std::string> library_call(std::string_view identifier) const {
    const std::string_view function = identifier.substr(0, identifier.rfind('_'));
    for (const VectorType& type : types_) {
      if (!matches(identifier.substr(function.size()), "_$T", type.name)) continue;
      for (const auto& [names, code] : library_calls) {
        if (contains_word(floats, type.name) && contains_word(names, function))
          return expand(code, type, function);
      }
    }
    return std::nullopt;
  }

  /// A macro that lists `f(lane, ...)` for each lane, for initializers and shuffles.
  std::string each_lane() const {
    std::string text = "\n#define EACH_LANE(f, ...)";
    for (int lane = 0; lane < lanes_; ++lane) {
      text += lane % 4 == 0 ? " \\\n  f(" : " f(";
      text += std::to_string(lane) + (lane + 1 < lanes_ ? ", __VA_ARGS__)," : ", __VA_ARGS__)");
    }
    return text;
  }

  int vector_bytes_;
  int lanes_;
  std::vector<VectorType> types_;
  std::vector<VectorType> register_types_;  ///< Those that fill one register, as replacements require.
};

}  // namespace snippets

/// The text to put before `body`: the definitions that it uses, and no others.
///
/// `vector_bytes` is 16, 32 or 64. Every vector has `lanes` lanes whatever its type: `vector_bytes / 8` if
/// `body` uses f64, and otherwise `vector_bytes / 4`.
inline std::string prelude(std::string_view body, int vector_bytes, int lanes) {
  return remembered((std::to_string(vector_bytes) + ' ' + std::to_string(lanes) + ' ').append(body),
                    [&] { return definitions_for(body, snippets::Library(vector_bytes, lanes)) + '\n'; });
}

}  // namespace sinter::jit::cpu
