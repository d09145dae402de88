// The __global__ function around a listing, or around a batch of them.
#pragma once

#include <sinter/jit/codegen/listing.hpp>
#include <sinter/jit/cuda/prelude.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace sinter::jit::cuda {

inline std::string declaration(const Parameter& parameter, const Listing& listing) {
  const std::string_view element = ir::short_name_of(parameter.dtype);
  if (parameter.kind == Parameter::Kind::index) return "Index " + parameter.name;
  if (parameter.kind == Parameter::Kind::number) return text(element, ' ', parameter.name);
  return text(parameter.kind == Parameter::Kind::input ? "const " : "", element,
              listing.may_overwrite_inputs ? "* " : "* __restrict__ ", parameter.name);
}

/// Every listing has an index among its parameters, and those come last.
inline DType index_type_of(const Listing& listing) { return listing.parameters.back().dtype; }

/// `opening` must define `block`: which of the listing's blocks this is.
inline KernelSource source_of(const Listing& listing, const std::string& types,
                              const std::vector<std::string>& declarations, const std::string& opening) {
  std::string list;
  for (const std::string& next : declarations) list += (list.empty() ? "\n    " : ",\n    ") + next;
  const std::string code = text("using Index = ", ir::short_name_of(index_type_of(listing)), ";\n\n", types,
                                "extern \"C\" __global__ void __launch_bounds__(", listing.grid.threads, ") ",
                                listing.name, '(', list, ") {\n", opening, listing.statements, "}\n");
  return listing.source(prelude(code, listing.lanes) + code);
}

/// A batch's arguments travel as a table in the launch's parameters, so there is nothing to upload, and a
/// graph can replay it. The table is as long as 4 KB allow whatever the batch, and a longer batch is cut.
class BatchWriter {
 public:
  explicit BatchWriter(Batch batch) : batch_(batch), listing_(batch.front()) {
    for (std::size_t i = 0; i < listing_.parameters.size(); ++i) {
      const Argument& argument = listing_.parameters[i].argument;
      // Literals are only equal by chance, and the source must not depend on that.
      const bool is_shared = argument.kind != Argument::Kind::literal &&
                             std::all_of(batch.begin(), batch.end(), [&](const Listing& member) {
                               return member.parameters[i].argument == argument;
                             });
      (is_shared ? shared_ : own_).push_back(i);
    }
    constexpr std::size_t most_words = 4096 / sizeof(ir::Word);
    capacity_ = (most_words - shared_.size()) / row(listing_, 0).size();
  }

  [[nodiscard]] std::vector<Step> run() const {
    const KernelSource code = source();
    std::vector<Step> steps;
    for (std::size_t first = 0; first < batch_.size(); first += capacity_) {
      Step step{std::nullopt, code, {.tasks = 0, .threads = listing_.grid.threads}, {}};
      for (const std::size_t i : shared_) step.arguments.push_back(listing_.parameters[i].argument);
      for (std::size_t i = first; i < first + capacity_; ++i) {
        constexpr std::int64_t never = std::numeric_limits<std::int32_t>::max();
        const bool is_used = i < batch_.size();
        for (const Argument& word : is_used ? row(batch_[i], step.grid.tasks) : row(listing_, never))
          step.arguments.push_back(word);
        step.grid.tasks += is_used ? batch_[i].grid.tasks : 0;
      }
      steps.push_back(std::move(step));
    }
    return steps;
  }

 private:
  /// One `Member`: a word for each field, except that 32-bit indices go two to a word.
  [[nodiscard]] std::vector<Argument> row(const Listing& member, std::int64_t first_block) const {
    std::vector<Argument> words;
    bool has_free_half = false;
    const auto add_index = [&](ir::Word index) {
      if (index_type_of(member) == DType::i64) return words.push_back(Argument::literal(index));
      if (!has_free_half) words.push_back(Argument::literal(0));
      words.back().value |= (index & 0xffffffffU) << (has_free_half ? 32U : 0U);
      has_free_half = !has_free_half;
    };
    for (const std::size_t i : own_) {
      const Parameter& parameter = member.parameters[i];
      parameter.kind == Parameter::Kind::index ? add_index(parameter.argument.value)
                                               : words.push_back(parameter.argument);
    }
    add_index(ir::to_word(first_block));
    return words;
  }

  [[nodiscard]] KernelSource source() const {
    std::vector<std::string> declarations;
    declarations.reserve(shared_.size() + 1);
    for (const std::size_t i : shared_) declarations.push_back(declaration(listing_.parameters[i], listing_));
    declarations.emplace_back("const Table table");

    std::string fields, unpacking;
    bool follows_number = false;
    for (const std::size_t i : own_) {
      const Parameter& parameter = listing_.parameters[i];
      const std::string field = declaration(parameter, listing_);
      fields += text(follows_number ? "  alignas(8) " : "  ", field, ";\n");
      unpacking += text("  ", field, " = table.members[own].", parameter.name, ";\n");
      follows_number = parameter.kind == Parameter::Kind::number;
    }
    return source_of(
        listing_,
        text("struct alignas(8) Member {\n", fields, "  Index first_block;\n};\n\n",
             "constexpr int capacity = ", capacity_, ";\nstruct Table { Member members[capacity]; };\n\n"),
        declarations,
        text("  int own = 0;\n  UNROLL for (int step = ", std::bit_floor(capacity_),
             R"(; step > 0; step /= 2) {
    if (own + step < capacity && table.members[own + step].first_block <= Index(blockIdx.x)) own += step;
  }
  const Index block = Index(blockIdx.x) - table.members[own].first_block;
)",
             unpacking, '\n'));
  }

  Batch batch_;
  const Listing& listing_;
  std::vector<std::size_t> shared_, own_;  // The parameters that all members agree on, and the others.
  std::size_t capacity_ = 0;
};

inline std::vector<Step> launches_of(Batch batch) {
  if (batch.size() > 1) return BatchWriter(batch).run();
  const Listing& listing = batch.front();
  std::vector<std::string> declarations;
  declarations.reserve(listing.parameters.size());
  for (const Parameter& parameter : listing.parameters)
    declarations.push_back(declaration(parameter, listing));
  return {{std::nullopt, source_of(listing, "", declarations, "  const Index block = blockIdx.x;\n"),
           listing.grid, listing.arguments()}};
}

}  // namespace sinter::jit::cuda
