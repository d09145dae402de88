// The tokenizer, text and images, against what tokenizers, Python and timm make of them.
#include <algorithm>
#include <cstdlib>

#include "common/stream.hpp"
#include "models/tokenizer.hpp"
#include "models/utf8.hpp"
#include "models/words.hpp"
#include "tiny_models.hpp"

using namespace testing;
using namespace samples;

namespace {

Tokenizer tokenizer_in(const Scratch& folder) {
  Flags flags;
  flags.words["model"] = folder.path();
  return Tokenizer(ModelFolder(flags, "example"));
}

void check_samples(const Tokenizer& tokenizer) {
  for (const nlohmann::json& sample : expected("gpt2").at("samples")) {
    const std::string text = sample.at("text");
    INFO(text);
    CHECK(nlohmann::json(split_into_words(text)) == sample.at("words"));
    CHECK(nlohmann::json(tokenizer.encode(text)) == sample.at("tokens"));
    std::string decoded;
    for (const Token token : sample.at("tokens")) decoded += tokenizer.decode(token);
    CHECK(decoded == text);
  }
}

}  // namespace

TEST_SUITE_BEGIN("readers");

TEST_CASE("the tokenizer matches Hugging Face's, from each form of its files") {
  const Scratch folder;
  nlohmann::json whole = expected("gpt2").at("tokenizer"), added;
  write_file(folder / "tokenizer.json", whole.dump());
  check_samples(tokenizer_in(folder));

  std::string merges = "\xEF\xBB\xBF#version: 0.2\r\n";
  for (nlohmann::json& merge : whole["model"]["merges"]) {
    merge = merge[0].get<std::string>() + ' ' + merge[1].get<std::string>();
    merges += merge.get<std::string>() + "\r\n";
  }
  write_file(folder / "tokenizer.json", whole.dump());
  check_samples(tokenizer_in(folder));

  fs::remove(folder / "tokenizer.json");
  for (const nlohmann::json& token : whole["added_tokens"]) {
    const std::string content = token.at("content");
    (content == "<|endoftext|>" ? whole["model"]["vocab"] : added)[content] = token.at("id");
  }
  write_file(folder / "vocab.json", whole["model"]["vocab"].dump());
  write_file(folder / "added_tokens.json", added.dump());
  write_file(folder / "merges.txt", merges);
  check_samples(tokenizer_in(folder));
  CHECK(tokenizer_in(folder).decode(303).empty());

  write_file(folder / "merges.txt", "#version\nq q\n");
  check_mentions(message_of<DataError>([&] { tokenizer_in(folder); }), {"merges.txt", "line 2"});
}

TEST_CASE("a character that comes in pieces is printed whole, and other bytes as Python replaces them") {
  Utf8Decoder decoder;
  CHECK(decoder.add("a\xF0\x9F") == "a");
  CHECK(decoder.add("\x98").empty());
  CHECK(decoder.add("\xBA!") == "\U0001F63A!");
  CHECK(decoder.add("\xE2\x82 \xC0\xAF \xED\xA0\x80 \xF4\x90 \xE0\x80 \xE2") ==
        "\uFFFD \uFFFD\uFFFD \uFFFD\uFFFD\uFFFD \uFFFD\uFFFD \uFFFD\uFFFD ");
  CHECK(decoder.finish() == "\uFFFD");
  CHECK(decoder.finish().empty());
}

TEST_CASE("text is read as Python reads it, and must be UTF-8") {
  const Scratch folder;
  write_file(folder / "input.txt", "\xEF\xBB\xBFone\r\ntwo\rthree\n\r");
  CHECK(read_corpus(folder.path()) == "one\ntwo\nthree\n\n");
  write_file(folder / "input.txt", "one\ncaf\xE9 au lait");
  check_mentions(message_of<DataError>([&] { read_corpus(folder / "input.txt"); }), {"line 2", "UTF-8"});
}

TEST_CASE("scaling and cropping give timm's very pixels") {
  for (const nlohmann::json& crop : expected("crops").at("cases")) {
    INFO(crop.dump());
    const Filter filter = crop.at("filter") == "bicubic" ? Filter::bicubic : Filter::bilinear;
    std::int64_t checksum = 0, place = 0;
    for (const int pixel :
         scale_and_crop(picture(crop.at("height"), crop.at("width")), 35, 32, filter).pixels)
      checksum += ++place * pixel;
    CHECK(checksum == crop.at("checksum"));
  }
}

TEST_CASE("images may be grey or transparent, PNG or JPEG, but not damaged") {
  using Pixels = std::vector<std::uint8_t>;
  const Scratch folder;
  const auto read = [&](const std::string& bytes) {
    write_file(folder / "image", bytes);
    return read_image(folder / "image").pixels;
  };
  CHECK(read(encoded({1, 2, {7, 9}})) == Pixels{7, 7, 7, 9, 9, 9});
  CHECK(read(encoded({1, 2, {7, 0, 9, 128}})) == Pixels{7, 7, 7, 9, 9, 9});
  CHECK(read(encoded({1, 2, {1, 2, 3, 0, 4, 5, 6, 128}})) == Pixels{1, 2, 3, 4, 5, 6});
  const Image image = picture(20, 30);
  const std::string jpeg = encoded(image, Format::jpeg);
  const Pixels lossy = read(jpeg);
  CHECK(std::equal(lossy.begin(), lossy.end(), image.pixels.begin(), image.pixels.end(),
                   [](int a, int b) { return std::abs(a - b) <= 4; }));

  for (const std::string& whole : {jpeg, encoded(image)})
    check_mentions(message_of<DataError>([&] { read(whole.substr(0, whole.size() / 2)); }), {"is damaged"});
  check_mentions(message_of<DataError>([&] { read("RIFF....WEBP"); }), {"neither a PNG nor a JPEG"});
}

TEST_SUITE_END();
