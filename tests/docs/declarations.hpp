// The public functions of a header and their `///` comments. It relies on the layout that clang-format gives.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>
#include <string>
#include <vector>

struct Function {
  std::string name, comment;  ///< The comment is that of all its overloads.
};

struct Header {
  std::string summary;  ///< The first sentence of its opening comment.
  std::vector<Function> functions;
};

/// The function that a line declares, directly or through a macro; otherwise empty.
inline std::string function_declared_by(const std::string& line) {
  static const std::regex by_macro(R"(^SINTER_(?!JOIN_LISTS)\w+\(([a-z]\w*)[,)])");
  static const std::regex directly(R"(^(?!template|struct|class|using)[\w\[][^(=]* ([a-z]\w*)\()");
  std::smatch match;
  if (!std::regex_search(line, match, by_macro) && !std::regex_search(line, match, directly)) return "";
  return match[1] == "operator" ? "" : match.str(1);
}

inline Header read_header(const std::filesystem::path& path) {
  Header header;
  std::ifstream file(path);
  std::string line, comment;
  while (std::getline(file, line) && line.starts_with("// ")) header.summary += line.substr(2);
  header.summary = header.summary.substr(1, (header.summary + ' ').find(". "));

  std::vector<std::string> namespaces;
  while (std::getline(file, line)) {
    if (line.starts_with("namespace ")) namespaces.push_back(line);
    if (line.starts_with("}  // namespace")) namespaces.pop_back();
    if (line.starts_with("///     ")) {  // An indented line is code.
      comment += " `" + line.substr(line.find_first_not_of(' ', 3)) + '`';
    } else if (line.starts_with("/// ")) {
      comment += line.substr(3);
    }
    if (line.empty()) comment.clear();

    const std::string name = function_declared_by(line);
    if (name.empty() || namespaces != std::vector<std::string>{"namespace sinter {"}) continue;
    auto function = std::ranges::find(header.functions, name, &Function::name);
    if (function == header.functions.end()) function = header.functions.insert(function, {name, ""});
    function->comment += (function->comment.empty() || comment.empty() ? "" : "<br>") + comment;
    comment.clear();
  }
  return header;
}
