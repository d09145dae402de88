// The mlp sample, run as a user runs it.
#include <nlohmann/json.hpp>

#include "toy_data.hpp"

using namespace testing;

namespace {

nlohmann::json result_of(const Outcome& run) {
  REQUIRE_MESSAGE(run.status == 0, run.output);
  return nlohmann::json::parse(run.output.substr(run.output.rfind('\n', run.output.size() - 2) + 1));
}

double loss_of(const Outcome& run) { return result_of(run).at("loss"); }

}  // namespace

TEST_SUITE_BEGIN("mlp");

TEST_CASE("it learns, as it does on the CPU, and ends with a line of JSON") {
  const ToyData data;
  const Outcome run = data.mlp("--epochs 5 --json");
  const nlohmann::json result = result_of(run);
  CHECK(result.size() == 4);
  CHECK(result.at("metric") == "accuracy");
  CHECK(result.at("value") >= 0.9);
  CHECK(result.at("value") <= 1);
  CHECK(result.at("loss") < 2);  // Guessing gives log 10.
  CHECK(result.at("per_second") > 0);
  check_mentions(run.output, {"epoch 1/5  step 4/4", "epoch 5/5  step 4/4", "test accuracy"});
  CHECK(run.output.find('\r') == std::string::npos);

  CHECK(std::abs(loss_of(run) - loss_of(data.mlp("--epochs 5 --json --device cpu"))) < 1e-4);
}

TEST_CASE("the seed decides the run") {
  const ToyData data;
  const double loss = loss_of(data.mlp("--steps 2 --json --seed 1"));
  CHECK(loss == loss_of(data.mlp("--steps 2 --json --seed 1")));
  CHECK(loss != loss_of(data.mlp("--steps 2 --json --seed 2")));
}

TEST_CASE("a resumed run ends where an unbroken one does") {
  const ToyData data;
  // The first step is at the full rate however long the schedule is.
  REQUIRE(data.mlp("--steps 1 --checkpoint broken").status == 0);
  const Outcome resumed = data.mlp("--steps 6 --checkpoint broken --json");
  check_mentions(resumed.output, {"resuming broken after step 1", "5 steps"});
  const double loss = loss_of(data.mlp("--steps 6 --checkpoint unbroken --json"));
  CHECK(loss_of(resumed) == loss);
  const bool same_files = read_file(data / "broken") == read_file(data / "unbroken");
  CHECK(same_files);

  const Outcome finished = data.mlp("--steps 6 --checkpoint unbroken --json");
  check_mentions(finished.output, {"at step 6 already"});
  CHECK(loss_of(finished) == loss);
  CHECK(result_of(finished).at("value") == result_of(resumed).at("value"));
}

TEST_CASE("with no steps there is no loss") {
  CHECK(result_of(ToyData().mlp("--steps 0 --json")).at("loss").is_null());
}

TEST_SUITE_END();
