// Picks, from a library of source snippets, just the definitions that a generated kernel uses.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

namespace sinter::jit {

/// The source text that defines an identifier, or nothing if the identifier is not the library's.
using SnippetLookup = std::function<std::optional<std::string>(std::string_view identifier)>;

/// Calls `visitor` with each identifier of the C or C++ text `code`, skipping comments and numbers.
template <class Visitor>
void for_each_identifier(std::string_view code, const Visitor& visitor) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_word = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  while (!code.empty()) {
    std::size_t length = 1;
    if (code.starts_with("//")) {
      length = code.find('\n');
    } else if (code.starts_with("/*")) {
      length = std::min(code.find("*/", 2), code.size()) + 2;
    } else if (is_word(code.front())) {
      while (length < code.size() && is_word(code[length])) ++length;
      if (!is_digit(code.front())) visitor(code.substr(0, length));
    }
    code.remove_prefix(std::min(length, code.size()));
  }
}

/// The definitions that `body` needs, directly or through one another: each once, dependencies first, and
/// each ending in a newline. A definition may mention its own name, but two must not need each other.
inline std::string definitions_for(std::string_view body, const SnippetLookup& lookup) {
  std::string definitions;
  std::unordered_set<std::string> seen;
  const std::function<void(std::string_view)> define = [&](std::string_view identifier) {
    if (!seen.emplace(identifier).second) return;
    const std::optional<std::string> code = lookup(identifier);
    if (!code) return;
    for_each_identifier(*code, define);
    definitions += *code;
    if (!code->ends_with('\n')) definitions += '\n';
  };
  for_each_identifier(body, define);
  return definitions;
}

}  // namespace sinter::jit
