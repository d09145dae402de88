// Training and evaluation.
#pragma once

#include <sinter/module.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace sinter {
namespace detail {

/// The bit of a mode's switch that is set in evaluation. The bits above it count assignments.
inline constexpr std::int64_t evaluating = 1;

inline runtime::SwitchRef require_mode(const runtime::SwitchRef& which) {
  if (!which) throw Error("this module was moved from, and has no mode. Assign to it first.");
  return which;
}

}  // namespace detail

namespace nn {

/// Whether a module is in training, as it is at first. List it in `SINTER_MODULE`, and `set_training` finds
/// it. Like a `Parameter`, it cannot be copied and keeps its identity when moved.
class Mode {
 public:
  Mode() = default;
  Mode(Mode&&) noexcept = default;
  ~Mode() = default;

  /// Compiled functions that have read either mode trace again, since their names now mean something else.
  Mode& operator=(Mode&& other) noexcept {
    outdate_traces();
    switch_ = std::move(other.switch_);
    outdate_traces();
    return *this;
  }

  /// A compiled function that asks this keeps a trace for each answer.
  [[nodiscard]] bool is_training() const {
    return (runtime::consult(detail::require_mode(switch_)) & detail::evaluating) == 0;
  }

  SINTER_MODULE(Mode, switch_);

 private:
  void outdate_traces() noexcept {
    if (switch_) switch_->position += 2 * detail::evaluating;
  }

  runtime::SwitchRef switch_ = std::make_shared<runtime::Switch>();
};

}  // namespace nn

/// Puts every `nn::Mode` in `module` into training or into evaluation. Compiled functions follow.
template <class Module>
void set_training(Module&& module, bool training) {
  detail::for_each_variable(module, [](const auto&...) {});  // Refuses what is not a module.
  detail::walk(std::as_const(module), [&]<class Leaf>(const Leaf& leaf, const detail::Path& /*path*/) {
    if constexpr (std::is_same_v<Leaf, runtime::SwitchRef>) {
      const std::int64_t assignments = detail::require_mode(leaf)->position & ~detail::evaluating;
      runtime::turn(leaf, training ? assignments : assignments | detail::evaluating, "set_training");
    }
  });
}

}  // namespace sinter
