// Lets a language model write, a token at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/flags.hpp"
#include "common/json_line.hpp"
#include "transformer.hpp"

namespace samples {

/// What the user has asked to be written.
struct Request {
  explicit Request(const Flags& flags);
  /// `others`, and the flags that this reads.
  static std::vector<OwnFlag> flags(std::int64_t usual_tokens, const std::vector<OwnFlag>& others);

  std::string prompt;
  std::int64_t tokens;
  double temperature;
  std::uint64_t seed;
};

/// How a model's tokens stand for text.
struct Spelling {
  std::function<Tokens(const std::string&)> encode;
  std::function<std::string(Token)> decode;
  Token start;  ///< Takes the place of an empty prompt.
  std::optional<Token> end{};

  /// A token for each byte.
  static Spelling by_bytes();
};

/// What the model sees of the prompt: as much of its end as the context holds.
Tokens visible_prompt(const Transformer& model, const Spelling& spelling, const Request& request);

/// Prints the prompt, and then the text as it comes. When the context is full, the older half is forgotten.
/// Returns the fields for --json.
JsonLine generate(const Transformer& model, const Spelling& spelling, const Request& request);

}  // namespace samples
