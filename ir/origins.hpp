// The user's lines, numbered so that an instruction can carry one. The backward pass of line n is -n.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/ir/small_vector.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter::ir {

/// It grows only with the program's source. The names are copies, since a plug-in may be unloaded.
class Origins {
 public:
  /// 0 for a statement of which nothing is known.
  static int number_of(Location at) {
    if (at.file == nullptr && !at.is_backward) return 0;
    Origins& all = instance();
    const std::lock_guard lock(all.mutex_);
    const std::string_view path = at.file != nullptr ? at.file : "";
    auto file = all.numbers_.find(path);
    if (file == all.numbers_.end()) file = all.numbers_.try_emplace(std::string(path)).first;
    int& number = file->second[at.line];
    if (number == 0) {
      all.places_.push_back({path.empty() ? nullptr : file->first.c_str(), at.line});
      number = static_cast<int>(all.places_.size());
    }
    return at.is_backward ? -number : number;
  }

  static Location place_of(int origin) {
    if (origin == 0) return {};
    Origins& all = instance();
    const std::lock_guard lock(all.mutex_);
    const Location at = all.places_[static_cast<std::size_t>(std::abs(origin) - 1)];
    return origin < 0 ? at.backward() : at;
  }

 private:
  static Origins& instance() {
    static Origins& origins = *new Origins;
    return origins;
  }

  std::mutex mutex_;
  std::map<std::string, std::map<int, int>, std::less<>> numbers_;  // By file and line.
  std::vector<Location> places_;
};

/// For example "model.hpp:12,13 train.cpp:41; backward of model.hpp:12".
inline std::string lines_text(const Ids& origins) {
  std::map<std::string_view, std::vector<int>> passes[2];
  for (const int origin : origins) {
    const Location at = Origins::place_of(origin);
    passes[at.is_backward ? 1 : 0][at.file_name()].push_back(at.line);
  }
  std::string all;
  for (auto& files : passes) {
    if (files.size() > 1) files.erase("");
    std::string pass;
    for (auto& [file, lines] : files) {
      std::sort(lines.begin(), lines.end());
      pass += text(pass.empty() ? "" : " ", file.empty() ? "an unknown line" : file);
      for (std::size_t i = 0; i < lines.size() && !file.empty(); ++i)
        pass += text(i == 0 ? ':' : ',', lines[i]);
    }
    if (!pass.empty()) all += text(all.empty() ? "" : "; ", &files == passes ? "" : "backward of ", pass);
  }
  return all;
}

}  // namespace sinter::ir
