// Notices a parameter that never gets a gradient, which is nearly always a mistake.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/ir/warning.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace sinter::detail {

class Watch {
 public:
  void add(std::string name) { parameters_.push_back({std::move(name)}); }

  /// Parameters go by the order in which they were added. A frozen one is in neither list.
  void count_step(const std::vector<std::int64_t>& reached, const std::vector<std::int64_t>& missed) {
    for (const std::int64_t i : reached) parameters_[static_cast<std::size_t>(i)].steps_left = 0;
    for (const std::int64_t i : missed) {
      auto& [name, steps_left] = parameters_[static_cast<std::size_t>(i)];
      if (steps_left == 0) continue;
      if (--steps_left > 0) continue;
      ir::warn_once("unreached " + name,
                    ir::text("the parameter \"", name, "\" got no gradient in ", patience,
                             " steps. Is it used outside value_and_grad's function?"));
    }
  }

 private:
  static constexpr int patience = 100;

  struct Watched {
    std::string name;
    int steps_left = patience;
  };

  std::vector<Watched> parameters_;
};

}  // namespace sinter::detail
