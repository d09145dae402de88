// Every registered op has a case in this folder: a test calls it, or calls an op whose definition or
// derivative holds it. Calls are found in the tests' text, since many ops are expanded before run time.
#include "support.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

namespace sinter::test {
namespace {

/// How a test reaches each op that has no function of its name and is part of no other op.
const std::map<std::string_view, std::string_view> spellings{
    {"afresh", "recompute("},
    {"attention_causal", "scaled_dot_product_attention("},
    {"attention_dropout", "scaled_dot_product_attention("},
    {"attention_mix", "scaled_dot_product_attention("},
    {"attention_note", "scaled_dot_product_attention("},
    {"attention_scores", "scaled_dot_product_attention("},
    {"attention_statistics", "scaled_dot_product_attention("},
    {"attention_weights", "scaled_dot_product_attention("},
    {"avg_pool", "avg_pool2d("},
    {"bitwise_and", "CHECK_INTEGERS(a & b)"},
    {"bitwise_invert", "CHECK_INTEGERS(~a)"},
    {"bitwise_left_shift", "CHECK_INTEGERS(a << b)"},
    {"bitwise_or", "CHECK_INTEGERS(a | b)"},
    {"bitwise_right_shift", "CHECK_INTEGERS(a >> b)"},
    {"bitwise_xor", "CHECK_INTEGERS(a ^ b)"},
    {"commit", "w.assign("},
    {"communicate", "all_reduce("},
    {"convolve", "conv2d("},
    {"deferred_cast", "cast<bfloat16>("},
    {"integer_pow", "CHECK_INTEGERS(pow("},
    {"logical_not", "check_equal(!a"},
    {"max_pool", "max_pool2d("},
    {"put", "x.at("},
    {"random_normal", "normal("},
    {"random_uniform", "uniform("},
    {"redirect", "custom_gradient("},
    {"strided_positions", "x.at("},
    {"upstream", "custom_gradient("},
    {"with_slope", "custom_op("},
};

/// The code of the other tests, without comments.
std::string text_of_tests() {
  std::string text;
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(EXPECTED_DIR), {});
  paths.emplace_back(EXPECTED_DIR "/../distributed/collectives.cpp");
  for (const std::filesystem::path& path : paths) {
    if (path.extension() != ".cpp" || path.stem() == "coverage") continue;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) text += line.substr(0, line.find("//")) + '\n';
  }
  return text;
}

/// Whether `call` is in `text`, other than as the end of a longer name, a member or a function of `std`.
bool is_called(std::string_view call, std::string_view text) {
  for (std::size_t at = text.find(call); at != std::string_view::npos; at = text.find(call, at + 1)) {
    if (at > 0 && std::string_view(" ({,-!~").find(text[at - 1]) != std::string_view::npos) return true;
  }
  return false;
}

/// Adds `op`, and whatever its definition and its derivative are made of.
void add_with_parts(ir::OpId op, std::set<ir::OpId>& covered) {
  const ir::OpInfo& about = ir::info(op);
  if (!covered.insert(op).second || about.kind == ir::Kind::leaf) return;
  for (const ir::DType dtype : {ir::DType::f64, ir::DType::i64}) {
    ir::Builder builder;
    ir::Instruction call{.op = op, .dtype = about.is_predicate ? ir::DType::boolean : dtype, .slot = 0};
    for (int i = 0; i < about.arity; ++i) call.operands[i] = builder.input(i, dtype).id;
    const int result = builder.append(call).id;
    const ir::Program program = ir::prune(builder.program(), {result});
    const ir::Program joint = autodiff::differentiate(program, ir::Flags::filled(program.inputs, true));
    for (const ir::Program& derived : {joint, ir::expand_unless<ir::KeepNone>(program)}) {
      for (const ir::Instruction& part : derived.instructions) add_with_parts(part.op, covered);
    }
  }
}

/// The names of the ops that tests with this text would miss.
std::set<std::string_view> missed_by(const std::string& text) {
  std::set<ir::OpId> covered;
  for (std::size_t id = 0; id < ir::op_table.size(); ++id) {
    const std::string_view name = ir::op_table[id].name;
    if (is_called(spellings.contains(name) ? std::string(spellings.at(name)) : ir::text(name, '('), text))
      add_with_parts(static_cast<ir::OpId>(id), covered);
  }
  std::set<std::string_view> missed;
  for (std::size_t id = 0; id < ir::op_table.size(); ++id) {
    if (!covered.contains(static_cast<ir::OpId>(id))) missed.insert(ir::op_table[id].name);
  }
  return missed;
}

TEST_SUITE_BEGIN("coverage");

TEST_CASE("every registered op has a case") {
  for (const std::string_view name : missed_by(text_of_tests()))
    FAIL_CHECK("No test reaches the op ", std::string(name),
               ". Add a CHECK_OP, or its spelling to this file.");
}

TEST_CASE("an op counts only if it is called, or is part of one that is") {
  const std::set<std::string_view> missed = missed_by(" asinh(x) + std::tan(y) + permute(x, {1, 0})");
  for (const char* name : {"asinh", "permute", "unpermute"}) CHECK_FALSE(missed.contains(name));
  for (const char* name : {"sinh", "tan", "matmul"}) CHECK(missed.contains(name));
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
