// The samples, run as a user runs them.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>

#include "result.hpp"
#include "toy_data.hpp"

using namespace testing;

namespace {

double loss_of(const Outcome& run) { return result_of(run).at("loss"); }

}  // namespace

TEST_SUITE_BEGIN("devices");

TEST_CASE("each sample resumes exactly, matches the CPU's loss, and saves what the CPU can load") {
  for (const char* name : {"mlp", "cnn", "vae", "ensemble --members 2"}) {
    const std::string sample = name;
    INFO(sample);
    const ToyData data(4, 2);
    const auto run = [&](const std::string& flags) {
      return data.run(sample + " --batch 2 --steps 3 --json " + flags);
    };

    check_mentions(run("--checkpoint broken --stop-after 1").output, {"stopped after step 1 of 3"});
    const Outcome resumed = run("--checkpoint broken --seed 9");
    check_mentions(resumed.output, {"resuming broken after step 1", "2 steps"});
    const nlohmann::json unbroken = result_of(run("--checkpoint unbroken"));
    CHECK(loss_of(resumed) == unbroken.at("loss"));
    CHECK((read_file(data / "broken") == read_file(data / "unbroken")));

    CHECK(loss_of(resumed) == doctest::Approx(loss_of(run("--device cpu"))).epsilon(1e-5));
    const Outcome finished = run("--checkpoint unbroken --device cpu");
    check_mentions(finished.output, {"at step 3 already"});
    CHECK(loss_of(finished) == unbroken.at("loss"));
    CHECK(result_of(finished).at("value") ==
          doctest::Approx(unbroken.at("value").get<double>()).epsilon(1e-5));
  }
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("training");

TEST_CASE("the classifiers learn, and end with a line of JSON") {
  const ToyData data;
  for (const char* sample : {"mlp", "cnn", "ensemble"}) {
    const Outcome run = data.run(std::string(sample) + " --batch 16 --epochs 5 --json");
    INFO(run.output);
    const nlohmann::json result = result_of(run);
    CHECK(result.at("metric") == "accuracy");
    CHECK(result.at("value") >= 0.9);
    CHECK(result.at("value") <= 1);
    CHECK(result.at("per_second") > 0);
    check_mentions(run.output, {"epoch 1/5  step 4/4", "epoch 5/5  step 4/4", "test accuracy"});
    CHECK(run.output.find('\r') == std::string::npos);
  }
}

TEST_CASE("a profile names the model's lines, and its trace is JSON") {
  const ToyData data;
  check_mentions(data.run("mlp --batch 16 --steps 3 --profile --trace trace.json").output,
                 {"GB/s", "matmul (16, 784) x (784, 256)", "backward of mlp.hpp:"});
  const nlohmann::json events = nlohmann::json::parse(read_file(data / "trace.json")).at("traceEvents");
  CHECK(std::count_if(events.begin(), events.end(), [](const nlohmann::json& event) {
          return event.at("name") == "matmul (256, 16) x (16, 784)" && event.at("ph") == "X";
        }) == 3);
}

TEST_CASE("the seed decides the run") {
  const ToyData data;
  const double loss = loss_of(data.mlp("--steps 2 --json --seed 1"));
  CHECK(loss == loss_of(data.mlp("--steps 2 --json --seed 1")));
  CHECK(loss != loss_of(data.mlp("--steps 2 --json --seed 2")));
}

TEST_CASE("with no steps there is no loss") {
  CHECK(result_of(ToyData().mlp("--steps 0 --json")).at("loss").is_null());
}

TEST_CASE("a signal saves the run, which then ends as an unbroken one does") {
  for (const int signal : {SIGINT, SIGTERM}) {
    const ToyData data;
    const std::string endless = "mlp --batch 16 --steps 100000000 ";
    // The signal is sent once the first epoch has been reported.
    const Outcome stopped = run_shell("cd '" + data.path().string() + "' && mkfifo pipe && { " +
                                      ToyData::command(endless + "--checkpoint broken") +
                                      " >pipe & { read -r line; read -r line; kill -" +
                                      std::to_string(signal) + " $!; cat; } <pipe; wait $!; }");
    REQUIRE_MESSAGE(stopped.status == 128 + signal, stopped.output);
    const int steps = std::stoi(stopped.output.substr(stopped.output.find("stopped after step ") + 19));
    REQUIRE(data.run(endless + "--checkpoint broken --stop-after 2").status == 0);
    REQUIRE(data.run(endless + "--checkpoint unbroken --stop-after " + std::to_string(steps + 2)).status ==
            0);
    CHECK((read_file(data / "broken") == read_file(data / "unbroken")));
  }
}

TEST_CASE("the curve covers the whole of a resumed run") {
  const ToyData data;
  const std::string sample = "ensemble --members 1 --batch 2 --steps 301 ";
  REQUIRE(data.run(sample + "--checkpoint file --stop-after 100").status == 0);
  REQUIRE(data.run(sample + "--checkpoint file --curve resumed.svg").status == 0);
  REQUIRE(data.run(sample + "--curve unbroken.svg").status == 0);
  const std::string svg = read_file(data / "resumed.svg");
  CHECK(svg == read_file(data / "unbroken.svg"));

  std::istringstream points(svg.substr(svg.find("points='") + 8));
  std::vector<double> depths;  // From the top.
  char comma = 0;
  for (double x = 0, y = 0; points >> x >> comma >> y;) depths.push_back(y);
  REQUIRE(depths.size() == 151);
  CHECK(depths.back() > depths.front() + 200);
}

TEST_CASE("vae weighs its KL term, takes a constant sigma, and draws from a checkpoint alone") {
  const ToyData data;
  const auto first_loss = [&](const std::string& flags) {
    return loss_of(data.run("vae --batch 16 --steps 1 --json " + flags));
  };
  const double plain = first_loss("--sigma 0.01 --kl-weight 0"), kl = first_loss("--sigma 0.01") - plain;
  CHECK(kl == doctest::Approx(20 * (-std::log(0.01) - 0.5)).epsilon(0.01));  // The means start near 0.
  CHECK(first_loss("--sigma 0.01 --kl-weight 3") == doctest::Approx(plain + 3 * kl));

  CHECK(result_of(data.run("vae --batch 16 --json --checkpoint file")).at("value") < 400);  // Grey gives 543.
  const Outcome drawn = data.run("vae --data absent --checkpoint file --generate grid.png");
  REQUIRE_MESSAGE(drawn.status == 0, drawn.output);
  const std::string png = read_file(data / "grid.png");
  CHECK(png.starts_with("\x89PNG"));
  CHECK(png.substr(16, 8) == std::string{0, 0, 1, 46, 0, 0, 1, 46});  // 302 x 302.
}

TEST_CASE("ensemble checks its gradients, reports each member, and learns with each optimizer") {
  const ToyData data;
  const auto run = [&](const std::string& flags) {
    return data.run("ensemble --batch 16 --members 2 --json " + flags);
  };
  const Outcome checked = run("--steps 1 --check-gradients --lambda 1");
  check_mentions(checked.output,
                 {"gradient check passed (16 comparisons)", "member 2: test accuracy", "together"});
  CHECK(result_of(checked).at("members").size() == 2);
  CHECK(loss_of(run("--steps 1 --lambda 1")) < loss_of(run("--steps 1 --lambda 0")));
  for (const char* optimizer : {"sgd", "rmsprop", "adadelta", "adagrad", "adamw"})
    CHECK(loss_of(run(std::string("--optimizer ") + optimizer)) < 0.7);  // Guessing gives 0.9.

  for (const char* flags : {"--lambda 1.5", "--lambda nan", "--lambda 0,5", "--optimizer lion"}) {
    const Outcome refused = run(flags);
    CHECK(refused.status == 2);
    check_mentions(refused.output, {"Give"});
  }
}

TEST_SUITE_END();
