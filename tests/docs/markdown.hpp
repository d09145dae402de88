// The manual's pages, cut into lines of text, fenced blocks and comments.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace manual {

namespace fs = std::filesystem;

struct Part {
  enum class Kind { text, block, comment };

  Kind kind = Kind::text;
  std::string label;  ///< A block's language, or the first line of a comment.
  std::string content;
  int line = 0;  ///< Where the content begins.
};

inline std::string read_file(const fs::path& path) {
  std::ifstream in(path);
  return {std::istreambuf_iterator<char>(in), {}};
}

inline std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

/// Every Markdown file at the top of the repository or under docs/.
inline std::vector<fs::path> pages_of(const fs::path& root) {
  std::vector<fs::path> pages(fs::directory_iterator(root), {});
  pages.insert(pages.end(), fs::recursive_directory_iterator(root / "docs"), {});
  std::erase_if(pages, [](const fs::path& path) { return path.extension() != ".md"; });
  std::sort(pages.begin(), pages.end());
  return pages;
}

/// Blank lines are left out.
inline std::vector<Part> parts_of(const fs::path& page) {
  std::vector<Part> parts;
  std::ifstream in(page);
  std::string closer;  // Of the block or the comment that is open.
  int number = 0;
  for (std::string line; std::getline(in, line);) {
    const std::string bare = trimmed(line);
    ++number;
    if (!closer.empty() && bare == closer) {
      closer.clear();
    } else if (!closer.empty()) {
      parts.back().content += line + '\n';
    } else if (bare.starts_with("```")) {
      closer = bare.substr(0, bare.find_first_not_of('`'));
      parts.push_back({Part::Kind::block, trimmed(bare.substr(closer.size())), "", number + 1});
    } else if (bare.starts_with("<!--")) {
      if (!bare.ends_with("-->")) closer = "-->";
      parts.push_back({Part::Kind::comment, trimmed(bare.substr(4, bare.find("-->") - 4)), "", number + 1});
    } else if (!bare.empty()) {
      parts.push_back({Part::Kind::text, "", bare, number});
    }
  }
  return parts;
}

/// Each stretch of `text` that lies between `open` and the next `close`.
inline std::vector<std::string> all_between(std::string_view text, std::string_view open, char close) {
  std::vector<std::string> found;
  for (std::size_t at = text.find(open); at != std::string_view::npos;) {
    const std::size_t begin = at + open.size(), end = text.find(close, begin);
    if (end == std::string_view::npos) break;
    found.emplace_back(text.substr(begin, end - begin));
    at = text.find(open, end + 1);
  }
  return found;
}

/// The code in one cell of a table's row. Columns count from 0.
inline std::vector<std::string> code_in_cell(const std::string& row, int column) {
  std::string cell;
  for (std::size_t i = 1; i < row.size(); ++i) {
    if (row[i] == '|' && row[i - 1] != '\\') {
      --column;
    } else if (column == 0 && row.compare(i, 2, "\\|") != 0) {
      cell += row[i];
    }
  }
  return all_between(cell, "`", '`');
}

}  // namespace manual
