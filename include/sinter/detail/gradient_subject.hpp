// What a gradient check is given, whatever the types of the user's function.
#pragma once

#include <sinter/detail/gradient_report.hpp>
#include <sinter/module.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace sinter::detail {

using Doubles = std::vector<double>;

inline Doubles doubles_of(const runtime::ValueRef& value) {
  if (ir::is_half(value->dtype)) {
    throw Error(ir::text("finite differences cannot check a gradient in ", ir::name_of(value->dtype),
                         ". Check the function in double."));
  }
  if (value->dtype == ir::DType::f64) return Tensor<double>(value).to_vector();
  const std::vector<float> floats = Tensor<float>(value).to_vector();
  return {floats.begin(), floats.end()};
}

inline std::size_t count_of(const runtime::ValueRef& value) {
  return static_cast<std::size_t>(value->shape.elements());
}

/// A null gradient is zero.
inline Doubles gradient_for(const runtime::ValueRef& x, const runtime::ValueRef& gradient) {
  return gradient ? doubles_of(gradient) : Doubles(count_of(x));
}

inline runtime::ValueRef uploaded_like(const runtime::ValueRef& like, const Doubles& elements) {
  if (like->dtype == ir::DType::f64)
    return runtime::upload(like->shape, like->dtype, elements.data(), like->device);
  const std::vector<float> floats(elements.begin(), elements.end());
  return runtime::upload(like->shape, like->dtype, floats.data(), like->device);
}

/// The random generator and some variables, as they were when this was made.
class Snapshot {
 public:
  explicit Snapshot(const std::vector<NamedVariable>& variables = {}) {
    for (const NamedVariable& named : variables) values_.emplace_back(named.variable, named.variable->value);
  }

  /// Returns `action()`, and then puts everything back, whether or not it threw.
  template <class Action>
  auto undoing(const Action& action) const {
    try {
      auto result = action();
      restore();
      return result;
    } catch (...) {
      restore();
      throw;
    }
  }

 private:
  void restore() const {
    runtime::set_random_state(random_);
    for (const auto& [variable, value] : values_) {
      if (variable->value != value) runtime::write(variable, value);
    }
  }

  runtime::RandomState random_ = runtime::random_state();
  std::vector<std::pair<runtime::VariableRef, runtime::ValueRef>> values_;
};

/// A function of floating tensors, at one point. Each call of it sees the same random numbers.
class Subject {
 public:
  using Function = std::function<runtime::ValueRef(const runtime::Values&)>;

  Subject(Function function, runtime::Values point, std::vector<std::string> point_names)
      : inputs(std::move(point)), names(std::move(point_names)), function_(std::move(function)) {
    runtime::GradientScope scope;
    runtime::Values watched;
    for (const runtime::ValueRef& input : inputs) watched.push_back(scope.watch(input));
    result = start_.undoing([&] { return function_(watched); });
    tape_ = scope.tape();
  }

  /// The result, with other elements in one input.
  [[nodiscard]] Doubles result_with(std::size_t input, const Doubles& elements) const {
    runtime::Values changed = inputs;
    changed[input] = uploaded_like(inputs[input], elements);
    return doubles_of(start_.undoing([&] { return function_(changed); }));
  }

  /// The gradient of each input.
  [[nodiscard]] std::vector<Doubles> pull_back(const Doubles& upstream) const {
    const runtime::ValueRef seed = uploaded_like(result, upstream);
    const runtime::Values found = runtime::backward(*tape_, {&result, 1}, {&seed, 1});
    std::vector<Doubles> gradients(inputs.size());
    std::transform(inputs.begin(), inputs.end(), found.begin(), gradients.begin(), gradient_for);
    return gradients;
  }

  runtime::Values inputs;
  std::vector<std::string> names;
  runtime::ValueRef result;

 private:
  Function function_;
  Snapshot start_;
  std::shared_ptr<runtime::Tape> tape_;
};

GradientReport check_jacobian(const Subject& subject, const GradientCheckOptions& options);
GradientReport check_diagonal(const Subject& subject, const GradientCheckOptions& options);
/// `gradients` go with `parameters`, and `value` is what `loss` gives as `start` has them.
GradientReport check_weights(const std::vector<NamedVariable>& parameters, const runtime::Values& gradients,
                             const runtime::ValueRef& value, const std::function<runtime::ValueRef()>& loss,
                             const Snapshot& start, const GradientCheckOptions& options);

}  // namespace sinter::detail
