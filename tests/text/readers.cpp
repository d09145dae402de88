// The readers of sentences, tagged text and trees.
#include "common/stream.hpp"
#include "corpus.hpp"
#include "text/sentences.hpp"
#include "text/tagged.hpp"
#include "text/trees.hpp"

using namespace samples;
using namespace testing;

namespace {

using Ids = std::vector<std::int64_t>;

template <class DataSet>
std::string refusal_of(std::string_view train, std::string_view dev) {
  const Corpus corpus(train, dev);
  return message_of<DataError>([&] { const DataSet data(corpus.path()); });
}

std::string outline(const Tree& tree) {
  const std::string label = std::to_string(tree.label);
  if (tree.children.empty()) return label + ':' + std::to_string(tree.word);
  return label + '[' + outline(tree.children[0]) + ' ' + outline(tree.children[1]) + ']';
}

std::string comb(int depth) { return repeated("(1 (2 a) ", depth - 1) + "(3 b)" + repeated(")", depth - 1); }

}  // namespace

TEST_SUITE_BEGIN("readers");

TEST_CASE("sentences are sorted, batched and padded, however their file is laid out") {
  for (const char* text :
       {" a \n b c a \n c b \n", "a\nb c a\nc b", "a\r\nb c a\r\nc b\r\n", "a\rb c a\rc b\r",
        // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): the split ends the hexadecimal escape.
        "\xEF\xBB\xBF"
        "a\n\n \t\r\nb\tc  a\nc b\n\n"}) {
    INFO(std::string(text));
    const Sentences data(Corpus(text, "a new <unk>\n").path(), 2);
    CHECK(data.words.size() == 5);  // <unk> <s> a b c
    REQUIRE(data.train.size() == 2);
    const SentenceBatch& first = data.train[0];
    CHECK((Ids{first.length, first.size, first.words} == Ids{4, 2, 7}));
    CHECK((first.inputs == Ids{1, 1, 3, 4, 4, 3, 2, 1}));
    CHECK((first.targets == Ids{3, 4, 4, 3, 2, 1, 1, SentenceBatch::padding}));
    CHECK((data.train[1].targets == Ids{2, 1}));
    CHECK((data.dev.at(0).targets == Ids{2, 0, 0, 1}));
  }
}

TEST_CASE("a tagged word is known once it has been seen six times") {
  const TaggedText data(
      Corpus(repeated("six|A five|B\r\n", 5) + "six|B ||A", "five|B six|C a|b\xFF|A").path());
  CHECK(data.words.size() == 2);
  CHECK(data.tags.size() == 2);
  CHECK(data.train.at(0).at(0).id == 1);
  CHECK(data.train.at(5).at(1).spelling == "|");
  Ids ids_and_tags;
  for (const TaggedWord& word : data.dev.at(0)) ids_and_tags.insert(ids_and_tags.end(), {word.id, word.tag});
  CHECK((ids_and_tags == Ids{0, 1, 1, TaggedWord::unseen_tag, 0, 0}));
  CHECK(data.dev[0][2].spelling == "a|b\xFF");
}

TEST_CASE("trees are read with any spacing, and a no-break space is part of a word") {
  const Treebank data(
      Corpus("(3 (2 a) (4 (0 8\xC2\xA0half) (1 a)))\n( 0(1 b)\t(2  a ) ) \n", "(4 new)").path());
  CHECK(outline(data.train.at(0)) == "3[2:1 4[0:2 1:1]]");
  CHECK(outline(data.train.at(1)) == "0[1:3 2:1]");
  CHECK(outline(data.dev.at(0)) == "4:0");
}

TEST_CASE("a malformed line is named") {
  for (const std::string word : {"bare", "|O", "word|"}) {
    check_mentions(refusal_of<TaggedText>("a|O", "a|O\r\n\r\nb|O " + word),
                   {"dev.txt\", line 3", '"' + word + '"', "word|TAG"});
  }
  const std::pair<std::string, const char*> trees[] = {
      {"word", "expected \"(\", but found \"word\" at byte 1"},
      {"(5 a)", "a label from 0 to 4, but found \"5\" at byte 2"},
      {"(NP a)", "a label from 0 to 4"},
      {"(", "a label from 0 to 4, but the line ends"},
      {"(1)", "a word or a subtree"},
      {"(1 a b)", "\")\" after one word"},
      {"(1 (2 a))", "a second subtree"},
      {"(1 (2 a) (2 b) (2 c))", "\")\" after two subtrees"},
      {"(1 (2 a) (2 b)", "the line ends"},
      {"(1 a))", "the end of the line"},
      {comb(Tree::deepest + 1), "more than 1000 levels"},
      {repeated("(1 ", 200'000), "more than 1000 levels"}};
  for (const auto& [line, cause] : trees)
    check_mentions(refusal_of<Treebank>("(1 a)\n\n" + line, "(1 a)"), {"train.txt\", line 3", cause});
  CHECK(Treebank(Corpus(comb(Tree::deepest), "(1 a)").path()).train.size() == 1);
}

TEST_CASE("what is not text is refused") {
  const std::pair<std::string_view, const char*> files[] = {
      {"", "has no sentences"},
      {"\xEF\xBB\xBF \r\n", "has no sentences"},
      {{"\xFF\xFE"
        "a\0|\0O\0",
        8},
       "Save the text as UTF-8"},
      {"\n\n<!DOCTYPE html>", "web page"},
      {"version https://git-lfs.github.com/spec/v1", "Git LFS"},
      {"\x1F\x8B\x08", "truncated"}};
  for (const auto& [bytes, cause] : files)
    check_mentions(refusal_of<TaggedText>(bytes, "a|O"), {"train.txt", cause});
}

TEST_CASE("files may be gzipped, and named and placed as their publishers have them") {
  for (const char* move : {"gzip train.txt dev.txt", "gzip train.txt && mv train.txt.gz train.txt",
                           "mkdir ptb && mv *.txt ptb", "mkdir -p data/text && mv *.txt data/text",
                           "mv train.txt ptb.train.txt && mv dev.txt ptb.valid.txt"}) {
    const Corpus corpus("a b", "b");
    REQUIRE(corpus.shell(move).status == 0);
    const Sentences data(corpus.path(), 1);
    CHECK((data.train.at(0).targets == Ids{2, 3, 1}));
    CHECK((data.dev.at(0).targets == Ids{3, 1}));
  }
  const Corpus corpus("", "");
  for (const std::string name : {"dev.txt", "train.txt"}) {
    fs::remove(corpus / name);
    check_mentions(message_of<DataError>([&] { const Treebank data(corpus.path()); }),
                   {"has no " + name, "github.com/neulab/dynet-benchmark", "--data"});
  }
}

TEST_SUITE_END();
