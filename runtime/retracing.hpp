// Notices a compiled function that keeps being traced, which is slower than not compiling it, and says why.
#pragma once

#include <sinter/ir/warning.hpp>
#include <sinter/runtime/api.hpp>
#include <sinter/runtime/lru_cache.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// The history of one function. Calls come one at a time.
class RetraceWatch {
 public:
  /// What became of the traces for a call's signature.
  enum class Miss { no_trace, other_switches, stale_variable };

  void note_reuse() {
    in_a_row_ = 0;
    if (!std::exchange(was_reused_, true)) count_fresh_copies(first_trace_, /*was_reused=*/true);
  }

  /// `identity` is equal for equal traces.
  void note_trace(Miss miss, const Values& arguments, std::size_t identity) {
    if (++in_all_ == 1) count_fresh_copies(first_trace_ = identity, /*was_reused=*/false);
    std::vector<Value> now;
    now.reserve(arguments.size());
    for (const ValueRef& argument : arguments) now.push_back(*argument);
    if (++in_a_row_ == most_in_a_row || in_all_ == most_in_all) {
      const auto [topic, cause] = cause_of(miss, now);
      ir::warn_once(topic,
                    ir::text("a compiled function has been traced ", in_all_, " times, because ", cause));
    }
    before_ = std::move(now);
  }

 private:
  static constexpr std::int64_t most_in_a_row = 16, most_in_all = 100;

  /// A topic, and the rest of the sentence.
  [[nodiscard]] std::pair<const char*, std::string> cause_of(Miss miss, const std::vector<Value>& now) const {
    if (miss == Miss::stale_variable) {
      return {
          "retraced for variables",
          "a Parameter or State that it uses keeps being replaced or moved. Change its value with assign()."};
    }
    if (miss == Miss::other_switches) {
      return {
          "retraced for switches",
          "the modes of its layers, or what is frozen, keep changing. Compile a function for each setting."};
    }
    if (now.size() != before_.size()) {
      return {"retraced for counts",
              ir::text("its number of tensor arguments keeps changing (", before_.size(), ", then ",
                       now.size(), "). Compile the part that stays the same.")};
    }
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (now[i].shape == before_[i].shape) continue;
      return {"retraced for shapes", ir::text("the shape of its tensor argument ", i + 1,
                                              " keeps changing: ", before_[i].shape, ", then ", now[i].shape,
                                              ". Pad to a few sizes, or call the function without compile.")};
    }
    return {"retraced for plain arguments",
            "an argument that is not a tensor keeps changing. Declare a number that changes as a Tensor "
            "parameter, and keep modules in place between calls."};
  }

  /// A function that is compiled anew for each call has no history of its own.
  static void count_fresh_copies(std::size_t trace, bool was_reused) {
    struct Registry {
      std::mutex mutex;
      LruCache<std::int64_t> copies{64};
    };
    static Registry& registry = *new Registry;
    const std::lock_guard lock(registry.mutex);
    std::int64_t& copies = registry.copies[{static_cast<std::int64_t>(trace)}];
    copies = was_reused ? 0 : copies + 1;
    if (copies != most_in_all) return;
    ir::warn_once("retraced for copies",
                  ir::text("a compiled function has been traced ", copies,
                           " times, because it is made anew for each call. Call compile(), or make the "
                           "optimizer, once and outside the loop."));
  }

  std::int64_t in_a_row_ = 0, in_all_ = 0;
  std::size_t first_trace_ = 0;
  bool was_reused_ = false;
  std::vector<Value> before_;  // The arguments of the last trace.
};

}  // namespace sinter::runtime
