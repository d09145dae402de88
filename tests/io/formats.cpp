// .npy, .npz and safetensors files as NumPy and PyTorch write them (see make_fixtures.py), and as Sinter
// does.
#include <sinter/creation.hpp>
#include <sinter/io.hpp>
#include <sinter/views.hpp>

#include <zlib.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>

#include "crafted.hpp"
#include "scratch.hpp"

using namespace sinter;
using namespace testing;
using namespace std::string_literals;

namespace {

using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;

const fs::path fixtures = FIXTURES;

void check_tensor(const Tensor<>& x, const Shape& shape, const Floats& elements) {
  CHECK(x.shape() == shape);
  CHECK(x.to_vector() == elements);
}

template <class T, class File>
std::string refusal_to_get(const File& file, const std::string& name) {
  return message_of<IoError>([&] { std::ignore = file.template get<T>(name); });
}

std::string refusal_as_npy(const std::string& bytes) {
  const Scratch scratch;
  write_file(scratch / "file", bytes);
  return message_of<IoError>([&] { std::ignore = load_npy(scratch / "file"); });
}

std::string refusal_as_npz(const std::string& bytes) {
  const Scratch scratch;
  write_file(scratch / "file", bytes);
  return message_of<IoError>([&] { std::ignore = load_npz(scratch / "file").get("déjà/日本"); });
}

std::string npy(const std::string& dict, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + bytes_of({static_cast<std::uint16_t>(dict.size())}) + dict + data;
}

std::string floats_shaped(const std::string& shape, const std::string& data = "") {
  return npy("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + '}', data);
}

template <class T, class File>
void check_integers(const File& file, const std::string& name) {
  using Limits = std::numeric_limits<T>;
  CHECK(file.dtype(name) == name);
  CHECK(file.template get<double>(name).to_vector() ==
        std::vector<double>{static_cast<double>(Limits::min()), 1, static_cast<double>(Limits::max())});
  if constexpr (!std::is_same_v<T, std::uint64_t>)
    CHECK(file.template get<std::int64_t>(name).to_vector() == Longs{Limits::min(), 1, Limits::max()});
}

template <class File>
void check_every_type(const File& file) {
  check_integers<std::uint8_t>(file, "uint8");
  check_integers<std::int8_t>(file, "int8");
  check_integers<std::uint16_t>(file, "uint16");
  check_integers<std::int16_t>(file, "int16");
  check_integers<std::uint32_t>(file, "uint32");
  check_integers<std::int32_t>(file, "int32");
  check_integers<std::uint64_t>(file, "uint64");
  check_integers<std::int64_t>(file, "int64");
  constexpr float infinity = std::numeric_limits<float>::infinity();
  check_tensor(file.get("bool"), {2}, {1, 0});
  check_tensor(file.get("float64"), {2}, {0.1F, infinity});
  check_tensor(file.get("déjà/日本"), {2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(file.shape("déjà/日本") == Shape{2, 3});

  Floats halves = file.get("float16").to_vector();
  CHECK(std::isnan(halves.at(6)));
  CHECK(std::signbit(halves[5]));
  halves.pop_back();
  CHECK(halves == Floats{-2.5, 65504, 0x1p-24, 0x1p-14, -infinity, 0});

  check_mentions(refusal_to_get<std::int64_t>(file, "float16"),
                 {"\"float16\" as float16", "never read as int64"});
  check_mentions(refusal_to_get<bool>(file, "float64"), {"never read as bool"});
  check_mentions(refusal_to_get<std::int64_t>(file, "uint64"), {"18446744073709551615", "not fit in int64"});
  check_mentions(refusal_to_get<std::int32_t>(file, "uint32"), {"4294967295", "not fit in int32"});
  check_mentions(refusal_to_get<std::uint8_t>(file, "int8"), {"-128 in \"int8\""});
  check_mentions(refusal_to_get<bool>(file, "uint8"), {"255", "not fit in bool"});
  check_mentions(refusal_to_get<float>(file, "absent"), {"no tensor \"absent\""});
}

/// As check_written.py expects them.
NamedTensors awkward_tensors() {
  const Tensor<> m = tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  return {{"transposed", transpose(m)},
          {"broadcast", broadcast_to(tensor<float>({1, 2, 3}), {2, 3})},
          {"déjà", m},
          {"tied", m},
          {"scalar", full({}, 0.1)},
          {"vector", tensor<std::int64_t>({1, -2, 1LL << 62})},
          {"empty", zeros<std::int32_t>({0, 3})},
          {"mask", tensor<bool>({true, false, true})},
          {"byte", tensor<std::uint8_t>({255})}};
}

template <class File>
void check_awkward(const File& file) {
  CHECK(file.names().size() == 9);
  check_tensor(file.get("transposed"), {3, 2}, {1, 4, 2, 5, 3, 6});
  check_tensor(file.get("broadcast"), {2, 3}, {1, 2, 3, 1, 2, 3});
  check_tensor(file.get("déjà"), {2, 3}, {1, 2, 3, 4, 5, 6});
  check_tensor(file.get("tied"), {2, 3}, {1, 2, 3, 4, 5, 6});
  check_tensor(file.get("scalar"), {}, {0.1F});
  check_tensor(file.get("empty"), {0, 3}, {});
  CHECK(file.template get<std::int64_t>("vector").to_vector() == Longs{1, -2, 1LL << 62});
  CHECK(file.dtype("mask") == "bool");
}

}  // namespace

TEST_CASE("a .npy file is read in either order, either byte order and any version") {
  for (const char* name : {"plain.npy", "fortran.npy", "big_endian.npy", "version2.npy", "version3.npy"})
    check_tensor(load_npy(fixtures / name), {2, 3}, {1, 2, 3, 4, 5, 6});
  check_tensor(load_npy(fixtures / "scalar.npy"), {}, {7});
  check_tensor(load_npy(fixtures / "empty.npy"), {0, 3}, {});
  CHECK(load_npy<double>(fixtures / "vector.npy", Device::reference()).device() == Device::reference());

  const Scratch scratch;
  const std::string data = bytes_of<float>({1, 2});
  for (const std::string& bytes : {floats_shaped("(1L, 2L)", data),  // Python 2.
                                   npy(R"({ "shape":(1,2,),"fortran_order":True,"descr":"=f4",} )", data),
                                   floats_shaped("(1, 2)", data) + read_file(fixtures / "plain.npy")}) {
    write_file(scratch / "file", bytes);
    check_tensor(load_npy(scratch / "file"), {1, 2}, {1, 2});
  }
}

TEST_CASE("save_npy writes the bytes that NumPy does") {
  const Scratch scratch;
  for (const char* name : {"plain.npy", "scalar.npy", "vector.npy", "empty.npy"}) {
    save_npy(scratch / name, load_npy(fixtures / name));
    CHECK(read_file(scratch / name) == read_file(fixtures / name));
  }
}

TEST_CASE("every stored type converts to the one asked for, or is refused") {
  Longs ramp(24);
  std::iota(ramp.begin(), ramp.end(), 0);
  for (const char* name : {"types.npz", "compressed.npz"}) {
    const Npz file = load_npz(fixtures / name);
    check_every_type(file);
    CHECK(file.get<std::int64_t>("cube").to_vector() == ramp);
  }
  const Safetensors file = load_safetensors(fixtures / "types.safetensors");
  check_every_type(file);
  check_tensor(file.get("bfloat16"), {2}, {-2.5, 0x1p100});
  check_mentions(refusal_to_get<float>(file, "float8"), {"F8_E4M3", "no such type"});

  const Npz refused = load_npz(fixtures / "refused.npz");
  const std::pair<const char*, const char*> arrays[] = {
      {"object", "object array"},   {"structured", "each field"}, {"complex", "complex numbers"},
      {"strings", "holds strings"}, {"dates", "dates or times"},  {"long_double", "\"<f16\""}};
  for (const auto& [name, kind] : arrays) check_mentions(refusal_to_get<float>(refused, name), {name, kind});
}

TEST_CASE("halves are read and written as they are") {
  const Scratch scratch;
  const Safetensors theirs = load_safetensors(fixtures / "types.safetensors");
  const Tensor brain = theirs.get<bfloat16>("bfloat16");
  const Tensor half = load_npz(fixtures / "types.npz").get<float16>("float16");
  save_safetensors(scratch / "halves", {{"bfloat16", brain}, {"float16", half}});
  save_npy(scratch / "half.npy", half);
  const Safetensors ours = load_safetensors(scratch / "halves");
  for (const char* name : {"bfloat16", "float16"}) {
    CHECK(ours.dtype(name) == name);
    CHECK(detail::encode(detail::handle_of(ours.get(name))) ==
          detail::encode(detail::handle_of(theirs.get(name))));
  }
  CHECK(read_file(scratch / "half.npy").find("'<f2'") != std::string::npos);
  CHECK(load_npy<bfloat16>(scratch / "half.npy").to_vector()[1] == 65536);  // From 65504.
  CHECK(std::isinf(theirs.get<float16>("bfloat16").to_vector()[1]));
  check_mentions(message_of<IoError>([&] { save_npy(scratch / "brain.npy", brain); }),
                 {"NumPy has no bfloat16"});
  CHECK_THROWS_AS(save_npz(scratch / "brain.npz", {{"x", brain}}), IoError);
  CHECK(scratch.entries() == 2);
}

TEST_CASE("tensors that are large enough to be mapped come back, unaligned or not") {
  const Scratch scratch;
  const Tensor<> ramp = load_npz(fixtures / "compressed.npz").get("ramp");
  Floats expected(100'000);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<float>(i % 7);
  save_npy(scratch / "npy", ramp);
  save_npz(scratch / "stored", {{"x", ramp}});
  save_npz(scratch / "deflated", std::map<std::string, Tensor<>>{{"x", ramp}}, {.compress = true});
  CHECK(fs::file_size(scratch / "deflated") < 2000);
  write_file(scratch / "odd",
             crafted(R"({"h":{"dtype":"F16","shape":[],"data_offsets":[0,2]},)"
                     R"("x":{"dtype":"F32","shape":[100000],"data_offsets":[2,400002]}}    )",
                     "\0\0"s + read_file(scratch / "npy").substr(128)));
  REQUIRE(fs::file_size(scratch / "odd") % 4 == 2);
  const Safetensors odd = load_safetensors(scratch / "odd");
  for (const Tensor<>& x : {ramp, load_npy(scratch / "npy"), load_npz(scratch / "stored").get("x"),
                            load_npz(scratch / "deflated").get("x"), odd.get("x")})
    CHECK((x.to_vector() == expected));
  CHECK(odd.get<double>("x").to_vector().back() == expected.back());

  fs::resize_file(scratch / "odd", 100'000);
  check_mentions(refusal_to_get<float>(odd, "x"), {"became shorter"});
}

TEST_CASE("child: writes every format" * doctest::skip()) {
  const NamedTensors tensors = awkward_tensors();
  for (const auto& [name, value] : detail::handle_of(tensors).evaluated())
    detail::write_npy(name + ".npy", value);
  save_npz("stored.npz", tensors);
  save_npz("deflated.npz", tensors, {.compress = true});
  save_safetensors("all.safetensors", tensors, {{"clé", "a\nb"}});
  save_npz("none.npz", {});
  save_safetensors("none.safetensors", {});
}

TEST_CASE("views, ties, scalars and empty tensors survive") {
  const Scratch scratch;
  REQUIRE(run_in_new_process("child: writes every format", scratch.path()).status == 0);
  check_awkward(load_npz(scratch / "stored.npz"));
  check_awkward(load_npz(scratch / "deflated.npz"));
  check_awkward(load_safetensors(scratch / "all.safetensors"));
  check_tensor(load_npy(scratch / "transposed.npy"), {3, 2}, {1, 4, 2, 5, 3, 6});
  CHECK(load_safetensors(scratch / "all.safetensors").metadata().at("clé") == "a\nb");
  CHECK(load_npz(scratch / "none.npz").names().empty());
  CHECK(load_safetensors(scratch / "none.safetensors").names().empty());
}

TEST_CASE("names that Python could not read back are refused") {
  const Scratch scratch;
  const fs::path path = scratch / "file";
  const Tensor<> x = ones({1});
  check_mentions(message_of<IoError>([&] { save_npz(path, {{"a", x}, {"a", x}}); }), {"are named \"a\""});
  check_mentions(message_of<IoError>([&] { save_npz(path, {{"caf\xe9", x}}); }), {"not UTF-8"});
  check_mentions(message_of<IoError>([&] { save_npz(path, {{"a\0b"s, x}}); }), {"zero byte"});
  check_mentions(message_of<IoError>([&] { save_safetensors(path, {{"__metadata__", x}}); }), {"Rename"});
  check_mentions(message_of<IoError>([&] { save_safetensors(path, {}, {{"a", "\xff"}}); }), {"not UTF-8"});
  CHECK(scratch.entries() == 0);
}

TEST_CASE("a wrong or lying NumPy file is named for what it is, before any tensor is allocated") {
  const std::int64_t allocations = stats().allocations;
  const std::pair<std::string, const char*> foreign[] = {
      {"", "empty"},
      {"<!DOCTYPE html>", "HTML"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"\x80\x04\x95\x10\0\0"s, "pickle"},
      {"1.0,2.0\n", "text"},
      {"\x89PNG\r\n\x1a\n", "no kind"},
      {read_file(fixtures / "types.safetensors"), "load_safetensors"},
      {read_file(fixtures / "pickled.pt"), "torch.save"}};
  for (const auto& [bytes, kind] : foreign) {
    check_mentions(refusal_as_npy(bytes), {"not a .npy file", kind});
    check_mentions(refusal_as_npz(bytes), {"not a .npz file", kind});
  }

  const std::string plain = read_file(fixtures / "plain.npy"), archive = read_file(fixtures / "types.npz");
  const std::pair<std::string, const char*> arrays[] = {
      {archive, "load_npz"},
      {"\x93NUMPY\4\0\0\0\0\0"s, "version 4.0"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "the limit is"},
      {floats_shaped("(1099511627776,)"), "truncated"},
      {floats_shaped("(4294967296, 4294967296)"), "impossible shape"},
      {floats_shaped("(-1,)"), "impossible shape"},
      {floats_shaped("(99999999999999999999,)"), "malformed"},
      {floats_shaped("(1.5,)"), "malformed"},
      {floats_shaped("(), 'shape': ()", "abcd"), "malformed"},
      {npy("{'descr': '<f4', 'shape': ()}", "abcd"), "malformed"},
      {plain + "\r\n", "2 bytes at its end"}};
  for (const auto& [bytes, complaint] : arrays) check_mentions(refusal_as_npy(bytes), {complaint});
  for (std::size_t length = 6; length < plain.size(); ++length)
    check_mentions(refusal_as_npy(plain.substr(0, length)), {"is truncated"});

  const auto changed = [&](std::size_t at, char byte) {
    return std::string(archive).replace(at, 1, 1, byte);
  };
  const std::size_t record =
      archive.rfind("PK\1\2");  // Of the last array, whose data ends at the first record.
  const std::pair<std::string, const char*> archives[] = {
      {plain, "load_npy"},
      {archive.substr(0, archive.size() - 1), "is truncated"},
      {changed(archive.find("PK\1\2") - 1, 'x'), "checksum"},
      {changed(record + 8, 1), "encrypted"},
      {changed(record + 10, 12), "NumPy never uses"},
      {changed(record + 27, 0x7f), "malformed"}};
  for (const auto& [bytes, complaint] : archives) check_mentions(refusal_as_npz(bytes), {complaint});
  CHECK(stats().allocations == allocations);
}

TEST_CASE("zlib is declared as in its header") {
  using Zlib = detail::Zlib;
  CHECK(sizeof(Zlib::Stream) == sizeof(z_stream));
  CHECK(offsetof(Zlib::Stream, avail_in) == offsetof(z_stream, avail_in));
  CHECK(offsetof(Zlib::Stream, next_out) == offsetof(z_stream, next_out));
  CHECK(offsetof(Zlib::Stream, avail_out) == offsetof(z_stream, avail_out));
  CHECK(std::array{Zlib::ok, Zlib::stream_end, Zlib::no_flush, Zlib::finish, Zlib::default_level,
                   Zlib::deflated, Zlib::default_strategy} == std::array{Z_OK, Z_STREAM_END, Z_NO_FLUSH,
                                                                         Z_FINISH, Z_DEFAULT_COMPRESSION,
                                                                         Z_DEFLATED, Z_DEFAULT_STRATEGY});
}
