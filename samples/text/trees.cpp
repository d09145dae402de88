#include "trees.hpp"

#include <algorithm>
#include <cstddef>
#include <string>

#include "lines.hpp"

namespace samples {
namespace {

using WordNumbering = std::function<std::int64_t(std::string_view)>;

class TreeParser {
 public:
  TreeParser(const Line& line, const WordNumbering& id_of) : line_(line), id_of_(id_of) { advance(); }

  Tree whole_line() {
    Tree tree = subtree(1);
    if (!token_.empty()) fail_expecting("the end of the line");
    return tree;
  }

 private:
  Tree subtree(int depth) {
    if (depth > Tree::deepest)
      line_.fail("the tree is more than " + std::to_string(Tree::deepest) + " levels deep. Split it up.");
    skip("(", "\"(\"");
    Tree tree{.label = token_.size() == 1 ? token_[0] - '0' : -1};
    if (tree.label < 0 || tree.label >= Tree::labels) fail_expecting("a label from 0 to 4");
    advance();
    if (token_ == "(") {
      tree.children.push_back(subtree(depth + 1));
      if (token_ != "(") fail_expecting("a second subtree");
      tree.children.push_back(subtree(depth + 1));
      skip(")", "\")\" after two subtrees");
    } else {
      if (token_.empty() || token_ == ")") fail_expecting("a word or a subtree");
      tree.word = id_of_(token_);
      advance();
      skip(")", "\")\" after one word");
    }
    return tree;
  }

  /// A token is a bracket or a word; past the last, it is empty.
  void advance() {
    const std::string_view text = line_.text;
    start_ = std::min(text.find_first_not_of(blanks, start_ + token_.size()), text.size());
    token_ = text.substr(start_, std::max<std::size_t>(1, text.find_first_of(" \t()", start_) - start_));
  }

  void skip(std::string_view bracket, const char* description) {
    if (token_ != bracket) fail_expecting(description);
    advance();
  }

  [[noreturn]] void fail_expecting(const std::string& wanted) const {
    line_.fail("expected " + wanted + ", but " +
               (token_.empty() ? "the line ends"
                               : "found " + excerpt(token_) + " at byte " + std::to_string(start_ + 1)) +
               ". A tree is (LABEL word) or (LABEL TREE TREE).");
  }

  const Line& line_;
  const WordNumbering& id_of_;
  std::size_t start_ = 0;  ///< Of `token_`.
  std::string_view token_;
};

std::vector<Tree> read_trees(const std::filesystem::path& file, const WordNumbering& id_of) {
  std::vector<Tree> trees;
  for_each_line(file, [&](const Line& line) { trees.push_back(TreeParser(line, id_of).whole_line()); });
  return trees;
}

}  // namespace

Treebank::Treebank(const std::filesystem::path& directory) {
  const Splits files = find_splits(directory, {"the Stanford Sentiment Treebank", "sst", "data/trees"});
  words.add(unknown_word);
  train = read_trees(files.train, [&](std::string_view word) { return words.add(word); });
  dev = read_trees(files.dev, [&](std::string_view word) { return words.find(word); });
}

}  // namespace samples
