// The C function around a listing, or around a batch of them.
#pragma once

#include <sinter/jit/codegen/listing.hpp>
#include <sinter/jit/cpu/prelude.hpp>

#include <string>
#include <string_view>

namespace sinter::jit::cpu {

inline constexpr std::string_view check_index_source = R"(
// Records the first index that is out of range, and reads element 0 in its place.
INLINE i64v check_index(i32* status, i64v index, i64v low, i64v high, int live) {
  for (int lane = 0; lane < live; ++lane) {
    if (__builtin_expect(index[lane] >= low[lane] && index[lane] < high[lane], 1)) continue;
    if (__sync_bool_compare_and_swap(status, 0, 1)) {
      ((i64*)status)[1] = index[lane];
      ((i64*)status)[2] = high[lane];
    }
    return splat_i64(0);
  }
  return index;
}

)";

inline std::string unpacking(const Parameter& parameter, std::size_t place) {
  const std::string_view element =
      parameter.dtype == DType::boolean ? "u8" : ir::short_name_of(parameter.dtype);
  const std::string word = text(parameter.name, " = arguments[", place, "].");
  if (parameter.kind == Parameter::Kind::input) return text("const ", element, "* ", word, "pointer;");
  if (parameter.kind == Parameter::Kind::output) return text(element, "* ", word, "pointer;");
  return text("const ", element, ' ', word, element, ';');
}

/// Each member's arguments follow its number of tasks. Nothing says how many there are: the tasks run out.
inline std::string loop_over_members(const Listing& listing) {
  return text(R"(  for (const word* own = arguments; end > 0; own += )", 1 + listing.parameters.size(), R"() {
    const i64 tasks = own[0].i64;
    if (begin < tasks) member(own + 1, begin > 0 ? begin : 0, end < tasks ? end : tasks);
    begin -= tasks;
    end -= tasks;
  }
)");
}

inline Step launch_of(Batch batch, const Target& target) {
  constexpr std::string_view signature = "(const word* arguments, i64 begin, i64 end) {\n";
  const Listing& listing = batch.front();
  std::string body;
  for (std::size_t i = 0; i < listing.parameters.size(); ++i)
    body += text("  ", unpacking(listing.parameters[i], i), '\n');
  body += '\n' + listing.statements;

  Step step{std::nullopt, {}, {.tasks = 0}, {}};
  for (const Listing& member : batch) {
    if (batch.size() > 1) step.arguments.push_back(Argument::literal(ir::to_word(member.grid.tasks)));
    for (const Argument& argument : member.arguments()) step.arguments.push_back(argument);
    step.grid.tasks += member.grid.tasks;
    step.grid.work += member.grid.work;
  }

  std::string code(body.find("check_index(") != std::string::npos ? check_index_source : "");
  if (batch.size() > 1) code += text("static void member", signature, body, "}\n\n");
  code += text("void ", listing.name, signature, batch.size() > 1 ? loop_over_members(listing) : body, "}\n");
  step.source = listing.source(prelude(code, target.vector_bytes, listing.lanes) + code);
  return step;
}

}  // namespace sinter::jit::cpu
