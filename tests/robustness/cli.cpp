// sinter-cli, as its users run it.
#include <sinter/jit/cache/directory.hpp>
#include <sinter/jit/cpu/compiler.hpp>

#include <chrono>
#include <string>
#include <vector>

#include "gpu_libraries.hpp"

using namespace platform;

namespace {

namespace cache = sinter::jit::cache;

const std::string failed = "exited with status 1", misused = "exited with status 2";

/// Three entries, the oldest first, among files that are not Sinter's.
struct Stocked : TemporaryDirectory {
  Stocked() {
    for (const char* name : {"oldest", "middle", "newest"}) {
      const cache::Entry entry{
          "cuda --gpu-architecture=sm_90 --fmad=false", {name, "void k() {}"}, "NVRTC", "code"};
      REQUIRE(cache::Directory(path()).publish(entry));
      keys.push_back(cache::key_of(entry.configuration, entry.source));
      fs::last_write_time(file(keys.size() - 1),
                          fs::file_time_type::clock::now() - std::chrono::hours(9 - keys.size()));
    }
    strangers = {write("notes.txt", "mine"), write("my.kernel", "mine"),
                 write(keys[0] + ".kernel.bak", "mine"),
                 write(std::string(64, 'a') + ".kernel/inside", "mine")};
  }

  ~Stocked() {
    for (const std::string& stranger : strangers) CHECK(fs::exists(stranger));
  }

  [[nodiscard]] std::string file(std::size_t i) const { return *this / (keys[i] + ".kernel"); }

  [[nodiscard]] std::string run(std::vector<std::string> words) const {
    words.insert(words.begin(), {"SINTER_CACHE_DIR=" + path(), CLI, "cache"});
    return output_of(words);
  }

  std::vector<std::string> keys, strangers;
};

/// The report, with its columns closed up.
std::string doctor(std::vector<std::string> settings) {
  settings.insert(settings.end(), {CLI, "doctor"});
  return sys::join(sys::split(output_of(settings), ' '), " ");
}

}  // namespace

TEST_SUITE_BEGIN("cli");

TEST_CASE_FIXTURE(Stocked, "info, list and show describe the entries without using them") {
  const fs::file_time_type last_use = fs::last_write_time(file(0));
  CHECK_MENTIONS(run({"info"}), "of 1.0 GiB\nentries     3\n  sm_90     3\n");
  const std::vector<std::string> lines = sys::split(run({"list"}), '\n');
  REQUIRE(lines.size() == 3);
  CHECK((lines[0].starts_with(keys[2].substr(0, 12)) && lines[0].ends_with("sm_90     newest")));
  CHECK(run({"show", keys[0].substr(0, 12)}).ends_with("\nvoid k() {}\n"));
  CHECK_MENTIONS(run({"show", keys[0]}), "name:          oldest");
  CHECK_MENTIONS(run({"show", "../x"}), "0 keys");
  CHECK_MENTIONS(run({"show", ""}), "3 keys");
  CHECK(run({"verify"}) == "3 intact, 0 faulty\n");
  CHECK(fs::last_write_time(file(0)) == last_use);
  CHECK(run({"list", "--dir", *this / "nowhere"}).empty());
}

TEST_CASE_FIXTURE(Stocked, "verify finds damage, and prune removes it and then the oldest") {
  const std::string other_version = write(std::string(64, 'b') + ".kernel", "sinter kernel 2\n");
  fs::resize_file(file(1), 100);
  CHECK_MENTIONS(run({"verify"}), keys[1] + ".kernel is damaged");
  CHECK_MENTIONS(run({"verify"}), "2 intact, 1 faulty");
  CHECK(run({"verify"}).ends_with(failed));
  CHECK_MENTIONS(run({"prune"}), "removed 1 of 4 files, 100 B");
  CHECK_MENTIONS(run({"prune", "--size", std::to_string(fs::file_size(file(2)) + 20)}), "removed 1 of 3");
  CHECK((fs::exists(file(2)) && fs::exists(other_version)));
}

TEST_CASE_FIXTURE(Stocked, "clear removes entries and temporary files, and follows no link") {
  write(keys[0] + ".kernel.123.tmp", "");
  fs::create_symlink(strangers[0], *this / (std::string(64, 'c') + ".kernel"));
  CHECK_MENTIONS(run({"clear"}), "removed 5 of 5 files");
  CHECK(run({"list"}).empty());
}

TEST_CASE_FIXTURE(Stocked, "a bad command line says what is wrong, and removes nothing") {
  for (const std::vector<std::string>& words : std::vector<std::vector<std::string>>{{},
                                                                                     {"wipe"},
                                                                                     {"show"},
                                                                                     {"clear", "all"},
                                                                                     {"clear", "--size=1"},
                                                                                     {"prune", "--size=big"},
                                                                                     {"clear", "--all"}})
    CHECK_MESSAGE(run(words).ends_with("--help.\n" + misused), sys::join(words, " "));
  CHECK(output_of({CLI}).ends_with(misused));
  CHECK(output_of({CLI, "--help"}).starts_with("usage: "));
  CHECK_MENTIONS(run({"info", "--dir", strangers[0]}), "Not a directory\n" + failed);
  CHECK(run({"verify"}) == "3 intact, 0 faulty\n");
}

TEST_CASE("doctor passes a sound installation, and names the remedy for an unsound one") {
  const LibrariesWithout no_gpu("libcuda.so.1");
  const std::string report = doctor({no_gpu.setting()});
  for (const char* part : {"cpu kernel ok", "cpu matmul ok", "cpu convolution ok", "A GPU needs driver 525"})
    CHECK_MENTIONS(report, part);
  CHECK_MENTIONS(report, sinter::jit::cpu::find_compiler());
  CHECK(report.ends_with("No problems found.\n"));

  const TemporaryDirectory open;
  const std::string deployed =
      doctor({no_gpu.setting(), "SINTER_CACHE_DIR=" + open.path(), "SINTER_COMPILE=0"});
  CHECK_MENTIONS(deployed, "cpu kernel not run");
  CHECK(deployed.ends_with("No problems found.\n"));

  fs::permissions(open.path(), fs::perms::all);
  const std::string faults =
      doctor({no_gpu.setting(), "SINTER_CACHE_DIR=" + open.path(), "PATH=/nowhere", "SINTER_CC="});
  CHECK_MENTIONS(faults, "C compiler PROBLEM: CPU kernels need a C compiler");
  CHECK_MENTIONS(faults, "directory PROBLEM: ");
  CHECK(faults.ends_with("2 problems found.\n" + failed));
}

TEST_CASE("doctor catches a compiler whose kernels are wrong") {
  const TemporaryDirectory root;
  const LibrariesWithout no_gpu("libcuda.so.1");
  const std::string negates = root.script(
      "cc",
      R"(for word; do case $word in *.c) sed -i 's/= tanh_f32(/= -tanh_f32(/' "$word";; esac; done; exec ')" +
          sinter::jit::cpu::find_compiler() + "' \"$@\"");
  CHECK_MENTIONS(doctor({no_gpu.setting(), "SINTER_CACHE_DIR=" + root / "cache", "SINTER_CC=" + negates}),
                 "cpu kernel PROBLEM: wrong values");
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("gpu-cli");

TEST_CASE("doctor tests a GPU, and says what to install when it cannot") {
  const std::string report = doctor({});
  for (const char* part : {"cuda:0 kernel ok", "cuda:0 matmul ok", "cuda:0 convolution ok", ", sm_"})
    CHECK_MENTIONS(report, part);
  CHECK(report.ends_with("No problems found.\n"));

  const LibrariesWithout no_nvrtc("libnvrtc.so.13");
  const std::string faults = doctor({no_nvrtc.setting(), "SINTER_CACHE_DIR=" + no_nvrtc / "cache"});
  CHECK_MENTIONS(faults, "pip install nvidia-cuda-nvrtc");
  CHECK_MENTIONS(faults, "cpu kernel ok");
  CHECK(faults.ends_with(failed));
}

TEST_SUITE_END();
