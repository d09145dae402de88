// Reading safetensors files that others wrote, sound or not.
#include <sinter/io/safetensors.hpp>

#include <sys/stat.h>

#include "crafted.hpp"
#include "scratch.hpp"

using namespace sinter;
using namespace testing;
using namespace std::string_literals;

namespace {

/// The byte before the others leaves them all unaligned.
std::string every_type() {
  return crafted(R"({"__metadata__":{"format":"pt"},
      "byte":{"dtype":"U8","shape":[],"data_offsets":[0,1]},
      "matrix":{"dtype":"F32","shape":[2,2],"data_offsets":[1,17]},
      "empty":{"dtype":"F32","shape":[0,3],"data_offsets":[17,17]},
      "d\u00e9j\u00e0":{"dtype":"F64","shape":[1],"data_offsets":[17,25]},
      "long":{"dtype":"I64","shape":[1],"data_offsets":[25,33]},
      "int":{"dtype":"I32","shape":[1],"data_offsets":[33,37]},
      "half":{"dtype":"F16","shape":[1],"data_offsets":[37,39]},
      "mask":{"dtype":"BOOL","shape":[3],"data_offsets":[39,42]}})",
                 "\xfe" + bytes_of<float>({1, 2, 3, 4}) + bytes_of({0.1}) +
                     bytes_of<std::int64_t>({-(1LL << 60) - 1}) + bytes_of<std::int32_t>({-7}) +
                     "\0\x3c\1\0\xff"s);
}

std::string refusal_of(const fs::path& path) {
  return message_of<IoError>([&] { load_safetensors(path); });
}

std::string refusal_of_bytes(const std::string& bytes) {
  const Scratch scratch;
  write_file(scratch / "file", bytes);
  return refusal_of(scratch / "file");
}

std::string one_tensor(const std::string& shape, const std::string& offsets, std::size_t bytes) {
  return crafted(R"({"w":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}",
                 std::string(bytes, '\0'));
}

}  // namespace

TEST_CASE("every element type is read, unaligned, scalar or empty") {
  const Scratch scratch;
  write_file(scratch / "file", every_type());
  const auto file = load_safetensors(scratch / "file");

  CHECK(file.names() ==
        std::vector<std::string>{"byte", "déjà", "empty", "half", "int", "long", "mask", "matrix"});
  CHECK(file.metadata() == std::map<std::string, std::string>{{"format", "pt"}});
  CHECK(file.contains("half"));
  CHECK(file.shape("half") == Shape{1});
  CHECK(file.get<std::uint8_t>("byte").shape() == Shape{});
  CHECK(file.get<std::uint8_t>("byte").item() == 254);
  CHECK(file.get("matrix").shape() == Shape{2, 2});
  CHECK(file.get("matrix").to_vector() == std::vector<float>{1, 2, 3, 4});
  CHECK(file.get("empty").shape() == Shape{0, 3});
  CHECK(file.get<double>("déjà").item() == 0.1);
  CHECK(file.get<std::int64_t>("long").item() == -(1LL << 60) - 1);
  CHECK(file.get<std::int32_t>("int").item() == -7);
  CHECK(file.get("matrix").device() == default_device());
  CHECK(file.get("matrix", Device::reference()).device() == Device::reference());

  std::string mask(3, '?');
  runtime::download(detail::handle_of(file.get<bool>("mask")), mask.data());
  CHECK(mask == "\1\0\1"s);
}

TEST_CASE("what the format allows in a header is accepted") {
  const Scratch scratch;
  for (const std::string& header :
       {"{}"s, " {}\n"s, R"({"__metadata__":null})"s, R"({"__metadata__":{}})"s,
        "{}" + std::string(0x280 - 2, ' ')}) {  // This length starts as a pickle does.
    write_file(scratch / "file", crafted(header));
    CHECK(load_safetensors(scratch / "file").names().empty());
  }
}

TEST_CASE("a foreign file is named for what it is") {
  const std::pair<std::string, const char*> files[] = {
      {"", "empty"},
      {"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML"},
      {"\xef\xbb\xbf\r\n<html>  {", "HTML"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"},
      {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", "pickle"},
      {"cnumpy.core.multiarray\n_reconstruct\np0\n", "pickle"},
      {"(dp0\nS'data'\np1\n", "pickle"},
      {"PK\3\4\0\0\x08\x08\0\0\0\0"s, "torch.save"},
      {"\x93NUMPY\1\0v\0{'descr': '<f4'"s, "NumPy"},
      {"\x1f\x8b\x08\0\0\0\0\0\0\3"s, "gunzip"},
      {"GGUF\3\0\0\0\1\0"s, "GGUF"},
      {"\x89HDF\r\n\x1a\n\0\0"s, "HDF5"},
      {R"({"meta":{"total_size":1}})", "JSON"},
      {"Entry not found", "text"},
      {std::string(4096, '\0'), "blank"},
      {"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"s, "not a safetensors file"},
  };
  for (const auto& [bytes, kind] : files) check_mentions(refusal_of_bytes(bytes), {kind});

  const Scratch scratch;
  check_mentions(refusal_of(scratch.path()), {"is a directory"});
  check_mentions(refusal_of(scratch / "absent"), {"absent", "No such file"});
  REQUIRE(::mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  check_mentions(refusal_of(scratch / "pipe"), {"is a pipe"});
}

TEST_CASE("a file cut at any length is truncated") {
  const std::string whole = every_type();
  for (std::size_t length = 2; length < whole.size(); ++length)
    check_mentions(refusal_of_bytes(whole.substr(0, length)), {"is truncated"});
}

TEST_CASE("a header that lies is refused before any tensor is allocated") {
  const std::string empty = R"({"dtype":"U8","shape":[0],"data_offsets":[0,0]})";
  const std::string byte = R"({"dtype":"U8","shape":[1],"data_offsets":[0,1]})";
  std::string long_shape = "[1";
  for (int i = 0; i < 1000; ++i) long_shape += ",1";

  const std::pair<std::string, const char*> files[] = {
      {bytes_of({~std::uint64_t{0}}) + "{}", "the limit is 100000000"},
      {bytes_of<std::uint64_t>({99'999'999}) + "{}", "truncated"},
      {one_tensor("[1099511627776]", "[0,4398046511104]", 4), "truncated"},
      {one_tensor("[4294967296,4294967296]", "[0,0]", 0), "impossible shape"},
      {one_tensor("[3]", "[0,8]", 8), "has 8 bytes, but float32 (3,) needs 12"},
      {one_tensor("[1]", "[4,8]", 8), "gap"},
      {one_tensor("[1]", "[0,4]", 6), "2 bytes at its end"},
      {one_tensor("[-1]", "[0,4]", 4), "malformed"},
      {one_tensor("[1.0]", "[0,4]", 4), "malformed"},
      {one_tensor("[1]", "[4,0]", 4), "malformed"},
      {one_tensor("[1]", "[0]", 4), "malformed"},
      {one_tensor("[1]", "[0,18446744073709551615]", 4), "malformed"},
      {one_tensor(long_shape + ']', "[0,4]", 4), "malformed"},
      {one_tensor(std::string(100'000, '['), "[0,4]", 4), "malformed"},
      {crafted(R"({"w":7})"), "malformed"},
      {crafted(R"({"w":[]})"), "malformed"},
      {crafted(R"({"w":{}})"), "malformed"},
      {crafted(R"({"a":)" + byte + R"(,"b":)" + byte + '}', "x"), "\"b\" overlaps"},
      {crafted(R"({"a":)" + empty + R"(,"a":)" + empty + '}'), "lists \"a\" twice"},
      {crafted(R"({"__metadata__":{"step":1}})"), "\"step\" is not a string"},
      {crafted(R"({"w":)"), "not valid JSON"},
      {crafted("{\"\xff\":{}}"), "not valid JSON"},
  };
  const std::int64_t allocations = stats().allocations;
  for (const auto& [bytes, complaint] : files) check_mentions(refusal_of_bytes(bytes), {complaint});
  CHECK(stats().allocations == allocations);
}

TEST_CASE("an open file survives being replaced, and notices being cut") {
  const Scratch scratch;
  write_file(scratch / "file", every_type());
  const auto file = load_safetensors(scratch / "file");
  fs::rename(scratch / "file", scratch / "old");
  write_file(scratch / "file", "other");
  CHECK(file.get<std::int32_t>("int").item() == -7);

  fs::resize_file(scratch / "old", 10);
  check_mentions(message_of<IoError>([&] { std::ignore = file.get("matrix"); }), {"became shorter"});
}
