// What only a whole process can show: fork, exit, a cap on memory, warnings and bad settings.
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "../platform/support.hpp"

using namespace platform;

namespace {

std::vector<std::string> lines_of(const std::string& scene) {
  return sys::split(run_worker(scene, {}), '\n');
}

bool is_on_gpu() { return sys::environment("SINTER_DEVICE") == "cuda"; }

}  // namespace

TEST_SUITE_BEGIN("processes");

TEST_CASE("a child that is forked while other threads compute can compute too, but not on a GPU") {
  const std::vector<std::string> lines = sys::split(run_worker("fork", {"SINTER_THREADS=2"}), '\n');
  REQUIRE_MESSAGE(lines.size() == 22, sys::join(lines, "\n"));
  CHECK(lines.front() == "parent 1");
  CHECK(lines.back() == "parent 1");
  for (std::size_t i = 1; i <= 20; ++i)
    CHECK_MENTIONS(lines[i], is_on_gpu() ? "CUDA was started before fork()" : "child 1, nothing was thrown");
}

TEST_CASE("tensors and compiled functions outlive main") {
  CHECK(run_worker("outlive", {}) == (is_on_gpu() ? "" : "10\n"));
}

TEST_CASE("running out of memory throws, changes no parameter, and leaves the library working") {
  const std::vector<std::string> lines = lines_of("memory");
  REQUIRE_MESSAGE(lines.size() == 6, sys::join(lines, "\n"));
  for (std::size_t i = 0; i < 5; ++i) CHECK_MENTIONS(lines[i], "DeviceError: out of memory");
  CHECK(lines[5] == "-1 -3");
}

TEST_CASE("a function that keeps being traced gets one warning with the cause") {
  const std::pair<const char*, const char*> causes[] = {
      {"shape", "16 times, because the shape of its tensor argument 1 keeps changing: (15,), then (16,)"},
      {"plain", "an argument that is not a tensor keeps changing"},
      {"seldom", "100 times, because an argument that is not a tensor"},
      {"count", "number of tensor arguments keeps changing (15, then 16)"},
      {"variable", "keeps being replaced"},
      {"copies", "made anew for each call"}};
  for (const auto& [scene, cause] : causes) {
    const std::vector<std::string> lines = lines_of(scene);
    REQUIRE_MESSAGE(lines.size() == 1, scene);
    CHECK_MENTIONS(lines[0], cause);
  }
  CHECK(lines_of("buckets").empty());
}

TEST_CASE("no text of the user's reaches a kernel" *
          doctest::skip(sys::environment("SINTER_DEVICE") == "reference")) {
  const TemporaryDirectory cache;
  CHECK(run_worker("names", {"SINTER_CACHE_DIR=" + cache.path()}) == "0\n");
  const std::vector<std::string> files = sys::matching_paths(cache / "*");
  CHECK_FALSE(files.empty());
  for (const std::string& file : files) CHECK(sys::read_file(file)->find("user's text") == std::string::npos);
}

TEST_CASE("a bad setting names its variable and the choices" *
          doctest::skip(sys::environment("SINTER_DEVICE") != "cpu")) {
  const std::pair<std::string, const char*> choices[] = {{"SINTER_DEVICE", "cpu, cuda, cuda:N or reference"},
                                                         {"SINTER_THREADS", "from 1 to"},
                                                         {"SINTER_CPU_LEVEL", "one that this CPU has"},
                                                         {"SINTER_CC", "name or path of a C compiler"},
                                                         {"SINTER_CACHE_SIZE", "K, M, G or T"},
                                                         {"SINTER_CACHE_TRUST", "Use 1 to"},
                                                         {"SINTER_COMPILE", "Use 1 to"},
                                                         {"SINTER_WARM", "such as sm_90"}};
  for (const auto& [name, choice] : choices) {
    const TemporaryDirectory cache;
    const std::string output = run_worker("names", {"SINTER_CACHE_DIR=" + cache.path(), name + "=sm_x"});
    CHECK_MENTIONS(output, name + " is \"sm_x\"");
    CHECK_MENTIONS(output, choice);
  }
}

TEST_SUITE_END();
