// Writes a C++ file with a test for each example in the manual. CONTRIBUTING.md says how to write one.
#include "markdown.hpp"

#include <iostream>
#include <optional>
#include <sstream>
#include <stdexcept>

using namespace manual;

namespace {

struct Example {
  std::string title;
  bool is_program = false;
  std::string includes{}, code{};
  std::optional<std::string> output{};

  [[nodiscard]] bool mentions(std::string_view text) const {
    return (includes + code).find(text) != std::string::npos;
  }

  /// Errors name the page's line. Includes are kept apart, since the rest goes into a namespace.
  void add(const std::string& lines, const fs::path& page, int first_line) {
    code += "#line " + std::to_string(first_line) + " \"" + page.string() + "\"\n";
    std::istringstream in(lines);
    for (std::string line; std::getline(in, line); code += '\n') {
      if (line.starts_with("#include")) {
        includes += line + '\n';
      } else {
        code += line;
      }
    }
  }
};

bool is_cpp(const Part& part) { return part.kind == Part::Kind::block && part.label == "cpp"; }
bool is_row(const Part& part) { return part.kind == Part::Kind::text && part.content.starts_with('|'); }

/// A block under another name for C++ would be shown as an example, and never compiled.
bool is_disguised(const Part& part) {
  const std::string_view names[] = {"c++", "C++", "CPP", "cc", "cxx", "hpp", "cu", "cuda"};
  return part.kind == Part::Kind::block &&
         (part.label.starts_with("cpp ") || std::count(names, std::end(names), part.label) > 0);
}

std::vector<Example> examples_in(const fs::path& page) {
  std::vector<Example> examples;
  const std::vector<Part> parts = parts_of(page);
  bool is_open = false;  // Whether a comment has just begun or continued an example.
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Part& part = parts[i];
    const std::string place = page.filename().string() + ':' + std::to_string(part.line);
    const auto require = [&](bool holds, const char* remedy) {
      if (!holds) throw std::runtime_error(place + ": " + remedy);
    };
    require(!is_disguised(part), "mark this block as cpp, so that it is tested.");

    if (part.label == "given" || part.label == "continued") {
      require(i + 1 < parts.size() && (is_cpp(parts[i + 1]) || is_row(parts[i + 1])),
              "put this comment right above a cpp block or a table.");
      if (part.label == "given") examples.push_back({place});
      require(!examples.empty() && !examples.back().is_program, "there is no function body to continue.");
      examples.back().add(part.content, page, part.line);
      is_open = true;
    } else if (part.label.starts_with("from ")) {
      ++i;  // A quotation, which pages.cpp compares with its source.
    } else if (is_cpp(part)) {
      if (!is_open) examples.push_back({place});
      examples.back().is_program = part.content.find("int main(") != std::string::npos;
      examples.back().add(part.content, page, part.line);
      is_open = false;
    } else if (is_open && is_row(part)) {
      for (const std::string& code : code_in_cell(part.content, 1))
        examples.back().add("{ " + code + "; }", page, part.line);
      is_open = i + 1 < parts.size() && is_row(parts[i + 1]);
    } else if (part.label == "output") {
      require(i > 0 && is_cpp(parts[i - 1]) && !examples.empty(),
              "put this block right after the example that prints it.");
      examples.back().output = examples.back().output.value_or("") + part.content;
    }
  }
  return examples;
}

void write_test(std::ostream& out, const Example& example, int number) {
  const bool needs_mpi = example.mentions("<sinter/distributed.hpp>");
  const char* condition = needs_mpi                      ? "__has_include(<mpi.h>)"
                          : example.mentions("<dlpack/") ? "__has_include(<dlpack/dlpack.h>)"
                                                         : "1";
  const std::string test =
      "TEST_CASE(\"" + example.title + '"' + (needs_mpi ? " * doctest::test_suite(\"mpi\")" : "");

  out << "\n#if " << condition << '\n' << example.includes << "namespace example_" << number << " {\n";
  if (!example.is_program) out << "using namespace sinter;\nint main() {\n";
  // Only the global main returns 0 by itself.
  out << example.code.substr(0, example.is_program ? example.code.rfind('}') : std::string::npos)
      << "return 0; } }\n";
  out << test << (example.mentions("Device::cuda") ? " * cuda_only()" : "") << ") { check_example(example_"
      << number << "::main, "
      << (example.output ? "R\"output(" + *example.output + ")output\"" : "std::nullopt") << "); }\n";
  out << "#else\n" << test << " * doctest::skip()) {}\n#endif\n";
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: docs-extract REPOSITORY OUTPUT");
  std::ostringstream out;
  out << "#include \"example.hpp\"\n";
  int number = 0;
  for (const fs::path& page : pages_of(arguments[1])) {
    for (const Example& example : examples_in(page)) write_test(out, example, ++number);
  }
  if (number == 0) throw std::runtime_error("the manual has no example.");
  std::ofstream(arguments[2]) << out.str();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
