#include "utf8.hpp"

#include <utility>

namespace samples {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Character {
  enum class Kind { whole, unfinished, broken };

  Kind kind;
  std::size_t length;
};

/// The ranges rule out overlong forms, surrogates and anything past U+10FFFF.
Character first_character(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {Character::Kind::whole, 1};
  if (lead < 0xC2 || lead > 0xF4) return {Character::Kind::broken, 1};
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
    if (i == bytes.size()) return {Character::Kind::unfinished, i};
    const auto next = static_cast<unsigned char>(bytes[i]);
    if (next < low || next > high) return {Character::Kind::broken, i};
  }
  return {Character::Kind::whole, length};
}

}  // namespace

std::size_t valid_utf8_length(std::string_view bytes) {
  std::size_t valid = 0;
  while (valid < bytes.size()) {
    const auto [kind, length] = first_character(bytes.substr(valid));
    if (kind != Character::Kind::whole) break;
    valid += length;
  }
  return valid;
}

std::string Utf8Decoder::add(std::string_view bytes) {
  unfinished_ += bytes;
  std::string characters;
  std::string_view rest = unfinished_;
  while (!rest.empty()) {
    const auto [kind, length] = first_character(rest);
    if (kind == Character::Kind::unfinished) break;
    characters += kind == Character::Kind::whole ? rest.substr(0, length) : replacement_character;
    rest.remove_prefix(length);
  }
  unfinished_.erase(0, unfinished_.size() - rest.size());
  return characters;
}

std::string Utf8Decoder::finish() {
  return std::string(std::exchange(unfinished_, {}).empty() ? "" : replacement_character);
}

}  // namespace samples
