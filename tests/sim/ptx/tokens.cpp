#include "ptx/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace sim::ptx {
namespace {

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

bool is_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' || c == '.';
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) return length_through(text, "\n", 2);
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  if (text.starts_with('"')) return length_through(text, "\"", 1);
  std::size_t length = 0;
  while (length < text.size()) {
    if (is_word(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<std::size_t>(length, 1);
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  int line = 1;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_length(text));
    if (!is_space(token[0]) && !token.starts_with("//") && !token.starts_with("/*")) {
      tokens.push_back({token, line});
    }
    line += static_cast<int>(std::ranges::count(token, '\n'));
    text.remove_prefix(token.size());
  }
  tokens.push_back({text, line});
  return tokens;
}

bool Cursor::at_number() const {
  return peek() == "-" || (!peek().empty() && std::isdigit(static_cast<unsigned char>(peek()[0])) != 0);
}

std::string Cursor::statement_text() const {
  const Token* last = next_;
  while (!last->text.empty() && last->text != ";") ++last;
  std::string text;
  for (const char c : std::string_view(next_->text.begin(), last->text.begin())) {
    if (!is_space(c)) {
      text += c;
    } else if (!text.ends_with(' ')) {
      text += ' ';
    }
  }
  return text;
}

std::string_view Cursor::take() {
  if (peek().empty()) reject("the PTX ends too soon");
  return next_++->text;
}

bool Cursor::accept(std::string_view text) {
  if (peek() != text) return false;
  ++next_;
  return true;
}

void Cursor::expect(std::string_view text) {
  if (!accept(text)) reject("expected '", text, "', found '", peek(), "'");
}

std::uint64_t Cursor::take_number() {
  const bool negative = accept("-");
  std::string_view digits = peek();
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.size() > 2 && std::string_view("xXfFdD").find(digits[1]) != digits.npos) {
    base = 16;
    digits.remove_prefix(2);
  }
  if (digits.ends_with('U')) digits.remove_suffix(1);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end()) reject("unknown form of number '", peek(), "'");
  take();
  return negative ? -value : value;
}

void Cursor::skip_line() {
  for (const int current = line(); line() == current && !peek().empty();) take();
}

void Cursor::skip_braces() {
  expect("{");
  for (int depth = 1; depth > 0;) {
    const std::string_view text = take();
    if (text == "{") ++depth;
    if (text == "}") --depth;
  }
}

}  // namespace sim::ptx
