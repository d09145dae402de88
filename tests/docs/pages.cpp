// The manual's links, paths, quotations and list of environment variables agree with the repository.
#include "markdown.hpp"

#include <doctest/doctest.h>

#include <cctype>
#include <map>
#include <set>

using namespace manual;

namespace {

using Names = std::set<std::string>;

const fs::path root = REPOSITORY;
const Names source_folders{"ir",      "autodiff", "jit",   "runtime", "include",
                           "samples", "bench",    "tools", "tests"};

/// As GitHub makes them. A heading that repeats is numbered.
Names anchors_of(const fs::path& page) {
  Names anchors;
  for (const Part& part : parts_of(page)) {
    if (part.kind != Part::Kind::text || !part.content.starts_with('#')) continue;
    std::string title = trimmed(part.content.substr(part.content.find(' '))), anchor;
    for (const std::string& target : all_between(title, "](", ')'))
      title.erase(title.find("](" + target), target.size() + 2);
    for (const unsigned char c : title) {
      if (c == ' ') anchor += '-';
      if (std::isalnum(c) != 0 || c == '-' || c == '_') anchor += static_cast<char>(std::tolower(c));
    }
    std::string unique = anchor;
    for (int n = 1; !anchors.insert(unique).second; ++n) unique = anchor + '-' + std::to_string(n);
  }
  return anchors;
}

std::string prose_of(const fs::path& page) {
  std::string prose;
  for (const Part& part : parts_of(page)) {
    if (part.kind == Part::Kind::text) prose += part.content + ' ';
  }
  return prose;
}

/// The targets within the repository. A lambda in backticks is no link.
std::vector<std::string> links_of(const fs::path& page) {
  std::string prose = prose_of(page);
  std::erase_if(prose, [is_code = false](char c) mutable { return is_code ^= c == '`'; });
  std::vector<std::string> links = all_between(prose, "](", ')');
  std::erase_if(links, [](const std::string& link) { return link.find("://") != std::string::npos; });
  return links;
}

std::string without_spaces(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  return text;
}

bool is_variable_name(const std::string& name) {
  return !name.empty() &&
         name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
}

/// Sinter's own variables wherever they are named, and any other that the library reads; each with a file.
std::map<std::string, fs::path> variables_in_use() {
  std::map<std::string, fs::path> variables;
  for (const std::string& folder : source_folders) {
    for (const fs::path& path : fs::recursive_directory_iterator(root / folder)) {
      if (!fs::is_regular_file(path) || path.filename() == "CMakeLists.txt") continue;
      const std::string text = read_file(path);
      const auto add = [&](const std::string& prefix, std::string_view open, char close) {
        for (const std::string& rest : all_between(text, open, close)) {
          if (is_variable_name(rest)) variables.emplace(prefix + rest, path);
        }
      };
      if (folder == "tests") {
        add("SINTER_", "getenv(\"SINTER_", '"');
      } else {
        add("", "environment(\"", '"');
        add("SINTER_", "\"SINTER_", '"');
        for (const char close : {':', '-', '}'}) add("SINTER_", "${SINTER_", close);
      }
    }
  }
  return variables;
}

}  // namespace

TEST_CASE("links and their anchors resolve, and one leads to each page") {
  std::set<fs::path> reached{root / "README.md"};
  for (const fs::path& page : pages_of(root)) {
    for (const std::string& link : links_of(page)) {
      INFO(page.string(), " links to ", link);
      const std::size_t mark = link.find('#');
      const fs::path target =
          mark == 0 ? page : (page.parent_path() / link.substr(0, mark)).lexically_normal();
      CHECK(fs::exists(target));
      if (mark != std::string::npos) CHECK(anchors_of(target).contains(link.substr(mark + 1)));
      if (target != page) reached.insert(target);
    }
  }
  for (const fs::path& page : pages_of(root))
    CHECK_MESSAGE(reached.contains(page), "No page links to ", page.string());
}

TEST_CASE("the files and scripts that are named exist") {
  for (const fs::path& page : pages_of(root)) {
    for (const std::string& code : all_between(prose_of(page), "`", '`')) {
      const std::string path = code.substr(0, code.find(' '));
      if (!source_folders.contains(path.substr(0, path.find('/'))) || path.find('/') == std::string::npos)
        continue;
      if (path.find_first_of("*{") == std::string::npos)
        CHECK_MESSAGE(fs::exists(root / path), page.string(), " names ", path);
    }
  }
}

TEST_CASE("quotations are in their files") {
  for (const fs::path& page : pages_of(root)) {
    const std::vector<Part> parts = parts_of(page);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i].label.starts_with("from ")) continue;
      INFO(page.string(), ":", parts[i].line, " quotes ", parts[i].label);
      const std::string source = without_spaces(read_file(root / parts[i].label.substr(5)));
      CHECK(source.find(without_spaces(parts.at(i + 1).content)) != std::string::npos);
    }
  }
}

TEST_CASE("environment.md lists the variables that are read, and no other of Sinter's") {
  const fs::path page = root / "docs/environment.md";
  Names listed;
  for (const Part& part : parts_of(page)) {
    if (part.kind != Part::Kind::text || !part.content.starts_with('|')) continue;
    for (const std::string& name : code_in_cell(part.content, 0)) listed.insert(name);
  }
  const auto used = variables_in_use();
  for (const auto& variable : used) {
    CHECK_MESSAGE(listed.contains(variable.first), variable.second.string(), " reads ", variable.first,
                  ". Give it a row.");
  }
  for (const std::string& name : listed) {
    if (name.starts_with("SINTER_")) CHECK_MESSAGE(used.contains(name), "Nothing reads ", name);
  }
}
