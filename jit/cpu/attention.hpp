// Attention on the CPU, as kernels that keep a tile of scores in the nearest cache.
#pragma once

#include <sinter/jit/codegen/attention.hpp>
#include <sinter/jit/cpu/attention_decoding_source.hpp>
#include <sinter/jit/cpu/attention_source.hpp>
#include <sinter/jit/cpu/geometry.hpp>
#include <sinter/jit/cpu/handwritten.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace sinter::jit::cpu {

inline Step attention_step(const Attention& attention, const std::vector<Argument>& parts,
                           const Target& target) {
  namespace source = attention_source;
  // A tile of sums is two vectors wide, and as high as the registers allow.
  const std::int64_t rows = target.vector_bytes == 64 ? 8 : 6, block = 32;
  // So few queries would leave most of a block's lanes idle.
  const bool decodes = !attention.is_backward && !attention.drops && attention.queries <= 4;

  const std::string name = attention.is_backward ? "attention_gradients" : "attention";
  std::string code = ir::text(attention_constants(attention), "#define ROWS ", rows, "\n#define QUERIES ",
                              block, "\n#define KEYS ", 8 * rows, '\n', source::heads);
  code += decodes ? std::string(source::decoding)
                  : ir::text(source::tiles, attention.is_backward ? source::backward : source::forward);
  const std::int64_t tasks_per_head = attention.is_backward ? attention.shares
                                      : decodes             ? attention.queries
                                                            : divide_up(attention.queries, block);
  const std::int64_t work =
      attention.heads() * attention.queries * attention.keys * (attention.features + attention.outputs) / 2;
  return {std::nullopt,
          Handwritten(attention.dtype, target.vector_bytes)
              .source(name, attention_comment(name, attention), code),
          {.tasks = attention.heads() * tasks_per_head, .work = work},
          kernel_arguments(attention, parts)};
}

}  // namespace sinter::jit::cpu
