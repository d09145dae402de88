// Notices a compiled function that keeps being traced, which is slower than not compiling it, and says why.
#pragma once

#include <sinter/ir/warning.hpp>
#include <sinter/runtime/api.hpp>
#include <sinter/runtime/lru_cache.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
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

  /// `plain` is a hash of the arguments that are not tensors, and `identity` one of the whole trace.
  /// A trace for new shapes is no mistake if it `is_repaid` by its first call.
  void note_trace(Miss miss, std::size_t plain, const Values& tensors, std::size_t identity, bool is_repaid) {
    if (is_repaid && in_all_ > 0 && miss == Miss::no_trace && plain == before_.plain) return;
    if (++in_all_ == 1) count_fresh_copies(first_trace_ = identity, /*was_reused=*/false);
    Arguments now{plain, {}};
    now.tensors.reserve(tensors.size());
    for (const ValueRef& tensor : tensors) now.tensors.push_back(*tensor);
    if (++in_a_row_ == most_in_a_row || in_all_ == most_in_all) {
      const Cause cause = cause_of(miss, now);
      ir::warn_once(cause.remedy, ir::text("a compiled function has been traced ", in_all_,
                                           " times, because ", cause.change, ". ", cause.remedy));
    }
    before_ = std::move(now);
  }

 private:
  static constexpr std::int64_t most_in_a_row = 16, most_in_all = 100;

  struct Arguments {
    std::size_t plain = 0;
    std::vector<Value> tensors;
  };

  struct Cause {
    std::string change, remedy;
  };

  [[nodiscard]] Cause cause_of(Miss miss, const Arguments& now) const {
    if (miss == Miss::stale_variable)
      return {"a Parameter or State that it uses keeps being replaced or moved",
              "Change its value with assign()."};
    if (miss == Miss::other_switches)
      return {"the modes of its layers, or what is frozen, keep changing",
              "Compile a function for each setting."};
    const std::optional<Cause> of_tensors = change_in(now.tensors);
    if (now.plain == before_.plain)
      return of_tensors.value_or(
          Cause{"its arguments keep changing device or type", "Keep them on one device."});
    Cause cause{
        "an argument that is not a tensor keeps changing",
        "Declare a number that changes as a Tensor parameter, and keep modules in place between calls."};
    if (of_tensors)
      cause = {cause.change + ", and " + of_tensors->change, cause.remedy + ' ' + of_tensors->remedy};
    return cause;
  }

  [[nodiscard]] std::optional<Cause> change_in(const std::vector<Value>& now) const {
    const std::vector<Value>& before = before_.tensors;
    if (now.size() != before.size()) {
      return Cause{ir::text("its number of tensor arguments keeps changing (", before.size(), ", then ",
                            now.size(), ')'),
                   "Compile the part that stays the same."};
    }
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (now[i].shape == before[i].shape) continue;
      return Cause{ir::text("the shape of its tensor argument ", i + 1, " keeps changing: ", before[i].shape,
                            ", then ", now[i].shape),
                   "Pad to a few sizes, or call the function without compile."};
    }
    return std::nullopt;
  }

  /// A function that is compiled anew for each call has no history of its own.
  static void count_fresh_copies(std::size_t trace, bool was_reused) {
    struct Registry {
      CacheMutex mutex;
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
  Arguments before_;  // Those of the last trace.
};

}  // namespace sinter::runtime
