#include "tokenizer.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <queue>
#include <sstream>
#include <vector>

#include "common/stream.hpp"
#include "json_file.hpp"
#include "words.hpp"

namespace samples {
namespace {

/// The files spell each byte as a visible character: itself in Latin-1, or else the next one from U+0100.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  for (unsigned byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const unsigned code = is_visible ? byte : spare++;
    spellings[byte] = code < 0x80 ? std::string{static_cast<char>(code)}
                                  : std::string{static_cast<char>(0xC0U | code >> 6U),
                                                static_cast<char>(0x80U | (code & 0x3FU))};
  }
  return spellings;
}

/// Anything that is not spelt that way stands for itself.
std::string bytes_spelt(const std::string& spelling, const std::unordered_map<std::string, char>& alphabet) {
  std::string bytes;
  for (std::size_t i = 0, length = 0; i < spelling.size(); i += length) {
    length = static_cast<unsigned char>(spelling[i]) < 0x80 ? 1 : 2;
    const auto found = alphabet.find(spelling.substr(i, length));
    if (found == alphabet.end()) return spelling;
    bytes += found->second;
  }
  return bytes;
}

}  // namespace

Tokenizer::Tokenizer(const ModelFolder& folder) {
  if (folder.has("tokenizer_config.json"))
    JsonFile(folder.file("tokenizer_config.json")).require("add_prefix_space", {false});
  if (folder.has("tokenizer.json") || !folder.has("vocab.json")) {
    read_whole(JsonFile(folder.file("tokenizer.json")));
  } else {
    read_parts(folder);
  }
}

void Tokenizer::read_whole(const JsonFile& file) {
  file.require("model/type", {"BPE"});
  file.require("normalizer", {nullptr});
  file.require("pre_tokenizer/type", {"ByteLevel"});
  file.require("pre_tokenizer/add_prefix_space", {false});
  file.require("pre_tokenizer/use_regex", {true});
  read_vocabulary(file, "model/vocab");
  if (!file["model/merges"].is_array()) file.refuse("model/merges", "a list");
  try {
    for (const nlohmann::json& merge : file["model/merges"]) {
      const std::string pair = merge.is_array()
                                   ? merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>()
                                   : merge.get<std::string>();
      if (!add_merge(pair)) file.damaged("the merge " + merge.dump() + " is not in its vocabulary");
    }
    for (std::size_t i = 0; i < file["added_tokens"].size(); ++i) {
      const std::string entry = "added_tokens/" + std::to_string(i);
      for (const char* option : {"/lstrip", "/rstrip", "/single_word"}) file.require(entry + option, {false});
      add_special(file[entry + "/content"], file[entry + "/id"]);
    }
  } catch (const nlohmann::json::exception&) {
    file.damaged("a merge or an added token has the wrong form");
  }
}

void Tokenizer::read_parts(const ModelFolder& folder) {
  read_vocabulary(JsonFile(folder.file("vocab.json")), "");
  const std::filesystem::path merges = folder.file("merges.txt");
  std::istringstream lines(read_utf8(merges));
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    line.erase(line.find_last_not_of(" \t") + 1);
    if (line.empty() || line.starts_with("#version") || add_merge(line)) continue;
    throw DataError(sinter::ir::text(
        merges, ", line ", number,
        ": these are not two tokens that make a third of vocab.json. Take both files from the same model."));
  }
  if (merges_.empty()) throw DataError(sinter::ir::text(merges, " is empty. Download it again."));

  constexpr const char* end_of_text = "<|endoftext|>";
  if (by_spelling_.contains(end_of_text)) add_special(end_of_text, by_spelling_.at(end_of_text));
  if (!folder.has("added_tokens.json")) return;
  const JsonFile added(folder.file("added_tokens.json"));
  for (const auto& [text, token] : added.root().items()) {
    if (!token.is_number_unsigned()) added.damaged("an added token has no number");
    add_special(text, token);
  }
}

void Tokenizer::read_vocabulary(const JsonFile& file, const std::string& name) {
  const std::array<std::string, 256> spellings = byte_spellings();
  std::unordered_map<std::string, char> alphabet;
  for (std::size_t byte = 0; byte < spellings.size(); ++byte)
    alphabet[spellings[byte]] = static_cast<char>(byte);

  for (const auto& [spelling, token] : (name.empty() ? file.root() : file[name]).items()) {
    if (!token.is_number_unsigned()) file.damaged("a token of its vocabulary has no number");
    by_spelling_[spelling] = token;
    bytes_[token] = bytes_spelt(spelling, alphabet);
  }
  for (const std::string& spelling : spellings) {
    if (!by_spelling_.contains(spelling)) file.damaged("its vocabulary lacks the byte \"" + spelling + '"');
    single_bytes_.push_back(by_spelling_.at(spelling));
  }
}

bool Tokenizer::add_merge(std::string_view pair) {
  const std::size_t space = pair.find(' ');
  if (space == std::string_view::npos) return false;
  const std::string left(pair.substr(0, space)), right(pair.substr(space + 1));
  const auto first = by_spelling_.find(left), second = by_spelling_.find(right),
             both = by_spelling_.find(left + right);
  if (first == by_spelling_.end() || second == by_spelling_.end() || both == by_spelling_.end()) return false;
  merges_.try_emplace({first->second, second->second}, Merge{merges_.size(), both->second});
  return true;
}

void Tokenizer::add_special(const std::string& text, Token token) {
  if (!text.empty()) specials_[text] = token;
  bytes_[token] = text;
}

Tokens Tokenizer::encode(std::string_view text) const {
  Tokens tokens;
  const auto encode_plain = [&](std::string_view plain) {
    for (const std::string_view word : split_into_words(plain)) encode_word(word, tokens);
  };
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    // Backwards, the longest of those that start here comes first.
    for (auto special = specials_.rbegin(); special != specials_.rend() && done <= at; ++special) {
      if (!text.substr(at).starts_with(special->first)) continue;
      encode_plain(text.substr(done, at - done));
      tokens.push_back(special->second);
      done = at + special->first.size();
    }
  }
  encode_plain(text.substr(done));
  return tokens;
}

/// Joins the neighbours whose merge ranks first, the leftmost in a tie, until none can be joined. The queue
/// keeps that quick in a text with no spaces, which is one long word.
void Tokenizer::encode_word(std::string_view word, Tokens& tokens) const {
  constexpr Token gone = -1;
  struct Part {
    Token token;
    std::size_t previous, next;  // Past the end if there is none.
  };
  std::vector<Part> parts(word.size());
  for (std::size_t i = 0; i < word.size(); ++i)
    parts[i] = {single_bytes_[static_cast<unsigned char>(word[i])], i - 1, i + 1};

  const auto merge_at = [&](std::size_t i) -> const Merge* {
    if (i >= parts.size() || parts[i].next >= parts.size()) return nullptr;
    const auto found = merges_.find({parts[i].token, parts[parts[i].next].token});
    return found == merges_.end() ? nullptr : &found->second;
  };
  using RankAndPlace = std::pair<std::size_t, std::size_t>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
  const auto offer = [&](std::size_t i) {
    if (const Merge* merge = merge_at(i)) queue.emplace(merge->rank, i);
  };
  for (std::size_t i = 0; i < parts.size(); ++i) offer(i);

  while (!queue.empty()) {
    const auto [rank, i] = queue.top();
    queue.pop();
    const Merge* merge = merge_at(i);
    if (merge == nullptr || merge->rank != rank) continue;  // One of the two has been joined with another.
    Part& right = parts[parts[i].next];
    right.token = gone;
    parts[i] = {merge->result, parts[i].previous, right.next};
    if (right.next < parts.size()) parts[right.next].previous = i;
    offer(parts[i].previous);
    offer(i);
  }
  for (std::size_t i = 0; i < parts.size(); i = parts[i].next) tokens.push_back(parts[i].token);
}

std::string Tokenizer::decode(Token token) const {
  const auto found = bytes_.find(token);
  return found == bytes_.end() ? "" : found->second;
}

}  // namespace samples
