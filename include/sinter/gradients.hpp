// What `value_and_grad` gives for a module.
#pragma once

#include <sinter/module.hpp>
#include <sinter/runtime/api/rows.hpp>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace sinter {
namespace detail {

inline runtime::ValueRef filled_like(const runtime::ValueRef& like, double value) {
  return runtime::filled(like->shape, like->dtype, ir::literal_word(like->dtype, value), like->device);
}

struct GradientEntry {
  [[nodiscard]] runtime::Rows rows() const {
    return {gradient ? gradient->value : nullptr, indices ? indices->value : nullptr};
  }

  void set(const runtime::Rows& rows) {
    if (rows.values) gradient = AnyTensor{rows.values};
    if (rows.indices) indices = AnyTensor{rows.indices};
  }

  [[nodiscard]] runtime::ValueRef dense() const { return runtime::sum_rows(rows(), parameter->value->shape); }

  /// Two lists of rows make a longer one. Anything else makes a dense sum.
  void add(const GradientEntry& other) {
    if (!other.gradient) return;
    if (!gradient) {
      *this = other;
    } else if (indices && other.indices) {
      set({runtime::concatenate({gradient->value, other.gradient->value}, 0, {}),
           runtime::concatenate({indices->value, other.indices->value}, 0, {})});
      is_merged = false;
    } else {
      *this = {parameter, AnyTensor{runtime::add_all({dense(), other.dense()}, {})}};
    }
  }

  /// Sums the rows that have the same index.
  void merge() {
    if (!indices || is_merged) return;
    set(runtime::merge_rows(rows(), parameter->value->shape[0]));
    is_merged = true;
  }

  runtime::VariableRef parameter;
  std::optional<AnyTensor> gradient{};
  std::optional<AnyTensor> indices{};  ///< If `gradient` has only the rows that were looked up.
  bool is_merged = false;
  SINTER_MODULE(GradientEntry, parameter, gradient, indices, is_merged);
};

}  // namespace detail

/// The gradients of a loss, by parameter. That of a table which only lookups have read is kept as a list of
/// rows, which optimizers and clipping use as it is.
class Gradients {
 public:
  /// None yet, to be added to.
  Gradients() = default;

  /// Accumulates another loss's gradients, which may be those of other parameters.
  Gradients& operator+=(const Gradients& other) {
    for (const detail::GradientEntry& entry : other.entries_) include(entry.parameter).add(entry);
    return *this;
  }

  /// A dense tensor: zeros for a parameter that is frozen, or that the loss does not depend on.
  template <class T>
  Tensor<T> operator[](const Parameter<T>& parameter) const {
    if (runtime::ValueRef gradient = find(parameter.identity())) return Tensor<T>(std::move(gradient));
    if (place_of(parameter.identity()) == entries_.size()) {
      throw Error(
          "there is no gradient for this parameter: it is not in the module that value_and_grad was given.");
    }
    return Tensor<T>(detail::filled_like(parameter.identity()->value, 0));
  }

  /// Whether the loss depends on `parameter`, and it is not frozen.
  template <class T>
  [[nodiscard]] bool contains(const Parameter<T>& parameter) const {
    const detail::GradientEntry* entry = entry_of(parameter.identity());
    return entry != nullptr && entry->gradient;
  }

  // The rest is for Sinter's own use. Gradients can pass into and out of compiled functions.

  /// With no gradients yet. A parameter that is listed twice gets one entry.
  explicit Gradients(const std::vector<runtime::VariableRef>& parameters) {
    for (const runtime::VariableRef& parameter : parameters) include(parameter);
  }

  /// In the module's order, so that a sum over them comes out the same in every run.
  [[nodiscard]] const std::vector<detail::GradientEntry>& entries() const { return entries_; }
  [[nodiscard]] std::vector<detail::GradientEntry>& entries() { return entries_; }

  [[nodiscard]] std::vector<runtime::VariableRef> unfrozen() const {
    std::vector<runtime::VariableRef> parameters;
    for (const detail::GradientEntry& entry : entries_) {
      if (!detail::is_wholly_frozen(entry.parameter)) parameters.push_back(entry.parameter);
    }
    return parameters;
  }

  [[nodiscard]] runtime::ValueRef find(const runtime::VariableRef& parameter) const {
    const detail::GradientEntry* entry = entry_of(parameter);
    return entry != nullptr ? entry->dense() : nullptr;
  }

  [[nodiscard]] const detail::GradientEntry* entry_of(const runtime::VariableRef& parameter) const {
    const std::size_t place = place_of(parameter);
    return place < entries_.size() ? &entries_[place] : nullptr;
  }

  void set(const runtime::VariableRef& parameter, const runtime::Rows& gradient) {
    entries_[place_of(parameter)].set(gradient);
  }

  SINTER_MODULE(Gradients, entries_);

 private:
  detail::GradientEntry& include(const runtime::VariableRef& parameter) {
    if (const std::size_t place = place_of(parameter); place < entries_.size()) return entries_[place];
    by_address_.insert(first_from(parameter), entries_.size());
    return entries_.emplace_back(detail::GradientEntry{parameter});
  }

  [[nodiscard]] std::vector<std::size_t>::const_iterator first_from(
      const runtime::VariableRef& parameter) const {
    return std::partition_point(by_address_.begin(), by_address_.end(),
                                [&](std::size_t place) { return entries_[place].parameter < parameter; });
  }

  [[nodiscard]] std::size_t place_of(const runtime::VariableRef& parameter) const {
    const auto found = first_from(parameter);
    return found != by_address_.end() && entries_[*found].parameter == parameter ? *found : entries_.size();
  }

  std::vector<detail::GradientEntry> entries_;
  std::vector<std::size_t> by_address_;
};

}  // namespace sinter
