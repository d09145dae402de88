// gpt, gpt2 and resnet, run as a user runs them.
#include <cstring>

#include "tiny_models.hpp"

using namespace testing;

namespace {

/// Every `stride`th of the last `count` floats of a .npy file.
nlohmann::json last_floats(const fs::path& path, std::size_t count, std::size_t stride = 1) {
  const std::string file = read_file(path);
  REQUIRE(file.size() > 4 * count);
  nlohmann::json floats;
  for (std::size_t at = file.size() - 4 * count; at < file.size(); at += 4 * stride) {
    float number = 0;
    std::memcpy(&number, &file[at], 4);
    floats.push_back(number);
  }
  return floats;
}

void check_near(const nlohmann::json& got, const nlohmann::json& want, double tolerance) {
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < want.size(); ++i)
    CHECK(got[i].get<double>() == doctest::Approx(want[i].get<double>()).epsilon(tolerance));
}

std::string greedily(const nlohmann::json& want, int tokens) {
  return " --json --temperature 0 --tokens " + std::to_string(tokens) + " --prompt \"" +
         want.at("prompt").get<std::string>() + '"';
}

void check_refused(const Outcome& run, int status, std::initializer_list<std::string_view> phrases) {
  CHECK_MESSAGE(run.status == status, run.output);
  check_mentions(run.output, phrases);
}

constexpr const char* finetune = "gpt2 --model . --finetune text --batch 2 --context 6 --lr 1e-2 --json ";
constexpr const char* tiny_gpt = "gpt --layers 1 --width 16 --heads 2 --context 6 --json --temperature 0 ";

/// Which letter follows "a" depends on the one before.
void write_verse(const fs::path& file, int lines) {
  std::string text;
  while (lines-- > 0) text += "abacad\n";
  write_file(file, text);
}

}  // namespace

TEST_SUITE_BEGIN("devices");

TEST_CASE("gpt2 gives transformers' logits and greedy text, also past the end of its context") {
  const TinyModel model("gpt2");
  const nlohmann::json& want = model.want.at("greedy")[0];
  const nlohmann::json result =
      result_of(model.run("gpt2 --model . --logits logits.npy" + greedily(want, 20)));
  check_near(last_floats(model / "logits.npy", 304, 8), model.want.at("logits"), 2e-5);
  CHECK(result.at("tokens") == want.at("tokens"));
  CHECK(result.at("text") == want.at("text"));
}

TEST_CASE("fine-tuning gives PyTorch's losses, and saves a model that can be loaded") {
  const TinyModel model("gpt2");
  write_file(model / "text", model.want.at("training_text").get<std::string>());
  const Outcome run = model.run(finetune + std::string("--steps 10 --in-order --tokens 0 --save new/tuned"));
  check_near(result_of(run).at("losses"), model.want.at("losses"), 2e-5);
  result_of(
      model.run("gpt2 --model new/tuned --logits logits.npy" + greedily(model.want.at("greedy")[0], 0)));
  check_near(last_floats(model / "logits.npy", 304, 8), model.want.at("tuned_logits"), 1e-4);
}

TEST_CASE("gpt's loss in bf16 is near that in float, and not the same") {
  const TinyModel folder("gpt2");
  write_verse(folder / "input.txt", 20);
  const auto loss_in = [&](const std::string& precision) -> double {
    return result_of(
               folder.run(tiny_gpt + ("--data . --batch 2 --steps 3 --tokens 0 --precision " + precision)))
        .at("loss");
  };
  const double exact = loss_in("fp32 --device reference"), rough = loss_in("bf16");
  CHECK(rough == doctest::Approx(exact).epsilon(0.005));
  CHECK(rough != doctest::Approx(exact).epsilon(1e-6));
}

TEST_CASE("resnet gives timm's logits for an image file") {
  const TinyModel model("resnet18");
  write_file(model / "image.png", encoded(picture(50, 67)));
  write_file(model / "labels.txt", "c0\r\nc1\r\nc2\r\nc3\r\nc4\r\nc5\r\nc6\r\n\r\n");
  const Outcome run = model.run("resnet --model . image.png --logits logits.npy --json");
  const nlohmann::json result = result_of(run);
  check_near(last_floats(model / "logits.npy", 7), model.want.at("logits"), 2e-5);
  check_near(result.at("probabilities"), model.want.at("probabilities"), 2e-5);
  CHECK(result.at("classes") == model.want.at("classes"));
  const std::string best = model.want.at("classes")[0].dump();
  CHECK(result.at("labels")[0] == 'c' + best);
  check_mentions(run.output, {"%  class " + best + ": c" + best + '\n'});
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("use");

TEST_CASE("gpt2 takes an empty prompt and one that is too long, and stops at the end of a text") {
  const TinyModel model("gpt2");
  const nlohmann::json &empty = model.want.at("greedy")[1], &too_long = model.want.at("greedy")[2];
  const nlohmann::json result = result_of(model.run("gpt2 --model ." + greedily(empty, 4)));
  CHECK(result.at("tokens") == empty.at("tokens"));
  CHECK(result.at("compilations") == 0);
  CHECK(result.at("tokens_per_second") > 0);
  const Outcome cut = model.run("gpt2 --model ." + greedily(too_long, 4));
  CHECK(result_of(cut).at("text") == too_long.at("text"));
  check_mentions(cut.output, {"the model sees the last 12"});

  model.configure({{"eos_token_id", empty.at("tokens")[0]}});
  CHECK(result_of(model.run("gpt2 --model ." + greedily(empty, 4))).at("text") == "");
}

TEST_CASE("the seed decides what is drawn, and a low temperature is greedy") {
  const TinyModel model("gpt2");
  const auto drawn = [&](const std::string& flags) {
    return result_of(model.run("gpt2 --model . --json --tokens 4 " + flags)).at("tokens");
  };
  const nlohmann::json first = drawn("--seed 1");
  CHECK(first == drawn("--seed 1"));
  CHECK(first != drawn("--seed 2"));
  CHECK(drawn("--temperature 1e-30") == model.want.at("greedy")[1].at("tokens"));
}

TEST_CASE("fine-tuning resumes exactly, and its checkpoint can write") {
  const TinyModel model("gpt2");
  write_file(model / "text", model.want.at("training_text").get<std::string>());
  const std::string sample = finetune + std::string("--steps 4 --tokens 6 --dropout 0.1 ");
  const nlohmann::json unbroken = result_of(model.run(sample));
  result_of(model.run(sample + "--checkpoint file --stop-after 3"));
  CHECK(result_of(model.run(sample + "--checkpoint file")).at("losses")[0] == unbroken.at("losses")[3]);
  CHECK(result_of(model.run("gpt2 --model . --checkpoint file --json --tokens 6")).at("text") ==
        unbroken.at("text"));
}

TEST_CASE("gpt learns a text, and writes it from its checkpoint alone") {
  const TinyModel folder("gpt2");
  write_verse(folder / "input.txt", 100);
  const Outcome run = folder.run(tiny_gpt + std::string("--data . --batch 4 --checkpoint file --tokens 0"));
  check_mentions(run.output, {"1000 steps", "tokens/s", "held-out loss"});
  CHECK(result_of(run).at("value") < 0.2);  // With no attention, it would be 0.47 at best.
  CHECK(
      result_of(folder.run(tiny_gpt + std::string("--checkpoint file --prompt ab --tokens 12"))).at("text") ==
      "abacad\nabacad\n");
}

TEST_CASE("resnet builds bottlenecks too") {
  const TinyModel model("resnet50");
  write_file(model / "image.png", encoded(picture(50, 67)));
  result_of(model.run("resnet --model . --image image.png --logits logits.npy --json --device reference"));
  check_near(last_floats(model / "logits.npy", 7), model.want.at("logits"), 2e-5);
  check_refused(model.run("resnet --model . logits.npy"), 1, {"(1, 7)", "(3, height, width)"});
  check_refused(model.run("resnet --model . image.png --labels config.json"), 1, {"1 names, for 7 classes"});
  check_refused(model.run("resnet --model ."), 2, {"Name a PNG"});
  check_refused(model.run("gpt2 --model ."), 1, {"\"model_type\"", "needs \"gpt2\""});
}

TEST_CASE("a mistake gets its cause and a remedy") {
  const TinyModel model("gpt2");
  write_verse(model / "text", 1);
  check_refused(model.run("gpt2"), 2, {"--model is needed", "hf download openai-community/gpt2"});
  check_refused(model.run("gpt2 --model gpt2"), 1, {"no folder \"gpt2\"", "hf download"});
  check_refused(model.run("gpt2 --model model.safetensors"), 2, {"Name the folder"});
  check_refused(model.run("gpt2 --model . --save ./"), 2, {"would overwrite"});
  check_refused(model.run("gpt2 --model . --prompt caf\xE9"), 2, {"not UTF-8"});
  check_refused(model.run("gpt2 --model . --temperature -1"), 2, {"--temperature"});
  check_refused(model.run("gpt2 --model . --finetune text --context 13"), 2, {"from 1 to 12"});
  check_refused(model.run(finetune), 1, {"needs at least 13", "lower --context or --batch"});
  check_refused(model.run("gpt"), 2, {"--data is needed", "tinyshakespeare"});
  check_refused(model.run("gpt --heads 3"), 2, {"must divide"});
  check_refused(model.run("resnet --model . image.png"), 1, {"\"architecture\"", "resnet18"});

  const auto with = [&](const nlohmann::json& changes) {
    model.configure(changes);
    return model.run("gpt2 --model .");
  };
  check_refused(with({{"n_layer", 3}}), 1, {"describes another model", "h.2."});
  check_refused(with({{"n_embd", "16"}}), 1, {"config.json", "\"n_embd\"", "whole number"});
  check_refused(with({{"activation_function", "relu"}}), 1, {"\"relu\"", "\"gelu_new\""});
  write_file(model / "model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  check_refused(with(nlohmann::json::object()), 1, {"model.safetensors", "git lfs pull"});
  fs::rename(model / "model.safetensors", model / "pytorch_model.bin");
  check_refused(model.run("gpt2 --model ."), 1, {"no model.safetensors", "pickled"});
  write_file(model / "tokenizer.json", model.want.at("tokenizer").dump().substr(0, 999));
  check_refused(model.run("gpt2 --model ."), 1, {"tokenizer.json", "is damaged"});
}

TEST_SUITE_END();
