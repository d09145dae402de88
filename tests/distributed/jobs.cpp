// Whole jobs, as a user starts them: the sample, and programs in which one rank fails.
#include "../samples/toy_data.hpp"
#include "support.hpp"

#include <sinter/jit/system/shared_library.hpp>

#include <nlohmann/json.hpp>

#include <chrono>
#include <csignal>

namespace sinter::test {
namespace {

using namespace std::chrono_literals;
using testing::Outcome;

/// The start of a command that runs on so many ranks. What a killed one leaves behind goes into `folder`.
std::string in_job(const testing::Scratch& folder, int ranks) {
  return ir::text("cd ", folder.path(), " && export TMPDIR=$PWD && exec '" MPIRUN "' ", ranks, ' ');
}

Outcome run_sample(const testing::ToyData& data, int ranks, const std::string& flags) {
  return testing::run_shell(in_job(data, ranks) + testing::ToyData::command("data_parallel --json " + flags));
}

double figure_of(const Outcome& run, const char* name) {
  REQUIRE_MESSAGE(run.status == 0, run.output);
  return nlohmann::json::parse(run.output.substr(run.output.find('{'))).at(name);  // Only if there is one.
}

/// Runs the case "a rank" on two ranks, of which rank 1 meets `mishap`.
Outcome run_with(const testing::Scratch& folder, const std::string& mishap,
                 const std::string& environment = "") {
  const auto start = std::chrono::steady_clock::now();
  Outcome run = testing::run_shell(ir::text(in_job(folder, 2), "env MISHAP=", mishap, ' ', environment, ' ',
                                            std::filesystem::canonical("/proc/self/exe"),
                                            " --no-skip --test-case='a rank'"));
  CHECK(std::chrono::steady_clock::now() - start < 60s);
  return run;
}

TEST_CASE("a rank" * doctest::skip()) {
  const std::string mishap = jit::system::environment("MISHAP");
  if (mishap == "finalizes") MPI_Init(nullptr, nullptr);
  const distributed::Session session({.timeout = mishap.ends_with("stalls") ? 3s : 60s});
  State<> step(tensor<float>({1}));
  distributed::save("checkpoint", step);
  if (mishap == "finalizes") {
    MPI_Finalize();
    return;
  }

  step = State<>(tensor<float>({2}));
  if (distributed::rank() == 1) {
    if (mishap == "returns") return;
    if (mishap == "throws") throw std::runtime_error("the disk is on fire");
    if (mishap == "exits") std::exit(0);
    if (mishap == "dies") std::raise(SIGKILL);
    if (mishap == "stalls") std::raise(SIGSTOP);
  }
  if (mishap == "gpu-stalls" || mishap == "upload-stalls") {
    const jit::system::SharedLibrary driver(jit::system::environment("SINTER_CUDA_LIBRARIES") +
                                            "/libcuda.so.1");
    driver.find<void(const char*, int, int)>("sinter_sim_refuse")("cuEventQuery", 1 << 22, /*not ready*/ 600);
  }
  if (mishap == "upload-stalls") {  // Once the staging ring is full, the host waits behind the collective.
    distributed::all_reduce(step);
    static_cast<void>(tensor(std::vector<float>(5 << 20)));
    std::_Exit(0);
  }
  distributed::save("checkpoint", step);
}

void check_ends_job(const std::string& mishap, std::initializer_list<std::string_view> phrases) {
  INFO(mishap);
  const testing::Scratch folder;
  const Outcome run = run_with(folder, mishap);
  CHECK(run.status != 0);
  check_mentions(run.output, phrases);
  check_equal(load_safetensors(folder / "checkpoint").get("", Device::cpu()), {1});
}

TEST_SUITE_BEGIN("jobs");

TEST_CASE("a rank that goes ends the job with its reason, and the last checkpoint is whole") {
  check_ends_job("returns", {"DistributedError: rank 0 synchronises", "but rank 1 has ended its session"});
  check_ends_job("throws", {"the disk is on fire", "but rank 1 has failed"});
  check_ends_job("exits", {"but rank 1 has failed"});
  check_ends_job("dies", {"rank 1", "signal 9"});
  check_ends_job("stalls", {"DistributedError: rank 0 synchronises", "has waited 3 s"});
}

TEST_CASE("a program may start and end MPI itself, even before its session ends") {
  const Outcome run = run_with({}, "finalizes");
  CHECK_MESSAGE(run.status == 0, run.output);
}

TEST_CASE("the mlp's loss is the same on any number of ranks, and a run resumes on another number") {
  const testing::ToyData data;
  const std::string flags = "--batch 16 --steps 8 ";
  const Outcome alone = run_sample(data, 0, flags);
  const auto is_the_loss = doctest::Approx(figure_of(alone, "loss")).epsilon(1e-5);
  CHECK(figure_of(data.run("mlp --json " + flags), "loss") == is_the_loss);
  const Outcome on_three = run_sample(data, 3, flags);
  CHECK(figure_of(on_three, "loss") == is_the_loss);
  CHECK(on_three.output.find('\x1b') == std::string::npos);  // No progress bar goes into a pipe.
  CHECK(figure_of(on_three, "value") == figure_of(alone, "value"));

  REQUIRE(run_sample(data, 3, flags + "--checkpoint saved --stop-after 3").status == 0);
  const Outcome resumed = run_sample(data, 2, flags + "--checkpoint saved --seed 9");
  check_mentions(resumed.output, {"resuming saved after step 3"});
  CHECK(figure_of(resumed, "loss") == is_the_loss);
}

TEST_CASE("a signal to one rank stops all after the same step, and they save") {
  const testing::ToyData data;
  // Each rank notes its process, and the last to do so gets the signal once the first epoch has been
  // reported.
  const Outcome run = testing::run_shell(
      "(" + in_job(data, 2) + R"(sh -c 'echo $$ >process; exec "$@"' - )" +
      testing::ToyData::command("data_parallel --batch 16 --steps 100000000 --checkpoint saved") +
      ir::text(") | { read -r line; read -r line; kill -TERM $(cat ", data / "process", "); cat; }"));
  const std::size_t found = run.output.find("stopped after step ");
  REQUIRE_MESSAGE(found != std::string::npos, run.output);
  CHECK(load_safetensors(data / "saved").get<std::int64_t>("extra.step").item() ==
        std::stoi(run.output.substr(found + 19)));
}

TEST_CASE("the cnn learns though one rank has no examples") {
  const testing::ToyData data;
  CHECK(figure_of(run_sample(data, 3, "--model cnn --batch 2 --epochs 2"), "loss") < 1.5);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("gpus");

TEST_CASE("the sample's loss on two GPUs is that on the CPU") {
  const testing::ToyData data(4, 2);
  const std::string flags = "--batch 4 --steps 3 --device ";
  CHECK(figure_of(run_sample(data, 2, flags + "cuda"), "loss") ==
        doctest::Approx(figure_of(run_sample(data, 0, flags + "cpu"), "loss")).epsilon(1e-5));
}

TEST_CASE("a GPU that stalls ends the job, and ranks cannot share a GPU") {
  for (const char* mishap : {"gpu-stalls", "upload-stalls"})
    check_ends_job(mishap, {"has waited 3 s for NCCL"});
  check_mentions(run_with({}, "none", "SINTER_SIM=devices=1").output, {"Each rank needs a GPU of its own"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace sinter::test
