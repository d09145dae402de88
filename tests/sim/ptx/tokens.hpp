// Splits PTX text into words and punctuation.
#pragma once

#include "fault.hpp"

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sim::ptx {

struct Token {
  std::string_view text;  ///< Empty at the end.
  int line;
};

/// Drops comments. A word keeps its dots, so `ld.global.f32` and `%tid.x` are one token each.
std::vector<Token> tokenize(std::string_view text);

/// A position in the tokens. Copies move independently.
class Cursor {
 public:
  explicit Cursor(std::span<const Token> tokens) : next_(tokens.data()) {}

  [[nodiscard]] std::string_view peek() const { return next_->text; }
  [[nodiscard]] int line() const { return next_->line; }
  [[nodiscard]] bool at_number() const;
  /// The text from here to the next semicolon, on one line.
  [[nodiscard]] std::string statement_text() const;

  std::string_view take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// The bits of an integer, or of a float written as 0f... or 0d....
  std::uint64_t take_number();
  void skip_line();
  void skip_braces();

  template <class... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    fail(CUDA_ERROR_INVALID_PTX, parts..., "\n  at PTX line ", line());
  }

 private:
  const Token* next_;
};

}  // namespace sim::ptx
