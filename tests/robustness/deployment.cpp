// The recipe of docs/kernel-cache.md: warm a cache for a machine that is not here, ship it, and compile
// nothing.
#include <sinter/jit/cpu/host.hpp>
#include <sinter/runtime/cuda/driver.hpp>

#include <sstream>
#include <string>
#include <vector>

#include "gpu_libraries.hpp"

using namespace platform;

namespace {

/// Runs the application, which must print no warning and get the reference's result. Returns its
/// compilations.
int compilations_to_train(const std::vector<std::string>& settings) {
  static const double expected = std::stod(run_worker("train", {"SINTER_DEVICE=reference"}));
  const std::string output = run_worker("train", settings);
  INFO(output);
  double result = 0;
  int compilations = -1;
  std::istringstream(output) >> result >> compilations;
  CHECK(result == doctest::Approx(expected).epsilon(1e-4));
  return compilations;
}

/// A read-only copy of a cache, in another place.
struct Shipped : TemporaryDirectory {
  explicit Shipped(const TemporaryDirectory& warmed) {
    fs::copy(warmed.path(), path());
    fs::permissions(path(), fs::perms::owner_read | fs::perms::owner_exec);
  }

  [[nodiscard]] std::string setting() const { return "SINTER_CACHE_DIR=" + path(); }
};

const std::string no_programs = "PATH=/nowhere", no_compiler = "SINTER_CC=";

}  // namespace

TEST_SUITE_BEGIN("deployment");

TEST_CASE("a cache that a lesser CPU has warmed runs with no compiler") {
  const std::vector<sinter::jit::cpu::Level> levels = sinter::jit::cpu::supported_levels();
  // Not the best level where there are three, so that the deployed program has to find out which to take.
  const std::string level = levels[levels.size() / 2].name, builder = "SINTER_CPU_LEVEL=" + levels[0].name;
  const TemporaryDirectory warmed;
  CHECK(compilations_to_train({"SINTER_CACHE_DIR=" + warmed.path(), "SINTER_WARM=" + level, builder}) > 0);

  const Shipped shipped(warmed);
  CHECK(compilations_to_train({shipped.setting(), no_programs, no_compiler}) == 0);
  CHECK(compilations_to_train({shipped.setting(), "SINTER_COMPILE=0"}) == 0);
  const TemporaryDirectory tools;
  CHECK(compilations_to_train({shipped.setting(), "SINTER_CC=" + tools.script("another-cc", "exit 1")}) == 0);

  INFO("work that it was not warmed with");
  CHECK_MENTIONS(run_worker("names", {shipped.setting(), "SINTER_COMPILE=0"}), "SINTER_COMPILE is 0");
}

TEST_CASE("with no compiler and no cache, or no room to compile, the program interprets after one warning") {
  const TemporaryDirectory empty;
  const std::string cache = "SINTER_CACHE_DIR=" + empty.path();
  const std::vector<std::string> no_room = {cache, "sh", "-c", R"(ulimit -f 4 && exec "$@")", "sh"};
  for (const std::vector<std::string>& settings : {{cache, no_programs, no_compiler}, no_room}) {
    const std::vector<std::string> lines = sys::split(run_worker("names", settings), '\n');
    REQUIRE(lines.size() == 2);
    CHECK_MENTIONS(lines[0], "interpreting");
    CHECK(lines[1] == "0");
  }
}

TEST_CASE("warming fails if it can leave nothing behind") {
  const TemporaryDirectory root;
  const std::string warm = "SINTER_WARM=" + sinter::jit::cpu::host_level().name;
  CHECK_MENTIONS(run_worker("names", {warm, "SINTER_CACHE_DIR=" + root.write("file", "")}),
                 "DeviceError: SINTER_WARM is set");
  CHECK_MENTIONS(run_worker("names", {warm, "SINTER_CACHE_DIR=" + root.path(), no_programs, no_compiler}),
                 "DeviceError: SINTER_WARM is set");
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("gpu-deployment");

TEST_CASE(
    "a cache that was warmed with no driver runs with no NVRTC and no compiler, on a GPU of another size") {
  const int capability = sinter::runtime::cuda::Driver::instance().gpu(0).capability;
  const TemporaryDirectory warmed;
  const LibrariesWithout no_driver("libcuda.so.1"), no_nvrtc("libnvrtc.so.13");
  const auto warm = [&](const char* size) {
    return compilations_to_train({"SINTER_CACHE_DIR=" + warmed.path(), no_driver.setting(),
                                  sinter::ir::text("SINTER_WARM=sm_", capability, size)});
  };
  CHECK(warm(":1") > 0);

  const Shipped shipped(warmed);
  CHECK(compilations_to_train({shipped.setting(), no_nvrtc.setting(), no_programs, no_compiler}) == 0);
  CHECK_MESSAGE(warm("") > 0, "the size must matter, or the check above shows little");
  CHECK_MENTIONS(run_worker("names", {shipped.setting(), no_nvrtc.setting()}), "is not in the cache");
  CHECK_MENTIONS(run_worker("names", {"SINTER_CACHE_DIR=" + warmed.path(), "SINTER_WARM=sm_990"}),
                 "does not know");
}

TEST_SUITE_END();
