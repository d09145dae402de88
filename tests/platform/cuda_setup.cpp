// Finding CUDA's libraries, and what is said when they are missing or do not match. Needs no CUDA.
#include <sinter/jit/cuda/nvrtc.hpp>

#include <algorithm>
#include <string>
#include <vector>

#include "support.hpp"

using namespace platform;
using namespace sinter;

namespace {

struct MockInstallation : TemporaryDirectory {
  MockInstallation() {
    for (const char* name : {"libcuda.so.1", "libnvrtc.so.13"}) add(name);
  }

  /// A copy, since the loader takes two links to one file for one library.
  void add(const char* name) const { fs::copy_file(MOCK_CUDA, *this / name); }

  [[nodiscard]] std::string run(const std::string& mode, std::vector<std::string> settings = {}) const {
    settings.push_back("SINTER_CUDA_LIBRARIES=" + path());
    return run_worker(mode, settings);
  }
};

}  // namespace

TEST_SUITE_BEGIN("cuda-setup");

TEST_CASE("machine code is preferred, and PTX is only for a GPU that NVRTC does not know") {
  const auto choice = [](int gpu, int nvrtc, int driver) {
    return jit::cuda::choose_architecture(gpu, {75, 80, 90}, nvrtc, driver).name;
  };
  CHECK(choice(90, 12040, 12040) == "sm_90");
  CHECK(choice(80, 12080, 12000) == "sm_80");
  CHECK(choice(90, 12040, 13000) == "sm_90");
  CHECK(choice(120, 12040, 13000) == "compute_90");
  CHECK(choice(89, 12040, 12040) == "compute_80");
  CHECK(choice(89, 12080, 12040) == "sm_80");
  CHECK(choice(120, 12080, 12040).empty());
  CHECK(choice(70, 13000, 13000).empty());
  CHECK(choice(90, 13000, 12080).empty());
}

TEST_CASE("libraries are looked for in the loader's path, toolkits, conda and wheels, in that order") {
  const TemporaryDirectory root;
  const std::vector<std::string> expected = {
      "libexample.so.13",
      "libexample.so.12",
      root.write("home/lib64/libexample.so.12", ""),
      root.write("path/lib/libexample.so.13", ""),
      root.write("conda/lib/libexample.so.13", ""),
      root.write("venv/lib/python3.12/site-packages/nvidia/cu13/lib/libexample.so.13", ""),
      root.write("venv/lib/python3.12/site-packages/nvidia/example/lib/libexample.so.12", "")};
  fs::create_directory(root / "chosen");
  const ScopedVariable python_path("PYTHONPATH", std::nullopt);
  const ScopedVariable chosen("SINTER_CUDA_LIBRARIES", root / "chosen"), home("CUDA_HOME", root / "home"),
      path("CUDA_PATH", root / "path"), conda("CONDA_PREFIX", root / "conda"),
      venv("VIRTUAL_ENV", root / "venv");
  const auto candidates = [](int driver, int gpu = 90) {
    return sys::search_toolkit("libexample", "example", sys::newest_toolkit(gpu, driver)).candidates();
  };

  CHECK(candidates(13000) == expected);
  CHECK(candidates(12080) == std::vector{expected[1], expected[2], expected[6]});
  CHECK(candidates(13000, 70) == candidates(12080));
  const std::string only = root.write("chosen/libexample.so.12", "");
  CHECK(candidates(13000) == std::vector{only});
}

TEST_CASE("cuDNN is found in its archive, in conda, in its wheel and inside PyTorch") {
  const TemporaryDirectory root;
  const std::vector<std::string> expected = {
      "libcudnn.so.9",
      root.write("archive/lib/libcudnn.so.9", ""),
      root.write("conda/targets/x86_64-linux/lib/libcudnn.so.9", ""),
      root.write("target/nvidia/cudnn/lib/libcudnn.so.9", ""),
      root.write("my [v]env/lib64/python3.12/site-packages/nvidia/cudnn/lib/libcudnn.so.9", ""),
      root.write("conda/lib/python3.11/site-packages/torch/lib/libcudnn.so.9", "")};
  const ScopedVariable chosen("SINTER_CUDA_LIBRARIES", std::nullopt), archive("CUDNN_PATH", root / "archive"),
      conda("CONDA_PREFIX", root / "conda"), venv("VIRTUAL_ENV", root / "my [v]env"),
      python_path("PYTHONPATH", "relative:" + root / "target");
  std::vector<std::string> found = sys::search_cudnn().candidates();
  std::erase_if(found,
                [&](const std::string& name) { return name[0] == '/' && !name.starts_with(root.path()); });
  CHECK(found == expected);

  const ScopedVariable mistyped("SINTER_CUDA_LIBRARIES", root / "nowhere");
  CHECK_MENTIONS(error_of(sys::search_cudnn), "SINTER_CUDA_LIBRARIES is");
}

TEST_CASE("a working installation is described") {
  const MockInstallation cuda;
  CHECK(cuda.run("probe") == "2 GPUs; Mock (sm_90, driver for CUDA 13.0, NVRTC 13.0)");
  CHECK_MENTIONS(cuda.run("probe", {"MOCK_SM=150"}), "2 GPUs; Mock (sm_150");
}

TEST_CASE("a machine without a GPU has no problem, until CUDA is asked for") {
  const MockInstallation cuda;
  CHECK(cuda.run("probe", {"MOCK_INIT=34"}) == "0 GPUs; ");
  CHECK_MENTIONS(cuda.run("cuda", {"MOCK_INIT=34"}), "the toolkit's stub");
  CHECK(cuda.run("probe", {"MOCK_INIT=100"}) == "0 GPUs; ");
  CHECK_MENTIONS(cuda.run("cuda", {"MOCK_INIT=100"}), "CUDA_VISIBLE_DEVICES");

  fs::remove(cuda / "libcuda.so.1");
  cuda.write("libcuda.so.1", "not a library");
  CHECK(cuda.run("probe") == "0 GPUs; ");
  CHECK_MENTIONS(cuda.run("cuda"), "found no NVIDIA driver");
  CHECK_MENTIONS(cuda.run("cuda"), cuda / "libcuda.so.1");
}

TEST_CASE("a GPU that cannot be used comes with the reason") {
  const MockInstallation cuda;
  CHECK_MENTIONS(cuda.run("probe", {"MOCK_INIT=803"}),
                 "0 GPUs; the driver " + cuda / "libcuda.so.1 does not start");
  CHECK_MENTIONS(cuda.run("probe", {"MOCK_DRIVER=11080"}), "is for CUDA 11.8");
  CHECK_MENTIONS(cuda.run("probe", {"MOCK_SM=70"}), "NVRTC 13.0 no longer supports this GPU");
  CHECK_MENTIONS(cuda.run("probe", {"MOCK_SM=70"}), "Install the CUDA 12 toolkit");
  CHECK_MENTIONS(cuda.run("probe", {"MOCK_SM=150", "MOCK_NVRTC_MINOR=2"}), "its PTX needs a newer driver");

  fs::remove(cuda / "libnvrtc.so.13");
  cuda.write("libnvrtc.so.13", "not a library");
  CHECK_MENTIONS(cuda.run("probe"), "0 GPUs; found no NVRTC");
  CHECK_MENTIONS(cuda.run("cuda"), cuda / "libnvrtc.so.13");
}

TEST_CASE("an NVRTC that does not match is named with its path, and passed over if there is another") {
  const MockInstallation cuda;
  const std::string library = cuda / "libnvrtc.so.13: NVRTC ";
  const struct {
    std::vector<std::string> settings;
    std::string obstacle;
  } mismatches[] = {{{"MOCK_DRIVER=12080"}, "13.0 needs a newer driver"},
                    {{"MOCK_SM=70"}, "13.0 no longer supports this GPU"},
                    {{"MOCK_LACKS_BUILTINS=13", "MOCK_NVRTC_MINOR=99"},
                     "13.99 needs libnvrtc-builtins.so.13.99 in the same folder"}};
  for (const auto& [settings, obstacle] : mismatches) {
    const std::string report = cuda.run("probe", settings);
    CHECK_MENTIONS(report, "0 GPUs; found no NVRTC");
    CHECK_MENTIONS(report, library + obstacle);
    CHECK_MENTIONS(report, "pip install nvidia-cuda-nvrtc");
  }
  CHECK_MENTIONS(cuda.run("cpu", {"MOCK_DRIVER=12080"}), " from disk");

  cuda.add("libnvrtc.so.12");
  for (const auto& mismatch : mismatches) CHECK_MENTIONS(cuda.run("probe", mismatch.settings), "NVRTC 12.");
  for (const auto& mismatch : mismatches) CHECK_MENTIONS(cuda.run("probe", mismatch.settings), "2 GPUs");
}

TEST_CASE("without NVRTC, a GPU takes the newest warmed architecture whose code it runs") {
  const MockInstallation cuda;
  const ScopedVariable libraries("SINTER_CUDA_LIBRARIES", cuda.path()),
      cache("SINTER_CACHE_DIR", cuda / "cache");
  const auto find = [](int gpu) { return jit::cuda::NvrtcCompiler::find(gpu, 13000); };
  const std::string of_80 = find(80).configuration();
  CHECK(of_80 != find(90).configuration());
  jit::cache::mark_warmed("sm_80", 108);
  jit::cache::mark_warmed("sm_89", 58);
  CHECK(find(80).multiprocessors(14) == 14);

  const TemporaryDirectory broken;
  broken.write("libnvrtc.so.13", "not a library");
  const ScopedVariable other_libraries("SINTER_CUDA_LIBRARIES", broken.path());
  CHECK(find(86).configuration() == of_80);
  CHECK(find(86).multiprocessors(14) == 108);
  CHECK(find(89).multiprocessors(14) == 58);
  CHECK_MENTIONS(error_of([&] { return find(86).compile({"k", ""}); }), "warmed for sm_80");
  CHECK_MENTIONS(error_of([&] { return find(90); }), "found no NVRTC");
}

TEST_SUITE_END();
