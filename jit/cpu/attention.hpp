// Attention on the CPU, as kernels that keep a tile of scores in the nearest cache.
#pragma once

#include <sinter/jit/attention_arguments.hpp>
#include <sinter/jit/cpu/attention_decoding_source.hpp>
#include <sinter/jit/cpu/attention_source.hpp>
#include <sinter/jit/cpu/convolution_blocking.hpp>
#include <sinter/jit/cpu/convolution_source.hpp>
#include <sinter/jit/cpu/prelude.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace sinter::jit::cpu {

inline Step attention_step(const Attention& attention, const std::vector<Argument>& parts,
                           const Target& target) {
  namespace source = attention_source;
  // A tile of sums is two vectors wide, and as high as the registers allow.
  const std::int64_t rows = target.vector_bytes == 64 ? 8 : 6, block = 32;
  const auto bits = static_cast<int>(8 * ir::size_of(attention.dtype));
  const int lanes = 8 * target.vector_bytes / bits;
  // So few queries would leave most of a block's lanes idle.
  const bool decodes = !attention.is_backward && !attention.drops && attention.queries <= 4;

  const std::string name = attention.is_backward ? "attention_gradients" : "attention";
  std::string code =
      ir::text(attention_constants(attention), "#define ROWS ", rows, "\n#define QUERIES ", block,
               "\n#define KEYS ", 8 * rows, '\n', convolution_source::common, source::heads);
  code += decodes ? std::string(source::decoding)
                  : ir::text(source::tiles, attention.is_backward ? source::backward : source::forward);
  const std::string_view type = ir::short_name_of(attention.dtype);
  code = snippets::expand(code, {type, type, bits, lanes});

  const std::int64_t tasks_per_head = attention.is_backward ? attention.shares
                                      : decodes             ? attention.queries
                                                            : divide_up(attention.queries, block);
  const std::int64_t work =
      attention.heads() * attention.queries * attention.keys * (attention.features + attention.outputs) / 2;
  return {std::nullopt,
          {name, attention_comment(name, attention) + prelude(code, target.vector_bytes, lanes) + code},
          {.tasks = attention.heads() * tasks_per_head, .work = work},
          kernel_arguments(attention, parts)};
}

}  // namespace sinter::jit::cpu
