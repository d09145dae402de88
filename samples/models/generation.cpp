#include "generation.hpp"

#include <sinter/compile.hpp>
#include <sinter/elementwise.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>

#include "utf8.hpp"

namespace samples {
namespace {

using namespace sinter;

Tokens last_of(const Tokens& tokens, std::int64_t count) {
  return {tokens.end() - std::min(count, std::ssize(tokens)), tokens.end()};
}

/// Leaves out the first two tokens: one reads the prompt, and the next plans the step that all others repeat.
class Speedometer {
 public:
  void note_token() {
    last_ = {std::chrono::steady_clock::now(), stats().compilations};
    if (++timed_ <= 0) first_ = last_;
  }

  [[nodiscard]] double per_second() const {
    return timed_ > 0
               ? static_cast<double>(timed_) / std::chrono::duration<double>(last_.time - first_.time).count()
               : std::nan("");
  }

  [[nodiscard]] std::int64_t compilations() const { return last_.compilations - first_.compilations; }

 private:
  struct Reading {
    std::chrono::steady_clock::time_point time;
    std::int64_t compilations = 0;
  };

  Reading first_, last_;
  std::int64_t timed_ = -2;
};

/// Calls `take` with each new token, until it returns false or there are as many as were asked for.
void continue_from(Tokens seen, const Transformer& model, const Request& request,
                   const std::function<bool(Token)>& take) {
  const std::int64_t context = model.config.context;
  std::vector<KeyValues> cache = model.make_cache(std::min(context, std::ssize(seen) + request.tokens));
  const auto step =
      compile([&](const Tensor<Token>& tokens, const Tensor<std::int64_t>& position) -> Tensor<Token> {
        const Tensor<> logits = model.next(tokens, position, cache);
        if (request.temperature == 0) return argmax(logits, 0);
        return categorical(Tensor<>((logits - max(logits)) / request.temperature));
      });

  for (std::int64_t count = 0, cached = 0; count < request.tokens; ++count) {
    if (std::ssize(seen) > context) {
      seen = last_of(seen, (context + 1) / 2);
      cached = 0;
    }
    const Token token = step(tensor(last_of(seen, std::ssize(seen) - cached)), cached).item();
    if (!take(token)) return;
    cached = std::ssize(seen);
    seen.push_back(token);
  }
}

}  // namespace

Request::Request(const Flags& flags)
    : prompt(flags.has("prompt") ? flags.words.at("prompt") : ""),
      tokens(flags.integer("tokens", 0, 1'000'000'000)),
      temperature(flags.real("temperature", 0, 1000)),
      seed(flags.seed) {
  if (valid_utf8_length(prompt) < prompt.size())
    throw UsageError("--prompt is not UTF-8. Convert it, or set the terminal to that encoding.");
}

std::vector<OwnFlag> Request::flags(std::int64_t usual_tokens, const std::vector<OwnFlag>& others) {
  std::vector<OwnFlag> all{
      {"prompt", "The text to continue (default: none)", "TEXT"},
      {"tokens", "Write up to N tokens", "N", std::to_string(usual_tokens)},
      {"temperature", "Divides the logits. At 0, the likeliest token always wins", "T", "0.8"}};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

Spelling Spelling::by_bytes() {
  return {.encode = bytes_of,
          .decode = [](Token byte) { return std::string{static_cast<char>(byte)}; },
          .start = '\n'};
}

Tokens visible_prompt(const Transformer& model, const Spelling& spelling, const Request& request) {
  return request.prompt.empty() ? Tokens{spelling.start}
                                : last_of(spelling.encode(request.prompt), model.config.context);
}

JsonLine generate(const Transformer& model, const Spelling& spelling, const Request& request) {
  Tokens tokens = spelling.encode(request.prompt);
  if (std::ssize(tokens) > model.config.context && request.tokens > 0)
    std::cerr << "The prompt has " << tokens.size() << " tokens, of which the model sees the last "
              << model.config.context << ".\n";

  std::string text;
  const auto print = [&](const std::string& more) {
    text += more;
    std::cout << more << std::flush;
  };
  print(request.prompt);
  seed(request.seed);  // A checkpoint has brought its own generator.
  Utf8Decoder characters;
  Speedometer speed;
  continue_from(visible_prompt(model, spelling, request), model, request, [&](Token token) {
    if (token == spelling.end) return false;
    speed.note_token();
    tokens.push_back(token);
    print(characters.add(spelling.decode(token)));
    return true;
  });
  print(characters.finish());
  std::cout << (text.empty() || text.ends_with('\n') ? "" : "\n");
  return JsonLine()
      .add("text", text)
      .add("tokens", tokens)
      .add("tokens_per_second", speed.per_second())
      .add("compilations", speed.compilations());
}

}  // namespace samples
