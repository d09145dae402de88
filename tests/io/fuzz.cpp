// Sound files with seeded damage. Each must be read or refused with an IoError, and stay within bounds.
// FUZZ_TRIALS=200000 runs longer, which is worth doing under -fsanitize=address,undefined.
#include <sinter/io/npy.hpp>
#include <sinter/io/npz.hpp>
#include <sinter/io/safetensors.hpp>

#include <random>

#include "scratch.hpp"

using namespace sinter;
using namespace testing;
using namespace std::string_view_literals;

namespace {

void mutate(std::string& bytes, std::mt19937& random) {
  // What the parsers look for, and numbers at the edges of their types.
  static constexpr std::string_view tokens[] = {"0",
                                                "9",
                                                "-1",
                                                "4294967296",
                                                "9223372036854775807",
                                                ",",
                                                "(",
                                                ")",
                                                "[",
                                                "]",
                                                "{",
                                                "}",
                                                "'",
                                                "\"",
                                                "True ",
                                                ">",
                                                "f2",
                                                "u8",
                                                "\0"sv,
                                                "\1",
                                                "\x08",
                                                "\xff\xff",
                                                "\xff\xff\xff\xff",
                                                "\xff\xff\xff\xff\xff\xff\xff\x7f",
                                                "PK\5\6",
                                                "PK\6\7"};
  const std::string_view token = tokens[random() % std::size(tokens)];
  const std::size_t at = random() % (bytes.size() + 1), from = random() % (bytes.size() + 1),
                    count = random() % 32;
  switch (random() % 12) {
    case 0:
      bytes.resize(at);
      break;
    case 1:
      bytes.erase(at, count);
      break;
    case 2:
      bytes.insert(at, token);
      break;
    case 3:
      bytes.replace(at, count, bytes.substr(from, count));
      break;
    case 4:
    case 5:
    case 6:
      bytes.replace(at, 1, 1, static_cast<char>(random()));
      break;
    default:
      bytes.replace(at, token.size(), token);
  }
}

/// Returns whether it was read.
template <class Read>
bool attempt(const Read& read) {
  try {
    read();
    return true;
  } catch (const IoError&) {
    return false;
  }
}

/// `get` is given a zero of the type to read. Returns whether the tensor could be read as float.
template <class Get>
bool read_as_each_type(const Get& get) {
  attempt([&] { get(std::int32_t{}); });
  return attempt([&] { get(0.0F); });
}

template <class File>
bool read_each(const File& file) {
  bool all = true;
  for (const std::string& name : file.names()) {
    all &= read_as_each_type([&]<class T>(T) {
      const Tensor<T> x = file.template get<T>(name, Device::cpu());
      REQUIRE(x.shape() == file.shape(name));
    });
  }
  return all;
}

bool is_read(const fs::path& path) {
  if (path.extension() == ".npy")
    return read_as_each_type([&]<class T>(T) { std::ignore = load_npy<T>(path, Device::cpu()); });
  bool all = false;
  attempt([&] {
    all = path.extension() == ".npz" ? read_each(load_npz(path)) : read_each(load_safetensors(path));
  });
  return all;
}

}  // namespace

TEST_CASE("a file with random damage is read or throws an IoError") {
  const char* asked = std::getenv("FUZZ_TRIALS");
  const int trials = asked != nullptr ? std::stoi(asked) : 300;
  const Scratch scratch;
  const fs::path fixtures = FIXTURES;
  const Npz types = load_npz(fixtures / "types.npz");
  save_npz(scratch / "zip64.npz", {{"a", types.get("cube")}, {"b", types.get<bool>("bool")}},
           {.compress = true});

  std::mt19937 random(1);
  for (const fs::path& sound : {fixtures / "fortran.npy", fixtures / "version3.npy", fixtures / "types.npz",
                                scratch / "zip64.npz", fixtures / "state_dict.safetensors"}) {
    INFO(sound);
    REQUIRE(is_read(sound));
    const std::string original = read_file(sound);
    const fs::path damaged = scratch / ("damaged" + sound.extension().string());
    int read = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::string bytes = original;
      for (int i = 0; i <= trial % 3; ++i) mutate(bytes, random);
      fs::remove(damaged);  // Truncating a file makes some file systems flush it.
      write_file(damaged, bytes);
      read += is_read(damaged) ? 1 : 0;
    }
    CHECK(read > 0);
    CHECK(read < trials / 2);
  }
}
