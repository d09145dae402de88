#include "corpus.hpp"

#include <sinter/creation.hpp>

#include <algorithm>
#include <cstddef>
#include <system_error>

#include "common/flags.hpp"
#include "common/stream.hpp"
#include "utf8.hpp"

namespace samples {

std::string read_utf8(const std::filesystem::path& file) {
  Stream stream(file);
  const std::string stored = stream.read_all();
  std::string text;
  text.reserve(stored.size());
  for (std::size_t i = stored.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < stored.size(); ++i) {
    if (stored[i] != '\r' || stored[i + 1] != '\n') text += stored[i] == '\r' ? '\n' : stored[i];
  }
  // UTF-16 with no byte order mark differs from UTF-8 only by its NULs.
  const std::string_view good =
      std::string_view(text).substr(0, std::min(valid_utf8_length(text), text.find('\0')));
  if (good.size() < text.size())
    stream.fail("is not UTF-8 text, in line ", 1 + std::count(good.begin(), good.end(), '\n'),
                ". Save it as UTF-8");
  return text;
}

std::string read_corpus(const std::filesystem::path& given) {
  const std::string remedy =
      "Name any text with --data, or download\n"
      "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt.";
  if (given.empty()) throw UsageError("--data is needed. " + remedy);
  std::error_code absent;
  if (!std::filesystem::is_directory(given, absent)) return read_utf8(given);
  for (const char* folder : {"", "shakespeare", "tinyshakespeare"}) {
    for (const char* name : {"input.txt", "input.txt.gz"}) {
      if (std::filesystem::exists(given / folder / name, absent)) return read_utf8(given / folder / name);
    }
  }
  throw DataError(sinter::ir::text(given, " has no input.txt, plain or gzipped. ", remedy));
}

Tokens bytes_of(std::string_view text) {
  Tokens tokens(text.size());
  std::transform(text.begin(), text.end(), tokens.begin(), [](unsigned char byte) { return byte; });
  return tokens;
}

sinter::Tensor<Token> cut_into_windows(std::span<const Token> tokens, std::int64_t context,
                                       std::int64_t fewest, const std::string& what) {
  const std::int64_t rows = (std::ssize(tokens) - 1) / context;
  if (rows < fewest) {
    throw DataError(sinter::ir::text(what, " has ", tokens.size(), " tokens, and needs at least ",
                                     fewest * context + 1, ". Give more text, or lower --context",
                                     fewest > 1 ? " or --batch." : "."));
  }
  Tokens windows;
  windows.reserve(static_cast<std::size_t>(rows * (context + 1)));
  for (std::int64_t row = 0; row < rows; ++row)
    windows.insert(windows.end(), tokens.begin() + row * context, tokens.begin() + (row + 1) * context + 1);
  return sinter::tensor(windows, {rows, context + 1});
}

}  // namespace samples
