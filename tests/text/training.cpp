// The text samples, run as a user runs them.
#include "corpus.hpp"

using namespace testing;

namespace {

struct Toy {
  std::string sample, train, dev, unit;
  double best;  ///< The result of a model that has learnt all that can be learnt.
};

// After <s> there are four equal choices, and nothing else is in doubt: 4^(4/16) is the least perplexity.
const Toy language{"rnnlm", "a b c\nb c\nc\nd d2 a2 b2 c2 e\n", "", "words", 1.41421};
// Only the word before tells the tags of "x" apart, and only its spelling those of a rare word.
const std::string names = repeated("mr|O x|PER\nin|O x|LOC .|O\n", 3);
const Toy tags{"tagger", names + names, "mr|O x|PER\nin|O x|LOC new|NEW\n", "words", 0.8};
const Toy spellings{"tagger_chars", "Ab|N 12|D\n21|D Aa|N\nAbb|N\n11|D\n", "Aab|N 121|D\n\xFF|NEW\n22|D\n",
                    "words", 0.75};
const Toy trees{"tree_lstm", "(4 good)\n(0 bad)\n(0 (2 not) (4 good))\n(3 (2 not) (0 (2 so) (0 bad)))\n", "",
                "sentences", 1};

struct Trial : Corpus {
  explicit Trial(const Toy& toy)
      : Corpus(toy.train, toy.dev.empty() ? toy.train : toy.dev), sample(toy.sample) {}

  [[nodiscard]] std::string run(const std::string& flags) const {
    const Outcome outcome = shell("'" SAMPLES "'/" + sample + " --data . --json " + flags);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
    return outcome.output;
  }

  std::string sample;
};

double field(const std::string& output, const std::string& name) {
  const std::size_t at = output.rfind('"' + name + "\": ");
  REQUIRE_MESSAGE(at != std::string::npos, output);
  return std::stod(output.substr(at + name.size() + 4));
}

}  // namespace

TEST_SUITE_BEGIN("devices");

TEST_CASE("each text sample resumes exactly, and matches the CPU") {
  for (const Toy& toy : {language, tags, spellings, trees}) {
    INFO(toy.sample);
    const Trial trial(toy);
    const auto run = [&](const std::string& flags) { return trial.run("--batch 2 --steps 2 " + flags); };
    check_mentions(run("--checkpoint broken --stop-after 1"), {"stopped after step 1 of 2"});
    const std::string resumed = run("--checkpoint broken --seed 9");
    check_mentions(resumed, {"resuming broken after step 1"});
    CHECK(field(resumed, "loss") == field(run("--checkpoint unbroken"), "loss"));
    CHECK((read_file(trial / "broken") == read_file(trial / "unbroken")));

    const std::string on_cpu = run("--device cpu");
    for (const char* name : {"loss", "value"})
      CHECK(field(resumed, name) == doctest::Approx(field(on_cpu, name)).epsilon(1e-4));
  }
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("training");

TEST_CASE("each text sample learns all that its data can teach") {
  for (const Toy& toy : {language, tags, spellings, trees}) {
    const std::string output = Trial(toy).run("--batch 4 --steps 100");
    INFO(toy.sample, ": ", output);
    CHECK(field(output, "value") == doctest::Approx(toy.best).epsilon(0.005));
    CHECK(field(output, "per_second") > 0);
    check_mentions(output, {' ' + toy.unit + "/s", "\ndev "});
  }
}

TEST_CASE("perplexity does not depend on padding") {
  const Trial trial(language);
  CHECK(field(trial.run("--steps 0 --batch 4"), "value") ==
        doctest::Approx(field(trial.run("--steps 0 --batch 1"), "value")).epsilon(1e-5));
}

TEST_CASE("the deepest tree that can be read can be trained on") {
  const std::string comb = repeated("(1 (2 a) ", 999) + "(3 b)" + repeated(")", 999);
  CHECK(field(Trial({"tree_lstm", comb, "", "", 0}).run("--steps 1"), "loss") > 0);
}

TEST_CASE("without data, a text sample says where to get it") {
  const Outcome outcome = run_shell("'" SAMPLES "'/tagger");
  CHECK(outcome.status == 2);
  check_mentions(outcome.output, {"--data is needed", "WikiNER", "https://"});
}

TEST_SUITE_END();
