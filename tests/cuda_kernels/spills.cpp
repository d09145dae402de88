// Compiles the kernels that the traffic tests left in the cache for each generation of GPU.
#include <sinter/jit/cache/entry.hpp>
#include <sinter/jit/cuda/nvrtc_api.hpp>
#include <sinter/jit/system/environment.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <sstream>

using namespace sinter::jit;

namespace {

/// What ptxas says of a kernel, compiled with the flags that Sinter used; or the compiler's errors.
std::string report_on(const cache::Entry& entry, const std::string& architecture) {
  static const cuda::nvrtc::Api nvrtc{system::SharedLibrary(NVRTC_STAND_IN)};
  std::vector<std::string> flags = system::split(entry.configuration, ' ');
  std::erase_if(flags, [](const std::string& flag) {
    return !flag.starts_with("--") || flag.starts_with("--gpu-arch");
  });
  flags.insert(flags.end(), {"--gpu-architecture=" + architecture, "--ptxas-options=-v"});
  int major = 0, minor = 0;
  nvrtc.version(&major, &minor);
  if (major >= 13) flags.insert(flags.end(), {"--no-cache", "--minimal"});  // A hit has no report.
  std::vector<const char*> options;
  options.reserve(flags.size());
  for (const std::string& flag : flags) options.push_back(flag.c_str());

  cuda::nvrtc::Program program = nullptr;
  nvrtc.create_program(&program, entry.source.code.c_str(), "kernel.cu", 0, nullptr, nullptr);
  nvrtc.compile_program(program, static_cast<int>(options.size()), options.data());
  std::size_t size = 0;
  nvrtc.get_program_log_size(program, &size);
  std::string log(size, '\0');
  nvrtc.get_program_log(program, log.data());
  nvrtc.destroy_program(&program);
  return log;
}

}  // namespace

TEST_SUITE("spills") {
  TEST_CASE("no kernel spills registers, or indexes an array in local memory") {
    int kernels = 0;
    for (const auto& file : std::filesystem::directory_iterator(system::environment("SINTER_CACHE_DIR"))) {
      if (file.path().extension() != ".kernel") continue;
      std::ostringstream bytes;
      bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
      const cache::Entry entry = cache::decode(bytes.str()).value();
      if (entry.source.code.find("philox") != std::string::npos) continue;  // These only make the inputs.
      ++kernels;
      std::map<std::string, std::future<std::string>> reports;
      for (const std::string architecture : {"sm_75", "sm_80", "sm_90", "sm_100", "sm_120"})
        reports[architecture] = std::async(std::launch::async, report_on, entry, architecture);
      for (auto& pending : reports) {
        const std::string architecture = pending.first, report = pending.second.get();
        INFO(architecture, ": ", report, entry.source.code.substr(0, entry.source.code.find("\n\n")));
        CHECK(report.find(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") !=
              std::string::npos);
      }
    }
    CHECK(kernels >= 20);
  }
}
