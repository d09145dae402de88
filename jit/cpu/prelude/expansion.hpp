// Finds the snippet for an identifier, and fills in its placeholders.
#pragma once

#include <sinter/jit/cpu/prelude/snippet.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sinter::jit::cpu::snippets {

/// An element type, as the vectors of one kernel hold it.
struct VectorType {
  std::string_view name;
  std::string_view element;
  int lane_bits = 0;
  int lanes = 0;

  constexpr int bits() const { return lane_bits * lanes; }
};

/// Whether `word` is among the space-separated `words`.
constexpr bool contains_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t length = std::min(words.find(' '), words.size());
    if (words.substr(0, length) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

/// Whether `identifier` is `pattern` with `type` in place of any `$T`.
constexpr bool matches(std::string_view identifier, std::string_view pattern, std::string_view type) {
  const std::size_t hole = pattern.find("$T");
  if (hole == std::string_view::npos) return identifier == pattern;
  return identifier.starts_with(pattern.substr(0, hole)) && identifier.substr(hole).starts_with(type) &&
         identifier.substr(hole + type.size()) == pattern.substr(hole + 2);
}

/// `code` with the placeholders that Snippet lists filled in, and `function` in place of `$N`.
inline std::string expand(std::string_view code, const VectorType& type, std::string_view function = {}) {
  const auto value_of = [&](char placeholder) -> std::string {
    switch (placeholder) {
      case 'T':
        return std::string(type.name);
      case 'E':
        return std::string(type.element);
      case 'B':
        return std::to_string(type.lane_bits);
      case 'P':
        return type.lane_bits == 64 ? "d" : "s";
      case 'F':
        return type.name == "f32" ? "f" : "";
      case 'L':
        return std::to_string(type.lanes);
      case 'R':
        return std::to_string(type.bits());
      case 'N':
        return std::string(function);
      default:
        return {'$', placeholder};  // An immediate operand in x86 assembly.
    }
  };
  std::string text;
  for (std::size_t at = 0; (at = code.find('$')) != std::string_view::npos; code.remove_prefix(at + 2)) {
    text.append(code.substr(0, at)).append(value_of(code[at + 1]));
  }
  return text.append(code);
}

/// The definition of `identifier` in `table`, for one of `types`.
inline std::optional<std::string> find_definition(std::string_view identifier, std::span<const Snippet> table,
                                                  std::span<const VectorType> types) {
  for (const Snippet& snippet : table) {
    if (snippet.name.front() != identifier.front() && snippet.name.front() != '$') continue;
    if (snippet.types == untyped && snippet.name == identifier) return std::string(snippet.code);
    for (const VectorType& type : types) {
      if (matches(identifier, snippet.name, type.name) && contains_word(snippet.types, type.name)) {
        return expand(snippet.code, type);
      }
    }
  }
  return std::nullopt;
}

}  // namespace sinter::jit::cpu::snippets
