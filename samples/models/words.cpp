#include "words.hpp"

#include <sinter/ir/error.hpp>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

namespace samples {
namespace {

// Hugging Face knows Unicode 16, and Debian 12's PCRE2 only 14. The ranges are what has come in between.
constexpr const char* letters =
    R"(\p{L}\x{1C89}-\x{1C8A}\x{A7CB}-\x{A7CD}\x{A7DA}-\x{A7DC}\x{105C0}-\x{105F3}\x{10D4A}-\x{10D65})"
    R"(\x{10D6F}-\x{10D85}\x{10EC2}-\x{10EC4}\x{1123F}-\x{11240}\x{11380}-\x{11389}\x{1138B}\x{1138E})"
    R"(\x{11390}-\x{113B5}\x{113B7}\x{113D1}\x{113D3}\x{11BC0}-\x{11BE0}\x{11F02}\x{11F04}-\x{11F10})"
    R"(\x{11F12}-\x{11F33}\x{1342F}\x{13441}-\x{13446}\x{13460}-\x{143FA}\x{16100}-\x{1611D})"
    R"(\x{16D40}-\x{16D6C}\x{18CFF}\x{1B132}\x{1B155}\x{1DF25}-\x{1DF2A}\x{1E030}-\x{1E06D})"
    R"(\x{1E4D0}-\x{1E4EB}\x{1E5D0}-\x{1E5ED}\x{1E5F0}\x{2B739}\x{2EBF0}-\x{2EE5D}\x{31350}-\x{323AF})";
constexpr const char* digits =
    R"(\p{N}\x{10D40}-\x{10D49}\x{116D0}-\x{116E3}\x{11BF0}-\x{11BF9}\x{11F50}-\x{11F59}\x{16130}-\x{16139})"
    R"(\x{16D70}-\x{16D79}\x{1CCF0}-\x{1CCF9}\x{1D2C0}-\x{1D2D3}\x{1E4F0}-\x{1E4F9}\x{1E5F1}-\x{1E5FA})";
// Unicode's White_Space. PCRE2's \s would add U+180E.
constexpr const char* spaces = R"(\t-\r\x{85}\p{Z})";

[[noreturn]] void fail_in_pcre2(int code) {
  std::array<PCRE2_UCHAR, 128> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  throw std::runtime_error(sinter::ir::text(
      "the text cannot be cut into words: ", reinterpret_cast<const char*>(message.data()), '.'));
}

pcre2_code* compile_word_pattern() {
  const std::string pattern =
      sinter::ir::text("'(?:[stmd]|re|ve|ll)| ?[", letters, "]+| ?[", digits, "]+| ?[^", spaces, letters,
                       digits, "]+|[", spaces, "]+(?![^", spaces, "])|[", spaces, "]+");
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                   PCRE2_UTF | PCRE2_ANCHORED, &error, &place, nullptr);
  if (code == nullptr) fail_in_pcre2(error);
  return code;
}

}  // namespace

std::vector<std::string_view> split_into_words(std::string_view text) {
  static const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> word(compile_word_pattern(),
                                                                       pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // The first match checks that all of the text is UTF-8.
    const int result = pcre2_match(word.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                                   start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result < 0) fail_in_pcre2(result);
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace samples
