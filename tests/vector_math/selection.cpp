// Which definitions a kernel is given.
#include <map>

#include "harness.hpp"

namespace vector_math {
namespace {

std::string definitions(std::string_view body) {
  static const std::map<std::string_view, std::string> library = {{"one", "int one;"},
                                                                  {"two", "int two = one + one;\n"},
                                                                  {"three", "int three = two + one;"},
                                                                  {"f", "int f;"}};
  return sinter::jit::definitions_for(body, [](std::string_view identifier) -> std::optional<std::string> {
    if (library.contains(identifier)) return library.at(identifier);
    return std::nullopt;
  });
}

}  // namespace

TEST_CASE("definitions come once each, after those that they need") {
  CHECK(definitions("three * three - one") == "int one;\nint two = one + one;\nint three = two + one;\n");
}

TEST_CASE("only whole identifiers outside comments count") {
  CHECK(definitions("someone one_ one1 1e3f // one\n /* two */ /*/ three").empty());
  CHECK(definitions("/* two */one// three") == "int one;\n");
}

TEST_CASE("the prelude holds only what the kernel uses") {
  const std::string text = sinter::jit::cpu::prelude("tanh_f32(x)", 32, 8);
  CHECK(text.find("f32v tanh_f32(f32v x)") != std::string::npos);
  for (const char* unused : {"exp_f32", "f64", "load", "AVX512", "#include"}) {
    CHECK_MESSAGE(text.find(unused) == std::string::npos, std::string(unused));
  }
  CHECK(sinter::jit::cpu::prelude("row_f32 pow_i32 pow exp_f3 _f32", 32, 8) == "\n");
}

TEST_CASE("wide vectors work without the instructions that suit them") {
  Shape shape = shapes().front();
  shape.level.vector_bytes = 64;
  shape.lanes = 16;
  const Module module(shape,
                      map_source<float, float>("f", "floor_f32(erf_f32(a) + exp_f32(b) + log_f32(c))"));
  CHECK(map<float, float>(module, "f", {-1, 9}, {2, 0}, {100, 1}) == std::vector<float>{11, 2});
}

}  // namespace vector_math
