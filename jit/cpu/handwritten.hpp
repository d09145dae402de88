// What the kernels that are written by hand share. Their C source has the placeholders of a `Snippet`, and
// `$NAME` for the entry point.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/cpu/prelude.hpp>
#include <sinter/jit/target.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::jit::cpu {

class Handwritten {
 public:
  Handwritten(ir::DType dtype, int vector_bytes) : dtype_(dtype), vector_bytes_(vector_bytes) {}

  void define(std::string_view name, std::int64_t value) {
    constants_ += ir::text("#define ", name, " ((i64)", value, ")\n");
  }

  /// The translation unit: a `comment`, the prelude, the constants and `body`.
  [[nodiscard]] KernelSource source(const std::string& name, std::string_view comment,
                                    std::string_view body) const {
    std::string code = ir::text(constants_, parts, body);
    constexpr std::string_view mark = "$NAME";
    if (const std::size_t at = code.find(mark); at != std::string::npos) code.replace(at, mark.size(), name);
    const std::string_view type = ir::short_name_of(dtype_);
    const int bytes = static_cast<int>(ir::size_of(dtype_)), lanes = vector_bytes_ / bytes;
    code = snippets::expand(code, {type, type, 8 * bytes, lanes});
    return {name, ir::text(comment, prelude(code, vector_bytes_, lanes), code)};
  }

 private:
  static constexpr std::string_view parts = R"(
// Vector v of `count` neighbouring elements.
INLINE $Tv load_part(const $T* p, int v, int count) {
  return v * LANES < count ? load_$T(p + v * LANES, least(count - v * LANES, LANES)) : splat_$T(0);
}

INLINE void store_part($T* p, int v, int count, $Tv value) {
  if (v * LANES < count) store_$T(p + v * LANES, value, least(count - v * LANES, LANES));
}
)";

  ir::DType dtype_;
  int vector_bytes_;
  std::string constants_;
};

}  // namespace sinter::jit::cpu
