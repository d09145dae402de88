// GPT-2's byte-pair encoding.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "corpus.hpp"
#include "folder.hpp"

namespace samples {

class JsonFile;

class Tokenizer {
 public:
  /// Reads tokenizer.json, or else vocab.json and merges.txt.
  explicit Tokenizer(const ModelFolder& folder);

  /// `text` must be UTF-8.
  [[nodiscard]] Tokens encode(std::string_view text) const;
  /// A token's bytes, which may be part of a character. There are none for one that only pads a model's
  /// table.
  [[nodiscard]] std::string decode(Token token) const;

 private:
  struct Merge {
    std::size_t rank;
    Token result;
  };

  void read_whole(const JsonFile& file);
  void read_parts(const ModelFolder& folder);
  /// Each spelling's token, from a JSON object.
  void read_vocabulary(const JsonFile& file, const std::string& name);
  /// "left right". Returns false if the vocabulary lacks one of the two, or what they make.
  bool add_merge(std::string_view pair);
  void add_special(const std::string& text, Token token);

  void encode_word(std::string_view word, Tokens& tokens) const;

  std::unordered_map<std::string, Token> by_spelling_;
  std::unordered_map<Token, std::string> bytes_;
  Tokens single_bytes_;
  std::map<std::pair<Token, Token>, Merge> merges_;
  std::map<std::string, Token> specials_;  // Found in the text before it is cut into words.
};

}  // namespace samples
