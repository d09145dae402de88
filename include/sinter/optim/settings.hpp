// An optimizer's settings. Each is a variable, so changing it compiles nothing and a checkpoint holds it.
#pragma once

#include <sinter/module.hpp>

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter {
namespace optim {

/// A setting by name, as in `{"weight_decay", 0.01}`. A flag is 0 or 1.
struct Setting {
  std::string name;
  double value = 0;
};

}  // namespace optim

namespace detail {

inline void require_valid(std::string_view name, double value) {
  if (value >= 0 && std::isfinite(value)) return;
  throw Error(ir::text("optimizer: ", name, " is ", value, ". It must be finite and at least 0."));
}

/// Goes up whenever an optimizer would be traced differently, so that compiled functions notice.
class Revision {
 public:
  Revision() = default;
  Revision(Revision&&) noexcept = default;
  ~Revision() = default;

  /// Each of two optimizers is now a different one.
  Revision& operator=(Revision&& other) noexcept {
    advance();
    switch_ = std::move(other.switch_);
    advance();
    return *this;
  }

  void consult() const { runtime::consult(switch_); }
  void forbid_tracing(const char* caller) const { runtime::turn(switch_, switch_->position, caller); }

  void advance() const {
    if (switch_) ++switch_->position;
  }

  /// Does what `advance` does, and may outlive this.
  [[nodiscard]] std::function<void()> advancer() const {
    return [which = switch_] { ++which->position; };
  }

 private:
  runtime::SwitchRef switch_ = std::make_shared<runtime::Switch>();
};

/// A number on a device, which the host can read back without waiting for that device.
class Dial {
 public:
  Dial(double value, Device device, const Revision& revision)
      : variable_(runtime::make_variable(runtime::upload({}, ir::DType::f64, &value, device))),
        seen_(variable_->value),
        value_(value) {
    variable_->after_write = revision.advancer();  // A loaded setting may call for another trace.
  }

  [[nodiscard]] const runtime::VariableRef& variable() const { return variable_; }

  [[nodiscard]] double get() const {
    const runtime::ValueRef& current = variable_->value;
    if (current != seen_) {  // It has been loaded or moved.
      runtime::download(current, &value_);
      seen_ = current;
    }
    return value_;
  }

  void set(double value) {
    seen_ = variable_->value = runtime::upload({}, ir::DType::f64, &value, variable_->value->device);
    value_ = value;
  }

 private:
  runtime::VariableRef variable_;
  mutable runtime::ValueRef seen_;
  mutable double value_;
};

/// The settings of one group of parameters. It shares the optimizer's dial for each that it does not
/// override.
struct Group {
  [[nodiscard]] std::size_t place_of(std::string_view name) const {
    std::string known;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == name) return i;
      known += (i == 0 ? "" : ", ") + names[i];
    }
    throw Error(ir::text("optimizer: there is no setting \"", name, "\". This optimizer has ", known, '.'));
  }

  [[nodiscard]] Dial& dial(std::string_view name) const { return *dials[place_of(name)]; }

  [[nodiscard]] std::vector<double> values() const {
    std::vector<double> all;
    all.reserve(dials.size());
    for (const std::shared_ptr<Dial>& each : dials) all.push_back(each->get());
    return all;
  }

  std::vector<std::string> names;
  std::vector<std::shared_ptr<Dial>> dials;
  /// Every group shares the optimizer's rate, and so follows a schedule. All but the first scale it.
  std::shared_ptr<Dial> lr_scale;
  bool is_sparse = false;  ///< As it was last found to be.
};

}  // namespace detail
}  // namespace sinter
