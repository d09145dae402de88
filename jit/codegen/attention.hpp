// What attention's kernels have in common on every device: their arguments, and their first comment.
#pragma once

#include <sinter/jit/kernel.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace sinter::jit {

/// The names of `Attention::Part`, for generated code.
inline constexpr std::string_view attention_parts = R"(
enum {
  QUERY, KEY, VALUE, MASK, SEEDS, SCALE, PROBABILITY, OUTPUT, STATISTICS,
  OUTPUT_GRADIENT, QUERY_GRADIENT, KEY_GRADIENT, VALUE_GRADIENT, BASELINES
};
enum { NO_MASK, FLAGS, TERMS };
)";

/// An address or a number for each part. A library takes just these.
inline std::vector<Argument> parts_of(const Kernel& kernel) {
  std::vector<Argument> parts;
  kernel.for_each_access([&](const Access& access) {
    parts.push_back(access.kind == Access::Kind::number
                        ? access.number
                        : Argument::address(access.buffer, access.layout.offset, access.dtype));
  });
  return parts;
}

/// The numbers of queries, keys, shares and leading axes; those axes' extents; and each part followed by its
/// strides. So no length is in a kernel's source.
inline std::vector<Argument> kernel_arguments(const Attention& attention,
                                              const std::vector<Argument>& parts) {
  std::vector<Argument> arguments;
  const auto add = [&](const std::vector<std::int64_t>& numbers) {
    for (const std::int64_t number : numbers) arguments.push_back(Argument::literal(ir::to_word(number)));
  };
  add({attention.queries, attention.keys, attention.shares, std::ssize(attention.batch)});
  add(attention.batch);
  for (std::size_t part = 0; part < attention.strides.size(); ++part) {
    arguments.push_back(parts[part]);
    add(attention.strides[part]);
  }
  return arguments;
}

/// The settings that kernels are compiled for.
inline std::string attention_constants(const Attention& attention) {
  constexpr const char* maskings[] = {"NO_MASK", "FLAGS", "TERMS"};
  return ir::text(attention_parts, "#define PARTS ", attention.strides.size(), "\n#define FEATURES ",
                  attention.features, "\n#define OUTPUTS ", attention.outputs, "\n#define IS_CAUSAL ",
                  int{attention.is_causal}, "\n#define MASKING ",
                  maskings[static_cast<int>(attention.masking)], "\n#define DROPS ", int{attention.drops},
                  '\n');
}

inline std::string attention_comment(const std::string& name, const Attention& attention) {
  const std::string weights = ir::text(attention.is_causal ? "causal_" : "", "softmax(scale * query * key^T",
                                       attention.masking == Attention::Masking::none ? ")" : " + mask)");
  return ir::text("// ", name, ": ", attention.drops ? "dropout(" + weights + ')' : weights,
                  " * value, with ", attention.features, " features and ", attention.outputs, " outputs\n\n");
}

}  // namespace sinter::jit
