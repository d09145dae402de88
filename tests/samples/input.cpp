// Flags and data files, good and bad.
#include <zlib.h>

#include "toy_data.hpp"

using namespace testing;

namespace {

constexpr const char* images = "train-images-idx3-ubyte";
constexpr const char* labels = "train-labels-idx1-ubyte";

std::string gzipped(const std::string& bytes) {
  const Scratch scratch;
  gzFile file = gzopen((scratch / "file").c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  REQUIRE(gzclose(file) == Z_OK);
  return read_file(scratch / "file");
}

/// The loss after one step, as it is printed.
std::string first_loss(const ToyData& data) {
  const Outcome run = data.mlp("--steps 1");
  REQUIRE_MESSAGE(run.status == 0, run.output);
  return run.output.substr(run.output.find("loss"), 11);
}

}  // namespace

TEST_SUITE_BEGIN("input");

TEST_CASE("--help lists every flag") {
  const Outcome run = run_shell(ToyData::command("mlp --help"));
  CHECK(run.status == 0);
  check_mentions(run.output, {"--data", "--epochs", "--steps", "--batch", "--seed", "--device",
                              "--checkpoint", "--stop-after", "--curve", "--json"});
}

TEST_CASE("a bad flag is named") {
  const ToyData data;
  const std::pair<const char*, const char*> mistakes[] = {
      {"--epoch 1", "epoch"},
      {"--steps", "steps"},
      {"--steps 1e3", "--steps is \"1e3\""},
      {"--epochs -1", "--epochs is \"-1\""},
      {"--epochs 99999999999999999999", "--epochs is"},
      {"--seed=-1", "--seed is \"-1\""},
      {"--batch 0", "from 1"},
      {"--batch 65", "only 64 examples"},
      {"--device gpu", "--device is \"gpu\""},
      {"--checkpoint --json", "--checkpoint needs a path"},
      {"--checkpoint absent/file", "Create its directory"},
      {"--stop-after 0", "from 1"},
      {"--curve absent/file", "Create its directory"},
      {"--curve .", "is the directory"},
      {"--curve ./file --checkpoint file", "would overwrite"},
      {"stray", "\"stray\""},
  };
  for (const auto& [flags, complaint] : mistakes) {
    const Outcome run = data.mlp(flags);
    CHECK(run.status == 2);
    check_mentions(run.output, {complaint, "--help"});
  }
}

TEST_CASE("a file that is not a checkpoint is left alone") {
  const ToyData data;
  write_file(data / "notes", "Dear diary");
  const Outcome run = data.mlp("--checkpoint notes");
  CHECK(run.status == 1);
  check_mentions(run.output, {"\"notes\" is not a safetensors file"});
  CHECK(read_file(data / "notes") == "Dear diary");
}

TEST_CASE("data is found under each usual name, gzipped or not") {
  const ToyData data;
  const std::string expected = first_loss(data), plain = read_file(data / images);
  fs::remove(data / images);
  fs::create_directories(data / "FashionMNIST/raw");
  for (const char* name : {"train-images-idx3-ubyte.gz", "train-images.idx3-ubyte",
                           "FashionMNIST/raw/train-images-idx3-ubyte"}) {
    for (const std::string& bytes : {plain, gzipped(plain)}) {
      write_file(data / name, bytes);
      CHECK(first_loss(data) == expected);
    }
    fs::remove(data / name);
  }
}

TEST_CASE("missing or damaged data says what is wrong and how to get it") {
  const auto check_refused = [](const Outcome& run, std::string_view file, std::string_view complaint) {
    CHECK(run.status == 1);
    check_mentions(run.output, {file, complaint, "dataset-fashion-mnist"});
  };
  const std::string good = read_file(ToyData() / images), packed = gzipped(good);
  std::string bad_checksum = packed;
  bad_checksum[packed.size() - 8] ^= 1;

  const struct {
    const char* file;
    std::string bytes;
    const char* complaint;
  } cases[] = {
      {images, "", "is empty"},
      {images, "<html>Not found</html>", "web page"},
      {images, "version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {images, "label,pixel1,pixel2\n", "not an IDX file"},
      {images, good.substr(0, 6), "truncated"},
      {images, good.substr(0, good.size() - 1), "truncated"},
      {images, good + '\0', "longer"},
      {images, packed.substr(0, packed.size() / 2), "truncated"},
      {images, packed.substr(0, packed.size() - 4), "truncated"},
      {images, bad_checksum, "does not decompress"},
      {images, gzipped(packed), "twice"},
      {images, std::string{0, 0, 0x0d} + good.substr(3), "unsigned bytes"},
      {images, idx({4'000'000'000, 28, 28}, "x"), "truncated"},
      {images, idx({~0U, ~0U, ~0U}, "x"), "claims the shape"},
      {images, idx({0, 28, 28}, ""), "(0, 28, 28)"},
      {images, idx({1, 2, 2}, "abcd"), "28 x 28"},
      {labels, idx({1}, "\1"), "there are 64 images"},
      {labels, idx({64}, std::string(64, 10)), "the label 10"},
  };
  for (const auto& [file, bytes, complaint] : cases) {
    const ToyData data;
    write_file(data / file, bytes);
    check_refused(data.mlp(""), file, complaint);
  }

  const ToyData data;
  check_refused(data.mlp("--data absent"), "absent", "no directory");
  fs::remove(data / labels);
  check_refused(data.mlp(""), labels, "has no");
}

TEST_SUITE_END();
